#include "agent/suppress/starvation.h"

#include <inttypes.h>

#include "agent/hold/limits.h"
#include "host/cgroup_limits.h"

static struct cgroup best_effort(const struct agent *agent)
{
	return (struct cgroup){ &agent->cgroupfs, agent->kubepods.path[QOS_BEST_EFFORT] };
}

/* The kubelet writes its own again about once a minute, and so also undoes ours after kill -9. */
static int set_weight(struct agent *agent, int64_t weight, struct err *err)
{
	int64_t current;
	int r = knob_read_int(best_effort(agent), KNOB_CPU_WEIGHT, &current, err);

	if (r == 0 && current != weight)
		r = knob_write_int(best_effort(agent), KNOB_CPU_WEIGHT, weight, err);
	return cgroup_gone(r) ? 0 : r;
}

int starvation_undo(struct agent *agent, struct err *err)
{
	return set_weight(agent, cgroup_weight_for(&agent->cgroupfs, 0), err);
}

/* A pod that its own limit holds back is not starved. */
static int64_t lowest_limit_mcpu(const struct node_pod *pod)
{
	int64_t limit_mcpu = limits_limit_mcpu(pod);

	if (pod->spec)
		VEC_EACH (container, &pod->spec->containers)
			limit_mcpu = MIN(limit_mcpu, MIN(container->demand.batch_limit[AMOUNT_CPU],
			                                 container->demand.limit[AMOUNT_CPU]));
	return limit_mcpu;
}

static void tell(struct agent *agent, const struct node_pod *pod, const struct floor_sample *sample)
{
	char label[POD_LABEL_SIZE];
	AUTO_FREE char *message =
		xasprintf("Starved of CPU: it got %" PRId64 "m while services and the system used %" PRId64
	                  "m; it is being given its floor of %" PRId64 "m",
	                  sample->used_mcpu, agent->sample.used[AMOUNT_CPU] - agent->sample.batch[AMOUNT_CPU],
	                  sample->floor_mcpu);

	journal_add(&agent->journal, LEVEL_INFO, "suppress", "%s: %s", pod_label(pod, label), message);
	events_post(agent->events, pod->spec, &(struct pod_event){ "BatchStarved", .message = message });
}

static void step_pod(struct agent *agent, struct node_pod *pod, struct floor_demand *demand)
{
	const struct node_sample *node = &agent->sample;
	int64_t others_mcpu = node->services[AMOUNT_CPU] + node->system[AMOUNT_CPU];
	struct floor_sample sample = {
		.floor_mcpu = MIN(agent->starvation.floor_mcpu, lowest_limit_mcpu(pod)),
		.used_mcpu = pod->used[AMOUNT_CPU],
		.node_is_full = floor_node_is_full(others_mcpu, node->capacity[AMOUNT_CPU]),
	};
	bool was_relieved = pod->floor.relieved;

	if (others_mcpu >= FLOOR_BUSY_MCPU && floor_needs_waiting(&pod->floor, &sample))
		sample.waiting = cgroup_is_waiting(pod_cgroup(agent, pod), &pod->meter, &agent->proc,
		                                   &pod->waiting, node->at_ns);
	/* The weight does nothing for a pod of another class, which has its own request to go by. */
	floor_step(&pod->floor, &sample, pod->qos == QOS_BEST_EFFORT ? demand : &(struct floor_demand){ 0 });
	if (pod->floor.relieved != was_relieved)
		limits_pod_changed(agent->limits, pod);
	if (pod->floor.relieved && !was_relieved)
		tell(agent, pod, &sample);
	agent->starvation.pods += pod->floor.relieved;
}

void starvation_tick(struct agent *agent)
{
	struct starvation_view *view = &agent->starvation;
	int64_t least = cgroup_weight_for(&agent->cgroupfs, 0);
	struct floor_demand demand = { 0 };
	struct node_pod *pod;
	size_t count = 0;
	struct err err;

	if (!agent->acting || agent->sample.system[AMOUNT_CPU] == UNSET)
		return;
	MAP_EACH (pod, &agent->pods.by_uid)
		count += pod->batch && pod->cgroup_path;
	view->floor_mcpu = floor_each_mcpu(agent->config->gleaner.cpu_floor_mcpu,
	                                   agent->sample.capacity[AMOUNT_CPU], count);
	view->pods = 0;
	MAP_EACH (pod, &agent->pods.by_uid)
		if (pod->batch && pod->cgroup_path && pod->used[AMOUNT_CPU] != UNSET)
			step_pod(agent, pod, &demand);

	/* The first time, the weight is 0 here, and an earlier agent may have left its own. */
	if (view->weight == least && !demand.raise_by)
		return;
	view->weight = floor_weight(view->weight, demand, least, cgroup_siblings_weight(best_effort(agent)));
	int r = set_weight(agent, view->weight, &err);
	if (complaint_is_new(&view->complaint, r < 0 ? err.text : NULL))
		journal_add(&agent->journal, LEVEL_WARN, "suppress",
		            "cannot give starved pods their floor: %s", err.text);
}
