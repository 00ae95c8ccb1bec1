#include "agent/offer/patch.h"

#include <inttypes.h>

const char *tier_name(enum tier tier)
{
	return tier == TIER_BATCH ? "batch" : "mid";
}

/* Both lists: the kubelet resets an allocatable amount to its capacity. */
struct kube_call *offer_patch_send(const struct context *context, enum tier tier,
                                   const int64_t amounts[AMOUNTS], struct kube_request request)
{
	AUTO_BUF struct buf path = BUF(1024);
	json_t *list = json_object();

	for (int i = 0; i < AMOUNTS; i++)
		json_object_set_new(list, (tier == TIER_BATCH ? batch_resource_names : mid_resource_names)[i],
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

struct listed offer_listed(const struct node *node, enum tier tier)
{
	if (tier == TIER_BATCH)
		return (struct listed){ node->batch_capacity, node->batch_allocatable, node->batch_manager };
	return (struct listed){ node->mid_capacity, node->mid_allocatable, node->mid_manager };
}

int64_t offer_held_by(const struct node_pod *pod, enum tier tier, enum amount amount)
{
	if (!pod_is_live(pod))
		return 0;
	return (tier == TIER_BATCH ? pod->spec->demand.batch_request : pod->spec->mid_request)[amount];
}

int64_t offer_held(const struct node_view *view, enum tier tier, enum amount amount)
{
	const struct node_pod *pod;
	int64_t held = 0;

	MAP_EACH (pod, &view->pods.by_uid)
		held = add_saturating(held, offer_held_by(pod, tier, amount));
	return held;
}

bool offer_is_enabled(const struct config *config, enum tier tier)
{
	return config->colocation.enable && (tier == TIER_BATCH || config->gleaner.prediction.publish_mid);
}

bool offer_mid_is_ours(const struct context *context)
{
	const struct node *node = context->view->node;

	return offer_is_enabled(context->config, TIER_MID) ||
	       (node && strcmp(node->mid_manager, FIELD_MANAGER) == 0);
}

bool offer_is_rival(const char *manager)
{
	struct str name = str_of(manager);

	return name.len && !str_is(name, FIELD_MANAGER) && !str_is(name, "kubelet") &&
	       !str_starts(name, "kubectl");
}
