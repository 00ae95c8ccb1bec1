#include "agent/evict/disk_rule.h"

#include <inttypes.h>
#include <stdio.h>

#include "agent/evict/candidates.h"
#include "base/prom.h"

/* One file system, in bytes or in inodes. */
struct gauge {
	struct evict_plan *plan;
	const struct disk_watch *watch;
	int64_t now_ns;
	enum kubelet_fs fs;
	enum disk_unit unit;
	struct disk_space space;
};

static const char *files_text(enum disk_unit unit, int64_t amount, char text[QUANTITY_TEXT_SIZE])
{
	if (unit == DISK_BYTES)
		return bytes_format(amount, text);
	snprintf(text, QUANTITY_TEXT_SIZE, "%" PRId64 " inodes", amount);
	return text;
}

#define FILES_TEXT(gauge, amount) files_text((gauge)->unit, amount, (char[QUANTITY_TEXT_SIZE]){ 0 })

static bool is_current(const struct disk_watch *watch, const struct disk_holder *holder)
{
	return holder && holder->measured_ns == watch->summary_ns;
}

static void describe(const struct gauge *gauge, struct finding *finding)
{
	int64_t available = gauge->watch->of[gauge->fs].available[gauge->unit];
	int64_t threshold = available - gauge->space.left;

	snprintf(finding->text, sizeof(finding->text),
	         "%s has %s free of %s (threshold %s, the kubelet's %s)", kubelet_fs_names[gauge->fs],
	         FILES_TEXT(gauge, available), FILES_TEXT(gauge, gauge->space.capacity),
	         FILES_TEXT(gauge, add_saturating(available, -disk_headroom(gauge->space))),
	         gauge->watch->thresholds_known ? FILES_TEXT(gauge, threshold) : "unknown");
}

/* Tells each candidate what it holds. Returns what will be free once the kubelet has cleaned up. */
static int64_t weigh(const struct gauge *gauge, struct candidates *candidates, const struct evict_need *need)
{
	const struct disk_watch *watch = gauge->watch;
	int64_t departed = 0;

	VEC_EACH (holder, &watch->holders) {
		int64_t held = holder->files.held[gauge->fs][gauge->unit];
		struct evict_pod *found = NULL;

		VEC_EACH (candidate, &candidates->pods)
			if (strcmp(((const struct node_pod *)candidate->owner)->uid, holder->files.uid) == 0)
				found = candidate;
		if (!found || !is_current(watch, holder))
			departed = add_saturating(departed, held);
		else if (disk_holding_matters(gauge->space, held))
			found->files = held;
	}
	return add_saturating(departed, victims_credit(need, candidates->pods.at, candidates->pods.len));
}

static int64_t held_by(struct evict_pod *const *pods, size_t count)
{
	int64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum = add_saturating(sum, pods[i]->files);
	return sum;
}

static enum rule_state make_room(const struct gauge *gauge, struct finding *finding)
{
	struct evict_api *api = &gauge->plan->api;
	AUTO_CANDIDATES struct candidates candidates =
		candidates_list(api, api->context->view->memory.at, gauge->now_ns);
	AUTO_FREE struct evict_pod **victims =
		(struct evict_pod **)xcalloc(candidates.pods.len + 1, sizeof(struct evict_pod *));
	struct evict_need need = { EVICT_BATCH_DISK, .amount = INT64_MAX };
	int64_t credit = weigh(gauge, &candidates, &need), staying = 0;
	struct disk_space space = gauge->space;

	space.left = add_saturating(space.left, credit);
	VEC_EACH (candidate, &candidates.pods)
		staying = add_saturating(staying, candidate->leaving ? 0 : candidate->files);
	if (disk_headroom(space) >= 0 || staying <= MAX(space.left, 0))
		return credit ? RULE_WAITING : RULE_WATCHING;

	size_t count = victims_choose(&need, candidates.pods.at, candidates.pods.len, victims);
	need.amount = disk_release(space, held_by(victims, count));
	if (!need.amount)
		return evict_plan_blocked(gauge->plan, finding,
		                          "the pods that may be evicted hold too little", gauge->now_ns);
	if (!evict_api_ready(api, gauge->now_ns))
		return evict_plan_blocked(gauge->plan, finding, "the API server cannot be reached",
		                          gauge->now_ns);
	for (size_t i = 0; i < count && need.amount > 0 && evict_api_ready(api, gauge->now_ns); i++) {
		AUTO_FREE char *why =
			xasprintf("%s; %s must go, and the pod holds %s", finding->text,
		                  FILES_TEXT(gauge, need.amount), FILES_TEXT(gauge, victims[i]->files));

		evict_api_send(api, victims[i]->owner, EVICT_BATCH_DISK, why);
		need.amount -= victims[i]->files;
	}
	return RULE_EVICTING;
}

/* The report tells of the gauge in the gravest state, and among equals of the fullest. False if there is no
 * summary to go by. */
static bool judge(struct evict_plan *plan, const struct disk_watch *watch, int64_t now_ns)
{
	struct rule_report *report = &plan->reports[EVICT_BATCH_DISK];
	struct gauge gauge = { plan, watch, now_ns };
	double least_share = 0;

	for (gauge.fs = 0; gauge.fs < KUBELET_FILESYSTEMS; gauge.fs++) {
		for (gauge.unit = 0; gauge.unit < DISK_UNITS; gauge.unit++) {
			struct finding finding = { .need.rule = EVICT_BATCH_DISK };
			enum rule_state state = RULE_WATCHING;

			if (!disk_watch_space(watch, gauge.fs, gauge.unit, &gauge.space))
				continue;
			double share = (double)gauge.space.left / (double)gauge.space.capacity;
			describe(&gauge, &finding);
			if (disk_headroom(gauge.space) < 0 && !disk_watch_is_fresh(watch, now_ns)) {
				return false;
			}
			if (disk_headroom(gauge.space) < 0)
				state = make_room(&gauge, &finding);
			if (state > report->state || (state == report->state && share < least_share)) {
				report->state = state;
				least_share = share;
				str_copy(report->text, sizeof(report->text), str_of(finding.text));
			}
		}
	}
	return report->state != RULE_OFF;
}

void disk_rule_run(struct evict_plan *plan, struct disk_watch *watch, int64_t now_ns)
{
	const struct context *context = plan->api.context;
	struct rule_report *report = &plan->reports[EVICT_BATCH_DISK];

	*report = (struct rule_report){ RULE_OFF, .warned_ns = report->warned_ns };
	if (!evict_rule_armed(context->config, EVICT_BATCH_DISK)) {
		watch->summary_ns = watch->asked_ns = 0;
	} else if (!context_has_settings(context)) {
		report->state = RULE_UNKNOWN;
	} else if (!pods_run_batch(&context->view->pods)) {
		watch->summary_ns = watch->asked_ns = 0;
		report->state = RULE_WATCHING;
		snprintf(report->text, sizeof(report->text), "no batch pod runs");
	} else {
		disk_watch_tick(watch, now_ns);
		if (!judge(plan, watch, now_ns)) {
			report->state = RULE_UNKNOWN;
			snprintf(report->text, sizeof(report->text), "no summary from the kubelet%s%s",
			         watch->problem[0] ? ": " : " yet", watch->problem);
		}
	}
}

void disk_rule_metrics(const struct disk_watch *watch, const char *node_name, struct buf *out)
{
	static const char *const names[DISK_UNITS] = { "gleaner_disk_headroom_bytes",
		                                       "gleaner_disk_headroom_inodes" };

	for (enum disk_unit unit = 0; unit < DISK_UNITS; unit++) {
		prom_family(
			out, names[unit], PROM_GAUGE,
			"What may be written before batch pods are evicted, by the kubelet's last summary.");
		for (enum kubelet_fs fs = 0; fs < KUBELET_FILESYSTEMS; fs++) {
			struct disk_space space;

			if (disk_watch_space(watch, fs, unit, &space))
				prom_int(out, names[unit],
				         PROM_LABELS("node", node_name, "filesystem", kubelet_fs_names[fs]),
				         disk_headroom(space));
		}
	}
}
