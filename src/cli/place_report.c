#include "cli/place_report.h"

#include <inttypes.h>

#include "capacity/fit_report.h"
#include "cli/table.h"

static void add_share(struct table *table, const char *cluster, const struct plan_share *share)
{
	AUTO_ARENA struct arena arena = { 0 };
	int32_t change = share->assigned.replicas - share->existing;

	table_cell(table, "%s", cluster);
	if (share->fit.accuracy == FIT_UNKNOWN) {
		table_cell(table, "?");
		table_cell(table, "?");
		table_cell(table, "-");
	} else {
		table_cell(table, "%d", share->existing);
		table_cell(table, "%" PRId64, share->fit.replicas);
		if (change != 0 && share->existing > 0)
			table_cell(table, "%d (%+d)", share->assigned.replicas, change);
		else
			table_cell(table, "%d", share->assigned.replicas);
		table_colour(table, change > 0 ? COLOUR_GREEN : change < 0 ? COLOUR_YELLOW : COLOUR_NONE);
	}
	table_cell(table, "%s", fit_accuracy_name(share->fit.accuracy));
	table_cell(table, "%s", fit_explain(&arena, &share->fit));
	table_end_row(table);
}

void place_print_plan(const struct plan *plan)
{
	static const char *const words[] = { [VERDICT_FITS] = "fits",
		                             [VERDICT_UNDETERMINED] = "undetermined",
		                             [VERDICT_NO_ROOM] = "does not fit" };

	for (size_t i = 0; i < plan->count; i++) {
		const struct plan_item *item = &plan->items[i];
		const struct workload *workload = &item->workload->workload;
		AUTO_TABLE struct table table = { .indent = 2 };

		if (i > 0)
			putchar('\n');
		output_line("%s %s/%s, %" PRId64 " wanted: %s%s%s", workload->kind, workload->namespace,
		            workload->name, workload->wanted, words[item->verdict], item->why ? ": " : "",
		            item->why ?: "");
		table_header(&table, "CLUSTER\tHELD\tROOM\tASSIGNED\tACCURACY\tLIMITED BY");
		for (size_t j = 0; j < plan->sources->count; j++)
			add_share(&table, plan->sources->items[j]->name, &item->shares[j]);
		table_print(&table);
	}
}

static bool stands(const struct step *step)
{
	return step->result == STEP_CREATED || step->result == STEP_CONFIGURED ||
	       step->result == STEP_UNCHANGED;
}

/* What the cluster has of a workload now, as far as that is known. */
static char *replicas_text(const struct step *step)
{
	const struct plan_share *share = step->share;

	if (!share)
		return xstrdup("");
	if (step->result == STEP_UNKNOWN)
		return xasprintf(" (has %d or %d)", share->existing, share->assigned.replicas);
	if (!stands(step))
		return xasprintf(" (has %d, not %d)", share->existing, share->assigned.replicas);
	return xasprintf(" (%d replica%s)", share->assigned.replicas,
	                 share->assigned.replicas == 1 ? "" : "s");
}

void place_print_step(const struct step *step)
{
	AUTO_FREE char *replicas = replicas_text(step);

	output_line("%s: %s %s%s%s %s%s", step->source->name, step->object->kind, step->namespace ?: "",
	            step->namespace ? "/" : "", step->object->name, step_result_name(step->result), replicas);
	fflush(stdout);
}

static json_t *item_json(const struct plan *plan, const struct plan_item *item)
{
	json_t *report = fit_workload_json(&item->workload->workload);

	json_object_set_new(report, "verdict", json_string(verdict_name(item->verdict)));
	if (item->why)
		json_object_set_new(report, "message", json_string(item->why));
	for (size_t i = 0; i < plan->sources->count; i++) {
		const struct plan_share *share = &item->shares[i];
		json_t *cluster = fit_cluster_json(plan->sources->items[i]->name, &share->fit);

		json_object_set_new(cluster, "held",
		                    share->fit.accuracy == FIT_UNKNOWN ? json_null()
		                                                       : json_integer(share->existing));
		json_object_set_new(cluster, "assigned", json_integer(share->assigned.replicas));
		json_array_append_new(json_object_get(report, "clusters"), cluster);
	}
	return report;
}

static json_t *step_json(const struct step *step)
{
	json_t *report =
		json_pack("{ss ss ss* ss ss ss*}", "cluster", step->source->name, "kind", step->object->kind,
	                  "namespace", step->namespace, "name", step->object->name, "result",
	                  step_result_name(step->result), "error", step->error);

	if (step->share)
		json_object_set_new(report, "replicas", json_integer(step->share->assigned.replicas));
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
