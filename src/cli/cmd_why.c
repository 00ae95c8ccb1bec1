#include "advice/why.h"
#include "cli/clusters.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "kube/client.h"

struct question {
	char *namespace; /* NULL: each context's own */
	const char *name;
	enum output_format format;
};

static int parse_pod(const char *argument, const char *namespace, struct question *question, struct err *err)
{
	struct str rest = str_of(argument);

	if (!str_skip(&rest, "pod/"))
		str_skip(&rest, "pods/");

	const char *slash = strchr(rest.at, '/');
	question->name = slash ? slash + 1 : rest.at;
	if (slash == rest.at || !*question->name || strchr(question->name, '/'))
		return err_set(err, EINVAL, "\"%s\" is neither NAME nor NAMESPACE/NAME", argument);
	if (slash)
		question->namespace = str_dup((struct str){ rest.at, (size_t)(slash - rest.at) });
	else if (namespace && *namespace)
		question->namespace = xstrdup(namespace);
	if (namespace && *namespace && strcmp(namespace, question->namespace) != 0)
		return err_set(err, EINVAL, "\"%s\" and --namespace %s name different namespaces", argument,
		               namespace);
	return 0;
}

static enum exit_status status_of(enum why_state state)
{
	if (state == WHY_BOUND || state == WHY_FITS)
		return EXIT_YES;
	return state >= WHY_GATED ? EXIT_NO : EXIT_UNDETERMINED;
}

static void print_why(const char *cluster, const struct why *why)
{
	output_line("%s: %s", cluster, why->summary);
	for (size_t i = 0; i < why->lines.count; i++)
		output_line("  %s", why->lines.items[i]);
}

/* Clusters without the pod are left out of the text, and the worst state among the others is the answer. */
static int report(const struct sources *sources, const struct question *question)
{
	json_t *clusters = json_array();
	json_auto_t *document =
		json_pack("{so so}", "pod", fit_text_json(question->name), "clusters", clusters);
	enum why_state worst = WHY_MISSING;
	struct err err;

	for (size_t i = 0; i < sources->count; i++) {
		struct source *source = sources->items[i];
		const char *error = NULL,
			   *own = source->client ? kube_client_namespace(source->client) : "default";
		const struct cluster *cluster = source_cluster(source, &error);
		AUTO_WHY struct why why = { 0 };

		why_explain(source->name, cluster, error, question->namespace ?: own, question->name, &why);
		json_array_append(clusters, why.json);
		if (question->format == OUTPUT_TABLE && why.state != WHY_MISSING)
			print_why(source->name, &why);
		worst = MAX(worst, why.state);
	}
	if (question->format != OUTPUT_TABLE && output_document(question->format, document, &err) < 0)
		return output_error("%s", err.text);
	for (size_t i = 0; worst == WHY_MISSING && i < sources->count; i++)
		output_error("%s: %s", sources->items[i]->name,
		             json_string_value(json_object_get(json_array_get(clusters, i), "summary")));
	return worst == WHY_MISSING ? EXIT_ERROR : (int)status_of(worst);
}

int cmd_why(int argc, char **argv)
{
	AUTO_CLUSTER_FLAGS struct cluster_flags where = { 0 };
	struct question question = { .format = OUTPUT_TABLE };
	const char *namespace = NULL;
	const struct flag flags[] = {
		{ "namespace", 'n', "NAME", "The pod's namespace (default: the context's)",
		  .text = &namespace },
		OUTPUT_FLAG(&question.format),
		{ 0 },
	};
	struct usage usage = {
		.synopsis = "gleaner why [NAMESPACE/]POD [flags]",
		.description = "Say all that keeps a Pending pod off each group of nodes, and which node\n"
			       "comes nearest. Exits 0 if the pod has a node or would fit now, 1 if it is\n"
			       "blocked, gated or waits for preemption, 2 if there is no such pod, and 3\n"
			       "if that cannot be told.",
		.examples = "  gleaner why train-worker-3 -n research\n"
			    "  gleaner why research/train-worker-3 --snapshot prod=prod.json -o json",
		.flags = { flags, cluster_flags_table(&where) },
		.takes_command = true,
	};
	AUTO_SOURCES struct sources sources = { 0 };
	struct err err;

	int at = flags_parse(&usage, argc, argv);
	if (at <= 0)
		return flags_exit(at);
	if (at == argc)
		return output_error("name a pod; see \"gleaner why --help\"");

	/* Flags may follow the pod, too. */
	const char *pod = argv[at];
	argv[at] = argv[0];
	usage.takes_command = false;
	int parsed = flags_parse(&usage, argc - at, argv + at);
	if (parsed <= 0)
		return flags_exit(parsed);

	int status =
		parse_pod(pod, namespace, &question, &err) < 0 || clusters_read(&where, &sources, &err) < 0
			? output_error("%s", err.text)
			: report(&sources, &question);
	free(question.namespace);
	return status;
}
