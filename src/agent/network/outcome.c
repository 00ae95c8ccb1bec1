#include "agent/network/outcome.h"

#include "base/json_text.h"
#include "base/prom.h"

#define MBIT(bps) ((double)(bps) / 1e6)

void outcome_copy_rates(struct network_outcome *outcome, const struct shaping *shaping)
{
	memcpy(outcome->uplink, shaping->uplink, sizeof(outcome->uplink));
	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		const struct traffic_meter *meter = &shaping->meters[direction];

		outcome->of[direction] = (struct direction_outcome){
			shaping->bounds[direction],
			shaping_is_active(shaping) ? shaping->queues[direction].rate_bps : UNSET,
			meter->measured ? meter->services_bps : UNSET,
		};
	}
}

static bool was_told(const shaped_pods *before, const struct shaped_pod *pod)
{
	VEC_EACH (earlier, before)
		if (strcmp(earlier->uid, pod->uid) == 0)
			return str_equal(str_of(earlier->reason), str_of(pod->reason)) &&
			       str_equal(str_of(earlier->problem), str_of(pod->problem));
	return false;
}

static void tell(const struct context *context, const struct shaped_pod *pod, const char *reason,
                 const char *message)
{
	const struct node_pod *known = pods_find(&context->view->pods, pod->uid);

	journal_add(context->journal, LEVEL_WARN, "limits", "pod %s: %s", pod->label, message);
	events_post(context->events, known ? known->spec : NULL,
	            &(struct pod_event){ reason, .warning = true, .message = message, .once_for = message });
}

void outcome_take_pods(struct network_outcome *outcome, const struct context *context, shaped_pods *pods)
{
	VEC_EACH (pod, pods) {
		if (was_told(&outcome->pods, pod))
			continue;
		if (pod->problem)
			tell(context, pod, "InvalidNetworkQOS", pod->problem);
		if (pod->reason) {
			AUTO_FREE char *message = xasprintf("its traffic is not shaped: %s", pod->reason);

			tell(context, pod, "NetworkNotShaped", message);
		}
	}
	shaped_pods_clear(&outcome->pods);
	outcome->pods = *pods;
	*pods = (shaped_pods){ 0 };
}

void outcome_clear(struct network_outcome *outcome)
{
	shaped_pods_clear(&outcome->pods);
	*outcome = (struct network_outcome){ 0 };
}

static int count_pods(const struct network_outcome *outcome, enum pod_shaping shaping)
{
	int count = 0;

	VEC_EACH (pod, &outcome->pods)
		count += pod->shaping == shaping;
	return count;
}

static const char *first_reason(const struct network_outcome *outcome)
{
	VEC_EACH (pod, &outcome->pods)
		if (pod->reason)
			return pod->reason;
	return "";
}

static void describe_rates(const struct network_outcome *outcome, struct buf *text)
{
	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		const struct direction_outcome *of = &outcome->of[direction];

		buf_printf(text, "; %s ", direction_names[direction]);
		if (of->budget_bps != UNSET)
			buf_printf(text, "%.0f Mbit/s, of ", MBIT(of->budget_bps));
		buf_printf(text, "%.0f to %.0f Mbit/s", MBIT(of->bounds.floor_bps),
		           MBIT(of->bounds.ceiling_bps));
	}
}

void outcome_report(const struct network_outcome *outcome, const struct writer *writer,
                    struct control_report *report)
{
	const struct err *trouble =
		outcome->sync_trouble.code ? &outcome->sync_trouble : &outcome->step_trouble;
	int shaped = count_pods(outcome, SHAPING_IN_FORCE),
	    left_out = count_pods(outcome, SHAPING_IMPOSSIBLE);
	AUTO_BUF struct buf rates = BUF(sizeof(report->text));

	describe_rates(outcome, &rates);
	if (trouble->code == EPERM)
		control_report_set(report, STANDING_UNSUPPORTED, "it needs CAP_NET_ADMIN: %s", trouble->text);
	else if (trouble->code)
		control_report_set(report,
		                   trouble->code == EOPNOTSUPP ? STANDING_UNSUPPORTED : STANDING_FAILING,
		                   "%s", trouble->text);
	else if (left_out && !shaped)
		control_report_set(report, STANDING_UNSUPPORTED,
		                   "no batch pod can be shaped; of the first, %s", first_reason(outcome));
	else
		control_report_set(report, STANDING_IN_FORCE, "%s %d of %d batch pods on %s (%.0f Mbit/s)%s",
		                   writer_says(writer, "shaping", "would shape"), shaped, shaped + left_out,
		                   outcome->uplink, MBIT(outcome->of[EGRESS].bounds.link_bps),
		                   buf_cstr(&rates));
}

static bool has_rates(const struct network_outcome *outcome)
{
	return outcome->known && outcome->of[EGRESS].bounds.link_bps;
}

#define OF(member) offsetof(struct direction_outcome, member)
static const struct {
	size_t offset;
	const char *key, *metric, *help;
} rates[] = {
	{ OF(bounds.link_bps), "linkBitsPerSecond", "gleaner_network_link_bytes_per_second",
	  "The speed of the node's link." },
	{ OF(services_bps), "servicesBitsPerSecond", "gleaner_network_services_bytes_per_second",
	  "What crosses the link and is not shaped batch traffic." },
	{ OF(budget_bps), "budgetBitsPerSecond", "gleaner_network_budget_bytes_per_second",
	  "What batch pods may use together." },
	{ OF(bounds.floor_bps), "floorBitsPerSecond" },
	{ OF(bounds.ceiling_bps), "ceilingBitsPerSecond" },
};

static int64_t rate_at(const struct network_outcome *outcome, enum direction direction, size_t row)
{
	return *(const int64_t *)((const char *)&outcome->of[direction] + rates[row].offset);
}

void outcome_metrics(const struct network_outcome *outcome, const char *node, struct buf *out)
{
	if (!has_rates(outcome))
		return;
	for (size_t row = 0; row < ARRAY_LEN(rates) && rates[row].metric; row++) {
		prom_family(out, rates[row].metric, PROM_GAUGE, rates[row].help);
		for (enum direction direction = 0; direction < DIRECTIONS; direction++)
			if (rate_at(outcome, direction, row) != UNSET)
				prom_int(out, rates[row].metric,
				         PROM_LABELS("node", node, "direction", direction_names[direction]),
				         rate_at(outcome, direction, row) / 8);
	}
	prom_family(out, "gleaner_network_batch_pods", PROM_GAUGE,
	            "Batch pods, by whether their traffic is shaped.");
	prom_int(out, "gleaner_network_batch_pods", PROM_LABELS("node", node, "state", "shaped"),
	         count_pods(outcome, SHAPING_IN_FORCE));
	prom_int(out, "gleaner_network_batch_pods", PROM_LABELS("node", node, "state", "unshaped"),
	         count_pods(outcome, SHAPING_IMPOSSIBLE));
}

json_t *outcome_details(const struct network_outcome *outcome)
{
	if (!has_rates(outcome))
		return NULL;
	json_t *unshaped = json_array();
	json_t *details = json_pack("{s:o, s:i, s:o}", "interface", json_text(outcome->uplink), "shapedPods",
	                            count_pods(outcome, SHAPING_IN_FORCE), "unshapedPods", unshaped);

	VEC_EACH (pod, &outcome->pods)
		if (pod->reason)
			json_array_append_new(unshaped, json_pack("{s:o, s:o}", "pod", json_text(pod->label),
			                                          "reason", json_text(pod->reason)));
	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		json_t *figures = json_object();

		for (size_t row = 0; row < ARRAY_LEN(rates); row++)
			if (rate_at(outcome, direction, row) != UNSET)
				json_object_set_new(figures, rates[row].key,
				                    json_integer(rate_at(outcome, direction, row)));
		json_object_set_new(details, direction_names[direction], figures);
	}
	return details;
}
