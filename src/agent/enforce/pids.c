#include "agent/enforce/pids.h"

#include "base/timestamp.h"
#include "host/cgroup_limits.h"
#include "policy/desired_qos.h"

#define READ_EVERY_NS (10 * NS_PER_S)

/* The kubelet's reservations are in the limit of the top pod cgroup. */
static int64_t read_capacity(const struct node_view *view)
{
	int64_t ids = 0, threads = NO_LIMIT, of_pods = NO_LIMIT;

	file_read_int(view->proc.dir, "sys/kernel/pid_max", &ids, NULL);
	file_read_int(view->proc.dir, "sys/kernel/threads-max", &threads, NULL);
	knob_read_limit(class_cgroup(view, QOS_GUARANTEED), KNOB_PIDS_MAX, &of_pods, NULL);
	return MIN(ids, MIN(threads, of_pods));
}

int64_t batch_pids_max(struct pid_gauge *gauge, const struct context *context, int64_t last)
{
	const struct node_view *view = context->view;
	int64_t pct = context->config->gleaner.batch_pids_pct, pods = 0, used = 0;
	const struct node_pod *pod;

	if (!pct || !context->config->gleaner.features[FEATURE_BATCH_RESOURCE] || !view->kernel.pids_limit)
		return 0;
	MAP_EACH (pod, &view->pods.by_uid)
		pods += pod_runs_batch(pod);
	if (!gauge->read_ns || view->sample.at_ns - gauge->read_ns >= READ_EVERY_NS)
		*gauge = (struct pid_gauge){ read_capacity(view), view->sample.at_ns };
	if (pods)
		knob_read_int(class_cgroup(view, QOS_GUARANTEED), KNOB_PIDS_CURRENT, &used, NULL);
	return batch_pids_limit(gauge->capacity, used, pct, pods) ?: last;
}
