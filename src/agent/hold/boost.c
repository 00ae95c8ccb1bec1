#include "agent/hold/boost.h"

#include <inttypes.h>
#include <stdio.h>

#include "agent/config/isolation_choice.h"
#include "host/cgroup_limits.h"

static struct cgroup burstable(const struct agent *agent)
{
	return (struct cgroup){ &agent->cgroupfs, agent->kubepods.path[QOS_BURSTABLE] };
}

static int64_t largest_weight(const struct agent *agent)
{
	return cgroup_weight_for(&agent->cgroupfs, INT32_MAX);
}

/* Why the kubelet's weight must stay, or NULL. */
static const char *objection(const struct agent *agent)
{
	const struct node_pod *pod;
	bool has_batch = false;

	if (!isolation_is_ours_to_choose(agent->config->gleaner.isolation) ||
	    agent->isolation.program == PROGRAM_SCHED_EXT)
		return "the isolation does not use it";
	if (agent->starvation.pods)
		return "a batch pod is starved";
	MAP_EACH (pod, &agent->pods.by_uid) {
		if (pod->cgroup_path && !pod->batch && pod->qos != QOS_BURSTABLE)
			return "a service of another QoS class would lose its share";
		has_batch |= pod->cgroup_path && pod->batch && pod->qos == QOS_BEST_EFFORT;
	}
	return has_batch ? NULL : "there is no BestEffort batch pod";
}

/* Without the note we could not undo it, so a kernel without notes goes without. */
static int boost(struct agent *agent, struct err *err)
{
	int64_t weight;
	char text[24];
	int r = knob_read_int(burstable(agent), KNOB_CPU_WEIGHT, &weight, err);

	if (r < 0 || weight == largest_weight(agent))
		return r;
	snprintf(text, sizeof(text), "%" PRId64, weight);
	r = cgroup_note_write(burstable(agent), "weight", text);
	if (r < 0)
		return err_set(err, -r, "note the Burstable cgroup's weight: %s", strerror(-r));
	return knob_write_int(burstable(agent), KNOB_CPU_WEIGHT, largest_weight(agent), err);
}

int boost_undo(struct agent *agent, struct err *err)
{
	int64_t kubelets, weight;
	char text[24];

	if (cgroup_note_read(burstable(agent), "weight", text, sizeof(text)) < 0)
		return 0;
	int r = knob_read_int(burstable(agent), KNOB_CPU_WEIGHT, &weight, err);
	/* Any other weight is a newer one of the kubelet's. */
	if (r == 0 && weight == largest_weight(agent) && str_to_int(str_of(text), &kubelets))
		r = knob_write_int(burstable(agent), KNOB_CPU_WEIGHT, kubelets, err);
	if (r == 0)
		cgroup_note_write(burstable(agent), "weight", NULL);
	return r;
}

void boost_tick(struct agent *agent)
{
	struct err err;

	if (!agent->acting || !agent->kubepods.path[QOS_BURSTABLE])
		return;
	const char *why_not = objection(agent);
	int r = why_not ? boost_undo(agent, &err) : boost(agent, &err);
	bool boosted = !why_not && r == 0;

	if (complaint_is_new(&agent->boost_complaint, r < 0 && !cgroup_gone(r) ? err.text : NULL))
		journal_add(&agent->journal, LEVEL_WARN, "limits", "cannot set the services' weight: %s",
		            err.text);
	if (boosted && !agent->boosted)
		journal_add(&agent->journal, LEVEL_INFO, "limits",
		            "the Burstable cgroup has the largest weight: every service is in it");
	else if (why_not && agent->boosted)
		journal_add(&agent->journal, LEVEL_INFO, "limits",
		            "the Burstable cgroup has the kubelet's weight again: %s", why_not);
	agent->boosted = boosted;
}
