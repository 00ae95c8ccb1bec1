/* The configuration in force, and following the file as it changes. */
#include "agent/config/store.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/stat.h>

#include "agent/config/stand_in.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json_text.h"
#include "base/log.h"
#include "base/mem.h"
#include "config/keys.h"

/*
 * One stat of the path each second sees every way of replacing a file: a write in place, an editor's
 * rename, a ConfigMap's swapped symlink, a directory that is replaced whole. A watch sees only some.
 */
#define POLL_NS NS_PER_S
/* A changed file is read once it has stayed the same this long and nobody is writing it. */
#define SETTLE_NS (200 * NS_PER_MS)
/* Network filesystems always claim a writer, so that wait has an end. */
#define MAX_WRITER_WAIT_NS (30 * NS_PER_S)

/* All zeros for a file that is missing. */
struct file_version {
	int64_t device, inode, size, changed_ns;
};

enum source {
	SOURCE_FILE,
	SOURCE_NODESLO,
	SOURCE_FLAGS,
	SOURCES
};
static const char *const source_names[SOURCES] = { "config file: ", "NodeSLO: ", "" };

struct config_store {
	char *path;
	struct config base, current;
	struct config_file file; /* the last good one */
	bool never_good;         /* there has been none */
	struct labels labels;
	struct arena label_arena;
	bool labels_known;
	char *pool;
	bool has_nodeslo, nodeslo_good; /* the second: from_nodeslo holds something */
	struct threshold_settings from_nodeslo;
	struct qos_settings nodeslo_qos; /* the last good value of each block */
	json_t *ignored[SOURCES];
	struct err errors[SOURCES]; /* code 0: none */

	struct file_version loaded, seen;
	int64_t seen_since_ns;
	struct event *timer;
	void (*changed)(void *arg);
	void *arg;
};

static struct file_version version_of(const char *path)
{
	struct stat st;

	/* A pipe, such as the shell's <(...), can be read only once. */
	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return (struct file_version){ 0 };
	return (struct file_version){ (int64_t)st.st_dev, (int64_t)st.st_ino, st.st_size,
		                      st.st_ctim.tv_sec * NS_PER_S + st.st_ctim.tv_nsec };
}

static bool same_version(struct file_version a, struct file_version b)
{
	return a.device == b.device && a.inode == b.inode && a.size == b.size && a.changed_ns == b.changed_ns;
}

/* Half a file is often valid YAML. The kernel refuses a read lease on a file that is open for writing. */
static bool has_writer(const char *path)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	/* A writer that arrives before we close breaks the lease with a signal: pick a harmless one. */
	return fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 &&
	       errno == EAGAIN;
}

static bool is_listed(const json_t *names, const json_t *name)
{
	for (size_t i = 0; i < json_array_size(names); i++)
		if (json_equal(json_array_get(names, i), name))
			return true;
	return false;
}

static void set_ignored(struct config_store *store, enum source source, json_t *names)
{
	size_t i;
	json_t *name;

	json_array_foreach (names, i, name)
		if (!is_listed(store->ignored[source], name))
			log_warn("Gleaner does not act on %s%s", source_names[source],
			         json_string_value(name));
	json_decref(store->ignored[source]);
	store->ignored[source] = json_incref(names);
}

static void set_error(struct config_store *store, enum source source, const struct err *err)
{
	if (strcmp(store->errors[source].text, err->text) != 0)
		log_error("%s; %s", err->text,
		          source == SOURCE_FILE && store->never_good
		                  ? "until it is mended, batch pods are limited, and no more is offered"
		                  : "keeping the last good configuration");
	store->errors[source] = *err;
}

static void set_pool(struct config_store *store, const char *pool)
{
	if (str_equal(str_of(pool), str_of(store->pool)))
		return;
	if (pool)
		log_info("config: the node is in pool %s", pool);
	else
		log_info("config: the node has left pool %s", store->pool);
	free(store->pool);
	store->pool = pool ? xstrdup(pool) : NULL;
}

static void settle_layers(struct config_store *store)
{
	struct config next;

	if (store->never_good)
		next = stand_in_for_bad_file(&store->base);
	else if (!store->labels_known)
		next = stand_in_for_unknown_pool(&store->file);
	else
		set_pool(store, config_file_for_node(&store->file, &store->labels, &next));
	next.has_nodeslo = store->has_nodeslo;
	if (store->has_nodeslo)
		next.qos = store->nodeslo_qos;
	if (store->nodeslo_good) {
		next.threshold = store->from_nodeslo;
	} else if (store->has_nodeslo) {
		/* The thresholds that should apply are unknown, and the file's may be far stricter. */
		for (int feature = FEATURE_BE_CPU_EVICT; feature <= FEATURE_MEMORY_EVICT; feature++)
			next.gleaner.features[feature] = false;
	}
	/* Padding can at worst announce a change that is none. */
	bool differs = memcmp((char *)&next, (char *)&store->current, sizeof(next)) != 0;

	memcpy(&store->current, &next, sizeof(next));
	if (differs && store->changed)
		store->changed(store->arg);
}

static int load(struct config_store *store, bool first, struct err *err)
{
	AUTO_CONFIG_FILE struct config_file file = { 0 };

	store->loaded = store->seen;
	/* Later on, an empty file is far more likely a failed write than a wish for the defaults. */
	if (config_file_read(store->path, first, &store->base, &file, err) < 0)
		return -err->code;
	if (!first && !same_version(version_of(store->path), store->seen))
		return 0; /* it changed under us, and is read again when it has settled */
	if (!first)
		log_info("reloaded %s", store->path);
	config_file_clear(&store->file);
	store->file = file;
	file = (struct config_file){ 0 };
	store->never_good = false;
	store->errors[SOURCE_FILE] = (struct err){ 0 };
	set_ignored(store, SOURCE_FILE, store->file.ignored);
	settle_layers(store);
	return 0;
}

/* Returns whether the file has yet to settle. */
static bool follow_file(struct config_store *store)
{
	struct file_version version = version_of(store->path);
	struct err err = { 0 };

	if (!same_version(version, store->seen)) {
		store->seen = version;
		store->seen_since_ns = clock_mono_ns();
		return true;
	}
	if (same_version(version, store->loaded))
		return false;
	if (clock_mono_ns() - store->seen_since_ns < MAX_WRITER_WAIT_NS && has_writer(store->path))
		return true;
	if (version.inode == 0) {
		store->loaded = version;
		err_set(&err, ENOENT, "%s: the file is gone", store->path);
		set_error(store, SOURCE_FILE, &err);
	} else if (load(store, false, &err) < 0) {
		set_error(store, SOURCE_FILE, &err);
	}
	return false;
}

static void on_timer(evutil_socket_t fd, short events, void *arg)
{
	struct config_store *store = arg;
	int64_t delay_ns = follow_file(store) ? SETTLE_NS : POLL_NS;

	(void)fd;
	(void)events;
	evtimer_add(store->timer, DELAY(delay_ns));
}

struct config_store *config_store_new(const char *path, const struct config *base)
{
	struct config_store *store = xcalloc(1, sizeof(*store));
	struct err err;

	store->base = store->file.cluster = store->current = *base;
	store->ignored[SOURCE_FLAGS] = json_array();
	if (!path)
		return store;
	store->path = xstrdup(path);
	store->seen = version_of(path);
	/* An agent that exited here would leave its offer standing, and new batch pods without limits. */
	if (load(store, true, &err) < 0) {
		store->never_good = true;
		set_error(store, SOURCE_FILE, &err);
		settle_layers(store);
	}
	return store;
}

void config_store_free(struct config_store *store)
{
	if (!store)
		return;
	if (store->timer)
		event_free(store->timer);
	for (int source = 0; source < SOURCES; source++)
		json_decref(store->ignored[source]);
	config_file_clear(&store->file);
	arena_free(&store->label_arena);
	free(store->pool);
	free(store->path);
	free(store);
}

const struct config *config_current(const struct config_store *store)
{
	return &store->current;
}

void config_store_watch(struct config_store *store, struct event_base *base, void (*changed)(void *arg),
                        void *arg)
{
	store->changed = changed;
	store->arg = arg;
	if (!store->path || store->timer)
		return;
	store->timer = evtimer_new(base, on_timer, store);
	evtimer_add(store->timer, DELAY(POLL_NS));
}

void config_set_nodeslo(struct config_store *store, const json_t *spec)
{
	json_auto_t *ignored = json_array();
	struct err err = { 0 };

	if (!store->has_nodeslo)
		store->nodeslo_qos = qos_defaults();
	store->has_nodeslo = spec != NULL;
	int qos = spec ? config_read_nodeslo_qos(spec, &store->nodeslo_qos, ignored, &err) : 0;
	int thresholds = spec ? config_read_nodeslo(spec, &store->from_nodeslo, ignored, &err) : 0;
	if (thresholds == 0) {
		store->nodeslo_good = spec != NULL;
		set_ignored(store, SOURCE_NODESLO, ignored);
	}
	if (qos < 0 || thresholds < 0)
		set_error(store, SOURCE_NODESLO, &err);
	else
		store->errors[SOURCE_NODESLO] = (struct err){ 0 };
	settle_layers(store);
}

void config_set_node_labels(struct config_store *store, const struct labels *labels)
{
	struct arena *arena = &store->label_arena;

	arena_reset(arena);
	store->labels = (struct labels){ ARENA_NEW(arena, struct label, labels->count), labels->count };
	for (size_t i = 0; i < labels->count; i++)
		store->labels.items[i] = (struct label){ arena_strdup(arena, labels->items[i].key),
			                                 arena_strdup(arena, labels->items[i].value) };
	store->labels_known = true;
	settle_layers(store);
}

const char *config_store_pool(const struct config_store *store)
{
	return store->pool;
}

void config_note_ignored(struct config_store *store, const char *what)
{
	json_auto_t *names = json_copy(store->ignored[SOURCE_FLAGS]);
	json_auto_t *name = json_string(what);

	if (name && !is_listed(names, name))
		json_array_append(names, name);
	set_ignored(store, SOURCE_FLAGS, names);
}

json_t *config_store_json(const struct config_store *store)
{
	json_t *errors = json_array(), *ignored = json_array();

	for (int source = 0; source < SOURCES; source++) {
		size_t i;
		json_t *name;

		if (store->errors[source].code)
			json_array_append_new(errors, json_text(store->errors[source].text));
		json_array_foreach (store->ignored[source], i, name)
			json_array_append_new(
				ignored, json_sprintf("%s%s", source_names[source], json_string_value(name)));
	}
	return json_pack("{s:o?, s:s?, s:b, s:s?, s:o, s:o}", "file",
	                 store->path ? json_text(store->path) : NULL, "pool", store->pool, "nodeSLO",
	                 store->has_nodeslo, "unknown", store->current.unknown, "errors", errors, "ignored",
	                 ignored);
}

const char *config_store_file_error(const struct config_store *store)
{
	return store->errors[SOURCE_FILE].code ? store->errors[SOURCE_FILE].text : NULL;
}

bool config_store_failing(const struct config_store *store)
{
	return store->errors[SOURCE_FILE].code || store->errors[SOURCE_NODESLO].code;
}
