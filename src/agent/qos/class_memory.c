/* A pod's memory.min and memory.low count only as far as the cgroups above it have them too. */
#include "agent/enforce/grants.h"
#include "agent/qos/controls.h"
#include "enforce/originals.h"
#include "host/cgroup_limits.h"

enum {
	PROTECTIONS = 2,
	SLACK = 8, /* a sum that follows usage is written when it has moved by this fraction */
};

static const enum control_id ids[PROTECTIONS] = { CONTROL_MEMORY_MIN, CONTROL_MEMORY_LOW };

struct class_memory {
	int64_t bytes[KUBE_QOS_CLASSES][PROTECTIONS]; /* in force */
	bool undone;
};

/*
 * What protected pods do not use of their parent's protection may be lent to its other children, batch pods
 * among them. So where we protect pods unasked, the sum holds little more than they use.
 */
static bool add_up(const struct context *context, const struct config *config,
                   int64_t sums[KUBE_QOS_CLASSES][PROTECTIONS])
{
	bool batch_runs = pods_run_batch(&context->view->pods), follows_usage = false;
	const struct node_pod *pod;

	MAP_EACH (pod, &context->view->pods.by_uid) {
		struct grant grant = { 0 };

		if (!pod_is_live(pod) || !pod->cgroup_path)
			continue;
		grant_memory(config, batch_runs, pod, &grant, NULL);
		int64_t request_bytes = memory_request_of(&pod->spec->demand);
		int64_t bytes[PROTECTIONS] = { memory_min_for(&grant.memory, request_bytes),
			                       memory_low_for(&grant.memory, request_bytes) };
		int64_t held_bytes = MAX(pod->with_cache_bytes, 0);
		if (grant.cache_protected)
			bytes[1] = MIN(bytes[1], add_saturating(held_bytes, 2 * (held_bytes / SLACK)));
		follows_usage |= grant.cache_protected;
		for (int i = 0; i < PROTECTIONS; i++) {
			sums[QOS_GUARANTEED][i] = add_saturating(sums[QOS_GUARANTEED][i], bytes[i]);
			if (pod->qos != QOS_GUARANTEED)
				sums[pod->qos][i] = add_saturating(sums[pod->qos][i], bytes[i]);
		}
	}
	return follows_usage;
}

/* Returns whether it wrote, or a negative errno. With 0 bytes, only what we had set is taken back. */
static int set_protection(const struct context *context, struct cgroup cg, enum control_id id, int64_t bytes,
                          bool after_koordlet, struct err *err)
{
	const struct control *control = &controls[id];
	struct control_value current = { 0 };
	int r = control->read(cg, &current, err);

	if (r < 0)
		return r;
	int64_t original = original_value(control, cg, current.value, after_koordlet);
	int64_t target = bytes ? memory_limit_rounded(bytes) : original;
	if (target != current.value) {
		original_note_write(control, cg, original, target, current.value);
		r = control_write(control, cg, &context->view->proc, target, err);
	}
	if (!bytes && r >= 0)
		original_note_remove(control, cg);
	return r;
}

static bool is_enabled(const struct config *config)
{
	for (enum qos_class class = 0; class < QOS_CLASSES; class ++)
		if (config->qos.resources.of[class].memory.enable)
			return config->gleaner.features[FEATURE_CGROUP_RECONCILE];
	return false;
}

static void sync_classes(void *arg, const struct context *context, const struct config *config,
                         struct control_report *report)
{
	bool after_koordlet = config->has_nodeslo && config->gleaner.features[FEATURE_CGROUP_RECONCILE];
	int64_t sums[KUBE_QOS_CLASSES][PROTECTIONS] = { 0 };
	struct class_memory *state = arg;
	struct err err = { 0 };

	if (!context->view->kernel.memory_protection) {
		control_report_set(report, is_enabled(config) ? STANDING_UNSUPPORTED : STANDING_OFF,
		                   "needs cgroup v2");
		return;
	}
	/* Without the pods' specs the sums are unknown. */
	if (!context->view->pods_live &&
	    (config->gleaner.protect_page_cache || config->gleaner.features[FEATURE_CGROUP_RECONCILE]))
		return;
	bool follows_usage = add_up(context, config, sums);
	bool any = sums[QOS_GUARANTEED][0] || sums[QOS_GUARANTEED][1];
	for (enum kube_qos qos = 0; qos < KUBE_QOS_CLASSES && (any || !state->undone); qos++) {
		for (int i = 0; i < PROTECTIONS; i++) {
			int64_t *bytes = &state->bytes[qos][i];

			if (!follows_usage || i == 0 || llabs(sums[qos][i] - *bytes) > *bytes / SLACK)
				*bytes = sums[qos][i];
			report->writes += set_protection(context, class_cgroup(context->view, qos), ids[i],
			                                 *bytes, after_koordlet, &err) > 0;
		}
	}
	state->undone = !any && !err.code && context->writer->acting;
	if (err.code)
		control_report_set(report, STANDING_FAILING, "%s", err.text);
	else if (any)
		control_report_set(report, STANDING_IN_FORCE, "memory.min %s and memory.low %s in all",
		                   AMOUNT_TEXT(AMOUNT_MEMORY, state->bytes[QOS_GUARANTEED][0]),
		                   AMOUNT_TEXT(AMOUNT_MEMORY, state->bytes[QOS_GUARANTEED][1]));
	else
		control_report_set(report, STANDING_OFF, "no pod is protected");
}

const struct node_control class_memory_control = { "memoryProtection", sizeof(struct class_memory),
	                                           sync_classes };
