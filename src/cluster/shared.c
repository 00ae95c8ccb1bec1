#include "cluster/shared.h"

#include <event2/event.h>
#include <malloc.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/worker.h"

#define PATIENCE_NS (20 * NS_PER_MS) /* of a change, before the state is copied for it */
#define CHANGE_POLL_NS (2 * NS_PER_MS)
#define RETIRED_POLL_NS (50 * NS_PER_MS)

struct cluster_version {
	SLIST_ENTRY(cluster_version) link;
	struct cluster *cluster;
	atomic_uint pins;
};

struct held_change {
	struct cluster_change change; /* without its object, which lived in a parser */
	char *object_text;
};

struct shared_cluster {
	/* A reader has it only to add its pin; the loop has it while it changes or replaces `current`. */
	pthread_mutex_t lock;
	struct cluster_version *current;

	/* The rest is the loop's alone. */
	unsigned holders;
	struct worker *helper;
	struct event *timer;
	VEC(struct held_change) held;
	int64_t held_since_ns;
	SLIST_HEAD(, cluster_version) retired; /* replaced, but still pinned */
	struct cluster_pin copying;            /* the helper's */
	struct cluster *copy;
	int64_t copies;
};

int cluster_apply(struct cluster *cluster, struct cluster_change change, struct err *err)
{
	switch (change.what) {
	case CHANGE_SET:
		return cluster_set(cluster, change.kind, change.object, err);
	case CHANGE_DELETE:
		cluster_delete(cluster, change.kind, change.object);
		break;
	case CHANGE_LIST_BEGIN:
		cluster_list_begin(cluster, change.kind);
		break;
	case CHANGE_LIST_END:
		cluster_list_end(cluster, change.kind);
		break;
	case CHANGE_FORBID:
		cluster_forbid(cluster, change.kind);
		break;
	}
	return 0;
}

/* --- Versions. --- */

static struct cluster_version *version_new(struct cluster *cluster)
{
	struct cluster_version *version = xcalloc(1, sizeof(*version));

	version->cluster = cluster;
	return version;
}

static void free_cluster(void *version)
{
	cluster_free(((struct cluster_version *)version)->cluster);
	malloc_trim(0);
}

/* Freeing a big cluster takes milliseconds. */
static void discard(struct shared_cluster *shared, struct cluster_version *version)
{
	worker_add(shared->helper, free_cluster, free, version);
}

static void discard_unpinned(struct shared_cluster *shared)
{
	for (struct cluster_version **at = &SLIST_FIRST(&shared->retired), *version; (version = *at);) {
		if (version->pins) {
			at = &SLIST_NEXT(version, link);
		} else {
			*at = SLIST_NEXT(version, link);
			discard(shared, version);
		}
	}
}

struct cluster_pin shared_pin(struct shared_cluster *shared)
{
	pthread_mutex_lock(&shared->lock);
	struct cluster_version *version = shared->current;
	version->pins++;
	pthread_mutex_unlock(&shared->lock);
	return (struct cluster_pin){ version->cluster, version };
}

void shared_unpin(struct cluster_pin *pin)
{
	if (pin->version)
		pin->version->pins--;
	*pin = (struct cluster_pin){ 0 };
}

/* --- Changes. --- */

static void hold_back(struct shared_cluster *shared, struct cluster_change change)
{
	json_auto_t *object = jv_to_json(change.object);

	if (shared->held.len == 0) {
		shared->held_since_ns = clock_mono_ns();
		event_add(shared->timer, DELAY(CHANGE_POLL_NS));
	}
	*VEC_PUSH(&shared->held) =
		(struct held_change){ { change.what, change.kind },
		                      object ? json_dumps(object, JSON_COMPACT | JSON_ENCODE_ANY) : NULL };
}

/* With the lock, and no pin on `current`. */
static void apply_held(struct shared_cluster *shared)
{
	AUTO_JV_PARSER struct jv_parser *parser = shared->held.len ? jv_parser_new() : NULL;
	bool complained = false;
	struct err err;

	VEC_EACH (held, &shared->held) {
		AUTO_FREE char *text = held->object_text;
		int r = text ? jv_parse(parser, str_of(text), &held->change.object, &err) : 0;

		if ((r < 0 || cluster_apply(shared->current->cluster, held->change, &err) < 0) &&
		    !complained) {
			log_warn("leaving out a %s: %s", cluster_kinds[held->change.kind].kind, err.text);
			complained = true;
		}
	}
	free(TAKE(shared->held.at));
	shared->held.len = shared->held.cap = 0;
}

int shared_apply(struct shared_cluster *shared, struct cluster_change change, struct err *err)
{
	int r = 0;

	pthread_mutex_lock(&shared->lock);
	bool pinned = shared->current->pins > 0;
	if (!pinned) {
		apply_held(shared);
		r = cluster_apply(shared->current->cluster, change, err);
	}
	pthread_mutex_unlock(&shared->lock);
	if (pinned)
		hold_back(shared, change);
	return r;
}

static void make_copy(void *job)
{
	struct shared_cluster *shared = job;

	shared->copy = cluster_copy(shared->copying.cluster);
}

static void adopt_copy(void *job)
{
	struct shared_cluster *shared = job;
	struct cluster_version *spare = version_new(TAKE(shared->copy));

	shared->copies++;
	shared_unpin(&shared->copying);
	pthread_mutex_lock(&shared->lock);
	if (shared->current->pins) {
		SLIST_INSERT_HEAD(&shared->retired, shared->current, link);
		shared->current = TAKE(spare);
	}
	apply_held(shared);
	pthread_mutex_unlock(&shared->lock);
	if (spare)
		discard(shared, spare);
	event_add(shared->timer, DELAY(RETIRED_POLL_NS));
	shared_release(shared);
}

static void on_timer(evutil_socket_t fd, short what, void *ctx)
{
	struct shared_cluster *shared = ctx;

	(void)fd, (void)what;
	discard_unpinned(shared);
	if (shared->copying.cluster)
		return;
	pthread_mutex_lock(&shared->lock);
	if (!shared->current->pins)
		apply_held(shared);
	pthread_mutex_unlock(&shared->lock);

	if (shared->held.len && clock_mono_ns() - shared->held_since_ns >= PATIENCE_NS) {
		shared->copying = shared_pin(shared);
		worker_add(shared->helper, make_copy, adopt_copy, shared_hold(shared));
	} else if (shared->held.len || !SLIST_EMPTY(&shared->retired)) {
		event_add(shared->timer, DELAY(shared->held.len ? CHANGE_POLL_NS : RETIRED_POLL_NS));
	}
}

/* --- Holders. --- */

struct shared_cluster *shared_new(struct event_base *base, struct worker *helper, struct cluster *cluster)
{
	struct shared_cluster *shared = xcalloc(1, sizeof(*shared));

	pthread_mutex_init(&shared->lock, NULL);
	shared->current = version_new(cluster);
	shared->helper = helper;
	shared->timer = evtimer_new(base, on_timer, shared);
	return shared_hold(shared);
}

struct shared_cluster *shared_hold(struct shared_cluster *shared)
{
	shared->holders++;
	return shared;
}

void shared_release(struct shared_cluster *shared)
{
	if (!shared || --shared->holders > 0)
		return;
	SLIST_INSERT_HEAD(&shared->retired, shared->current, link);
	discard_unpinned(shared);
	VEC_EACH (held, &shared->held)
		free(held->object_text);
	free(shared->held.at);
	event_free(shared->timer);
	pthread_mutex_destroy(&shared->lock);
	free(shared);
}

struct cluster *shared_current(const struct shared_cluster *shared)
{
	return shared->current->cluster;
}

int64_t shared_copies(const struct shared_cluster *shared)
{
	return shared->copies;
}
