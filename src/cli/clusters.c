#include "cli/clusters.h"

#include <event2/event.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "kube/kubeconfig.h"

#define DEFAULT_TIMEOUT_NS (30 * NS_PER_S)
#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

static int choose_context(const char *value, void *target, struct err *err)
{
	struct cluster_flags *flags = target;

	if (!value[0])
		return err_set(err, EINVAL, "the name is empty");
	*VEC_PUSH(&flags->choices) = (struct cluster_choice){ value, false };
	return 0;
}

static const char *snapshot_path(const struct cluster_choice *choice)
{
	return strchr(choice->text, '=') + 1;
}

static int choose_snapshot(const char *value, void *target, struct err *err)
{
	struct cluster_flags *flags = target;
	const char *equals = strchr(value, '=');

	if (!equals || equals == value || !equals[1])
		return err_set(err, EINVAL, "\"%s\" is not NAME=FILE, such as prod=prod.json", value);
	VEC_EACH (choice, &flags->choices)
		if (choice->is_snapshot && strcmp(snapshot_path(choice), "-") == 0 &&
		    strcmp(equals, "=-") == 0)
			return err_set(err, EINVAL, "only one snapshot can come from stdin");
	*VEC_PUSH(&flags->choices) = (struct cluster_choice){ value, true };
	return 0;
}

const struct flag *cluster_flags_table(struct cluster_flags *flags)
{
	const struct flag table[ARRAY_LEN(flags->table)] = {
		{ "context", 0, "NAME",
		  "A cluster in the kubeconfig; may be repeated (default: the current one)",
		  .parse = choose_context, .target = flags },
		{ "all-contexts", 0, NULL, "Every cluster in the kubeconfig", .on = &flags->all_contexts },
		{ "snapshot", 0, "NAME=FILE",
		  "A cluster as \"kubectl get\" saved it (- is stdin); may be repeated",
		  .parse = choose_snapshot, .target = flags },
		{ "kubeconfig", 0, "FILE", "Instead of $KUBECONFIG or ~/.kube/config",
		  .text = &flags->kubeconfig },
		{ "request-timeout", 0, "TIME", "How long to wait for a silent cluster (default 30s)",
		  .duration_ns = &flags->timeout_ns },
	};

	memcpy(flags->table, table, sizeof(table));
	return flags->table;
}

void cluster_flags_free(struct cluster_flags *flags)
{
	free(flags->choices.at);
}

/* --- Choosing. --- */

static bool needs_kubeconfig(const struct cluster_flags *flags)
{
	VEC_EACH (choice, &flags->choices)
		if (!choice->is_snapshot)
			return true;
	return flags->all_contexts || flags->choices.len == 0;
}

static int check_context(const struct kubeconfig *config, const char *name, struct err *err)
{
	size_t count = kubeconfig_context_count(config);
	AUTO_FREE const char **names = xcalloc(count + 1, sizeof(*names));

	for (size_t i = 0; i < count; i++) {
		names[i] = kubeconfig_context_name(config, i);
		if (strcmp(names[i], name) == 0)
			return 0;
	}
	const char *meant = str_closest(str_of(name), names, count);
	if (meant)
		return err_set(err, ENOENT, "the kubeconfig has no context \"%s\"; did you mean \"%s\"?",
		               name, meant);
	return err_set(err, ENOENT, "the kubeconfig has no context \"%s\"", name);
}

/* A context named twice is one cluster. Any other repeat would count two different ones as the same. */
static int add_source(struct sources *sources, const char *name, bool is_snapshot, struct err *err)
{
	const struct source *same = sources_find(sources, name);
	json_t *as_json = json_string(name);

	if (!as_json)
		return err_set(err, EINVAL, "the name of a cluster must be UTF-8 text");
	json_decref(as_json);
	if (same && (is_snapshot || same->is_snapshot))
		return err_set(err, EINVAL, "two clusters are named \"%s\"", name);
	if (!same)
		sources_add(sources, str_of(name))->is_snapshot = is_snapshot;
	return 0;
}

static char *choice_name(const struct cluster_choice *choice)
{
	return str_dup((struct str){ choice->text, strcspn(choice->text, choice->is_snapshot ? "=" : "") });
}

static int choose(const struct cluster_flags *flags, const struct kubeconfig *config, const char *except,
                  struct sources *sources, struct err *err)
{
	VEC_EACH (choice, &flags->choices) {
		AUTO_FREE char *name = choice_name(choice);

		if ((!choice->is_snapshot && check_context(config, name, err) < 0) ||
		    add_source(sources, name, choice->is_snapshot, err) < 0)
			return -err->code;
		sources_find(sources, name)->is_named = true;
	}
	for (size_t i = 0; flags->all_contexts && i < kubeconfig_context_count(config); i++) {
		const char *name = kubeconfig_context_name(config, i);

		if ((!except || strcmp(name, except) != 0) && add_source(sources, name, false, err) < 0)
			return -err->code;
	}
	if (sources->count > 0)
		return 0;

	const char *current = kubeconfig_current_context(config);
	if (flags->all_contexts)
		return err_set(err, ENOENT, "the kubeconfig has no context of a cluster");
	if (!current)
		return err_set(err, ENOENT,
		               "the kubeconfig has no current context: use --context or --snapshot");
	if (check_context(config, current, err) < 0 || add_source(sources, current, false, err) < 0)
		return -err->code;
	sources->items[0]->is_named = true;
	return 0;
}

/* --- Reading. --- */

static bool shows_progress(void)
{
	return isatty(STDERR_FILENO) && !str_is(str_of(getenv("TERM")), "dumb");
}

/* Kept short, as a line that wraps could not be erased. */
__attribute__((format(printf, 1, 2))) static void progress(const char *format, ...)
{
	char line[80];
	va_list args;

	if (!shows_progress())
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	str_defuse(line);
	fprintf(stderr, ERASE_LINE "%s", line);
}

static void progress_end(void)
{
	progress("%s", "");
}

static int read_snapshots(const struct cluster_flags *flags, struct sources *sources, struct err *err)
{
	VEC_EACH (choice, &flags->choices) {
		if (!choice->is_snapshot)
			continue;
		AUTO_FREE char *name = choice_name(choice);

		progress("Reading snapshot %s", name);
		int r = source_read_snapshot(sources, sources_find(sources, name), snapshot_path(choice),
		                             err);
		progress_end();
		if (r < 0)
			return r;
	}
	return 0;
}

int clusters_follow(const struct cluster_flags *flags, const char *except_context, int64_t max_age_ns,
                    struct sources *out, struct err *err)
{
	struct kubeconfig *config = NULL;

	sources_init(out, flags->timeout_ns ? MAX(flags->timeout_ns, NS_PER_MS) : DEFAULT_TIMEOUT_NS,
	             max_age_ns);
	out->observer = flags->observer;
	if (needs_kubeconfig(flags) && kubeconfig_load(flags->kubeconfig, &config, err) < 0)
		return -err->code;

	int r = choose(flags, config, except_context, out, err) ?: read_snapshots(flags, out, err);
	for (size_t i = 0; r >= 0 && i < out->count; i++)
		if (!out->items[i]->is_snapshot)
			source_connect(out, out->items[i], config);
	if (config)
		kubeconfig_free(config);
	return r;
}

static void on_progress_due(evutil_socket_t fd, short what, void *ctx)
{
	const struct sources *sources = ctx;
	const char *awaited = "";
	size_t done = 0;
	int64_t objects = 0;

	(void)fd, (void)what;
	for (size_t i = sources->count; i-- > 0;) {
		struct live_status status = source_status(sources->items[i]);

		done += status.finished;
		if (!status.finished) {
			awaited = sources->items[i]->name;
			objects = status.objects;
		}
	}
	progress("Read %zu of %zu clusters; %lld objects so far from %s", done, sources->count,
	         (long long)objects, awaited);
}

static bool all_settled(const struct sources *sources)
{
	bool all = true;

	for (size_t i = 0; i < sources->count; i++)
		all &= source_settle(sources->items[i]);
	return all;
}

int clusters_read(const struct cluster_flags *flags, struct sources *out, struct err *err)
{
	int r = clusters_follow(flags, NULL, 0, out, err);
	if (r < 0)
		return r;

	struct event *timer = event_new(out->base, -1, EV_PERSIST, on_progress_due, out);
	event_add(timer, DELAY(PROGRESS_PERIOD_NS));
	while (r >= 0 && !all_settled(out))
		if (event_base_loop(out->base, EVLOOP_ONCE) < 0)
			r = err_sys(err, "wait for the clusters");
	event_free(timer);
	progress_end();
	return r;
}
