#include "cli/place_report.h"

#include <inttypes.h>

#include "answer/report.h"
#include "capacity/fit_report.h"
#include "cli/table.h"

static void add_share(struct table *table, const struct plan_share *share, bool known)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct cluster_answer *own = share->answer.clusters;
	int32_t change = share->assigned.replicas - share->existing;

	table_cell(table, "%s", own->name);
	table_cell(table, "%s", known ? arena_printf(&arena, "%d", share->existing) : "?");
	table_cell(table, "%s",
	           own->fit.accuracy == FIT_UNKNOWN ? "?"
	                                            : arena_printf(&arena, "%" PRId64, own->fit.replicas));
	if (!known)
		table_cell(table, "-");
	else if (change != 0 && share->existing > 0)
		table_cell(table, "%d (%+d)", share->assigned.replicas, change);
	else
		table_cell(table, "%d", share->assigned.replicas);
	table_colour(table, change > 0 ? COLOUR_GREEN : change < 0 ? COLOUR_YELLOW : COLOUR_NONE);
	table_cell(table, "%s", fit_accuracy_name(own->fit.accuracy));
	table_cell(table, "%s", answer_explain(&arena, &share->answer, own));
	table_end_row(table);
}

/* What is to be said of the clusters that get the workload, or of all if none does. Each line comes once. */
static void print_notes(const struct plan *plan, const struct plan_item *item)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings all = { 0 };

	for (const struct plan_share *share = item->shares; share < item->shares + plan->sources->count;
	     share++) {
		struct strings notes = answer_notes(&arena, &share->answer);

		if (share->chosen || !item->divided)
			strings_merge(&arena, &all, &notes);
	}
	for (size_t i = 0; i < all.count; i++)
		output_line("  %s", all.items[i]);
}

static bool knows_held(const struct plan *plan, const struct plan_item *item, size_t source)
{
	return holding_is_known(plan, item, source) && !item->follows;
}

void place_print_plan(const struct plan *plan)
{
	static const char *const words[] = {
		[VERDICT_YES] = "fits", [VERDICT_UNDETERMINED] = "undetermined", [VERDICT_NO] = "does not fit"
	};

	for (size_t i = 0; i < plan->count; i++) {
		const struct plan_item *item = &plan->items[i];
		const struct job *job = &item->workload->job;
		AUTO_FREE char *wanted = job->unknown && !item->wanted
		                                 ? NULL
		                                 : xasprintf(", %" PRId64 " wanted", item->wanted);
		AUTO_TABLE struct table table = { .indent = 2 };

		if (i > 0)
			putchar('\n');
		output_line("%s %s/%s%s: %s%s%s", job->kind, job->namespace, job->name, wanted ?: "",
		            words[item->verdict], item->why ? ": " : "", item->why ?: "");
		if (item->follows)
			continue;
		table_header(&table, "CLUSTER\tHELD\tROOM\tASSIGNED\tACCURACY\tLIMITED BY");
		for (size_t j = 0; j < plan->sources->count; j++)
			add_share(&table, &item->shares[j], knows_held(plan, item, j));
		table_print(&table);
		print_notes(plan, item);
	}
}

/* What the cluster has of a workload now, as far as that is known. */
static char *replicas_text(const struct step *step)
{
	if (!step->share)
		return xstrdup("");
	if (step->result == STEP_UNKNOWN)
		return xasprintf(" (has %d or %d)", step->held, step->replicas);
	if (!step_stands(step))
		return xasprintf(" (has %d, not %d)", step->held, step->replicas);
	return xasprintf(" (%d %s%s)", step->replicas, step->item->packed ? "pod" : "replica",
	                 step->replicas == 1 ? "" : "s");
}

void place_print_step(const struct step *step)
{
	AUTO_FREE char *replicas = replicas_text(step);

	output_line("%s: %s %s%s%s %s%s", step->source->name, step->object->kind, step->namespace ?: "",
	            step->namespace ? "/" : "", step->name, step_result_name(step->result), replicas);
	fflush(stdout);
}

/* The workload as the cluster that gets it would run it, with no cluster's answer yet. */
static json_t *workload_json(const struct plan *plan, const struct plan_item *item)
{
	const struct job *job = &item->workload->job;
	AUTO_ANSWER struct answer answer = { 0 };

	for (size_t i = 0; i < plan->sources->count; i++)
		if (item->shares[i].chosen || (job->unknown && !item->holdings[i].job->unknown))
			job = item->holdings[i].job;
	answer_begin(&answer, job, plan->options);

	json_t *report = answer_json(&answer);
	if (item->packed)
		return report;
	json_object_set_new(report, "wanted", json_integer(item->wanted));
	json_object_set_new(json_array_get(json_object_get(report, "roles"), 0), "wanted",
	                    json_integer(item->wanted));
	return report;
}

static json_t *item_json(const struct plan *plan, const struct plan_item *item)
{
	json_t *report = workload_json(plan, item);

	json_object_set_new(
		report, "verdict",
		json_string(item->verdict == VERDICT_NO ? "no-room" : answer_verdict_name(item->verdict)));
	if (item->why)
		json_object_set_new(report, "message", fit_text_json(item->why));
	for (size_t i = 0; i < plan->sources->count; i++) {
		const struct plan_share *share = &item->shares[i];
		json_t *cluster = answer_cluster_json(&share->answer, share->answer.clusters);

		json_object_set_new(cluster, "held",
		                    knows_held(plan, item, i) ? json_integer(share->existing) : json_null());
		json_object_set_new(cluster, "heldWithoutRoom", json_integer(share->stuck));
		json_object_set_new(cluster, "assigned", json_integer(share->assigned.replicas));
		json_array_append_new(json_object_get(report, "clusters"), cluster);
	}
	return report;
}

static json_t *arrival_json(const struct arrival *arrival)
{
	return json_pack("{sb so so}", "arrived", arrival->state == ARRIVAL_DONE, "bound",
	                 arrival->state == ARRIVAL_UNSEEN ? json_null() : json_integer(arrival->bound),
	                 "cause", fit_text_json(arrival->cause));
}

static json_t *step_json(const struct step *step)
{
	json_t *report = json_pack("{ss ss ss* ss ss so*}", "cluster", step->source->name, "kind",
	                           step->object->kind, "namespace", step->namespace, "name", step->name,
	                           "result", step_result_name(step->result), "error",
	                           step->error ? fit_text_json(step->error) : NULL);

	if (step->share)
		json_object_set_new(report, "replicas", json_integer(step->replicas));
	if (step->arrival.state != ARRIVAL_UNWATCHED)
		json_object_set_new(report, "pods", arrival_json(&step->arrival));
	return report;
}

json_t *place_report_json(const struct plan *plan, enum divide_strategy strategy, const struct apply *apply)
{
	json_t *workloads = json_array(), *steps = apply ? json_array() : NULL;

	for (size_t i = 0; i < plan->count; i++)
		json_array_append_new(workloads, item_json(plan, &plan->items[i]));
	for (size_t i = 0; apply && i < apply->steps.len; i++)
		json_array_append_new(steps, step_json(&apply->steps.at[i]));
	return json_pack("{ss so so*}", "strategy", divide_strategy_name(strategy), "workloads", workloads,
	                 "steps", steps);
}
