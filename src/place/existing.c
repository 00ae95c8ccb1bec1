#include "place/existing.h"

#include <event2/event.h>
#include <unistd.h>

#include "base/clock.h"
#include "place/locate.h"

#define POLL_US 100000
#define METADATA_ONLY "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

/* One cluster's walk through the plan's workloads. */
struct lookup {
	struct plan *plan;
	size_t source, item;
	size_t *unfinished;
};

static void ask_next(struct lookup *lookup);

static bool is_leaving(const json_t *object)
{
	return json_object_get(json_object_get(object, "metadata"), "deletionTimestamp") != NULL;
}

static char *read_answer(const struct kube_response *response, json_t **live)
{
	if (response->error)
		return response->error == -ENOENT ? NULL : xstrdup(response->message);
	*live = json_loadb(response->body, response->body_len, JSON_ALLOW_NUL, NULL);
	if (!*live)
		return xstrdup("the answer is not JSON");
	if (is_leaving(*live))
		return xstrdup("its copy of the workload is being deleted");
	return NULL;
}

static void on_answer(void *ctx, const struct kube_response *response)
{
	struct lookup *lookup = ctx;
	struct plan *plan = lookup->plan;
	struct plan_share *share = &plan->items[lookup->item++].shares[lookup->source];

	share->lookup_error = read_answer(response, &share->live);
	/* A server that has gone silent would cost a whole timeout for each workload. */
	while (share->lookup_error && response->status == 0 && lookup->item < plan->count)
		plan->items[lookup->item++].shares[lookup->source].lookup_error =
			xstrdup(share->lookup_error);
	ask_next(lookup);
}

static void ask_next(struct lookup *lookup)
{
	const struct plan *plan = lookup->plan;
	AUTO_LOCATION struct location location = { 0 };

	/* A generated name is new every time. */
	while (lookup->item < plan->count && plan->items[lookup->item].workload->object->name_is_prefix)
		lookup->item++;
	if (lookup->item == plan->count) {
		--*lookup->unfinished;
		return;
	}

	const struct manifest_workload *workload = plan->items[lookup->item].workload;
	locate_workload(workload->object, workload->workload.namespace, &location);
	kube_send(plan->sources->items[lookup->source]->client,
	          &(struct kube_request){
			  .path = location.object, .retries = 3, .on_done = on_answer, .ctx = lookup });
}

void existing_read(struct plan *plan)
{
	const struct sources *sources = plan->sources;
	AUTO_FREE struct lookup *lookups = xcalloc(sources->count, sizeof(*lookups));
	size_t unfinished = 0;

	for (size_t i = 0; i < sources->count; i++) {
		if (!sources->items[i]->client || !source_cluster(sources->items[i], NULL))
			continue;
		lookups[i] = (struct lookup){ plan, i, 0, &unfinished };
		unfinished++;
		ask_next(&lookups[i]);
	}
	while (unfinished > 0)
		event_base_loop(sources->base, EVLOOP_ONCE);
}

static void put_requirement(struct buf *text, const struct requirement *requirement)
{
	enum selector_op op = requirement->op;

	buf_printf(text, "%s%s", op == SELECTOR_DOES_NOT_EXIST ? "!" : "", requirement->key);
	if (op != SELECTOR_IN && op != SELECTOR_NOT_IN)
		return;
	buf_puts(text, op == SELECTOR_IN ? " in (" : " notin (");
	for (size_t i = 0; i < requirement->values.count; i++)
		buf_printf(text, "%s%s", i ? "," : "", requirement->values.items[i]);
	buf_putc(text, ')');
}

static void put_bound_pods_path(struct buf *path, const struct manifest_workload *workload)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_BUF struct buf labels = BUF(path->limit);
	struct selector selector = replicas_selector(&arena, workload->object);

	for (size_t i = 0; i < selector.count; i++) {
		buf_puts(&labels, i ? "," : "");
		put_requirement(&labels, &selector.items[i]);
	}
	buf_puts(path, "/api/v1/namespaces/");
	kube_escape(path, workload->workload.namespace);
	buf_puts(path, "/pods?labelSelector=");
	kube_escape(path, buf_cstr(&labels));
	buf_puts(path, "&fieldSelector=");
	kube_escape(path, selector.absent ? arena_printf(&arena, "spec.nodeName!=,metadata.name=%s",
	                                                 workload->object->name)
	                                  : "spec.nodeName!=");
}

static int64_t count_staying(const json_t *list)
{
	const json_t *pod;
	int64_t count = 0;
	size_t i;

	json_array_foreach (json_object_get(list, "items"), i, pod)
		count += !is_leaving(pod);
	return count;
}

int64_t existing_await(const struct plan_item *item, const struct plan_share *share,
                       struct kube_client *client, int64_t deadline_ns, struct err *err)
{
	AUTO_BUF struct buf path = BUF(1 << 20);

	if (share->assigned.replicas <= share->existing || !replicas_start_at_once(item->workload->object))
		return 0;
	put_bound_pods_path(&path, item->workload);
	for (;; usleep(POLL_US)) {
		json_auto_t *list = NULL;
		struct kube_request request = { .path = buf_cstr(&path), .accept = METADATA_ONLY };

		if (request_json(client, request, &list, err) < 0)
			return -err->code;

		int64_t unbound = share->assigned.replicas - count_staying(list);
		if (unbound <= 0 || clock_mono_ns() >= deadline_ns)
			return MAX(unbound, 0);
	}
}
