#include "cli/savings_view.h"

#include <math.h>

#include "base/buf.h"
#include "cli/table.h"
#include "savings/report.h"

enum {
	BAR_CELLS = 40,
	ROW_BAR_CELLS = 10,
	NAMESPACES_SHOWN = 20,
	FIGURE_SIZE = 48,
};

static const struct resource {
	const char *key, *title;
	double unit;
} resources[] = { { "cpu", "CPU, in cores", 1 }, { "memory", "Memory, in GiB", BYTES_PER_GIB } };

/* `group` may be NULL. NAN if the figure is not known. */
static double figure_at(const json_t *row, const char *group, const char *key)
{
	const json_t *value = json_object_get(group ? json_object_get(row, group) : row, key);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

static const char *figure_text(double value, char text[FIGURE_SIZE])
{
	if (isnan(value))
		return "-";
	snprintf(text, FIGURE_SIZE, "%.*f",
	         value == 0 || fabs(value) >= 100 ? 0
	         : fabs(value) >= 10              ? 1
	                                          : 2,
	         value);
	return strcmp(text, "0.00") == 0 ? "<0.01" : text;
}

#define FIGURE(value) figure_text(value, (char[FIGURE_SIZE]){ 0 })

/* Anything above zero gets at least one cell. */
static void add_bar(struct table *table, double value, double whole, int cells, enum colour colour)
{
	AUTO_BUF struct buf bar = BUF(1024);
	long filled = value > 0 && whole > 0 ? MAX(lround(fmin(value / whole, 1) * cells), 1) : 0;

	for (long i = 0; i < cells; i++)
		buf_puts(&bar, i < filled ? "█" : "·");
	table_cell(table, "%s", buf_cstr(&bar));
	table_colour(table, colour);
}

static void draw_title(const json_t *report)
{
	const json_t *cluster = json_object_get(report, "cluster");
	double nodes = figure_at(cluster, NULL, "nodes"), dry = figure_at(cluster, NULL, "dryRunNodes");
	double hours = figure_at(report, NULL, "hours");
	const char *end = json_string_value(json_object_get(report, "end"));

	if (isnan(hours))
		printf("Now (%s)", end);
	else
		printf("Averages over %s hours counted from %s to %s", FIGURE(hours),
		       json_string_value(json_object_get(report, "start")), end);
	printf(", on %g node%s", nodes, nodes == 1 ? "" : "s");
	if (dry > 0 && dry < nodes)
		printf(", %g in a dry run", dry);
	puts(dry >= nodes ? ", in a dry run" : "");
}

static void draw_cluster(const json_t *cluster, const struct resource *resource)
{
	static const struct {
		const char *key, *title;
		enum colour colour;
	} bars[] = {
		{ "allocatable", "Allocatable", COLOUR_DIM },
		{ "requested", "Requested", COLOUR_BLUE },
		{ "used", "Used", COLOUR_BLUE },
		{ "offered", "Offered", COLOUR_YELLOW },
		{ "harvested", "Harvested", COLOUR_GREEN },
		{ "lost", "Lost to evictions", COLOUR_RED },
		{ "movable", "Jobs that could move", COLOUR_YELLOW },
	};
	double whole = figure_at(cluster, resource->key, "allocatable");
	AUTO_TABLE struct table table = { .indent = 2 };

	printf("\n%s%s%s\n", output_colour(COLOUR_BOLD), resource->title, output_colour(COLOUR_NONE));
	for (size_t i = 0; i < ARRAY_LEN(bars); i++) {
		double value = figure_at(cluster, resource->key, bars[i].key);

		if (isnan(value))
			continue;
		table_cell(&table, "%s", bars[i].title);
		add_bar(&table, value, whole, BAR_CELLS, bars[i].colour);
		table_cell(&table, "%6s", FIGURE(value / resource->unit));
		if (whole > 0)
			table_cell(&table, "%3.0f%%", value / whole * 100);
		table_end_row(&table);
	}
	table_print(&table);
}

/* What a row has gained or could gain, in cores. */
static double gain_of(const json_t *row)
{
	return figure_at(row, "cpu", "harvested") + figure_at(row, "cpu", "movable");
}

static int by_gain(const void *left, const void *right)
{
	const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;

	return COMPARE(gain_of(b), gain_of(a))
	               ?: COMPARE(figure_at(b, "cpu", "requested"), figure_at(a, "cpu", "requested"))
	               ?: strcmp(json_string_value(json_object_get(a, "name")),
	                         json_string_value(json_object_get(b, "name")));
}

static void add_row(struct table *table, const json_t *row, bool is_pool, double largest_gain)
{
	static const char *const keys[] = { "requested", "used", "offered", "harvested", "lost", "movable" };
	const char *name = json_string_value(json_object_get(row, "name"));

	table_cell(table, "%s", name[0] ? name : is_pool ? "(none)" : "(unknown)");
	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		double cores = figure_at(row, "cpu", keys[i]);

		if (!is_pool && strcmp(keys[i], "offered") == 0)
			continue;
		if (isnan(cores))
			table_cell(table, "-");
		else
			table_cell(table, "%s/%s", FIGURE(cores),
			           FIGURE(figure_at(row, "memory", keys[i]) / BYTES_PER_GIB));
	}
	if (json_is_object(json_object_get(row, "moneyPerMonth"))) {
		table_cell(table, "%s", FIGURE(figure_at(row, "moneyPerMonth", "saved")));
		table_cell(table, "%s", FIGURE(figure_at(row, "moneyPerMonth", "movable")));
	}
	add_bar(table, gain_of(row), largest_gain, ROW_BAR_CELLS, COLOUR_GREEN);
	table_end_row(table);
}

static void draw_rows(const json_t *rows, bool of_pools, bool priced)
{
	size_t count = json_array_size(rows), shown = of_pools ? count : MIN(count, NAMESPACES_SHOWN);
	AUTO_TABLE struct table table = { 0 };

	if (!count)
		return;
	AUTO_FREE const json_t **sorted = (const json_t **)xcalloc(count, sizeof(json_t *));
	AUTO_FREE char *titles = xasprintf("%s\tREQUESTED\tUSED%s\tHARVESTED\tLOST\tCOULD MOVE%s",
	                                   of_pools ? "POOL" : "NAMESPACE", of_pools ? "\tOFFERED" : "",
	                                   priced ? "\tSAVED\tCOULD SAVE" : "");
	for (size_t i = 0; i < count; i++)
		sorted[i] = json_array_get(rows, i);
	sort_array((void *)sorted, count, sizeof(json_t *), by_gain);
	table_header(&table, titles);
	for (size_t i = 0; i < shown; i++)
		add_row(&table, sorted[i], of_pools, gain_of(sorted[0]));
	putchar('\n');
	table_print(&table);
	if (shown < count)
		printf("and %zu more, which -o csv lists\n", count - shown);
}

static void add_money(struct table *table, const json_t *cluster, const char *key, const char *title,
                      const char *note)
{
	double monthly = figure_at(cluster, "moneyPerMonth", key),
	       in_period = figure_at(cluster, "money", key);

	if (isnan(monthly))
		return;
	table_cell(table, "%s", title);
	if (!isnan(in_period))
		table_cell(table, "%9.2f", in_period);
	table_cell(table, "%9.2f", monthly);
	table_cell(table, "%s", note);
	table_end_row(table);
}

static void draw_money(const json_t *cluster)
{
	double evictions = figure_at(cluster, NULL, "evictions");
	AUTO_FREE char *evicted =
		xasprintf("the work of %.0f evicted pod%s", evictions, evictions == 1 ? "" : "s");
	AUTO_TABLE struct table table = { 0 };

	table_header(&table, isnan(evictions) ? "MONEY\t  A MONTH" : "MONEY\t   PERIOD\t  A MONTH");
	add_money(&table, cluster, "saved", "Saved",
	          isnan(evictions) ? "what batch pods use, if none is evicted"
	                           : "what batch pods used, less what was lost");
	add_money(&table, cluster, "lost", "Lost", evicted);
	add_money(&table, cluster, "movable", "Could save",
	          "at most, if the Jobs on ordinary requests moved");
	add_money(&table, cluster, "offered", "Offered", "a ceiling: room saves nothing until work fills it");
	putchar('\n');
	table_print(&table);
}

void savings_draw(const json_t *report)
{
	const json_t *cluster = json_object_get(report, "cluster");
	bool priced = json_is_object(json_object_get(cluster, "moneyPerMonth"));
	double evictions = figure_at(cluster, NULL, "evictions");

	draw_title(report);
	for (size_t i = 0; i < ARRAY_LEN(resources); i++)
		draw_cluster(cluster, &resources[i]);
	if (priced)
		draw_money(cluster);
	else if (evictions > 0)
		printf("\nPods evicted: %.0f\n", evictions);
	draw_rows(json_object_get(report, "pools"), true, priced);
	draw_rows(json_object_get(report, "namespaces"), false, priced);
	printf("\n%sAmounts are cores/GiB%s. A bar is the CPU that was harvested or could move.%s%s\n",
	       output_colour(COLOUR_DIM), priced ? ", and money is a month's" : "",
	       priced ? "" : "\nFor money, give --cpu-price and --memory-price.", output_colour(COLOUR_NONE));
}
