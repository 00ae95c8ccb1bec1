#include "cluster/source.h"

#include <event2/event.h>

#include "base/file.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/worker.h"
#include "cluster/snapshot.h"
#include "kube/client.h"
#include "kube/kubeconfig.h"

void sources_init(struct sources *sources, int64_t timeout_ns, int64_t max_age_ns)
{
	*sources = (struct sources){ .base = event_base_new(),
		                     .timeout_ns = timeout_ns,
		                     .max_age_ns = max_age_ns };
	if (!sources->base)
		abort(); /* out of memory */
	sources->helper = worker_new(sources->base);
}

void sources_clear(struct sources *sources)
{
	if (!sources->base)
		return;
	worker_finish(sources->helper);
	for (size_t i = 0; i < sources->count; i++)
		source_free(sources->items[i]);
	free(sources->items);
	worker_free(sources->helper);
	event_base_free(sources->base);
	*sources = (struct sources){ 0 };
}

struct source *source_new(const struct sources *sources, struct str name)
{
	struct source *source = xcalloc(1, sizeof(*source));

	source->name = str_dup(name);
	source->shared = shared_new(sources->base, sources->helper, cluster_new());
	source->failure = xstrdup("not read yet");
	return source;
}

void source_free(struct source *source)
{
	if (!source)
		return;
	live_free(source->live);
	kube_client_free(source->client);
	shared_release(source->shared);
	deployments_free(&source->deployments);
	free(source->order.slots);
	free(source->failure);
	free(source->path);
	free(source->name);
	free(source);
}

struct source *sources_add(struct sources *sources, struct str name)
{
	sources->items = xrealloc(sources->items, sources->count + 1, sizeof(struct source *));
	return sources->items[sources->count++] = source_new(sources, name);
}

static size_t index_of(const struct sources *sources, const struct source *source)
{
	size_t index = 0;

	while (sources->items[index] != source)
		index++;
	return index;
}

void sources_replace(struct sources *sources, struct source *old, struct source *next)
{
	next->is_named = old->is_named;
	sources->items[index_of(sources, old)] = next;
	source_free(old);
}

void sources_remove(struct sources *sources, struct source *source)
{
	size_t index = index_of(sources, source);

	sources->count--;
	memmove(&sources->items[index], &sources->items[index + 1],
	        (sources->count - index) * sizeof(struct source *));
	source_free(source);
}

struct source *sources_find(const struct sources *sources, const char *name)
{
	for (size_t i = 0; i < sources->count; i++)
		if (strcmp(sources->items[i]->name, name) == 0)
			return sources->items[i];
	return NULL;
}

/* NULL clears it. */
static void set_failure(struct source *source, const char *why)
{
	free(source->failure);
	source->failure = why ? xstrdup(why) : NULL;
	if (why)
		str_defuse(source->failure);
}

struct snapshot_reading {
	const struct sources *sources;
	struct source *source;
};

static void on_snapshot_object(void *ctx, const char *kind, struct jv object)
{
	const struct snapshot_reading *reading = ctx;
	const struct source_observer *observer = &reading->sources->observer;

	if (observer->on_object)
		observer->on_object(observer->ctx, reading->source, kind, object);
	for (enum owner_kind owner = 0; reading->sources->max_age_ns && owner < OWNER_KINDS; owner++)
		if (strcmp(kind, owner_kinds[owner].kind) == 0)
			deployments_set(&reading->source->deployments, owner, object);
}

int source_read_snapshot(const struct sources *sources, struct source *source, const char *path,
                         struct err *err)
{
	struct snapshot_extra extra = { on_snapshot_object, &(struct snapshot_reading){ sources, source } };

	source->is_snapshot = true;
	source->path = xstrdup(path);
	source->version = strcmp(path, "-") == 0 ? 0 : file_version(path);
	int r = snapshot_read(path, shared_current(source->shared), &extra, err);
	set_failure(source, r < 0 ? err->text : NULL);
	return r;
}

void source_connect(const struct sources *sources, struct source *source, const struct kubeconfig *config)
{
	struct err err;

	source->version = sources->max_age_ns ? kubeconfig_digest(config, source->name) : 0;
	if (kube_client_new(sources->base, config, source->name, &source->client, &err) < 0) {
		set_failure(source, err.text);
		if (sources->max_age_ns)
			log_error("cluster %s is unknown until its context changes: %s", source->name,
			          err.text);
		return;
	}
	set_failure(source, NULL);
	source->live = live_start(&(struct live_options){
		.name = source->name,
		.client = source->client,
		.shared = source->shared,
		.deployments = sources->max_age_ns ? &source->deployments : NULL,
		.stored_kinds = true,
		.timeout_ns = sources->timeout_ns,
		.max_age_ns = sources->max_age_ns,
	});
}

bool source_settle(struct source *source)
{
	if (source->live && live_status(source->live).finished) {
		set_failure(source, live_why_unknown(source->live));
		live_free(TAKE(source->live));
	}
	return !source->live;
}

struct cluster *source_cluster(struct source *source, const char **why)
{
	const char *why_unknown = source->live ? live_why_unknown(source->live) : source->failure;
	struct cluster *cluster = shared_current(source->shared);

	why_unknown = why_unknown ?: cluster_why_unknown(cluster);
	if (why)
		*why = why_unknown;
	return why_unknown ? NULL : cluster;
}

const struct cluster *source_counted(struct source *source, const char **why)
{
	const struct cluster *cluster = source_cluster(source, why);

	if (!cluster || !cluster_forbidden(cluster, KIND_POD))
		return cluster;
	if (why)
		*why = SOURCE_WITHOUT_PODS;
	return NULL;
}

const struct deployments *source_deployments(struct source *source, const char **why)
{
	*why = source->live ? live_why_deployments_unknown(source->live) : source->failure;
	return *why ? NULL : &source->deployments;
}

struct live_status source_status(const struct source *source)
{
	return source->live ? live_status(source->live)
	                    : (struct live_status){ .finished = true, .age_ns = -1 };
}
