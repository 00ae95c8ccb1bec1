#include "savings/report.h"

#include <math.h>

#include "base/json_text.h"
#include "base/mem.h"
#include "base/timestamp.h"

#define HOURS_PER_MONTH 730.0

struct terms {
	const struct sheet *sheet;
	const struct prices *prices;
	double movable_share;
};

typedef VEC(const struct sheet_line *) line_list;

/* NAN is null. */
static json_t *number(double value, int decimals)
{
	double scale = pow(10, decimals);

	if (!isfinite(value))
		return json_null();
	if (decimals == 0 && fabs(value) < 0x1p62)
		return json_integer(llround(value));
	return json_real(round(value * scale) / scale + 0.0); /* never -0 */
}

/*
 * How much of the Jobs' work the spare offer could hold. A Job needs both CPU and memory, and may move to any
 * pool, so there is one share for the cluster.
 */
static double movable_share(const struct sheet_sums *cluster)
{
	double share = 1;

	for (enum amount i = 0; i < AMOUNTS; i++) {
		double need = fmax(cluster->total[KIND_JOBS_REQUESTED][i], cluster->total[KIND_JOBS_USED][i]);
		double spare =
			fmax(cluster->total[KIND_OFFERED][i] - cluster->total[KIND_BATCH_REQUESTED][i], 0);

		if (need > 0)
			share = fmin(share, spare / need);
	}
	return share;
}

/* In cores or bytes; NAN where the figure does not exist. */
struct averages {
	double of[USAGE_KINDS];
	double movable;
};

static struct averages averages_of(const struct terms *terms, const struct sheet_sums *sums,
                                   enum amount resource, bool of_nodes)
{
	struct averages averages;

	for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++)
		averages.of[kind] = sums->total[kind][resource] / terms->sheet->seconds;
	if (!of_nodes)
		averages.of[KIND_ALLOCATABLE] = averages.of[KIND_OFFERED] = NAN;
	if (terms->sheet->live)
		averages.of[KIND_LOST] = NAN;
	averages.movable = averages.of[KIND_JOBS_USED] * terms->movable_share;
	return averages;
}

static json_t *averages_json(const struct averages *averages, int decimals)
{
	const double *of = averages->of;
	const struct {
		const char *key;
		double value;
	} fields[] = {
		{ "allocatable", of[KIND_ALLOCATABLE] },
		{ "requested", of[KIND_SERVICES_REQUESTED] + of[KIND_JOBS_REQUESTED] },
		{ "used", of[KIND_SERVICES_USED] + of[KIND_JOBS_USED] },
		{ "offered", of[KIND_OFFERED] },
		{ "batchRequested", of[KIND_BATCH_REQUESTED] },
		{ "harvested", of[KIND_HARVESTED] },
		{ "lost", of[KIND_LOST] },
		{ "jobsRequested", of[KIND_JOBS_REQUESTED] },
		{ "jobsUsed", of[KIND_JOBS_USED] },
		{ "movable", averages->movable },
	};
	json_t *object = json_object();

	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		json_object_set_new(object, fields[i].key, number(fields[i].value, decimals));
	return object;
}

/* A resource without a price counts for nothing. */
static double cost_per_hour(const struct prices *prices, double cores, double bytes)
{
	return cores * fmax(prices->per_hour[AMOUNT_CPU], 0) +
	       bytes / BYTES_PER_GIB * fmax(prices->per_hour[AMOUNT_MEMORY], 0);
}

static json_t *money_json(const struct prices *prices, const struct averages averages[AMOUNTS], double hours)
{
	const struct averages *cpu = &averages[AMOUNT_CPU], *memory = &averages[AMOUNT_MEMORY];

	if (isnan(hours) || (isnan(prices->per_hour[AMOUNT_CPU]) && isnan(prices->per_hour[AMOUNT_MEMORY])))
		return json_null();
	double harvested = hours * cost_per_hour(prices, cpu->of[KIND_HARVESTED], memory->of[KIND_HARVESTED]);
	double lost = hours * cost_per_hour(prices, cpu->of[KIND_LOST], memory->of[KIND_LOST]);
	double movable = hours * cost_per_hour(prices, cpu->movable, memory->movable);
	double offered = hours * cost_per_hour(prices, cpu->of[KIND_OFFERED], memory->of[KIND_OFFERED]);

	return json_pack("{s:o, s:o, s:o, s:o}", "saved",
	                 number(isnan(lost) ? harvested : harvested - lost, 4), "lost", number(lost, 4),
	                 "movable", number(movable, 4), "offered", number(offered, 4));
}

static double counted_hours(const struct sheet *sheet)
{
	return sheet->live ? NAN : sheet->seconds / 3600;
}

/* `name` is NULL for the cluster. */
static json_t *row_json(const struct terms *terms, const char *name, const struct sheet_sums *sums,
                        bool of_nodes)
{
	const struct sheet *sheet = terms->sheet;
	const struct averages averages[AMOUNTS] = { averages_of(terms, sums, AMOUNT_CPU, of_nodes),
		                                    averages_of(terms, sums, AMOUNT_MEMORY, of_nodes) };
	json_t *row = json_object();

	if (name)
		json_object_set_new(row, "name", json_text(name));
	json_object_set_new(row, "nodes", number(of_nodes ? sums->node_seconds / sheet->seconds : NAN, 2));
	json_object_set_new(row, "dryRunNodes",
	                    number(of_nodes ? sums->dry_run_node_seconds / sheet->seconds : NAN, 2));
	json_object_set_new(row, "cpu", averages_json(&averages[AMOUNT_CPU], 6));
	json_object_set_new(row, "memory", averages_json(&averages[AMOUNT_MEMORY], 0));
	json_object_set_new(row, "evictions", number(sheet->live ? NAN : sums->evictions, 0));
	json_object_set_new(row, "money", money_json(terms->prices, averages, counted_hours(sheet)));
	json_object_set_new(row, "moneyPerMonth", money_json(terms->prices, averages, HOURS_PER_MONTH));
	return row;
}

static int by_namespace(const void *left, const void *right)
{
	const struct sheet_line *a = *(struct sheet_line *const *)left,
				*b = *(struct sheet_line *const *)right;

	return strcmp(a->namespace, b->namespace) ?: strcmp(a->pool, b->pool);
}

static int by_pool(const void *left, const void *right)
{
	const struct sheet_line *a = *(struct sheet_line *const *)left,
				*b = *(struct sheet_line *const *)right;

	return strcmp(a->pool, b->pool) ?: strcmp(a->namespace, b->namespace);
}

/* The lines are in the order of their namespaces. */
static json_t *namespaces_json(const struct terms *terms, const struct sheet_line *const *lines, size_t count)
{
	json_t *rows = json_array();

	for (size_t first = 0, next = 0; first < count; first = next) {
		struct sheet_sums sums = { 0 };
		bool has_pods = false;

		for (; next < count && strcmp(lines[next]->namespace, lines[first]->namespace) == 0; next++) {
			sheet_sums_add(&sums, &lines[next]->sums);
			has_pods |= lines[next]->has_pods;
		}
		if (has_pods)
			json_array_append_new(rows, row_json(terms, lines[first]->namespace, &sums, false));
	}
	return rows;
}

/* The lines are in the order of their pools, and then of their namespaces. */
static json_t *pools_json(const struct terms *terms, const struct sheet_line *const *lines, size_t count)
{
	json_t *rows = json_array();

	for (size_t first = 0, next = 0; first < count; first = next) {
		struct sheet_sums sums = { 0 };

		for (; next < count && strcmp(lines[next]->pool, lines[first]->pool) == 0; next++)
			sheet_sums_add(&sums, &lines[next]->sums);
		json_t *row = row_json(terms, lines[first]->pool, &sums, true);
		json_object_set_new(row, "namespaces", namespaces_json(terms, lines + first, next - first));
		json_array_append_new(rows, row);
	}
	return rows;
}

json_t *savings_report(const struct sheet *sheet, const struct prices *prices)
{
	struct sheet_sums cluster = sheet_total(sheet);
	const struct terms terms = { sheet, prices, movable_share(&cluster) };
	char start[TIMESTAMP_SIZE], end[TIMESTAMP_SIZE];
	const struct sheet_line *line;
	line_list lines = { 0 };

	json_t *report = json_pack("{s:s, s:s, s:s, s:o, s:o, s:{s:o, s:o}, s:o}", "source",
	                           sheet->live ? "live" : "prometheus", "start",
	                           timestamp_format(sheet->start_unix_s, start), "end",
	                           timestamp_format(sheet->end_unix_s, end), "hours",
	                           number(counted_hours(sheet), 7), "coverage", number(sheet->coverage, 3),
	                           "prices", "coreHour", number(prices->per_hour[AMOUNT_CPU], 9), "gibHour",
	                           number(prices->per_hour[AMOUNT_MEMORY], 9), "cluster",
	                           row_json(&terms, NULL, &cluster, true));

	MAP_EACH (line, &sheet->lines)
		*VEC_PUSH(&lines) = line;
	sort_array((void *)lines.at, lines.len, sizeof(struct sheet_line *), by_pool);
	json_object_set_new(report, "pools", pools_json(&terms, lines.at, lines.len));
	sort_array((void *)lines.at, lines.len, sizeof(struct sheet_line *), by_namespace);
	json_object_set_new(report, "namespaces", namespaces_json(&terms, lines.at, lines.len));
	json_object_set_new(report, "warnings", json_deep_copy(sheet->warnings) ?: json_array());
	free((void *)lines.at);
	return report;
}
