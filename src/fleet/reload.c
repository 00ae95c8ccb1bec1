/* The files are polled on a thread. Unlike inotify, that sees through the links of a mounted Secret, and
 * works on any file system. A change counts once it has been seen twice, so that no file is taken half
 * written. */
#include "fleet/reload.h"

#include <event2/event.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/prom.h"
#include "base/worker.h"
#include "kube/kubeconfig.h"

#define POLL_NS (500 * NS_PER_MS)

struct sighting {
	uint64_t seen, handled;
};

struct snapshot_file {
	char *name, *path;
	struct sighting versions;
	struct source *fresh; /* for the thread to read the file into */
	struct err failure;
};

/* A context with a new server or credentials. Its predecessor answers until it can. */
struct successor {
	struct source *source;
	int64_t started_ns;
};

struct reload {
	struct sources *sources;
	struct reload_options options;
	struct worker *worker;
	struct event *timer;
	struct kubeconfig *config; /* the newest usable one */
	VEC(struct successor) successors;
	int64_t reloads, failures;

	/* These are the thread's while it surveys. */
	bool reads_kubeconfig;
	struct sighting kubeconfig_versions;
	bool kubeconfig_changed;
	struct kubeconfig *fresh_config;
	struct err kubeconfig_failure;
	VEC(struct snapshot_file) snapshots;
};

/* --- On the thread. --- */

static bool has_settled(struct sighting *versions, uint64_t version)
{
	bool settled = version == versions->seen && version != versions->handled;

	versions->seen = version;
	if (settled)
		versions->handled = version;
	return settled;
}

static void survey_kubeconfig(struct reload *reload)
{
	struct kubeconfig *config = NULL;
	uint64_t version = 1;

	if (kubeconfig_load(reload->options.kubeconfig, &config, &reload->kubeconfig_failure) < 0)
		version = str_hash(str_of(reload->kubeconfig_failure.text));
	for (size_t i = 0; config && i < kubeconfig_context_count(config); i++) {
		const char *name = kubeconfig_context_name(config, i);

		version += str_hash(str_of(name)) * (kubeconfig_digest(config, name) | 1);
	}
	if (config && kubeconfig_context_count(config) == 0) {
		kubeconfig_free(TAKE(config));
		err_set(&reload->kubeconfig_failure, ENOENT, "the kubeconfig has no context");
	}
	reload->kubeconfig_changed = has_settled(&reload->kubeconfig_versions, version);
	if (reload->kubeconfig_changed)
		reload->fresh_config = config;
	else
		kubeconfig_free(config);
}

static void survey(void *job)
{
	struct reload *reload = job;

	if (reload->reads_kubeconfig)
		survey_kubeconfig(reload);
	VEC_EACH (file, &reload->snapshots) {
		if (!file->fresh)
			continue;
		file->failure.code = 0;
		if (!file_is_regular(file->path))
			err_set(&file->failure, ENOENT, "%s is gone", file->path);
		else if (source_read_snapshot(reload->sources, file->fresh, file->path, &file->failure) >= 0)
			file->failure.code = 0;
	}
}

/* --- Contexts. --- */

static void drop_successor(struct reload *reload, const char *name)
{
	VEC_EACH (successor, &reload->successors)
		if (successor->source && strcmp(successor->source->name, name) == 0)
			source_free(TAKE(successor->source));
}

static bool has_successor(const struct reload *reload, const char *name, uint64_t version)
{
	VEC_EACH (successor, &reload->successors)
		if (successor->source && strcmp(successor->source->name, name) == 0)
			return successor->source->version == version;
	return false;
}

static void follow_context(struct reload *reload, struct source *source)
{
	uint64_t version = kubeconfig_digest(reload->config, source->name);

	if (has_successor(reload, source->name, version))
		return;
	drop_successor(reload, source->name);
	if (version == 0 && !source->is_named) {
		log_info("cluster %s has left the kubeconfig", source->name);
		sources_remove(reload->sources, source);
	} else if (version != source->version) {
		struct source *next = source_new(reload->sources, str_of(source->name));

		log_info("cluster %s has changed in the kubeconfig", source->name);
		source_connect(reload->sources, next, reload->config);
		*VEC_PUSH(&reload->successors) = (struct successor){ next, clock_mono_ns() };
	}
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct source *const *)a)->name, (*(struct source *const *)b)->name);
}

static void add_contexts(struct reload *reload)
{
	struct sources *sources = reload->sources;
	size_t named = 0;

	for (size_t i = 0; i < kubeconfig_context_count(reload->config); i++) {
		const char *name = kubeconfig_context_name(reload->config, i);
		const struct source *same = sources_find(sources, name);

		if (str_is(str_of(reload->options.karmada_context), name))
			continue;
		if (same && same->is_snapshot)
			log_warn("leaving out the context %s: a snapshot has that name", name);
		if (same)
			continue;
		log_info("cluster %s has joined the kubeconfig", name);
		source_connect(sources, sources_add(sources, str_of(name)), reload->config);
	}
	/* The order that a restart would give. */
	while (named < sources->count && sources->items[named]->is_named)
		named++;
	sort_array(sources->items + named, sources->count - named, sizeof(struct source *), compare_names);
}

static bool take_kubeconfig(struct reload *reload)
{
	if (!reload->kubeconfig_changed)
		return false;
	if (!reload->fresh_config) {
		log_warn("keeping the previous clusters: %s", reload->kubeconfig_failure.text);
		reload->failures++;
		return false;
	}
	reload->reloads += reload->config != NULL;
	kubeconfig_free(reload->config);
	reload->config = TAKE(reload->fresh_config);
	for (size_t i = reload->sources->count; i-- > 0;)
		if (!reload->sources->items[i]->is_snapshot)
			follow_context(reload, reload->sources->items[i]);
	if (reload->options.all_contexts)
		add_contexts(reload);
	return true;
}

/* One that never syncs takes over too in the end: the old server may no longer be the cluster of that name.
 */
static bool promote_successors(struct reload *reload)
{
	size_t kept = 0;
	bool any = false;

	VEC_EACH (successor, &reload->successors) {
		struct source *next = successor->source;

		if (!next)
			continue;
		struct source *old = sources_find(reload->sources, next->name);
		struct live_status status = source_status(next);
		bool is_listing = !status.finished && status.objects > 0;

		if (source_cluster(next, NULL) || !source_cluster(old, NULL) || next->version == 0 ||
		    (!is_listing && clock_mono_ns() - successor->started_ns >= reload->sources->max_age_ns)) {
			log_info("cluster %s now uses its new settings", next->name);
			sources_replace(reload->sources, old, next);
			any = true;
		} else {
			reload->successors.at[kept++] = *successor;
		}
	}
	reload->successors.len = kept;
	return any;
}

/* --- Snapshots. --- */

static bool take_snapshot(struct reload *reload, struct snapshot_file *file)
{
	if (!file->fresh)
		return false;
	if (file->failure.code) {
		log_warn("keeping the previous snapshot %s: %s", file->name, file->failure.text);
		reload->failures++;
		source_free(TAKE(file->fresh));
		return false;
	}
	log_info("reloaded the snapshot %s", file->name);
	reload->reloads++;
	sources_replace(reload->sources, sources_find(reload->sources, file->name), TAKE(file->fresh));
	return true;
}

/* --- Polling. --- */

static void on_surveyed(void *job)
{
	struct reload *reload = job;

	if (!reload->timer)
		return;
	bool changed = take_kubeconfig(reload);
	changed |= promote_successors(reload);
	VEC_EACH (file, &reload->snapshots)
		changed |= take_snapshot(reload, file);
	if (changed)
		reload->options.on_change(reload->options.ctx, reload->config);
	event_add(reload->timer, DELAY(POLL_NS));
}

static void on_poll(evutil_socket_t fd, short what, void *ctx)
{
	struct reload *reload = ctx;

	(void)fd, (void)what;
	VEC_EACH (file, &reload->snapshots)
		if (has_settled(&file->versions, file_version(file->path)))
			file->fresh = source_new(reload->sources, str_of(file->name));
	worker_add(reload->worker, survey, on_surveyed, reload);
}

struct reload *reload_start(struct sources *sources, const struct reload_options *options)
{
	struct reload *reload = xcalloc(1, sizeof(*reload));
	const char *kubeconfig = options->kubeconfig ?: getenv("KUBECONFIG");

	reload->sources = sources;
	reload->options = *options;
	reload->reads_kubeconfig = options->all_contexts || options->karmada_context;
	for (size_t i = 0; i < sources->count; i++) {
		const struct source *source = sources->items[i];

		reload->reads_kubeconfig |= !source->is_snapshot;
		if (source->is_snapshot && source->version)
			*VEC_PUSH(&reload->snapshots) =
				(struct snapshot_file){ xstrdup(source->name),
				                        xstrdup(source->path),
				                        { source->version, source->version } };
	}
	/* A pipe can be read only once. */
	if (kubeconfig && access(kubeconfig, F_OK) == 0 && !file_is_regular(kubeconfig))
		reload->reads_kubeconfig = false;
	reload->worker = worker_new(sources->base);
	reload->timer = evtimer_new(sources->base, on_poll, reload);
	event_add(reload->timer, DELAY(POLL_NS));
	return reload;
}

void reload_free(struct reload *reload)
{
	if (!reload)
		return;
	event_free(TAKE(reload->timer));
	worker_free(reload->worker);
	VEC_EACH (successor, &reload->successors)
		source_free(successor->source);
	VEC_EACH (file, &reload->snapshots) {
		source_free(file->fresh);
		free(file->name);
		free(file->path);
	}
	kubeconfig_free(reload->config);
	kubeconfig_free(reload->fresh_config);
	free(reload->successors.at);
	free(reload->snapshots.at);
	free(reload);
}

void reload_metrics(const struct reload *reload, struct buf *out)
{
	const char *family = "gleaner_fleet_reloads_total";

	prom_family(out, family, PROM_COUNTER,
	            "Changes to the kubeconfig or a snapshot, by whether they were usable.");
	prom_int(out, family, PROM_LABELS("result", "ok"), reload->reloads);
	prom_int(out, family, PROM_LABELS("result", "error"), reload->failures);
}
