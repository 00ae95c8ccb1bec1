#include "agent/observe/sample.h"

#include "base/clock.h"

/* Over less, /proc/stat's steps of 10 ms drown the rate; over more, it is out of date. */
#define INTERVAL_MIN_NS (200 * NS_PER_MS)
#define INTERVAL_MAX_NS (10 * NS_PER_S)
/* A pod that has not run has not grown, but reclaim may have shrunk it. */
#define IDLE_MEMORY_AGE_NS (30 * NS_PER_S)
/* What dormant pods may use in a second before they are read: enough to touch a few MiB. */
#define UNEXPLAINED_MAX_NS (5 * NS_PER_MS)
#define DORMANT_READ_NS (10 * NS_PER_S)

enum {
	DORMANT_AFTER_SAMPLES = 3
};

static int64_t rate_since(int64_t before_ns, int64_t before_at_ns, int64_t after_ns, int64_t now_ns)
{
	int64_t interval_ns = now_ns - before_at_ns;

	if (!before_at_ns || interval_ns < INTERVAL_MIN_NS || interval_ns > INTERVAL_MAX_NS)
		return UNSET;
	return rate_mcpu(before_ns, after_ns, interval_ns);
}

void sample_pod_memory(const struct node_view *view, struct node_pod *pod)
{
	struct memory_usage sum = { UNSET, UNSET };
	int r = cgroup_memory(pod_cgroup(view, pod), &pod->meter, &sum, NULL);

	pod->cgroup_gone = cgroup_gone(r);
	if (r == 0) {
		VEC_EACH (container, &pod->outside) {
			struct memory_usage usage = { 0 };

			cgroup_memory((struct cgroup){ &view->cgroupfs, container->path }, &container->meter,
			              &usage, NULL);
			sum.used_bytes = add_saturating(sum.used_bytes, usage.used_bytes);
			sum.with_cache_bytes = add_saturating(sum.with_cache_bytes, usage.with_cache_bytes);
			sum.kernel_bytes = add_saturating(sum.kernel_bytes, usage.kernel_bytes);
		}
	}
	pod->used[AMOUNT_MEMORY] = sum.used_bytes;
	pod->with_cache_bytes = sum.with_cache_bytes;
	pod->unreclaimable_bytes = unreclaimable_bytes(sum);
}

static bool read_pod_cpu(const struct node_view *view, struct node_pod *pod, int64_t *cpu_ns)
{
	if (cgroup_cpu_ns(pod_cgroup(view, pod), &pod->meter, cpu_ns, NULL) < 0)
		return false;
	VEC_EACH (container, &pod->outside) {
		int64_t own_ns = 0;

		cgroup_cpu_ns((struct cgroup){ &view->cgroupfs, container->path }, &container->meter, &own_ns,
		              NULL);
		*cpu_ns = add_saturating(*cpu_ns, own_ns);
	}
	return true;
}

/* Returns the CPU time that it has used since it was last read. */
static int64_t sample_pod(const struct node_view *view, struct node_pod *pod, int64_t now_ns)
{
	int64_t cpu_ns = 0;
	bool counted = read_pod_cpu(view, pod, &cpu_ns);
	int64_t used_ns = counted && pod->cpu_at_ns && !pod->outside.len ? cpu_ns - pod->cpu_ns : 0;
	bool idle = counted && pod->cpu_at_ns && cpu_ns == pod->cpu_ns;

	pod->used[AMOUNT_CPU] = counted ? rate_since(pod->cpu_ns, pod->cpu_at_ns, cpu_ns, now_ns) : UNSET;
	pod->cpu_ns = cpu_ns;
	pod->cpu_at_ns = counted ? now_ns : 0;
	pod->cpu_read_ns = now_ns;
	pod->idle_samples = idle && !pod->outside.len ? MIN(pod->idle_samples + 1, DORMANT_AFTER_SAMPLES) : 0;
	if (!idle || pod->used[AMOUNT_MEMORY] == UNSET || now_ns - pod->memory_at_ns >= IDLE_MEMORY_AGE_NS) {
		sample_pod_memory(view, pod);
		pod->memory_at_ns = now_ns;
	}
	return used_ns;
}

static bool is_dormant(const struct node_pod *pod, int64_t now_ns)
{
	return pod->idle_samples == DORMANT_AFTER_SAMPLES && pod->cpu_at_ns && pod->used[AMOUNT_CPU] == 0 &&
	       now_ns - pod->cpu_read_ns < DORMANT_READ_NS;
}

/* Pods that have not run for a while are read only if the counter of all pods says that one of them has. */
static void sample_pods(struct sampler *sampler, struct node_view *view, int64_t now_ns)
{
	int64_t all_ns = -1;
	struct node_pod *pod;

	if (view_has_kubepods(view))
		cgroup_cpu_ns(class_cgroup(view, QOS_GUARANTEED), &sampler->meter, &all_ns, NULL);
	int64_t unexplained_ns = all_ns < 0 || sampler->all_ns < 0 ? INT64_MAX / 2 : all_ns - sampler->all_ns;
	sampler->all_ns = all_ns;
	MAP_EACH (pod, &view->pods.by_uid)
		if (pod->cgroup_path && !is_dormant(pod, now_ns))
			unexplained_ns -= sample_pod(view, pod, now_ns);
	MAP_EACH (pod, &view->pods.by_uid) {
		if (!pod->cgroup_path || pod->cpu_read_ns == now_ns)
			continue;
		if (llabs(unexplained_ns) > UNEXPLAINED_MAX_NS)
			sample_pod(view, pod, now_ns);
		else
			pod->cpu_at_ns = now_ns;
	}
}

static void sample_host(const struct node_view *view, struct node_sample *next)
{
	struct host_memory memory = { UNSET, UNSET, UNSET };
	const struct node_sample *last = &view->sample;

	next->capacity[AMOUNT_CPU] = (int64_t)view->topology.n_cpus * 1000;
	next->used[AMOUNT_CPU] = UNSET;
	if (proc_cpu(&view->proc, &next->cpu, NULL) == 0) {
		next->used[AMOUNT_CPU] =
			rate_since(last->cpu.busy_ns, last->cpu_at_ns, next->cpu.busy_ns, next->at_ns);
		next->cpu_at_ns = next->at_ns;
	}
	proc_memory(&view->proc, &memory, NULL);
	next->capacity[AMOUNT_MEMORY] = memory.total_bytes;
	next->used[AMOUNT_MEMORY] = memory.used_bytes;
	next->with_cache_bytes = memory.with_cache_bytes;
	next->hugepages_bytes = memory.hugepages_bytes;
}

void sample_take(struct sampler *sampler, struct node_view *view, int64_t now_ns)
{
	struct node_sample next = { .at_ns = now_ns };
	struct node_pod *pod;

	sample_host(view, &next);
	sample_pods(sampler, view, now_ns);
	MAP_EACH (pod, &view->pods.by_uid) {
		if (!pod->cgroup_path)
			continue;
		int64_t *sum = pod->batch ? next.batch : next.services;
		sum[AMOUNT_CPU] = add_saturating(sum[AMOUNT_CPU], MAX(pod->used[AMOUNT_CPU], 0));
		sum[AMOUNT_MEMORY] = add_saturating(sum[AMOUNT_MEMORY], MAX(pod->unreclaimable_bytes, 0));
		if (pod->qos == QOS_BEST_EFFORT && !pod->outside.len)
			next.best_effort_mcpu += MAX(pod->used[AMOUNT_CPU], 0);
	}
	for (int i = 0; i < AMOUNTS; i++) {
		if (next.used[i] == UNSET || !view_has_kubepods(view))
			next.services[i] = next.batch[i] = next.system[i] = UNSET;
		else
			next.system[i] =
				MAX(next.used[i] - add_saturating(next.services[i], next.batch[i]), 0);
	}
	if (next.system[AMOUNT_CPU] == UNSET)
		next.best_effort_mcpu = UNSET;
	view->sample = next;
}
