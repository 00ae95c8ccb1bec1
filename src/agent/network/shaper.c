#include "agent/network/shaper.h"

#include <event2/event.h>

#include "agent/network/outcome.h"
#include "base/clock.h"
#include "base/worker.h"

#define STEP_NS (100 * NS_PER_MS)
#define REPAIR_NS (5 * NS_PER_S) /* between syncs while nothing is known to have changed */

enum task {
	TASK_NONE,
	TASK_SYNC,
	TASK_STEP,
	TASK_UNDO,
};

/* While a task runs, this is the thread's alone. */
struct job {
	enum task task;
	struct shaping shaping;
	struct shaping_request request;
	struct err trouble;
};

struct shaper {
	const struct context *context;
	struct control_report *report;
	/* Its own: netlink waits for a lock that starting pods hold, and must not delay a kill. */
	struct worker *worker;
	struct event *timer;
	struct job job;
	bool enabled;
	bool clean; /* nothing of ours is on the node */
	struct complaint ignored;

	/* The last sync. */
	uint64_t request_hash;
	int64_t synced_ns;    /* 0: the next is due */
	bool sync_is_waiting; /* it was due while a task ran */
	struct network_outcome outcome;
};

static void run_job(void *arg)
{
	struct job *job = &((struct shaper *)arg)->job;
	int r = job->task == TASK_SYNC   ? shaping_sync(&job->shaping, &job->request, &job->trouble)
	        : job->task == TASK_STEP ? shaping_step(&job->shaping, &job->trouble)
	                                 : shaping_undo(&job->shaping, &job->trouble);

	if (r == 0)
		job->trouble.code = 0;
}

static void finish_undo(struct shaper *shaper)
{
	shaper->clean = !shaper->job.trouble.code;
	if (shaper->clean)
		control_report_set(shaper->report, STANDING_OFF, "off");
	else
		control_report_set(shaper->report, STANDING_FAILING, "%s", shaper->job.trouble.text);
}

static void on_done(void *arg)
{
	struct shaper *shaper = arg;
	struct network_outcome *outcome = &shaper->outcome;
	struct job *job = &shaper->job;
	enum task task = job->task;
	int code = job->trouble.code;

	job->task = TASK_NONE;
	shaper->report->writes += job->shaping.netlink.writes;
	job->shaping.netlink.writes = 0;
	if (task == TASK_UNDO)
		finish_undo(shaper);
	if (task == TASK_UNDO || !shaper->enabled)
		return;
	if (task == TASK_SYNC) {
		outcome->known = true;
		outcome->sync_trouble = job->trouble;
		outcome_take_pods(outcome, shaper->context, &job->request.pods);
	} else {
		outcome->step_trouble = job->trouble;
	}
	if (!shaping_is_active(&job->shaping))
		outcome->step_trouble.code = 0;
	outcome_copy_rates(outcome, &job->shaping);
	outcome_report(outcome, shaper->context->writer, shaper->report);
	/* Someone may have changed the queues, or links came and went while they were being listed. */
	if (code && shaper->report->standing == STANDING_FAILING)
		shaper->synced_ns = 0;
	if (shaping_is_active(&job->shaping) && !(task == TASK_STEP && code) &&
	    !evtimer_pending(shaper->timer, NULL))
		evtimer_add(shaper->timer, DELAY(STEP_NS));
}

static void start(struct shaper *shaper, enum task task)
{
	shaper->job.task = task;
	if (!shaper->worker)
		shaper->worker = worker_new(shaper->context->base);
	worker_add(shaper->worker, run_job, on_done, shaper);
}

/* Until a container has started, the network plugin may still be at work on the veth. */
static bool has_network(const struct node_pod *pod)
{
	if (!pod->spec)
		return true;
	VEC_EACH (container, &pod->spec->containers)
		if (container->id[0])
			return pod_is_live(pod);
	return false;
}

static bool is_to_be_shaped(const struct node_pod *pod)
{
	return pod_runs_batch(pod) && has_network(pod);
}

static int64_t link_bps(const struct context *context)
{
	const struct node *node = context->view->node;

	return node && node->network_bandwidth ? node->network_bandwidth
	                                       : context->config->qos.system.network_bandwidth;
}

static uint64_t hash_of(const void *bytes, size_t size)
{
	return str_hash((struct str){ bytes, size });
}

/* It changes with anything that a sync goes by. */
static uint64_t request_hash(const struct context *context)
{
	const struct config *config = context->config;
	uint64_t hash = hash_of(&config->qos.resources.of[CLASS_BE].network, sizeof(struct network_qos)) ^
	                hash_of(&config->gleaner.network, sizeof(config->gleaner.network));
	struct node_pod *pod;

	MAP_EACH (pod, &context->view->pods.by_uid) {
		if (!is_to_be_shaped(pod))
			continue;
		int64_t facts[] = { (int64_t)pod->cgroup_serial, 0, 0, 0 };

		if (pod->spec) {
			facts[1] = pod->spec->network.egress_limit_bps;
			facts[2] = pod->spec->network.ingress_limit_bps;
			VEC_EACH (container, &pod->spec->containers)
				facts[3] += container->running;
		}
		hash += hash_of(facts, sizeof(facts));
	}
	return hash + (uint64_t)link_bps(context) * 2 + context->writer->acting;
}

static void describe_pod(const struct node_pod *pod, struct shaped_pod *out)
{
	const struct pod_network *network = pod->spec ? &pod->spec->network : NULL;

	*out = (struct shaped_pod){
		.cgroup_path = xstrdup(pod->cgroup_path),
		.host_network = network && network->host,
		.limit_bps = { [EGRESS] = network ? network->egress_limit_bps : UNSET,
		               [INGRESS] = network ? network->ingress_limit_bps : UNSET },
		.problem = network && network->problem ? xstrdup(network->problem) : NULL,
	};
	memcpy(out->uid, pod->uid, sizeof(out->uid));
	pod_label(pod, out->label);
}

static void request_sync(struct shaper *shaper)
{
	const struct context *context = shaper->context;
	struct shaping_request *request = &shaper->job.request;
	uint64_t hash = request_hash(context);
	int64_t now_ns = clock_mono_ns();
	bool due =
		hash != shaper->request_hash || !shaper->synced_ns || now_ns - shaper->synced_ns >= REPAIR_NS;
	struct node_pod *pod;

	shaper->sync_is_waiting = due && shaper->job.task;
	if (!due || shaper->job.task)
		return;
	shaped_pods_clear(&request->pods);
	*request = (struct shaping_request){ &context->view->cgroupfs,
		                             context->config->qos.resources.of[CLASS_BE].network,
		                             context->config->gleaner.network, link_bps(context),
		                             context->writer->acting };
	MAP_EACH (pod, &context->view->pods.by_uid)
		if (is_to_be_shaped(pod))
			describe_pod(pod, VEC_PUSH(&request->pods));
	shaper->clean = false;
	shaper->request_hash = hash;
	shaper->synced_ns = now_ns;
	start(shaper, TASK_SYNC);
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct shaper *shaper = arg;

	(void)fd, (void)what;
	if (shaper->enabled && shaper->sync_is_waiting)
		request_sync(shaper);
	if (shaper->enabled && !shaper->job.task && shaper->context->writer->acting &&
	    shaping_is_active(&shaper->job.shaping))
		start(shaper, TASK_STEP);
}

static void switch_off(struct shaper *shaper, bool is_reset)
{
	outcome_clear(&shaper->outcome);
	shaper->synced_ns = 0;
	if (shaper->clean || shaper->job.task)
		return;
	/* While another agent has the node, it may yet leave some. */
	if (!shaping_has_traces())
		shaper->clean = !writer_stands_by(shaper->context->writer);
	else if (shaper->context->writer->acting)
		start(shaper, TASK_UNDO);
	else if (is_reset)
		shaper->report->writes++; /* so that its dry run says what it would undo */
	if (is_reset && shaper->worker)
		worker_finish(shaper->worker);
}

static bool is_limit(struct bandwidth limit)
{
	return limit.value && !(limit.is_pct && limit.value == 100);
}

static bool limits_services(const struct config *config)
{
	for (enum qos_class each = 0; each < QOS_CLASSES; each++) {
		const struct network_qos *qos = &config->qos.resources.of[each].network;

		if (each != CLASS_BE && qos->enable &&
		    (is_limit(qos->egress_limit) || is_limit(qos->ingress_limit)))
			return config->gleaner.features[FEATURE_TC_NETWORK_QOS];
	}
	return false;
}

static void sync_node(void *state, const struct context *context, const struct config *config,
                      struct control_report *report)
{
	struct shaper *shaper = state;
	bool asked = config->gleaner.features[FEATURE_TC_NETWORK_QOS] &&
	             config->qos.resources.of[CLASS_BE].network.enable;

	journal_complain(context->journal, &shaper->ignored, "limits",
	                 limits_services(config)
	                         ? "network: only beClass's limits count; services are never shaped"
	                         : NULL);
	shaper->context = context;
	shaper->report = report;
	shaper->enabled = asked && config->qos.resources.network_policy == NETWORK_POLICY_TC;
	if (!shaper->enabled) {
		if (report->standing != STANDING_FAILING || shaper->clean)
			control_report_set(report, STANDING_OFF, "off");
		/* Only `gleaner reset` brings settings of its own. */
		switch_off(shaper, config != context->config);
		if (asked && shaper->clean)
			control_report_set(
				report, STANDING_UNSUPPORTED,
				"netQOSPolicy is terway-qos, which needs that network plugin's own agent");
		return;
	}
	if (!shaper->timer)
		shaper->timer = evtimer_new(context->base, on_timer, shaper);
	request_sync(shaper);
}

static void clear(void *state)
{
	struct shaper *shaper = state;

	shaper->enabled = false;
	worker_free(shaper->worker);
	if (shaper->timer)
		event_free(shaper->timer);
	shaping_clear(&shaper->job.shaping);
	shaped_pods_clear(&shaper->job.request.pods);
	outcome_clear(&shaper->outcome);
}

static void metrics(const void *state, const struct context *context, struct buf *out)
{
	outcome_metrics(&((const struct shaper *)state)->outcome, context->options->node_name, out);
}

static json_t *details(const void *state)
{
	return outcome_details(&((const struct shaper *)state)->outcome);
}

const struct node_control network_control = { "network", sizeof(struct shaper), sync_node, clear, metrics,
	                                      details };
