#include "agent/offer/patch.h"

#include <inttypes.h>

/* Both lists: the kubelet resets an allocatable amount to its capacity. */
struct kube_call *offer_patch_send(const struct context *context, const int64_t amounts[AMOUNTS],
                                   struct kube_request request)
{
	AUTO_BUF struct buf path = BUF(1024);
	json_t *list = json_object();

	for (int i = 0; i < AMOUNTS; i++)
		json_object_set_new(list, batch_resource_names[i],
		                    amounts[i] == NODE_ABSENT ? json_null()
		                                              : json_sprintf("%" PRId64, amounts[i]));
	json_t *patch = json_pack("{s:{s:O, s:o}}", "status", "capacity", list, "allocatable", list);
	AUTO_FREE char *body = json_dumps(patch, JSON_COMPACT);
	json_decref(patch);

	buf_puts(&path, "/api/v1/nodes/");
	kube_escape(&path, context->options->node_name);
	buf_puts(&path, "/status?fieldManager=" FIELD_MANAGER);
	request.method = "PATCH";
	request.path = buf_cstr(&path);
	request.body = body;
	request.content_type = KUBE_MERGE_PATCH;
	request.timeout_ms = 10000;
	return kube_send(context->client, &request);
}

int64_t offer_held(const struct node_view *view, enum amount amount)
{
	const struct node_pod *pod;
	int64_t held = 0;

	MAP_EACH (pod, &view->pods.by_uid)
		if (pod_is_live(pod))
			held = add_saturating(held, pod->spec->demand.batch_request[amount]);
	return held;
}

bool offer_is_rival(const char *manager)
{
	struct str name = str_of(manager);

	return name.len && !str_is(name, FIELD_MANAGER) && !str_is(name, "kubelet") &&
	       !str_starts(name, "kubectl");
}
