#include "policy/desired.h"

#define EXITING "its killed processes are exiting"

/*
 * Our limit applies where it is the tighter. One that we set earlier is raised no further than the kubelet's,
 * and enforcing that is left to the kubelet.
 */
static struct desired limited_to(int64_t ours, int64_t kubelets, const char *reason)
{
	return (struct desired){ ours < kubelets ? reason : "the kubelet's limit", MIN(ours, kubelets),
		                 ours };
}

static int64_t batch_limit(const struct control_settings *settings, const struct demand *demand,
                           enum amount amount)
{
	if (!settings->batch_limits)
		return NO_LIMIT;
	return normalized_mcpu(demand->batch_limit[amount],
	                       amount == AMOUNT_CPU ? settings->normalization : 1);
}

static int64_t batch_memory_limit(const struct control_settings *settings, const struct pod_facts *pod,
                                  const struct cgroup_facts *cgroup)
{
	int64_t bytes = batch_limit(settings, cgroup->demand, AMOUNT_MEMORY);

	if (cgroup->role == ROLE_OUTSIDE)
		return MIN(bytes, batch_limit(settings, &pod->spec->demand, AMOUNT_MEMORY));
	return bytes;
}

bool needs_memory_cap(const struct control_settings *settings, const struct pod_facts *pod,
                      const struct cgroup_facts *cgroup)
{
	return settings->cap_pct && pod->spec && cgroup->demand && cgroup->role != ROLE_CHILD &&
	       MIN(batch_memory_limit(settings, pod, cgroup), cgroup->demand->limit[AMOUNT_MEMORY]) ==
	               NO_LIMIT;
}

struct desired desired_memory_limit(const struct control_settings *settings, const struct pod_facts *pod,
                                    const struct cgroup_facts *cgroup)
{
	/* Without the spec, what an earlier agent set stays. */
	if (!pod->spec || !cgroup->demand)
		return LEAVE;
	if (needs_memory_cap(settings, pod, cgroup))
		return desired_exactly(memory_cap_bytes(&cgroup->cap), "memoryCapPercent");
	return limited_to(batch_memory_limit(settings, pod, cgroup), cgroup->demand->limit[AMOUNT_MEMORY],
	                  "its batch-memory limit");
}

/*
 * The kubelet writes a new pod's weight and reads it back. If it differs, or cpu.idle makes the kernel refuse
 * it, the pod fails to start. It also writes the weight of any pod but a BestEffort one on a resize.
 */
static bool may_set_pod_priority(const struct control_settings *settings, const struct pod_facts *pod,
                                 const struct cgroup_facts *cgroup)
{
	return cgroup->role == ROLE_POD && pod->qos == QOS_BEST_EFFORT &&
	       (pod->set_up || (!settings->cpu_idle && !settings->batch_limits));
}

struct desired desired_cpu_idle(const struct control_settings *settings, const struct pod_facts *pod,
                                const struct cgroup_facts *cgroup)
{
	if (!may_set_pod_priority(settings, pod, cgroup))
		return LEAVE;
	if (pod->killed)
		return desired_exactly(false, EXITING);
	return desired_exactly(settings->cpu_idle, "the isolation in force");
}

struct desired desired_cpu_weight(const struct control_settings *settings, const struct pod_facts *pod,
                                  const struct cgroup_facts *cgroup)
{
	int64_t least = cpu_weight_for(pod->cgroup_v2, 0);
	const struct demand *demand = cgroup->demand;

	/* Clearing cpu.idle leaves the kernel's default, which the kubelet would report as a CPU request. */
	if (cgroup->role == ROLE_POD)
		return may_set_pod_priority(settings, pod, cgroup) && !settings->cpu_idle
		               ? desired_exactly(least, "the kubelet's weight")
		               : LEAVE;
	if (!cgroup->started || !demand || !demand->batch_request[AMOUNT_CPU] || demand->request[AMOUNT_CPU])
		return LEAVE;
	/* Outside its pod, a container's siblings are the host's daemons. */
	if (!settings->batch_limits || cgroup->role == ROLE_OUTSIDE)
		return desired_exactly(least, "the kubelet's weight");
	return desired_exactly(cpu_weight_for(pod->cgroup_v2, demand->batch_request[AMOUNT_CPU]),
	                       "its batch-cpu request");
}

struct pod_quota {
	int64_t pod_mcpu;      /* for the pod's cgroup */
	int64_t children_mcpu; /* what no quota below it may exceed */
	const char *reason;
};

static struct pod_quota pod_quota(const struct control_settings *settings, const struct pod_facts *pod)
{
	int64_t limit_mcpu =
		settings->batch_limits ? normalized_mcpu(pod->limit_mcpu, settings->normalization) : NO_LIMIT;
	struct pod_quota quota = {
		MIN(limit_mcpu, pod->share_mcpu),
		NO_LIMIT,
		pod->share_mcpu < limit_mcpu ? "its share of the CPU budget" : "its batch-cpu limit",
	};

	if (pod->cgroup_v2 || quota.pod_mcpu == NO_LIMIT)
		return quota;
	/* v1 refuses a quota above an ancestor's, the runtime's too, and then a container does not start. */
	if (pod->qos == QOS_BEST_EFFORT)
		quota.pod_mcpu = MIN(quota.pod_mcpu, settings->ceiling_mcpu);
	quota.children_mcpu = quota.pod_mcpu;
	if (pod->spec)
		VEC_EACH (container, &pod->spec->containers)
			quota.pod_mcpu = MAX(quota.pod_mcpu, container->highest_limit_mcpu);
	return quota;
}

struct desired desired_cpu_quota(const struct control_settings *settings, const struct pod_facts *pod,
                                 const struct cgroup_facts *cgroup)
{
	const struct demand *demand = cgroup->demand;
	struct pod_quota quota = pod_quota(settings, pod);
	int64_t kubelets_mcpu = demand ? demand->limit[AMOUNT_CPU] : NO_LIMIT;

	/* Without a spec, only in a BestEffort pod is it sure that no quota is the kubelet's. */
	if (!demand && pod->qos != QOS_BEST_EFFORT)
		return LEAVE;
	if (pod->killed)
		return limited_to(NO_LIMIT, kubelets_mcpu, EXITING);
	if (cgroup->role == ROLE_POD)
		return limited_to(quota.pod_mcpu, kubelets_mcpu, quota.reason);
	if (!demand)
		return (struct desired){ "the pod's quota", 0, quota.children_mcpu, .lift_if_above = true };

	int64_t own_mcpu = batch_limit(settings, demand, AMOUNT_CPU);
	int64_t bound_mcpu = NO_LIMIT;
	if (cgroup->role == ROLE_OUTSIDE && pod->share_mcpu != NO_LIMIT)
		bound_mcpu = pod->share_mcpu / MAX(pod->outside, 1);
	else if (cgroup->role == ROLE_CHILD && (own_mcpu != NO_LIMIT || quota.pod_mcpu > quota.children_mcpu))
		bound_mcpu = quota.children_mcpu;
	return limited_to(MIN(own_mcpu, bound_mcpu), kubelets_mcpu,
	                  bound_mcpu < own_mcpu ? quota.reason : "its batch-cpu limit");
}

struct desired desired_thread_class(const struct control_settings *settings, const struct pod_facts *pod,
                                    const struct cgroup_facts *cgroup)
{
	/* A class is set for a cgroup and all below it. */
	if (cgroup->role == ROLE_CHILD || (settings->threads == THREAD_NORMAL && pod->threads_released))
		return LEAVE;
	if (pod->killed)
		return desired_exactly(THREAD_NORMAL, EXITING);
	/* Under sched_ext a thread runs only while no service wants its CPU, which a floor cannot wait for.
	 */
	if (settings->threads == THREAD_EXT && pod->starved)
		return desired_exactly(THREAD_SHORT_SLICE, "its floor of CPU");
	return desired_exactly(settings->threads, "the isolation in force");
}

struct desired desired_oom_score(const struct control_settings *settings, const struct pod_facts *pod,
                                 const struct cgroup_facts *cgroup)
{
	(void)pod;
	if (cgroup->role == ROLE_POD)
		return LEAVE;
	if (!settings->oom_first)
		return desired_exactly(UNSET, "the runtime's score");
	/* The sandbox and the runtime's monitor must outlive the containers. */
	return cgroup->demand ? desired_exactly(OOM_FIRST, "batch work is killed first") : LEAVE;
}
