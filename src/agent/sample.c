#include "agent/sample.h"

#include "agent/agent.h"
#include "base/clock.h"

/* Over less, /proc/stat's steps of 10 ms drown the rate; over more, it is no longer news. */
#define INTERVAL_MIN_NS (200 * NS_PER_MS)
#define INTERVAL_MAX_NS (10 * NS_PER_S)
/* A pod that has not run has not grown, but reclaim may have shrunk it. */
#define IDLE_MEMORY_AGE_NS (30 * NS_PER_S)

static int64_t rate_since(int64_t before_ns, int64_t before_at_ns, int64_t after_ns, int64_t now_ns)
{
	int64_t interval_ns = now_ns - before_at_ns;

	if (!before_at_ns || interval_ns < INTERVAL_MIN_NS || interval_ns > INTERVAL_MAX_NS)
		return UNSET;
	return rate_mcpu(before_ns, after_ns, interval_ns);
}

int sample_pod_memory(struct agent *agent, struct node_pod *pod, struct err *err)
{
	struct memory_usage usage = { UNSET, UNSET };
	int r = pod->cgroup_path ? cgroup_memory(pod_cgroup(agent, pod), &pod->meter, &usage, err)
	                         : err_set(err, ENOENT, "the pod has no cgroup");

	pod->used[AMOUNT_MEMORY] = usage.used_bytes;
	pod->with_cache_bytes = usage.with_cache_bytes;
	return r;
}

static void sample_pod(struct agent *agent, struct node_pod *pod, int64_t now_ns)
{
	int64_t cpu_ns = 0;
	bool counted = cgroup_cpu_ns(pod_cgroup(agent, pod), &pod->meter, &cpu_ns, NULL) == 0;
	bool idle = counted && pod->cpu_at_ns && cpu_ns == pod->cpu_ns;

	pod->used[AMOUNT_CPU] = counted ? rate_since(pod->cpu_ns, pod->cpu_at_ns, cpu_ns, now_ns) : UNSET;
	pod->cpu_ns = cpu_ns;
	pod->cpu_at_ns = counted ? now_ns : 0;
	if (!idle || pod->used[AMOUNT_MEMORY] == UNSET || now_ns - pod->memory_at_ns >= IDLE_MEMORY_AGE_NS) {
		sample_pod_memory(agent, pod, NULL);
		pod->memory_at_ns = now_ns;
	}
}

static void sample_host(const struct agent *agent, const struct node_sample *last, struct node_sample *next)
{
	struct host_memory memory = { UNSET, UNSET, UNSET };

	next->capacity[AMOUNT_CPU] = (int64_t)agent->topology.n_cpus * 1000;
	next->used[AMOUNT_CPU] = UNSET;
	if (proc_cpu(&agent->proc, &next->cpu, NULL) == 0) {
		next->used[AMOUNT_CPU] =
			rate_since(last->cpu.busy_ns, last->cpu_at_ns, next->cpu.busy_ns, next->at_ns);
		next->cpu_at_ns = next->at_ns;
	}
	proc_memory(&agent->proc, &memory, NULL);
	next->capacity[AMOUNT_MEMORY] = memory.total_bytes;
	next->used[AMOUNT_MEMORY] = memory.used_bytes;
	next->with_cache_bytes = memory.with_cache_bytes;
}

void sample_take(struct agent *agent, int64_t now_ns)
{
	struct node_sample next = { .at_ns = now_ns };
	struct node_pod *pod;

	sample_host(agent, &agent->sample, &next);
	MAP_EACH (pod, &agent->pods.by_uid) {
		if (!pod->cgroup_path)
			continue;
		sample_pod(agent, pod, now_ns);
		int64_t *sum = pod->batch ? next.batch : next.services;
		for (int i = 0; i < AMOUNTS; i++)
			sum[i] = add_saturating(sum[i], MAX(pod->used[i], 0));
		if (pod->qos == QOS_BEST_EFFORT)
			next.best_effort_mcpu += MAX(pod->used[AMOUNT_CPU], 0);
	}
	for (int i = 0; i < AMOUNTS; i++) {
		if (next.used[i] == UNSET || !agent->kubepods.path[QOS_GUARANTEED])
			next.services[i] = next.batch[i] = next.system[i] = UNSET;
		else
			next.system[i] =
				MAX(next.used[i] - add_saturating(next.services[i], next.batch[i]), 0);
	}
	if (next.system[AMOUNT_CPU] == UNSET)
		next.best_effort_mcpu = UNSET;
	agent->sample = next;
}
