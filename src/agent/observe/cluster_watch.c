#include "agent/observe/cluster_watch.h"

#include "agent/observe/pod_table.h"

struct cluster_watch {
	struct observation *seen;
	struct kube_informer *informers[WATCHED_KINDS];
	struct complaint complaints[WATCHED_KINDS], node_complaint;
	bool node_listed;
};

const char *watched_name(enum watched kind)
{
	return kind == WATCHED_NODE ? "nodes" : "pods";
}

static void notify(const struct cluster_watch *watch)
{
	const struct observer_hooks *hooks = &watch->seen->hooks;

	if (hooks->cluster_changed)
		hooks->cluster_changed(hooks->ctx);
}

static void set_node(struct cluster_watch *watch, struct node *node)
{
	struct observation *seen = watch->seen;
	const char *problem = node ? node->problem : "the API server has no such Node";

	if (complaint_is_new(&watch->node_complaint, problem))
		journal_add(seen->journal, LEVEL_WARN, "api", "Node %s: %s", seen->options->node_name,
		            problem);
	node_free(seen->view.node);
	seen->view.node = node;
	seen->view.node_generation++;
	notify(watch);
}

static void on_node(void *ctx, enum kube_event event, struct jv object)
{
	struct cluster_watch *watch = ctx;
	struct node *node = NULL;
	struct err err;

	if (event != KUBE_DELETED && node_parse(object, &node, &err) < 0)
		log_warn("api: %s", err.text);
	watch->node_listed = true;
	set_node(watch, node);
}

static void on_node_list_begin(void *ctx)
{
	((struct cluster_watch *)ctx)->node_listed = false;
}

static void on_node_list_end(void *ctx)
{
	struct cluster_watch *watch = ctx;

	if (!watch->node_listed)
		set_node(watch, NULL);
}

static void on_pod(void *ctx, enum kube_event event, struct jv object)
{
	struct cluster_watch *watch = ctx;
	struct pod *spec;
	struct err err;

	if (pod_parse(object, &spec, &err) < 0) {
		log_warn("api: %s", err.text);
		return;
	}
	const struct node_pod *known = pods_find(&watch->seen->view.pods, spec->cgroup_uid);
	bool is_known = known && known->spec && strcmp(known->spec->uid, spec->uid) == 0;
	bool may_hold_more = spec->batch && !is_known;

	if (event != KUBE_DELETED) {
		pods_set_spec(watch->seen, spec->cgroup_uid, spec);
		if (may_hold_more)
			notify(watch);
		return;
	}
	/* A static pod's new mirror may arrive before the old one goes. */
	if (is_known)
		pods_set_spec(watch->seen, spec->cgroup_uid, NULL);
	pod_free(spec);
}

static void on_pod_list_begin(void *ctx)
{
	const struct cluster_watch *watch = ctx;
	struct node_pod *pod;

	watch->seen->view.pods_live = false;
	MAP_EACH (pod, &watch->seen->view.pods.by_uid)
		pod->listed = false;
}

static void on_pod_list_end(void *ctx)
{
	const struct cluster_watch *watch = ctx;

	pods_drop_unlisted(watch->seen);
	watch->seen->view.pods_live = true;
	notify(watch);
}

static void on_status(struct cluster_watch *watch, enum watched kind,
                      const struct kube_informer_status *status)
{
	struct observation *seen = watch->seen;
	bool live = status->sync == KUBE_SYNC_LIVE;
	bool was_failing = watch->complaints[kind].hash;

	*(kind == WATCHED_NODE ? &seen->view.node_live : &seen->view.pods_live) = live;
	if (live) {
		complaint_is_new(&watch->complaints[kind], NULL);
		if (was_failing)
			journal_add(seen->journal, LEVEL_INFO, "api", "following %s again",
			            watched_name(kind));
		notify(watch);
	} else if (status->last_error[0] &&
	           complaint_is_new(&watch->complaints[kind],
	                            status->sync == KUBE_SYNC_FORBIDDEN ? "refused" : "failed")) {
		journal_add(seen->journal, LEVEL_WARN, "api", "cannot follow %s, and will keep trying: %s",
		            watched_name(kind), status->last_error);
	}
}

static void on_node_status(void *ctx, const struct kube_informer_status *status)
{
	on_status(ctx, WATCHED_NODE, status);
}

static void on_pod_status(void *ctx, const struct kube_informer_status *status)
{
	on_status(ctx, WATCHED_PODS, status);
}

struct cluster_watch *cluster_watch_new(struct observation *seen, struct kube_client *client, bool from_cache)
{
	struct cluster_watch *watch = xcalloc(1, sizeof(*watch));
	AUTO_FREE char *this_node = xasprintf("metadata.name=%s", seen->options->node_name);
	AUTO_FREE char *its_pods = xasprintf("spec.nodeName=%s", seen->options->node_name);
	const struct kube_informer_options options[WATCHED_KINDS] = {
		[WATCHED_NODE] = {
			.path = "/api/v1/nodes",
			.field_selector = this_node,
			.on_list_begin = on_node_list_begin,
			.on_list_end = on_node_list_end,
			.on_object = on_node,
			.on_status = on_node_status,
			.ctx = watch,
			.first_list_from_cache = from_cache,
		},
		[WATCHED_PODS] = {
			.path = "/api/v1/pods",
			.field_selector = its_pods,
			.on_list_begin = on_pod_list_begin,
			.on_list_end = on_pod_list_end,
			.on_object = on_pod,
			.on_status = on_pod_status,
			.ctx = watch,
			.first_list_from_cache = from_cache,
		},
	};

	watch->seen = seen;
	for (int kind = 0; kind < WATCHED_KINDS; kind++)
		watch->informers[kind] = kube_informer_start(client, &options[kind]);
	return watch;
}

void cluster_watch_free(struct cluster_watch *watch)
{
	for (int kind = 0; watch && kind < WATCHED_KINDS; kind++)
		kube_informer_free(watch->informers[kind]);
	free(watch);
}

struct kube_informer_status cluster_watch_status(const struct cluster_watch *watch, enum watched kind)
{
	return kube_informer_status(watch->informers[kind]);
}
