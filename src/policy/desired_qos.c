#include "policy/desired_qos.h"

#include "policy/arith.h"

enum {
	AMPLE_PIDS = 4096,
	OOM_GUARANTEED = -997,
};

/* The kubelet and the runtime write a new cgroup's values first. What they leave is what an undo restores. */
static bool is_set_up(const struct pod_facts *pod, const struct cgroup_facts *cgroup)
{
	return pod->grant && cgroup->demand && (cgroup->role == ROLE_POD ? pod->populated : cgroup->started);
}

static struct desired unless_zero(int64_t value, const char *reason)
{
	return value ? desired_exactly(value, reason) : UNDO;
}

struct desired desired_memory_min(const struct control_settings *settings, const struct pod_facts *pod,
                                  const struct cgroup_facts *cgroup)
{
	(void)settings;
	if (!is_set_up(pod, cgroup))
		return LEAVE;
	return unless_zero(memory_min_for(&pod->grant->memory, memory_request_of(cgroup->demand)),
	                   "minLimitPercent");
}

struct desired desired_memory_low(const struct control_settings *settings, const struct pod_facts *pod,
                                  const struct cgroup_facts *cgroup)
{
	(void)settings;
	if (!is_set_up(pod, cgroup))
		return LEAVE;
	return unless_zero(memory_low_for(&pod->grant->memory, memory_request_of(cgroup->demand)),
	                   pod->grant->cache_protected ? "protectPageCache" : "lowLimitPercent");
}

struct desired desired_memory_high(const struct control_settings *settings, const struct pod_facts *pod,
                                   const struct cgroup_facts *cgroup)
{
	(void)settings;
	if (!is_set_up(pod, cgroup) || cgroup->role == ROLE_POD)
		return LEAVE;
	const struct demand *demand = cgroup->demand;
	int64_t pct = pod->grant->memory.throttling_pct, request_bytes = memory_request_of(demand);
	int64_t limit_bytes = MIN(demand->limit[AMOUNT_MEMORY], demand->batch_limit[AMOUNT_MEMORY]);

	if (limit_bytes == NO_LIMIT)
		limit_bytes = pod->grant->node_memory_bytes;
	if (!pct || !limit_bytes)
		return UNDO;
	return desired_exactly(request_bytes + amount_pct(MAX(limit_bytes - request_bytes, 0), pct),
	                       "throttlingPercent");
}

/* The kubelet writes the quotas of a resize one by one, and goes by what it reads back. */
static bool is_being_resized(const struct pod *spec)
{
	VEC_EACH (container, &spec->containers)
		if (container->highest_limit_mcpu > container->demand.limit[AMOUNT_CPU])
			return true;
	return false;
}

static int64_t base_quota_mcpu(const struct pod_facts *pod, const struct cgroup_facts *cgroup)
{
	int64_t mcpu = normalized_mcpu(cgroup->demand->limit[AMOUNT_CPU], pod->grant->normalization);

	/* v1 refuses a quota above the pod's, the runtime's too, and then a container does not start. */
	if (cgroup->role == ROLE_POD && !pod->cgroup_v2)
		VEC_EACH (container, &pod->spec->containers)
			mcpu = MAX(mcpu, container->highest_limit_mcpu);
	return mcpu;
}

struct desired desired_service_quota(const struct control_settings *settings, const struct pod_facts *pod,
                                     const struct cgroup_facts *cgroup)
{
	(void)settings;
	if (!is_set_up(pod, cgroup) || cgroup->demand->limit[AMOUNT_CPU] == NO_LIMIT)
		return LEAVE;
	const struct grant *grant = pod->grant;
	int64_t mcpu = base_quota_mcpu(pod, cgroup);

	if (grant->unthrottled)
		return desired_exactly(NO_LIMIT, "it has CPUs of its own");
	if (is_being_resized(pod->spec))
		return LEAVE;
	if (grant->burst.policy & BURST_QUOTA)
		return desired_exactly(add_saturating(mcpu, cgroup->raised_mcpu), "cfsQuotaBurstPercent");
	if (grant->normalization > 1)
		return desired_exactly(mcpu, "the node's CPU normalization ratio");
	return (struct desired){ "the kubelet's limit", mcpu, mcpu, .undo = true };
}

struct desired desired_cpu_burst(const struct control_settings *settings, const struct pod_facts *pod,
                                 const struct cgroup_facts *cgroup)
{
	(void)settings;
	if (!is_set_up(pod, cgroup))
		return LEAVE;
	const struct grant *grant = pod->grant;
	int64_t limit_mcpu = normalized_mcpu(cgroup->demand->limit[AMOUNT_CPU], grant->normalization);

	if (!(grant->burst.policy & BURST_CPU) || limit_mcpu == NO_LIMIT || grant->unthrottled)
		return UNDO;
	/* Linux refuses a burst above the quota, and the runtime may write the quota again at any time. */
	return unless_zero(amount_pct(limit_mcpu, MIN(grant->burst.burst_pct, 100)), "cpuBurstPercent");
}

struct desired desired_cpuset(const struct control_settings *settings, const struct pod_facts *pod,
                              const struct cgroup_facts *cgroup)
{
	(void)settings;
	if (!pod->grant || !pod->grant->cpus || cgroup->role == ROLE_POD)
		return LEAVE;
	const char *reason = pod->grant->cpus_reason;
	return (struct desired){ reason ?: "the kubelet's CPUs", .undo = !reason, .text = pod->grant->cpus };
}

struct desired desired_pids_limit(const struct control_settings *settings, const struct pod_facts *pod,
                                  const struct cgroup_facts *cgroup)
{
	if (cgroup->role == ROLE_CHILD || !pod->populated)
		return LEAVE;
	return unless_zero(settings->pids_max, "batchPidsPercent");
}

struct desired desired_service_oom_score(const struct control_settings *settings, const struct pod_facts *pod,
                                         const struct cgroup_facts *cgroup)
{
	(void)settings;
	if (!is_set_up(pod, cgroup) || !cgroup->container)
		return LEAVE;
	const int64_t *scores = pod->grant->oom_scores;
	int64_t score = scores ? scores[cgroup->container - pod->spec->containers.at] : UNSET;

	return score == UNSET ? UNDO : desired_exactly(score, "its annotation");
}

/* These two are set for a cgroup and all below it. */
struct desired desired_cache_group(const struct control_settings *settings, const struct pod_facts *pod,
                                   const struct cgroup_facts *cgroup)
{
	(void)settings;
	if (!pod->grant || cgroup->role == ROLE_CHILD)
		return LEAVE;
	return pod->grant->cache_group[0] ? (struct desired){ "resctrlQOS", .text = pod->grant->cache_group }
	                                  : UNDO;
}

struct desired desired_core_group(const struct control_settings *settings, const struct pod_facts *pod,
                                  const struct cgroup_facts *cgroup)
{
	(void)settings;
	if (!pod->grant || cgroup->role == ROLE_CHILD)
		return LEAVE;
	return unless_zero((int64_t)(pod->grant->core_group & INT64_MAX), "cpuPolicy is coreSched");
}

int64_t batch_pids_limit(int64_t capacity, int64_t used, int64_t pct, int64_t pods)
{
	int64_t pool = amount_pct(capacity, pct), share = pool;

	if (!pct || capacity <= 0)
		return 0;
	/* By halves, so that few pods' coming or going changes the others' limits. */
	for (int64_t covered = 1; covered < pods; covered *= 2)
		share /= 2;
	return MAX(used > capacity - pool ? share : MAX(share, MIN(pool, AMPLE_PIDS)), 1);
}

int64_t kubelet_oom_score(const struct pod *pod, const struct container *container, int64_t node_bytes)
{
	if (pod->kube_qos == QOS_GUARANTEED)
		return OOM_GUARANTEED;
	if (pod->kube_qos == QOS_BEST_EFFORT || node_bytes <= 0)
		return OOM_FIRST;
	int64_t permille = mul_saturating(container->demand.request[AMOUNT_MEMORY], 1000) / node_bytes;
	return CLAMP(OOM_FIRST - permille, OOM_FIRST + OOM_GUARANTEED, OOM_FIRST - 1);
}
