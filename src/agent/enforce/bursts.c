#include "agent/enforce/bursts.h"

#include "host/cgroup_usage.h"

enum pool_load shared_pool_load(const struct context *context)
{
	const struct node_sample *sample = &context->view->sample;
	int64_t capacity_mcpu = sample->capacity[AMOUNT_CPU];
	const struct node_pod *pod;

	if (sample->system[AMOUNT_CPU] == UNSET)
		return POOL_UNKNOWN;
	int64_t used_mcpu = sample->system[AMOUNT_CPU] + sample->services[AMOUNT_CPU];
	MAP_EACH (pod, &context->view->pods.by_uid) {
		if (pod_is_live(pod) && !pod->batch &&
		    (pod->spec->raw_qos == KOORD_QOS_LSE || pod->spec->raw_qos == KOORD_QOS_LSR)) {
			capacity_mcpu -= MIN(pod->spec->demand.request[AMOUNT_CPU], capacity_mcpu);
			used_mcpu -= MAX(pod->used[AMOUNT_CPU], 0);
		}
	}
	return pool_load_of(MAX(used_mcpu, 0), capacity_mcpu, context->config->qos.burst.share_pool_pct);
}

/* A pod that has not run has neither used CPU nor been throttled, and is not read. */
static struct burst_input count(const struct node_view *view, const struct node_pod *pod,
                                struct cgroup_state *cgroup)
{
	__attribute__((cleanup(cgroup_meter_close))) struct cgroup_meter meter = CGROUP_METER;
	struct cgroup cg = { &view->cgroupfs, cgroup->path };
	int64_t cpu_ns = cgroup->cpu_ns, throttled_ns = cgroup->throttled_ns, now_ns = view->sample.at_ns;
	bool read = (cgroup->counted_ns && pod->used[AMOUNT_CPU] == 0) ||
	            (cgroup_cpu_ns(cg, &meter, &cpu_ns, NULL) == 0 &&
	             cgroup_throttled_ns(cg, &meter, &throttled_ns, NULL) == 0);
	struct burst_input input = { .used_mcpu = UNSET };

	if (read && cgroup->counted_ns && now_ns > cgroup->counted_ns) {
		input.used_mcpu = rate_mcpu(cgroup->cpu_ns, cpu_ns, now_ns - cgroup->counted_ns);
		input.throttled = throttled_ns > cgroup->throttled_ns;
	}
	cgroup->cpu_ns = cpu_ns;
	cgroup->throttled_ns = throttled_ns;
	cgroup->counted_ns = read ? now_ns : 0;
	return input;
}

bool bursts_step(const struct node_view *view, const struct node_pod *pod, const struct grant *grant,
                 enum pool_load load, struct pod_state *state)
{
	/* A pod's quota is the sum of its containers', so either may be the one that runs out first. */
	bool pod_throttled = state->cgroups.len && count(view, pod, state->cgroups.at).throttled;
	bool changed = false;

	VEC_EACH (cgroup, &state->cgroups) {
		const struct container *container = cgroup_container(cgroup, pod->spec);
		int64_t before_mcpu = cgroup->burst.raised_mcpu;

		if (!container || container->demand.limit[AMOUNT_CPU] == NO_LIMIT)
			continue;
		struct burst_input input = count(view, pod, cgroup);
		input.limit_mcpu = normalized_mcpu(container->demand.limit[AMOUNT_CPU], grant->normalization);
		input.throttled |= pod_throttled && input.used_mcpu >= input.limit_mcpu / 2;
		input.load = load;
		burst_step(&cgroup->burst, &grant->burst, &input);
		changed |= cgroup->burst.raised_mcpu != before_mcpu;
	}
	return changed;
}
