#include "cli/probe_report.h"

#include <inttypes.h>

#include "base/json_text.h"
#include "base/timestamp.h"
#include "cli/table.h"

#define CLEARLY_BETTER 0.8 /* smaller differences are noise in so short a run */

static double ratio_to_alone(const struct probe *probe, const struct probe_row *row)
{
	return (double)row->p99_ns / (double)probe->rows[0].p99_ns;
}

static bool is_choice(const struct probe *probe, const struct probe_row *row)
{
	return !row->boost && strcmp(row->name, isolation_name(probe->choice)) == 0;
}

/* The value of gleaner.isolation that gives this row. */
static const char *setting_for(const struct probe_row *row)
{
	if (row->isolation.program != PROGRAM_NONE)
		return row->isolation.program == PROGRAM_SCHED_EXT ? "auto" : "preempt";
	if (row->isolation.threads == THREAD_NORMAL)
		return "none";
	return row->isolation.threads == THREAD_IDLE ? "cpuIdle" : "withoutBPF";
}

/* A row that did clearly better than the choice, or NULL. Only the agent can tell whether it may boost. */
static const struct probe_row *better_row(const struct probe *probe)
{
	const struct probe_row *best = NULL;
	const struct probe_row *chosen = NULL;

	for (const struct probe_row *row = probe->rows; row < probe->rows + probe->count; row++) {
		if (!row->has_batch || row->boost || row->failure.code)
			continue;
		chosen = is_choice(probe, row) ? row : chosen;
		best = !best || row->p99_ns < best->p99_ns ? row : best;
	}
	return chosen && (double)best->p99_ns < CLEARLY_BETTER * (double)chosen->p99_ns ? best : NULL;
}

void probe_print(const struct probe *probe, const char *kernel_release)
{
	const struct probe_row *better = better_row(probe);
	AUTO_TABLE struct table table = { 0 };

	output_line("A service beside bursty batch work, on %d CPU%s with Linux %s:", probe->cpus,
	            probe->cpus == 1 ? "" : "s", kernel_release);
	putchar('\n');
	table_header(&table, "ISOLATION\tP99\tTIMES ALONE\tBATCH CORES");
	for (const struct probe_row *row = probe->rows; row < probe->rows + probe->count; row++) {
		if (row->failure.code)
			continue;
		table_cell(&table, "%s%s", row->name, row->boost ? " with boost" : "");
		table_colour(&table, is_choice(probe, row) ? COLOUR_GREEN : COLOUR_NONE);
		table_cell(&table, "%" PRId64 " us", (int64_t)(row->p99_ns / NS_PER_US));
		table_cell(&table, "%.2f", ratio_to_alone(probe, row));
		table_cell(&table, "%.2f", (double)row->batch_mcpu / 1000);
		table_end_row(&table);
	}
	table_print(&table);
	putchar('\n');
	for (const struct probe_row *row = probe->rows; row < probe->rows + probe->count; row++)
		if (row->failure.code && !row->boost)
			output_line("Not measured: %s: %s", row->name, row->failure.text);
	output_line("Gleaner chooses %s here.", isolation_name(probe->choice));
	if (better)
		output_line("In this run %s did better. If that repeats, set gleaner.isolation to %s.",
		            better->name, setting_for(better));
}

static json_t *row_json(const struct probe *probe, const struct probe_row *row)
{
	bool measured = !row->failure.code;

	return json_pack("{s:s, s:b, s:s?, s:o, s:o, s:o, s:o}", "name", row->name, "boost", row->boost,
	                 "setting", row->has_batch ? setting_for(row) : NULL, "p99Microseconds",
	                 measured ? json_integer(row->p99_ns / NS_PER_US) : json_null(), "timesAlone",
	                 measured ? json_real(ratio_to_alone(probe, row)) : json_null(), "batchMillicores",
	                 measured ? json_integer(row->batch_mcpu) : json_null(), "error",
	                 measured ? json_null() : json_text(row->failure.text));
}

json_t *probe_json(const struct probe *probe)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < probe->count; i++)
		json_array_append_new(rows, row_json(probe, &probe->rows[i]));
	return json_pack("{s:i, s:s, s:o}", "cpus", probe->cpus, "choice", isolation_name(probe->choice),
	                 "rows", rows);
}
