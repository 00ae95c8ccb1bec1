#include <inttypes.h>

#include "advice/advice.h"
#include "base/buf.h"
#include "capacity/summary.h"
#include "cli/clusters.h"
#include "cli/commands.h"
#include "cli/table.h"
#include "cluster/models_file.h"

#define BAR_WIDTH 40

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static void print_resources(const struct summary *summary)
{
	AUTO_TABLE struct table table = { .indent = 2 };
	AUTO_ARENA struct arena arena = { 0 };

	table_header(&table, "RESOURCE\tALLOCATABLE\tALLOCATED\tPENDING\tFREE\tSTRANDED");
	VEC_EACH (resource, &summary->resources) {
		__int128 amounts[] = { resource->allocatable, resource->allocated, resource->allocating,
			               resource->free };

		/* Every kubelet lists hugepages, and almost none has any. */
		if (!resource->allocatable && !resource->allocated && !resource->allocating)
			continue;
		table_cell(&table, "%s", resource->name);
		for (size_t i = 0; i < ARRAY_LEN(amounts); i++)
			table_cell(&table, "%s", resource_text(&arena, resource->name, amounts[i]));
		if (resource->stranded > 0) {
			table_cell(&table, "%s on %zu node%s",
			           resource_text(&arena, resource->name, resource->stranded),
			           resource->stranded_nodes, plural(resource->stranded_nodes));
			table_colour(&table, COLOUR_YELLOW);
		} else {
			table_cell(&table, "-");
		}
		table_end_row(&table);
	}
	table_print(&table);
}

static void print_shortages(const struct summary *summary)
{
	static const char *const lacking[] = {
		[SHORTAGE_PODS] = "pod slot", [SHORTAGE_CPU] = "CPU", [SHORTAGE_MEMORY] = "memory"
	};

	for (size_t i = 0; i < ARRAY_LEN(lacking); i++)
		if (summary->short_nodes[i] > 0)
			output_line("  %zu node%s no %s left.", summary->short_nodes[i],
			            summary->short_nodes[i] == 1 ? " has" : "s have", lacking[i]);
}

static void add_range(struct table *table, const struct grades *grades, size_t grade, size_t resource)
{
	char min[QUANTITY_TEXT_SIZE], max[QUANTITY_TEXT_SIZE];

	quantity_format(grades->items[grade].mins[resource], min);
	if (grade + 1 == grades->count)
		table_cell(table, "%s+", min);
	else
		table_cell(table, "%s-%s", min,
		           quantity_format(grades->items[grade + 1].mins[resource], max));
}

static void add_bar(struct table *table, size_t nodes, size_t most)
{
	AUTO_BUF struct buf bar = BUF(BAR_WIDTH * sizeof("█"));
	size_t width = most > BAR_WIDTH ? (nodes * BAR_WIDTH + most - 1) / most : nodes;

	table_cell(table, "%zu", nodes);
	for (size_t i = 0; i < width; i++)
		buf_puts(&bar, "█");
	if (width > 0) {
		table_cell(table, "%s", buf_cstr(&bar));
		table_colour(table, COLOUR_BLUE);
	}
}

static void print_histogram(const struct summary *summary, const struct grades *grades)
{
	AUTO_TABLE struct table table = { .indent = 2 };
	size_t most = 0;

	for (size_t i = 0; i < grades->resource_count + 2; i++) {
		table_cell(&table, "%s",
		           i == 0                       ? "GRADE"
		           : i > grades->resource_count ? "NODES"
		                                        : grades->resources[i - 1]);
		table_colour(&table, COLOUR_BOLD);
	}
	table_end_row(&table);
	for (size_t grade = 0; grade < grades->count; grade++)
		most = MAX(most, summary->graded[grade]);
	for (size_t grade = 0; grade < grades->count; grade++) {
		table_cell(&table, "%" PRId64, grades->items[grade].number);
		for (size_t i = 0; i < grades->resource_count; i++)
			add_range(&table, grades, grade, i);
		add_bar(&table, summary->graded[grade], most);
		table_end_row(&table);
	}
	table_print(&table);
	if (summary->ungraded > 0)
		output_line("  %zu node%s in no grade: out of pod slots, or overcommitted.",
		            summary->ungraded, summary->ungraded == 1 ? " is" : "s are");
}

static void print_advice(const struct cluster *cluster, bool moves)
{
	AUTO_ARENA struct arena arena = { 0 };
	json_auto_t *keys = json_object();
	struct strings lines = { 0 };

	advice_for_cluster(&(struct advice_sheet){ &arena, keys, &lines }, cluster, moves);
	if (lines.count)
		putchar('\n');
	for (size_t i = 0; i < lines.count; i++)
		output_line("  %s", lines.items[i]);
}

/* False if the cluster is unknown. */
static bool print_cluster(struct source *source, const struct grades *grades, bool moves)
{
	AUTO_SUMMARY struct summary summary = { 0 };
	const char *why = NULL;
	const struct cluster *cluster = source_cluster(source, &why);
	struct err err;

	if (!cluster || summary_build(cluster, grades, &summary, &err) < 0) {
		output_line("%s: unknown: %s", source->name, cluster ? err.text : why);
		return false;
	}
	output_line("%s: %zu node%s, %zu ready", source->name, summary.nodes, plural(summary.nodes),
	            summary.ready_nodes);
	putchar('\n');
	print_resources(&summary);
	print_shortages(&summary);
	putchar('\n');
	print_histogram(&summary, grades);
	print_advice(cluster, moves);
	return true;
}

static int print_tables(const struct sources *sources, const struct models *models, bool moves)
{
	int status = EXIT_YES;

	for (size_t i = 0; i < sources->count; i++) {
		if (i > 0)
			putchar('\n');
		if (!print_cluster(sources->items[i], models_for(models, sources->items[i]->name), moves))
			status = EXIT_UNDETERMINED;
	}
	return status;
}

static int print_document(const struct sources *sources, const struct models *models, bool moves,
                          enum output_format format)
{
	json_t *clusters = json_array();
	json_auto_t *document = json_pack("{so}", "clusters", clusters);
	int status = EXIT_YES;
	struct err err;

	for (size_t i = 0; i < sources->count; i++) {
		const char *name = sources->items[i]->name, *why = NULL;
		const struct cluster *cluster = source_cluster(sources->items[i], &why);
		json_t *report = advice_model_json(name, cluster, why, models_for(models, name), moves);

		if (json_object_get(report, "error"))
			status = EXIT_UNDETERMINED;
		json_array_append_new(clusters, report);
	}
	return output_document(format, document, &err) < 0 ? output_error("%s", err.text) : status;
}

int cmd_model(int argc, char **argv)
{
	AUTO_CLUSTER_FLAGS struct cluster_flags where = { 0 };
	enum output_format format = OUTPUT_TABLE;
	const char *models_path = NULL;
	bool moves = false;
	const struct flag flags[] = {
		{ "models", 0, "FILE", "A list of grades, or Karmada Clusters (default: Karmada's grades)",
		  .text = &models_path },
		{ "advise", 0, NULL, "Also find the fewest pods to move so that a whole node is free",
		  .on = &moves },
		OUTPUT_FLAG(&format),
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner model [flags]",
		.description = "Show what each cluster has, what is free and what is stranded, and sort\n"
			       "its nodes into Karmada's grades by what they have free.",
		.examples = "  gleaner model --all-contexts\n"
			    "  gleaner model --models gpu-grades.yaml --snapshot prod=prod.json -o json",
		.flags = { flags, cluster_flags_table(&where) },
	};
	AUTO_MODELS struct models models = { 0 };
	AUTO_SOURCES struct sources sources = { 0 };
	struct err err;

	int parsed = flags_parse(&usage, argc, argv);
	if (parsed <= 0)
		return flags_exit(parsed);
	if (models_read(models_path, &models, &err) < 0 || clusters_read(&where, &sources, &err) < 0)
		return output_error("%s", err.text);
	for (size_t i = 0; i < sources.count; i++)
		if (!models_for(&models, sources.items[i]->name))
			return output_error("%s has several Clusters, but none named %s", models_path,
			                    sources.items[i]->name);
	return format == OUTPUT_TABLE ? print_tables(&sources, &models, moves)
	                              : print_document(&sources, &models, moves, format);
}
