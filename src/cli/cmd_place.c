#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "cli/clusters.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/place_report.h"
#include "cli/workloads.h"
#include "place/decide.h"
#include "place/existing.h"

struct options {
	enum output_format format;
	enum divide_strategy strategy;
	flag_list weights;
	bool apply, allow_undetermined, force_conflicts;
	int64_t wait_ns;
};

static void options_free(struct options *options)
{
	free(options->weights.at);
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

static int decide(struct plan *plan, const struct options *options, struct err *err)
{
	AUTO_FREE int32_t *weights =
		options->weights.len ? xcalloc(plan->sources->count, sizeof(*weights)) : NULL;

	VEC_EACH (text, &options->weights)
		if (read_weight(*text, plan->sources, weights, err) < 0)
			return err_wrap(err, "--weight %s", *text);
	existing_read(plan);
	return plan_decide(plan, options->strategy, weights, err);
}

static void note_uncounted(const struct manifest *manifest)
{
	for (size_t i = 0; i < manifest->count; i++) {
		const struct manifest_object *object = &manifest->objects[i];
		const json_t *spec = json_object_get(object->json, "spec");

		if (!object->is_workload && json_object_get(json_object_get(spec, "template"), "spec"))
			output_note("%s: the pods of %s %s are not counted", object->origin, object->kind,
			            object->name);
	}
}

static void note_stuck(const struct plan *plan)
{
	for (const struct plan_item *item = plan->items; item < plan->items + plan->count; item++)
		for (size_t i = 0; i < plan->sources->count; i++)
			if (item->shares[i].stuck > 0)
				output_note("%s: %s %s holds %" PRId64
				            " with neither a node nor room; they are not moved",
				            plan->sources->items[i]->name, item->workload->object->kind,
				            item->workload->object->name, item->shares[i].stuck);
}

static void complain(const struct step *step)
{
	output_note("%s: %s: %s %s: %s", step->source->name, step->object->origin, step->object->kind,
	            step->object->name, step->error);
}

static bool is_pending(int signal_number)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, signal_number);
}

static void mask_interrupts(int how)
{
	sigset_t interrupts;

	sigemptyset(&interrupts);
	sigaddset(&interrupts, SIGINT);
	sigaddset(&interrupts, SIGTERM);
	sigprocmask(how, &interrupts, NULL);
}

/* From here until the report is out, an interrupt only stops further steps, so that what stands is still
 * told. */
static bool take_steps(struct apply *apply, bool print)
{
	size_t done = 0;

	mask_interrupts(SIG_BLOCK);
	for (size_t i = 0; i < apply->steps.len; i++) {
		struct step *step = &apply->steps.at[i];

		if (done == i && !is_pending(SIGINT) && !is_pending(SIGTERM) && apply_step(apply, step))
			done++;
		if (print)
			place_print_step(step);
		if (step->error)
			complain(step);
	}
	if (done < apply->steps.len)
		output_note("stopped after %zu of %zu steps, which stand; run it again to finish", done,
		            apply->steps.len);
	return done == apply->steps.len;
}

static void await_pods(const struct plan *plan, int64_t wait_ns)
{
	int64_t deadline_ns = add_saturating(clock_mono_ns(), wait_ns);
	struct err err;

	for (size_t i = 0; i < plan->count; i++) {
		for (size_t j = 0; j < plan->sources->count; j++) {
			const struct plan_item *item = &plan->items[i];
			const struct source *source = plan->sources->items[j];
			const struct manifest_object *object = item->workload->object;
			int64_t unbound =
				existing_await(item, &item->shares[j], source->client, deadline_ns, &err);

			if (unbound < 0)
				output_note("%s: cannot see the pods of %s %s: %s", source->name,
				            object->kind, object->name, err.text);
			if (unbound > 0)
				output_note("%s: %s %s still has %" PRId64 " without a node", source->name,
				            object->kind, object->name, unbound);
		}
	}
}

static int verdict_status(const struct plan *plan)
{
	static const int statuses[] = { [VERDICT_FITS] = EXIT_YES,
		                        [VERDICT_UNDETERMINED] = EXIT_UNDETERMINED,
		                        [VERDICT_NO_ROOM] = EXIT_NO };

	return statuses[plan->verdict];
}

static int carry_out(struct apply *apply, const struct plan *plan, const struct workloads *workloads,
                     const struct options *options)
{
	fflush(stdout);
	if (!plan->divided || (plan->verdict == VERDICT_UNDETERMINED && !options->allow_undetermined)) {
		output_note("nothing was applied%s",
		            plan->divided ? "; --allow-undetermined applies this plan anyway" : "");
		return verdict_status(plan);
	}
	apply_prepare(apply, plan, &workloads->manifest, workloads->namespace);
	if (apply_rehearse(apply) > 0) {
		VEC_EACH (step, &apply->steps)
			if (step->error)
				complain(step);
		return output_error("the dry run failed, so nothing was applied");
	}
	if (options->format == OUTPUT_TABLE)
		putchar('\n');
	return take_steps(apply, options->format == OUTPUT_TABLE) ? EXIT_YES : EXIT_ERROR;
}

static int place(struct workloads *workloads, const struct sources *sources, const struct options *options)
{
	AUTO_PLAN struct plan plan = { 0 };
	AUTO_APPLY struct apply apply = { .force_conflicts = options->force_conflicts };
	struct err err;

	plan_init(&plan, workloads->items, workloads->count, sources);
	if (decide(&plan, options, &err) < 0)
		return output_error("%s", err.text);
	note_uncounted(&workloads->manifest);
	note_stuck(&plan);
	if (options->format == OUTPUT_TABLE)
		place_print_plan(&plan);

	int status = options->apply ? carry_out(&apply, &plan, workloads, options) : verdict_status(&plan);
	json_auto_t *report = place_report_json(&plan, options->strategy, options->apply ? &apply : NULL);
	if (options->format != OUTPUT_TABLE && output_document(options->format, report, &err) < 0)
		return output_error("%s", err.text);
	if (options->apply && status == EXIT_YES && options->wait_ns > 0) {
		fflush(stdout);
		mask_interrupts(SIG_UNBLOCK);
		await_pods(&plan, options->wait_ns);
	}
	return status;
}

int cmd_place(int argc, char **argv)
{
	__attribute__((cleanup(options_free))) struct options options = { .wait_ns = 10 * NS_PER_S };
	AUTO_WORKLOADS struct workloads workloads = { 0 };
	AUTO_CLUSTER_FLAGS struct cluster_flags where = { 0 };
	const struct flag flags[] = {
		WORKLOAD_FLAGS(&workloads),
		{ "strategy", 0, "NAME", "aggregated (default), dynamic, static or duplicated",
		  .parse = parse_strategy, .target = &options.strategy },
		{ "weight", 0, "CLUSTER=N", "A cluster's weight under the static strategy; repeatable",
		  .list = &options.weights },
		{ "apply", 0, NULL, "Carry the plan out, after a dry run on every chosen cluster",
		  .on = &options.apply },
		{ "allow-undetermined", 0, NULL,
		  "Apply although a cluster is unknown or its room an upper bound",
		  .on = &options.allow_undetermined },
		{ "force-conflicts", 0, NULL, "Apply over fields that another manager has set",
		  .on = &options.force_conflicts },
		{ "wait", 0, "DURATION", "How long to wait for applied pods to get nodes (default 10s)",
		  .duration_ns = &options.wait_ns },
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
	AUTO_SOURCES struct sources sources = { 0 };
	struct err err;

	int parsed = flags_parse(&usage, argc, argv);
	if (parsed <= 0)
		return flags_exit(parsed);
	if (check_options(&options, &where, &err) < 0 || workloads_read(&workloads, &err) < 0 ||
	    (options.apply && apply_check(&workloads.manifest, &err) < 0) ||
	    clusters_read(&where, &sources, &err) < 0 || workloads_settle(&workloads, &sources, &err) < 0)
		return output_error("%s", err.text);
	return place(&workloads, &sources, &options);
}
