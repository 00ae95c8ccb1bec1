#include <inttypes.h>

#include "answer/report.h"
#include "capacity/fit_report.h"
#include "cli/clusters.h"
#include "cli/commands.h"
#include "cli/table.h"
#include "cli/workloads.h"
#include "cluster/accompanying.h"

/* A cluster with the objects that come beside the workloads, or why there is none. */
struct asked {
	const char *name, *error;
	const struct cluster *cluster;
	struct cluster *copy;
};

struct question {
	struct answer_options options;
	VEC(struct asked) clusters;
};

static void question_free(struct question *question)
{
	VEC_EACH (asked, &question->clusters)
		cluster_free(asked->copy);
	free(question->clusters.at);
	answer_options_free(&question->options);
}
#define AUTO_QUESTION __attribute__((cleanup(question_free)))

static int add_clusters(struct question *question, const struct sources *sources,
                        const struct workloads *workloads, struct err *err)
{
	for (size_t i = 0; i < sources->count; i++) {
		struct asked *asked = VEC_PUSH(&question->clusters);

		asked->name = sources->items[i]->name;
		asked->cluster = source_cluster(sources->items[i], &asked->error);
		if (!asked->cluster || !accompanying_any(&workloads->manifest))
			continue;
		asked->cluster = asked->copy = cluster_copy(asked->cluster);
		if (accompanying_add(asked->copy, &workloads->manifest, workloads->namespace ?: "default",
		                     err) < 0)
			return -err->code;
	}
	return 0;
}

static void add_row(struct table *table, const struct answer *answer, const struct cluster_answer *own)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct fit *fit = &own->fit;
	const char *accuracy = fit_accuracy_name(fit->accuracy);

	for (size_t i = 0; i < fit->uncounted.count; i++)
		accuracy = arena_printf(&arena, "%s%s%s%s", accuracy, i ? ", " : " (",
		                        fit->uncounted.items[i], i + 1 == fit->uncounted.count ? ")" : "");
	table_cell(table, "%s", own->name);
	if (fit->accuracy == FIT_UNKNOWN) {
		table_cell(table, "?");
	} else {
		table_cell(table, "%" PRId64, fit->replicas);
		table_colour(table, (answer->job.whole ? own->verdict != VERDICT_NO : fit->replicas > 0)
		                            ? COLOUR_GREEN
		                            : COLOUR_RED);
	}
	table_cell(table, "%s", accuracy);
	table_colour(table, fit->accuracy == FIT_EXACT ? COLOUR_NONE : COLOUR_YELLOW);
	table_cell(table, "%s",
	           fit->pending_known ? arena_printf(&arena, "%" PRId64, fit->pending_pods) : "?");
	table_cell(table, "%s", answer_explain(&arena, answer, own));
	table_end_row(table);
}

static void print_answer(const struct answer *answer)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_TABLE struct table table = { .indent = 2 };
	struct strings notes = answer_notes(&arena, answer);

	table_header(&table, "CLUSTER\tFITS\tACCURACY\tPENDING\tLIMITED BY");
	for (size_t i = 0; i < answer->cluster_count; i++)
		add_row(&table, answer, &answer->clusters[i]);
	output_line("%s", answer_heading(&arena, answer));
	table_print(&table);
	for (size_t i = 0; i < notes.count; i++)
		output_line("  %s", notes.items[i]);
}

static int report_all(const struct question *question, const struct workloads *workloads,
                      enum output_format format)
{
	static const enum exit_status statuses[] = {
		[VERDICT_NO] = EXIT_NO, [VERDICT_UNDETERMINED] = EXIT_UNDETERMINED, [VERDICT_YES] = EXIT_YES
	};
	json_t *reports = json_array();
	json_auto_t *document = json_pack("{so}", "workloads", reports);
	enum verdict worst = VERDICT_YES;
	struct err err;

	for (size_t i = 0; i < workloads->job_count; i++) {
		AUTO_ANSWER struct answer answer;

		answer_begin(&answer, &workloads->jobs[i].job, &question->options);
		VEC_EACH (asked, &question->clusters)
			answer_ask(&answer, asked->name, asked->cluster, asked->error);
		if (answer_check(&answer, &err) < 0)
			return output_error("--%s", err.text);
		worst = MIN(worst, answer_verdict(&answer));
		if (format != OUTPUT_TABLE) {
			json_array_append_new(reports, answer_json(&answer));
			continue;
		}
		if (i)
			putchar('\n');
		print_answer(&answer);
	}
	if (format != OUTPUT_TABLE && output_document(format, document, &err) < 0)
		return output_error("%s", err.text);
	return statuses[worst];
}

/* The flags of answer_option_table. */
static struct flag *option_flags(struct arena *arena, struct answer_options *options)
{
	struct flag *flags = NULL;
	size_t count = 0;

	for (const struct answer_option *row = answer_option_table; row->name; row++)
		*ARENA_PUSH(arena, flags, count) =
			(struct flag){ row->name,        0, row->argument, row->help, .parse = row->parse,
			               .target = options };
	(void)ARENA_PUSH(arena, flags, count);
	return flags;
}

int cmd_fit(int argc, char **argv)
{
	AUTO_CLUSTER_FLAGS struct cluster_flags where = { 0 };
	AUTO_WORKLOADS struct workloads workloads = { 0 };
	AUTO_QUESTION struct question question = { 0 };
	AUTO_ARENA struct arena arena = { 0 };
	enum output_format format = OUTPUT_TABLE;
	const struct flag flags[] = {
		WORKLOAD_FLAGS(&workloads),
		OUTPUT_FLAG(&format),
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner fit -f FILE [flags]",
		.description = "Count how many more replicas of each workload kube-scheduler would bind\n"
			       "in each cluster, and say what limits them. A job of several roles, an\n"
			       "Indexed Job or a gang must have room for all its pods in one cluster.\n"
			       "Exits 0 if every workload fits, 1 if one does not, and 3 if a cluster or\n"
			       "a kind is unknown, or only an upper bound says yes.",
		.examples = "  gleaner fit -f deployment.yaml --all-contexts\n"
			    "  gleaner fit -f pytorchjob.yaml --same-topology topology.kubernetes.io/zone\n"
			    "  helm template ./chart | gleaner fit -f - --snapshot prod=prod.json -o json",
		.flags = { flags, option_flags(&arena, &question.options), cluster_flags_table(&where) },
	};
	AUTO_SOURCES struct sources sources = { 0 };
	struct err err;

	int parsed = flags_parse(&usage, argc, argv);
	if (parsed <= 0)
		return flags_exit(parsed);
	if (workloads_read(&workloads, &err) < 0 || clusters_read(&where, &sources, &err) < 0 ||
	    workloads_settle(&workloads, &sources, &err) < 0 ||
	    add_clusters(&question, &sources, &workloads, &err) < 0)
		return output_error("%s", err.text);
	return report_all(&question, &workloads, format);
}
