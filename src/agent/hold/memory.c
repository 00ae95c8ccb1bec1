/* A batch pod's memory limits. Lowering a limit below usage would kill, so that is never done. */
#include "agent/hold/pass.h"

#include "host/cgroup_limits.h"
#include "policy/memory.h"

/* The write reclaims on our thread, so page cache is squeezed out in steps; each write prompts the next. */
#define RECLAIM_STEP_BYTES (INT64_C(64) << 20)
#define FREEZE_SLACK_BYTES (INT64_C(8) << 20)

static void set_limit(struct pass *pass, const struct held_cgroup *held, int64_t bytes)
{
	struct err err;

	bytes = memory_limit_rounded(bytes);
	pass_wrote(pass, cgroup_set_memory_limit(held->cg, bytes, &err), &err, &held->settled->memory_bytes,
	           bytes);
}

/* Holds a cgroup at the size that it has. */
static void freeze(struct pass *pass, const struct held_cgroup *held, int64_t charged_bytes,
                   int64_t current_bytes)
{
	if (charged_bytes + 2 * FREEZE_SLACK_BYTES < current_bytes)
		set_limit(pass, held, charged_bytes + FREEZE_SLACK_BYTES);
}

/* Returns whether the cgroup holds more than `bytes` that cannot be reclaimed. */
static bool lower_limit(struct pass *pass, const struct held_cgroup *held, int64_t current_bytes,
                        int64_t bytes)
{
	__attribute__((cleanup(cgroup_meter_close))) struct cgroup_meter meter = CGROUP_METER;
	struct memory_usage usage = { 0 };
	int64_t charged_bytes = 0;
	struct err err;

	if (!pass_check(pass, knob_read_int(held->cg, KNOB_MEMORY_CHARGED, &charged_bytes, &err), &err))
		return false;
	if (charged_bytes > bytes && !pass_check(pass, cgroup_memory(held->cg, &meter, &usage, &err), &err))
		return false;
	if (usage.used_bytes > bytes) {
		freeze(pass, held, charged_bytes, current_bytes);
		return true;
	}
	bytes = memory_limit_rounded(MAX(bytes, charged_bytes - RECLAIM_STEP_BYTES));
	int r = cgroup_set_memory_limit(held->cg, bytes, &err);
	pass_wrote(pass, r, &err, &held->settled->memory_bytes, bytes);
	if (r == -EBUSY) /* v1, when it grew meanwhile or its cache is dirty */
		freeze(pass, held, charged_bytes, current_bytes);
	return false;
}

static int64_t cap_for(const struct pass *pass, int64_t current_bytes)
{
	struct memory_cap_input input = hold_cap_input(pass->agent, pass->pod, pass->rules, current_bytes);

	if (knob_read_int(pass->self.cg, KNOB_MEMORY_CHARGED, &input.pod_charged_bytes, NULL) < 0)
		input.pod_charged_bytes = UNSET;
	int64_t cap_bytes = memory_cap_bytes(&input);
	return cap_bytes;
}

struct memory_cap_input hold_cap_input(const struct agent *agent, const struct node_pod *pod,
                                       const struct hold_rules *rules, int64_t current_bytes)
{
	return (struct memory_cap_input){
		.cap_pct = rules->cap_pct,
		.evict_pct = agent->config->threshold.used[AMOUNT_MEMORY].upper_pct,
		.capacity_bytes = agent->sample.capacity[AMOUNT_MEMORY],
		.node_used_bytes = agent->sample.used[AMOUNT_MEMORY],
		.pod_used_bytes = MAX(pod->used[AMOUNT_MEMORY], 0),
		.pod_charged_bytes = pod->with_cache_bytes,
		.current_bytes = current_bytes,
	};
}

/* Returns whether the cgroup is over its batch-memory limit. */
static bool hold_limit(struct pass *pass, const struct held_cgroup *held, const struct demand *demand)
{
	int64_t ours = pass->rules->batch_limits ? demand->batch_limit[AMOUNT_MEMORY] : NO_LIMIT;
	int64_t kubelets = demand->limit[AMOUNT_MEMORY];
	bool capped = held == &pass->self && pass->rules->cap_pct && MIN(ours, kubelets) == NO_LIMIT;
	int64_t current_bytes = 0;
	struct err err;

	if (!pass_check(pass, cgroup_get_memory_limit(held->cg, &current_bytes, &err), &err))
		return false;
	if (held == &pass->self)
		pass->hold->capped = capped;
	if (capped)
		ours = cap_for(pass, current_bytes);
	int64_t bytes =
		limit_to_settle_on(current_bytes, memory_limit_rounded(ours), memory_limit_rounded(kubelets));
	if (bytes < current_bytes)
		return lower_limit(pass, held, current_bytes, bytes) && !capped;
	if (bytes > current_bytes)
		set_limit(pass, held, bytes);
	else
		held->settled->memory_bytes = bytes;
	return false;
}

void hold_memory(struct pass *pass)
{
	bool over = false;

	/* Without the spec, what an earlier agent set stays. */
	if (!pass->self.demand)
		return;
	over |= hold_limit(pass, &pass->self, pass->self.demand);
	VEC_EACH (each, &pass->hold->children) {
		struct held_cgroup child;

		pass_child(pass, each, &child);
		if (child.demand)
			over |= hold_limit(pass, &child, child.demand);
	}
	pass->pod->over_limit = over;
}
