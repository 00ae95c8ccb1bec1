/* A batch pod's cpu.idle, weights and quotas. */
#include "agent/hold/pass.h"

#include "base/clock.h"
#include "host/cgroup_limits.h"

/*
 * runc and the kubelet write a weight and read it back. If it differs, or cpu.idle makes the kernel refuse
 * it, the container or pod fails to start. So ours wait until theirs is safely done.
 */
#define READ_BACK_NS (250 * NS_PER_MS)
#define POD_SET_UP_NS NS_PER_S

static void set_weight(struct pass *pass, const struct held_cgroup *held, int64_t request_mcpu)
{
	int64_t weight = cgroup_weight_for(held->cg.fs, pass->rules->batch_limits ? request_mcpu : 0);
	struct settled *settled = held->settled;
	int64_t current = 0;
	struct err err;

	if (!pass_check(pass, knob_read_int(held->cg, KNOB_CPU_WEIGHT, &current, &err), &err))
		return;
	if (current != weight && settled->weight == weight) {
		settled->weight_lost_ns = settled->weight_lost_ns ?: clock_mono_ns();
		if (clock_mono_ns() - settled->weight_lost_ns < READ_BACK_NS) {
			pass->result.unfinished = true;
			return;
		}
	}
	settled->weight_lost_ns = 0;
	if (current != weight)
		pass_wrote(pass, knob_write_int(held->cg, KNOB_CPU_WEIGHT, weight, &err), &err,
		           &settled->weight, weight);
	else
		settled->weight = weight;
}

/* With the pod's cgroup. A container shows that it is; so does its weight, after a while. */
static bool kubelet_is_done(struct pass *pass)
{
	int64_t weight = 0;

	if (pass->hold->children.len || pass->hold->settled.weight)
		return true;
	if (clock_mono_ns() - pass->hold->seen_ns < POD_SET_UP_NS) {
		pass->result.unfinished = true;
		return false;
	}
	return knob_read_int(pass->self.cg, KNOB_CPU_WEIGHT, &weight, NULL) == 0 &&
	       weight == cgroup_weight_for(pass->self.cg.fs, 0);
}

/* The kubelet would misread it, so this kernel gets no cpu.idle from the next tick on. */
static void check_idle_weight(const struct pass *pass)
{
	int64_t weight;

	if (knob_read_int(pass->self.cg, KNOB_CPU_WEIGHT, &weight, NULL) == 0 && weight == 0)
		pass->agent->kernel.idle_has_weight = false;
}

/*
 * Only for BestEffort pods: the weight of any other is the kubelet's, which writes it on a resize. These keep
 * the kubelet's too, the least, since it reports any other as a CPU request in the pod's status.
 */
static void hold_pod_priority(struct pass *pass)
{
	const struct held_cgroup *self = &pass->self;
	bool wanted = pass->rules->isolation.cpu_idle;
	int64_t idle = 0;
	struct err err;

	if (pass->agent->kernel.cpu_idle &&
	    !pass_check(pass, knob_read_int(self->cg, KNOB_CPU_IDLE, &idle, &err), &err))
		return;
	if (!idle && (wanted || pass->rules->batch_limits) && !kubelet_is_done(pass))
		return;
	if (idle == wanted)
		self->settled->idle = wanted;
	else
		pass_wrote(pass, knob_write_int(self->cg, KNOB_CPU_IDLE, wanted, &err), &err,
		           &self->settled->idle, wanted);

	/* cpu.idle fixes the weight, and clearing it leaves the kernel's default, not what was there. */
	if (wanted) {
		self->settled->weight = 0;
		check_idle_weight(pass);
	} else {
		set_weight(pass, self, 0);
	}
}

struct quota_plan {
	int64_t pod_mcpu;      /* ours for the pod's cgroup */
	int64_t children_mcpu; /* what no container's quota may exceed */
	bool children_bind;    /* the pod's quota cannot hold it, so its containers' must */
};

static struct quota_plan plan_quotas(const struct pass *pass)
{
	int64_t limit_mcpu =
		pass->rules->batch_limits && pass->hold->noted ? pass->hold->note.limit_mcpu : NO_LIMIT;
	struct quota_plan plan = { MIN(limit_mcpu, pass->pod->share_mcpu), NO_LIMIT, false };

	if (pass->self.cg.fs->mode == CGROUP_V2 || plan.pod_mcpu == NO_LIMIT)
		return plan;
	/* v1 refuses a quota above an ancestor's, ours and the runtime's alike: a container would
	 * not start. */
	if (pass->pod->qos == QOS_BEST_EFFORT)
		plan.pod_mcpu = MIN(plan.pod_mcpu, pass->rules->ceiling_mcpu);
	plan.children_mcpu = plan.pod_mcpu;
	if (pass->self.demand)
		VEC_EACH (container, &pass->pod->spec->containers)
			plan.pod_mcpu = MAX(plan.pod_mcpu, container->highest_limit_mcpu);
	plan.children_bind = plan.pod_mcpu > plan.children_mcpu;
	return plan;
}

static int64_t quota_for(const struct held_cgroup *held, struct quota current, int64_t ours_mcpu)
{
	int64_t kubelets_mcpu = held->demand ? held->demand->limit[AMOUNT_CPU] : NO_LIMIT;

	return limit_to_settle_on(current.us, quota_us_for(ours_mcpu, current.period_us),
	                          quota_us_for(kubelets_mcpu, current.period_us));
}

static void set_quota(struct pass *pass, const struct held_cgroup *held, int64_t current_us, int64_t us)
{
	struct err err;

	if (us != current_us)
		pass_wrote(pass, cgroup_set_quota(held->cg, us, &err), &err, &held->settled->quota_us, us);
	else
		held->settled->quota_us = us;
}

static void hold_child_quota(struct pass *pass, const struct held_cgroup *child,
                             const struct quota_plan *plan)
{
	struct quota current;
	struct err err;

	if (!pass_check(pass, cgroup_get_quota(child->cg, &current, &err), &err))
		return;
	if (!child->demand) {
		/* In a BestEffort pod a quota can only be ours, and the pod's own is now the tighter. */
		if (pass->pod->qos == QOS_BEST_EFFORT &&
		    current.us > quota_us_for(plan->children_mcpu, current.period_us))
			set_quota(pass, child, current.us, NO_LIMIT);
		return;
	}
	int64_t ours_mcpu = pass->rules->batch_limits ? child->demand->batch_limit[AMOUNT_CPU] : NO_LIMIT;
	if (ours_mcpu != NO_LIMIT || plan->children_bind)
		ours_mcpu = MIN(ours_mcpu, plan->children_mcpu);
	set_quota(pass, child, current.us, quota_for(child, current, ours_mcpu));
}

static void hold_quotas(struct pass *pass)
{
	struct quota_plan plan = plan_quotas(pass);
	struct quota current;
	struct err err;

	if (!pass_check(pass, cgroup_get_quota(pass->self.cg, &current, &err), &err))
		return;
	int64_t us = quota_for(&pass->self, current, plan.pod_mcpu);

	/* For v1: raise the parent first, and lower the children first. */
	bool raising = us > current.us;
	if (raising)
		set_quota(pass, &pass->self, current.us, us);
	VEC_EACH (each, &pass->hold->children) {
		struct held_cgroup child;

		pass_child(pass, each, &child);
		hold_child_quota(pass, &child, &plan);
	}
	if (!raising)
		set_quota(pass, &pass->self, current.us, us);
}

void hold_cpu(struct pass *pass)
{
	bool best_effort = pass->pod->qos == QOS_BEST_EFFORT;

	if (best_effort)
		hold_pod_priority(pass);
	VEC_EACH (each, &pass->hold->children) {
		struct held_cgroup child;

		pass_child(pass, each, &child);
		/* The status names a container only once the runtime has finished starting it. */
		if (pod_container_of(pass->pod, each->cgroup_name) &&
		    child.demand->batch_request[AMOUNT_CPU] && !child.demand->request[AMOUNT_CPU])
			set_weight(pass, &child, child.demand->batch_request[AMOUNT_CPU]);
	}
	/* Without the spec, only a BestEffort pod is sure to have no quota of the kubelet's. */
	if (pass->agent->kernel.cpu_quota && (pass->self.demand || best_effort))
		hold_quotas(pass);
}
