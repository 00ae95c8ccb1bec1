#include "agent/enforce/boost.h"

#include <inttypes.h>
#include <stdio.h>

#include "config/isolation_choice.h"
#include "host/cgroup_limits.h"

static struct cgroup burstable(const struct node_view *view)
{
	return class_cgroup(view, QOS_BURSTABLE);
}

static int64_t largest_weight(const struct node_view *view)
{
	return cgroup_weight_for(&view->cgroupfs, INT32_MAX);
}

/* Why the kubelet's weight must stay, or NULL. */
static const char *objection(const struct context *context, struct isolation isolation, bool starved)
{
	const struct node_pod *pod;
	bool has_batch = false;

	if (!isolation_is_ours_to_choose(context->config->gleaner.isolation) ||
	    isolation.program == PROGRAM_SCHED_EXT)
		return "the isolation does not use it";
	if (starved)
		return "a batch pod is starved";
	MAP_EACH (pod, &context->view->pods.by_uid) {
		if (pod->cgroup_path && !pod->batch && pod->qos != QOS_BURSTABLE)
			return "a service of another QoS class would lose its share";
		has_batch |= pod->cgroup_path && pod->batch && pod->qos == QOS_BEST_EFFORT;
	}
	return has_batch ? NULL : "there is no BestEffort batch pod";
}

/* Without the note we could not undo it, so a kernel without notes goes without. */
static int boost(const struct node_view *view, struct err *err)
{
	int64_t weight;
	char text[24];
	int r = knob_read_int(burstable(view), KNOB_CPU_WEIGHT, &weight, err);

	if (r < 0 || weight == largest_weight(view))
		return r;
	snprintf(text, sizeof(text), "%" PRId64, weight);
	r = cgroup_note_write(burstable(view), "weight", text);
	if (r < 0)
		return err_set(err, -r, "note the Burstable cgroup's weight: %s", strerror(-r));
	return knob_write_int(burstable(view), KNOB_CPU_WEIGHT, largest_weight(view), err);
}

int boost_undo(const struct node_view *view, struct err *err)
{
	int64_t kubelets, weight;
	char text[24];

	if (cgroup_note_read(burstable(view), "weight", text, sizeof(text)) < 0)
		return 0;
	int r = knob_read_int(burstable(view), KNOB_CPU_WEIGHT, &weight, err);
	/* Any other weight is a newer one of the kubelet's. */
	if (r == 0 && weight == largest_weight(view) && str_to_int(str_of(text), &kubelets))
		r = knob_write_int(burstable(view), KNOB_CPU_WEIGHT, kubelets, err);
	if (r == 0)
		cgroup_note_write(burstable(view), "weight", NULL);
	return r;
}

void boost_tick(struct boost *state, const struct context *context, struct isolation isolation, bool starved)
{
	const struct node_view *view = context->view;
	struct err err;

	if (!view->kubepods.path[QOS_BURSTABLE])
		return;
	const char *why_not = objection(context, isolation, starved);
	int r = why_not ? boost_undo(view, &err) : boost(view, &err);
	bool boosted = !why_not && r == 0;

	if (complaint_is_new(&state->complaint, r < 0 && !cgroup_gone(r) ? err.text : NULL))
		journal_add(context->journal, LEVEL_WARN, "limits", "cannot set the services' weight: %s",
		            err.text);
	if (boosted && !state->boosted)
		journal_add(context->journal, LEVEL_INFO, "limits",
		            "the Burstable cgroup has the largest weight: every service is in it");
	else if (why_not && state->boosted)
		journal_add(context->journal, LEVEL_INFO, "limits",
		            "the Burstable cgroup has the kubelet's weight again: %s", why_not);
	state->boosted = boosted;
}
