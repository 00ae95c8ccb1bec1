#include "agent/koordinator/usage_history.h"

#include "agent/context.h"
#include "base/timestamp.h"

#define GPU_PERIOD_S 5
/* /proc/stat for every CPU and memory.numa_stat are too dear for each second, and only means are wanted. */
#define NUMA_PERIOD_NS (15 * NS_PER_S)
#define NUMA_FIRST_PERIOD_NS (2 * NS_PER_S)
#define NS_PER_TICK (10 * NS_PER_MS)

static void track_clear(struct usage_track *track)
{
	for (size_t i = 0; i < USAGE_MAX_WINDOWS; i++)
		window_samples_free(&track->windows[i]);
	*track = (struct usage_track){ 0 };
}

static void track_reorder(struct usage_track *track, const struct usage_policy *policy)
{
	struct usage_track before = *track;

	memset(track->windows, 0, sizeof(track->windows));
	for (size_t i = 0; i < policy->n_windows; i++) {
		for (size_t old = 0; old < USAGE_MAX_WINDOWS && !track->windows[i].ring; old++) {
			if (before.windows[old].span_s == policy->window_s[i]) {
				track->windows[i] = before.windows[old];
				before.windows[old] = (struct window_samples){ 0 };
			}
		}
	}
	track_clear(&before);
}

/* With a period of 0, only the mean is kept. */
static void track_add(struct usage_track *track, const struct usage_history *history, uint32_t period_s,
                      struct load load)
{
	const struct usage_policy *policy = &history->policy;

	if (load.compute < 0 || load.bytes < 0)
		return;
	window_mean_add(&track->mean, policy->mean_s, history->now_s, load);
	for (size_t i = 0; period_s && i < policy->n_windows; i++) {
		if (!track->windows[i].ring)
			track->windows[i] = window_samples_new(policy->window_s[i], period_s);
		window_samples_add(&track->windows[i], history->now_s, load);
	}
}

static void mean_add(struct window_mean *mean, const struct usage_history *history, struct load load)
{
	if (load.compute >= 0 && load.bytes >= 0)
		window_mean_add(mean, history->policy.mean_s, history->now_s, load);
}

void usage_history_set_policy(struct usage_history *history, const struct usage_policy *policy)
{
	track_reorder(&history->node, policy);
	track_reorder(&history->system, policy);
	VEC_EACH (gpu, &history->gpus)
		track_reorder(&gpu->track, policy);
	history->policy = *policy;
}

static void pod_track_free(struct pod_track *track)
{
	free(track->gpus.at);
	free(track);
}

void usage_history_clear(struct usage_history *history)
{
	struct pod_track *pod;

	track_clear(&history->node);
	track_clear(&history->system);
	VEC_EACH (gpu, &history->gpus)
		track_clear(&gpu->track);
	free(history->gpus.at);
	MAP_EACH (pod, &history->pods)
		pod_track_free(pod);
	map_free(&history->pods);
	free(history->apps.at);
	free(history->numa);
	*history = (struct usage_history){ .policy = history->policy };
}

static void forget_gone_pods(struct usage_history *history, const struct context *context)
{
	VEC(struct pod_track *) gone = { 0 };
	struct pod_track *track;

	MAP_EACH (track, &history->pods)
		if (!pods_find(&context->view->pods, track->uid))
			*VEC_PUSH(&gone) = track;
	VEC_EACH (each, &gone)
		pod_track_free(map_remove(&history->pods, str_of((*each)->uid)));
	free((void *)gone.at);
	history->pods_generation = context->view->pods.generation;
}

static void add_pods(struct usage_history *history, const struct context *context)
{
	struct node_pod *pod;

	if (history->pods_generation != context->view->pods.generation)
		forget_gone_pods(history, context);
	MAP_EACH (pod, &context->view->pods.by_uid) {
		struct pod_track *track = map_get(&history->pods, str_of(pod->uid));
		if (!track) {
			track = xcalloc(1, sizeof(*track));
			memcpy(track->uid, pod->uid, sizeof(track->uid));
			map_put(&history->pods, str_of(track->uid), track);
		}
		int64_t bytes =
			history->policy.with_page_cache ? pod->with_cache_bytes : pod->used[AMOUNT_MEMORY];
		mean_add(&track->mean, history, (struct load){ pod->used[AMOUNT_CPU], bytes });
	}
}

const struct host_app *usage_app_named(const struct context *context, const char *name)
{
	VEC_EACH (app, &context->view->host_apps)
		if (strcmp(app->spec.name, name) == 0)
			return app;
	return NULL;
}

static int compare_apps(const void *a, const void *b)
{
	return strcmp(((const struct app_track *)a)->name, ((const struct app_track *)b)->name);
}

static void follow_apps(struct usage_history *history, const struct context *context)
{
	size_t kept = 0;

	VEC_EACH (track, &history->apps)
		if (usage_app_named(context, track->name))
			history->apps.at[kept++] = *track;
	history->apps.len = kept;
	VEC_EACH (app, &context->view->host_apps) {
		bool tracked = false;

		VEC_EACH (track, &history->apps)
			tracked |= strcmp(track->name, app->spec.name) == 0;
		if (tracked)
			continue;
		memcpy(VEC_PUSH(&history->apps)->name, app->spec.name, HOST_APP_NAME_SIZE);
		sort_array(history->apps.at, history->apps.len, sizeof(*history->apps.at), compare_apps);
	}
}

/* Returns the system's usage without theirs: koord-manager adds back those that it counts. */
static struct load add_apps(struct usage_history *history, const struct context *context, struct load system)
{
	follow_apps(history, context);
	VEC_EACH (track, &history->apps) {
		const struct host_app *app = usage_app_named(context, track->name);
		struct load load = { app->used[AMOUNT_CPU], app->used[AMOUNT_MEMORY] };

		if (load.compute < 0 || load.bytes < 0)
			continue;
		if (system.compute >= 0 && system.bytes >= 0)
			system = (struct load){ MAX(system.compute - load.compute, 0),
				                MAX(system.bytes - load.bytes, 0) };
		if (history->policy.with_page_cache)
			load.bytes = app->with_cache_bytes;
		mean_add(&track->mean, history, load);
	}
	return system;
}

static void add_gpu(gpu_track_list *tracks, const struct usage_history *history, uint32_t period_s,
                    const char *uuid, int busy_pct, int64_t used_bytes)
{
	struct gpu_track *track = NULL;

	VEC_EACH (each, tracks)
		if (strcmp(each->uuid, uuid) == 0)
			track = each;
	if (!uuid[0] || used_bytes == GPU_UNKNOWN || (!track && tracks->len == GPU_MAX_CARDS))
		return;
	if (!track) {
		track = VEC_PUSH(tracks);
		str_copy(track->uuid, sizeof(track->uuid), str_of(uuid));
	}
	track->busy_known = busy_pct != GPU_UNKNOWN;
	track_add(&track->track, history, period_s, (struct load){ MAX(busy_pct, 0), used_bytes });
}

static void add_gpus(struct usage_history *history, const struct gpu_set *gpus)
{
	for (size_t i = 0; i < gpus->n_gpus; i++) {
		const struct gpu_card *card = &gpus->gpus[i].card;
		add_gpu(&history->gpus, history, GPU_PERIOD_S, card->uuid, card->busy_pct, card->used_bytes);
	}
	VEC_EACH (use, &gpus->uses) {
		struct pod_track *pod = map_get(&history->pods, str_of(use->pod_uid));
		if (pod)
			add_gpu(&pod->gpus, history, 0, gpus->gpus[use->card].card.uuid, use->busy_pct,
			        use->used_bytes);
	}
}

/* No kernel counts a cgroup's CPU by NUMA node, so each node is given the system's share of the whole. */
static int64_t system_share_mcpu(const struct usage_history *history, int64_t mcpu)
{
	struct load node, system;

	if (!window_mean_get(&history->node.mean, history->policy.mean_s, history->now_s, &node) ||
	    !window_mean_get(&history->system.mean, history->policy.mean_s, history->now_s, &system))
		return -1;
	return node.compute ? MIN(mcpu, mul_saturating(mcpu, system.compute) / node.compute) : 0;
}

static void add_numa(struct usage_history *history, const struct context *context)
{
	if (!history->numa || history->topology_generation != context->view->topology_generation) {
		free(history->numa);
		history->n_numa = context->view->topology.n_nodes;
		history->numa = xcalloc(history->n_numa + 1, sizeof(*history->numa));
		history->topology_generation = context->view->topology_generation;
		history->numa_at_ns = 0;
	}
	int64_t elapsed_ns = context->view->sample.at_ns - history->numa_at_ns;
	if (history->numa_at_ns &&
	    elapsed_ns < (history->samples < 5 ? NUMA_FIRST_PERIOD_NS : NUMA_PERIOD_NS))
		return;

	AUTO_FREE struct numa_usage *usages = xcalloc(history->n_numa + 1, sizeof(*usages));
	struct cgroup pods = { &context->view->cgroupfs, context->view->kubepods.path[QOS_GUARANTEED] };
	numa_usage_read(&context->view->topology, context->options->sysfs, context->options->procfs, pods,
	                usages);
	for (size_t i = 0; i < history->n_numa; i++) {
		struct numa_track *track = &history->numa[i];
		const struct numa_usage *usage = &usages[i];
		if (history->numa_at_ns && track->busy_ticks >= 0 && usage->busy_ticks >= track->busy_ticks) {
			int64_t mcpu =
				mul_saturating(usage->busy_ticks - track->busy_ticks, NS_PER_TICK * 1000) /
				elapsed_ns;
			mean_add(&track->node, history, (struct load){ mcpu, usage->used_bytes });
			if (usage->used_bytes >= 0 && usage->pod_bytes >= 0)
				mean_add(&track->system, history,
				         (struct load){ system_share_mcpu(history, mcpu),
				                        MAX(0, usage->used_bytes - usage->pod_bytes) });
		}
		track->busy_ticks = usage->busy_ticks;
	}
	history->numa_at_ns = context->view->sample.at_ns;
}

void usage_history_add(struct usage_history *history, const struct context *context,
                       const struct gpu_set *gpus)
{
	const struct node_sample *sample = &context->view->sample;
	int64_t bytes =
		history->policy.with_page_cache ? sample->with_cache_bytes : sample->used[AMOUNT_MEMORY];
	/* Koordinator's readers count hugepages as used. */
	if (bytes != UNSET)
		bytes += sample->hugepages_bytes;

	history->samples++;
	history->now_s = (uint32_t)(sample->at_ns / NS_PER_S);
	track_add(&history->node, history, 1, (struct load){ sample->used[AMOUNT_CPU], bytes });
	track_add(&history->system, history, 1,
	          add_apps(history, context,
	                   (struct load){ sample->system[AMOUNT_CPU], sample->system[AMOUNT_MEMORY] }));
	add_pods(history, context);
	add_gpus(history, gpus);
	add_numa(history, context);
}
