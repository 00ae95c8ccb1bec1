#include "agent/observe/reach.h"

#include "base/timestamp.h"
#include "host/cgroup_limits.h"

#define READ_EVERY_NS (5 * NS_PER_S)

static struct cpuset usable_cpus(const struct reach_reader *reader, const struct node_view *view)
{
	struct cpuset cpus = topology_online(&view->topology);

	if (!cpuset_is_empty(&reader->allowed))
		cpuset_intersect(&cpus, &reader->allowed);
	/* With strict-cpu-reservation, the shared pool also leaves out the system's CPUs. */
	if (!cpuset_is_empty(&view->kubelet_cpus.shared))
		cpuset_intersect(&cpus, &view->kubelet_cpus.shared);
	cpuset_subtract(&cpus, &view->kubelet_cpus.pinned);
	cpuset_subtract(&cpus, &reader->isolated);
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

static void read_cgroups(struct reach_reader *reader, const struct node_view *view)
{
	struct cgroup top = class_cgroup(view, QOS_GUARANTEED);
	struct err err;

	reader->read_ns = view->sample.at_ns;
	reader->kubepods_generation = view->kubepods_generation;
	reader->quota_mcpu = top.path ? lowest_quota_mcpu(top) : NO_LIMIT;
	if (!top.path || cgroup_get_cpus(top, KNOB_CPUSET_EFFECTIVE, &reader->allowed, &err) < 0)
		reader->allowed = (struct cpuset){ 0 };
}

struct cpu_reach cpu_reach_find(struct reach_reader *reader, const struct node_view *view)
{
	if (!reader->read_ns || view->sample.at_ns - reader->read_ns >= READ_EVERY_NS ||
	    reader->kubepods_generation != view->kubepods_generation)
		read_cgroups(reader, view);
	struct cpuset usable = usable_cpus(reader, view);
	struct cpu_reach reach = {
		.barred_mcpu = view->sample.capacity[AMOUNT_CPU] - INT64_C(1000) * cpuset_count(&usable),
		.quota_mcpu = reader->quota_mcpu,
	};

	for (size_t i = 0; i < view->kubelet_cpus.n_pods; i++) {
		const struct node_pod *pod = pods_find(&view->pods, view->kubelet_cpus.pods[i].uid);

		reach.barred_used_mcpu += pod && !pod->batch ? MAX(pod->used[AMOUNT_CPU], 0) : 0;
	}
	reach.barred_used_mcpu = MIN(reach.barred_used_mcpu, reach.barred_mcpu);
	return reach;
}
