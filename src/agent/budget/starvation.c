#include "agent/budget/starvation.h"

#include <inttypes.h>

#include "host/cgroup_limits.h"
#include "host/starving.h"
#include "policy/floor.h"

struct watched_pod {
	struct pod_record record;
	struct floor_state floor;
	struct waiting_gauge waiting;
	struct cgroup_meter meter;
	bool begun;
};

static void clear_pod(void *record)
{
	cgroup_meter_close(&((struct watched_pod *)record)->meter);
}

static struct cgroup best_effort(const struct node_view *view)
{
	return class_cgroup(view, QOS_BEST_EFFORT);
}

/* The kubelet writes its own again about once a minute, and so also undoes ours after kill -9. */
static int set_weight(const struct node_view *view, int64_t weight, struct err *err)
{
	int64_t current;
	int r = knob_read_int(best_effort(view), KNOB_CPU_WEIGHT, &current, err);

	if (r == 0 && current != weight)
		r = knob_write_int(best_effort(view), KNOB_CPU_WEIGHT, weight, err);
	return cgroup_gone(r) ? 0 : r;
}

int starvation_undo(const struct node_view *view, struct err *err)
{
	return set_weight(view, cgroup_weight_for(&view->cgroupfs, 0), err);
}

/* A pod that its own limit holds back is not starved. */
static int64_t lowest_limit_mcpu(const struct node_pod *pod)
{
	int64_t limit_mcpu = pod->note.limit_mcpu;

	if (pod->spec)
		VEC_EACH (container, &pod->spec->containers)
			limit_mcpu = MIN(limit_mcpu, MIN(container->demand.batch_limit[AMOUNT_CPU],
			                                 container->demand.limit[AMOUNT_CPU]));
	return limit_mcpu;
}

static void tell(const struct context *context, const struct node_pod *pod, const struct floor_sample *sample)
{
	const struct node_view *view = context->view;
	char label[POD_LABEL_SIZE];
	AUTO_FREE char *message =
		xasprintf("Starved of CPU: it got %" PRId64 "m while services and the system used %" PRId64
	                  "m; it is being given its floor of %" PRId64 "m",
	                  sample->used_mcpu, view->sample.used[AMOUNT_CPU] - view->sample.batch[AMOUNT_CPU],
	                  sample->floor_mcpu);

	journal_add(context->journal, LEVEL_INFO, "suppress", "%s: %s", pod_label(pod, label), message);
	events_post(context->events, pod->spec, &(struct pod_event){ "BatchStarved", .message = message });
}

static void step_pod(struct starvation *starvation, const struct node_pod *pod, struct floor_demand *demand)
{
	struct watched_pod *watched = pod_record_of(&starvation->watched, pod);
	const struct node_view *view = starvation->context->view;
	const struct node_sample *node = &view->sample;
	int64_t others_mcpu = node->services[AMOUNT_CPU] + node->system[AMOUNT_CPU];
	struct floor_sample sample = {
		.floor_mcpu = MIN(starvation->floor_mcpu, lowest_limit_mcpu(pod)),
		.used_mcpu = pod->used[AMOUNT_CPU],
		.node_is_full = floor_node_is_full(others_mcpu, node->capacity[AMOUNT_CPU]),
	};
	bool was_relieved = watched->floor.relieved;

	if (!watched->begun)
		watched->meter = CGROUP_METER;
	watched->begun = true;
	if (others_mcpu >= FLOOR_BUSY_MCPU && floor_needs_waiting(&watched->floor, &sample))
		sample.waiting = cgroup_is_waiting(pod_cgroup(view, pod), &watched->meter, &view->proc,
		                                   &watched->waiting, node->at_ns);
	/* The weight does nothing for a pod of another class, which has its own request to go by. */
	floor_step(&watched->floor, &sample,
	           pod->qos == QOS_BEST_EFFORT ? demand : &(struct floor_demand){ 0 });
	enforcer_set_starved(starvation->enforcer, pod, watched->floor.relieved);
	if (watched->floor.relieved && !was_relieved)
		tell(starvation->context, pod, &sample);
	starvation->pods += watched->floor.relieved;
}

struct starvation starvation_new(const struct context *context, struct enforcer *enforcer)
{
	return (struct starvation){ .context = context,
		                    .enforcer = enforcer,
		                    .watched = POD_RECORDS(struct watched_pod, clear_pod) };
}

void starvation_clear(struct starvation *starvation)
{
	pod_records_clear(&starvation->watched);
}

void starvation_tick(struct starvation *starvation)
{
	const struct context *context = starvation->context;
	const struct node_view *view = context->view;
	int64_t least = cgroup_weight_for(&view->cgroupfs, 0);
	struct floor_demand demand = { 0 };
	const struct node_pod *pod;
	size_t count = 0;
	struct err err;

	if (view->sample.system[AMOUNT_CPU] == UNSET)
		return;
	MAP_EACH (pod, &view->pods.by_uid)
		count += pod_runs_batch(pod);
	starvation->floor_mcpu = floor_each_mcpu(context->config->gleaner.cpu_floor_mcpu,
	                                         view->sample.capacity[AMOUNT_CPU], count);
	starvation->pods = 0;
	pod_records_prune(&starvation->watched, &view->pods);
	MAP_EACH (pod, &view->pods.by_uid)
		if (pod_runs_batch(pod) && pod->used[AMOUNT_CPU] != UNSET)
			step_pod(starvation, pod, &demand);

	/* The first time, the weight is 0 here, and an earlier agent may have left its own. */
	if (starvation->weight == least && !demand.raise_by)
		return;
	starvation->weight =
		floor_weight(starvation->weight, demand, least, cgroup_siblings_weight(best_effort(view)));
	int r = set_weight(view, starvation->weight, &err);
	if (complaint_is_new(&starvation->complaint, r < 0 ? err.text : NULL))
		journal_add(context->journal, LEVEL_WARN, "suppress",
		            "cannot give starved pods their floor: %s", err.text);
}
