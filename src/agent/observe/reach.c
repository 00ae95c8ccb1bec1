#include "agent/observe/reach.h"

#include "host/cgroup_limits.h"

static struct cpuset usable_cpus(const struct node_view *view, const struct cpuset *isolated)
{
	struct cpuset cpus = topology_online(&view->topology);
	struct cpuset allowed;
	struct err err;

	if (view_has_kubepods(view) &&
	    cgroup_get_cpus(class_cgroup(view, QOS_GUARANTEED), KNOB_CPUSET_EFFECTIVE, &allowed, &err) == 0 &&
	    !cpuset_is_empty(&allowed))
		cpuset_intersect(&cpus, &allowed);
	/* With strict-cpu-reservation, the shared pool also leaves out the system's CPUs. */
	if (!cpuset_is_empty(&view->kubelet_cpus.shared))
		cpuset_intersect(&cpus, &view->kubelet_cpus.shared);
	cpuset_subtract(&cpus, &view->kubelet_cpus.pinned);
	cpuset_subtract(&cpus, isolated);
	return cpus;
}

static int64_t quota_mcpu_of(struct cgroup cg)
{
	struct quota quota;

	if (cgroup_get_quota(cg, &quota, NULL) < 0 || quota.us == NO_LIMIT)
		return NO_LIMIT;
	return mul_saturating(quota.us, 1000) / quota.period_us;
}

static int64_t lowest_quota_mcpu(struct cgroup cg)
{
	int64_t lowest_mcpu = quota_mcpu_of(cg);
	char path[CGROUP_PATH_SIZE];

	while (!cgroup_is_root(cg)) {
		cg = cgroup_parent(cg, path);
		lowest_mcpu = MIN(lowest_mcpu, quota_mcpu_of(cg));
	}
	return lowest_mcpu;
}

struct cpu_reach cpu_reach_find(const struct node_view *view, const struct cpuset *isolated)
{
	struct cpuset usable = usable_cpus(view, isolated);
	struct cpu_reach reach = {
		.barred_mcpu = view->sample.capacity[AMOUNT_CPU] - INT64_C(1000) * cpuset_count(&usable),
		.quota_mcpu = view_has_kubepods(view) ? lowest_quota_mcpu(class_cgroup(view, QOS_GUARANTEED)) : NO_LIMIT,
	};

	for (size_t i = 0; i < view->kubelet_cpus.n_pods; i++) {
		const struct node_pod *pod = pods_find(&view->pods, view->kubelet_cpus.pods[i].uid);

		reach.barred_used_mcpu += pod && !pod->batch ? MAX(pod->used[AMOUNT_CPU], 0) : 0;
	}
	reach.barred_used_mcpu = MIN(reach.barred_used_mcpu, reach.barred_mcpu);
	return reach;
}
