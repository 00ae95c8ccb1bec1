#include <inttypes.h>

#include "base/timestamp.h"
#include "capacity/query.h"
#include "cli/clusters.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/place_report.h"
#include "cli/place_steps.h"
#include "cli/workloads.h"
#include "cluster/accompanying.h"
#include "place/decide.h"
#include "place/existing.h"
#include "place/sightings.h"

struct options {
	enum output_format format;
	enum divide_strategy strategy;
	flag_list weights;
	bool apply, allow_undetermined, force_conflicts, skip_pod_check;
	struct step_options steps;
	struct answer_options answer;
};

static void options_free(struct options *options)
{
	free(options->weights.at);
	answer_options_free(&options->answer);
}

static int note_wait_asked(const char *value, void *steps, struct err *err)
{
	(void)value, (void)err;
	((struct step_options *)steps)->must_arrive = true;
	return 0;
}

static int parse_strategy(const char *value, void *strategy, struct err *err)
{
	if (!divide_strategy_parse(value, strategy))
		return err_set(err, EINVAL, "\"%s\" is not aggregated, dynamic, static or duplicated", value);
	return 0;
}

static int check_options(const struct options *options, const struct cluster_flags *where, struct err *err)
{
	if (options->weights.len > 0 && options->strategy != DIVIDE_STATIC)
		return err_set(err, EINVAL, "--weight needs --strategy static");
	VEC_EACH (choice, &where->choices)
		if (choice->is_snapshot && options->apply)
			return err_set(err, EINVAL, "--apply needs live clusters, and %s is a snapshot",
			               choice->text);
	return 0;
}

/* A context's name may hold "=" too, so the weight starts after the last one. */
static int read_weight(const char *text, const struct sources *sources, int32_t *weights, struct err *err)
{
	const char *equals = strrchr(text, '=');
	int64_t weight;

	if (!equals || !str_to_int(str_of(equals + 1), &weight) || weight < 1 || weight > INT32_MAX)
		return err_set(err, EINVAL, "not CLUSTER=N, with a whole number N of 1 or more");
	for (size_t i = 0; i < sources->count; i++) {
		if (str_is((struct str){ text, equals - text }, sources->items[i]->name)) {
			weights[i] = MAX(weights[i], (int32_t)weight);
			return 0;
		}
	}
	return err_set(err, EINVAL, "no chosen cluster has that name");
}

static int decide(struct plan *plan, const struct workloads *workloads, const struct options *options,
                  struct err *err)
{
	const struct sources *sources = plan->sources;
	AUTO_FREE int32_t *weights = options->weights.len ? xcalloc(sources->count, sizeof(*weights)) : NULL;

	VEC_EACH (text, &options->weights)
		if (read_weight(*text, sources, weights, err) < 0)
			return err_wrap(err, "--weight %s", *text);
	for (size_t i = 0; i < sources->count; i++) {
		struct cluster *cluster = source_cluster(sources->items[i], NULL);

		if (cluster && accompanying_add(cluster, plan->manifest, workloads->namespace, err) < 0)
			return -err->code;
	}
	existing_read(plan);
	return plan_decide(plan, options->strategy, weights, err);
}

static void note_uncounted(const struct manifest *manifest)
{
	for (size_t i = 0; i < manifest->count; i++) {
		const struct manifest_object *object = &manifest->objects[i];
		const json_t *spec = json_object_get(object->json, "spec");

		if (!object->is_job && !object->first_in_gang &&
		    json_object_get(json_object_get(spec, "template"), "spec"))
			output_note("%s: the pods of %s %s are not counted", object->origin, object->kind,
			            object->name);
	}
}

static void note_stuck(const struct plan *plan, const struct plan_item *item)
{
	const struct manifest_object *object = item->workload->object;

	for (size_t i = 0; i < plan->sources->count && item->divided; i++) {
		const struct plan_share *share = &item->shares[i];

		if (share->stuck > 0)
			output_note("%s: %s %s holds %" PRId64 " with neither a node nor room; %s",
			            plan->sources->items[i]->name, object->kind, object->name, share->stuck,
			            share->assigned.replicas < share->existing ? "the plan takes them away"
			                                                       : "they are not moved");
	}
}

static int verdict_status(const struct plan *plan)
{
	static const int statuses[] = {
		[VERDICT_YES] = EXIT_YES, [VERDICT_UNDETERMINED] = EXIT_UNDETERMINED, [VERDICT_NO] = EXIT_NO
	};

	return statuses[plan->verdict];
}

/* A field that Gleaner does not know is new or misspelt, and only the server can tell which. */
static bool has_misspelt_fields(const struct plan *plan, const char *namespace, const struct options *options)
{
	AUTO_APPLY struct apply trial = { .force_conflicts = options->force_conflicts };
	bool unknown = false;

	for (const struct plan_item *item = plan->items; item < plan->items + plan->count; item++)
		for (size_t i = 0; i < plan->sources->count; i++)
			unknown |= strings_contain(&share_fit(&item->shares[i])->uncounted,
			                           UNCOUNTED_UNKNOWN_FIELDS);
	if (unknown)
		apply_prepare(&trial, plan, namespace);
	return !place_rehearse(&trial, false);
}

static int carry_out(struct apply *apply, const struct plan *plan, const char *namespace,
                     const struct options *options)
{
	struct step_options steps = options->steps;

	fflush(stdout);
	if (!plan->divided || (plan->verdict != VERDICT_YES && !options->allow_undetermined)) {
		if (plan->divided && has_misspelt_fields(plan, namespace, options))
			return EXIT_ERROR;
		output_note("nothing was applied%s",
		            plan->divided ? "; --allow-undetermined applies this plan anyway" : "");
		return verdict_status(plan);
	}
	steps.print = options->format == OUTPUT_TABLE;
	steps.check_pods = !options->skip_pod_check;
	apply_prepare(apply, plan, namespace);
	return place_take_steps(apply, &steps);
}

static int place(const struct workloads *workloads, const struct sources *sources,
                 const struct sightings *sightings, const struct options *options)
{
	AUTO_PLAN struct plan plan = { 0 };
	AUTO_APPLY struct apply apply = { .force_conflicts = options->force_conflicts };
	struct err err;

	plan_init(&plan, &workloads->manifest, workloads->jobs, workloads->job_count, sources,
	          &options->answer);
	sightings_tell(sightings, &plan);
	if (decide(&plan, workloads, options, &err) < 0)
		return output_error("%s", err.text);
	note_uncounted(&workloads->manifest);
	for (size_t i = 0; i < plan.count; i++)
		note_stuck(&plan, &plan.items[i]);
	if (options->format == OUTPUT_TABLE)
		place_print_plan(&plan);

	int status = options->apply ? carry_out(&apply, &plan, workloads->namespace, options)
	                            : verdict_status(&plan);
	if (options->format == OUTPUT_TABLE)
		return status;

	json_auto_t *report = place_report_json(&plan, options->strategy, options->apply ? &apply : NULL);
	return output_document(options->format, report, &err) < 0 ? output_error("%s", err.text) : status;
}

int cmd_place(int argc, char **argv)
{
	__attribute__((cleanup(options_free))) struct options options = { .steps.wait_ns = 10 * NS_PER_S };
	AUTO_WORKLOADS struct workloads workloads = { 0 };
	AUTO_CLUSTER_FLAGS struct cluster_flags where = { 0 };
	const struct flag flags[] = {
		WORKLOAD_FLAGS(&workloads),
		{ "strategy", 0, "NAME", "aggregated (default), dynamic, static or duplicated",
		  .parse = parse_strategy, .target = &options.strategy },
		{ "weight", 0, "CLUSTER=N", "A cluster's weight under the static strategy; repeatable",
		  .list = &options.weights },
		SAME_TOPOLOGY_FLAG(&options.answer),
		{ "apply", 0, NULL, "Carry the plan out, after a dry run on every chosen cluster",
		  .on = &options.apply },
		{ "allow-undetermined", 0, NULL, "Apply although it is not certain that everything fits",
		  .on = &options.allow_undetermined },
		{ "force-conflicts", 0, NULL, "Apply over fields that another manager has set",
		  .on = &options.force_conflicts },
		{ "skip-pod-check", 0, NULL, "Apply without a dry run of the workloads' pods",
		  .on = &options.skip_pod_check },
		{ "wait", 0, "DURATION",
		  "Fail unless the applied pods have nodes within this time (alone: 1m)",
		  .duration_ns = &options.steps.wait_ns, .parse = note_wait_asked, .target = &options.steps,
		  .bare = "1m" },
		OUTPUT_FLAG(&options.format),
		{ 0 },
	};
	const struct usage usage = {
		.synopsis = "gleaner place -f FILE [flags]",
		.description = "Divide each workload's replicas over the clusters that have room for\n"
			       "them, and print the plan. Nothing changes without --apply.",
		.examples = "  gleaner place -f train.yaml --all-contexts\n"
			    "  gleaner place -f web.yaml --context east --context west --apply\n"
			    "  gleaner place -f web.yaml --all-contexts --strategy dynamic",
		.flags = { flags, cluster_flags_table(&where) },
	};
	AUTO_SIGHTINGS struct sightings sightings = { 0 };
	AUTO_SOURCES struct sources sources = { 0 };
	struct err err;

	int parsed = flags_parse(&usage, argc, argv);
	if (parsed <= 0)
		return flags_exit(parsed);
	if (check_options(&options, &where, &err) < 0 || workloads_read(&workloads, &err) < 0 ||
	    (options.apply && apply_check(&workloads.manifest, &err) < 0))
		return output_error("%s", err.text);
	where.observer = sightings_begin(&sightings, &workloads.manifest);
	if (clusters_read(&where, &sources, &err) < 0 || workloads_settle(&workloads, &sources, &err) < 0)
		return output_error("%s", err.text);
	return place(&workloads, &sources, &sightings, &options);
}
