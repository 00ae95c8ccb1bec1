#include "enforce/container_plan.h"

#include "host/cgroup_limits.h"

static int64_t limit_or_unset(struct desired desired)
{
	return desired.reason && desired.least != NO_LIMIT ? desired.least : UNSET;
}

/* On v1 a quota above an ancestor's is refused, and the container would not start. */
static bool quota_fits(struct cgroup cg, int64_t mcpu)
{
	char path[CGROUP_PATH_SIZE];
	struct quota quota;

	for (; cg.fs->mode != CGROUP_V2 && !cgroup_is_root(cg); cg = cgroup_parent(cg, path))
		if (cgroup_get_quota(cg, &quota, NULL) < 0 || quota_us_for(mcpu, quota.period_us) > quota.us)
			return false;
	return true;
}

static char *cpus_within(struct cgroup pod, struct desired desired)
{
	struct cpuset cpus = cpuset_of(desired.undo ? NULL : desired.text), allowed;

	if (cpuset_is_empty(&cpus) ||
	    cgroup_get_cpus(pod, KNOB_CPUSET_EFFECTIVE, &allowed, &(struct err){ 0 }) < 0)
		return NULL;
	cpuset_intersect(&cpus, &allowed);
	return cpuset_is_empty(&cpus) ? NULL : cpuset_format(&cpus);
}

struct container_plan container_plan_for(const struct pod_state *state, const struct sync_request *request,
                                         const struct container *container)
{
	struct container_plan plan = NO_CONTAINER_PLAN;
	const struct demand *demand = &container->demand;

	if (!state->cgroups.len)
		return plan;
	struct cgroup pod = { request->fs, state->cgroups.at->path };
	plan.cpus = cpus_within(pod, pod_sync_foresee(state, request, CONTROL_CPUSET, container));
	if (request->service || !request->settings->batch_limits)
		return plan;
	/* A cap moves with the node's memory, so it is not for the runtime to keep. */
	if (request->kernel->memory_limit && demand->batch_limit[AMOUNT_MEMORY] != NO_LIMIT)
		plan.memory_limit_bytes =
			limit_or_unset(pod_sync_foresee(state, request, CONTROL_MEMORY_LIMIT, container));
	if (request->kernel->cpu_quota)
		plan.quota_mcpu =
			limit_or_unset(pod_sync_foresee(state, request, CONTROL_CPU_QUOTA, container));
	if (plan.quota_mcpu != UNSET && !quota_fits(pod, plan.quota_mcpu))
		plan.quota_mcpu = UNSET;
	if (pod_sync_foresee(state, request, CONTROL_CPU_WEIGHT, container).reason)
		plan.cpu_request_mcpu = demand->batch_request[AMOUNT_CPU];
	return plan;
}
