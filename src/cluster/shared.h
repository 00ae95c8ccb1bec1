/*
 * A cluster that the event loop keeps current while other threads read it.
 *
 * A reader pins the state as it is, and nothing is copied. Changes that arrive meanwhile are held back for a
 * few milliseconds, which outlasts most readers. If one is still there, a helper thread copies the state, the
 * loop carries on with the copy, and the readers keep the original until the last has gone. So the loop never
 * waits for a reader, and a change never waits for a long one.
 */
#pragma once

#include "capacity/cluster.h"

struct event_base;
struct shared_cluster;
struct worker;

struct cluster_change {
	enum {
		CHANGE_SET,
		CHANGE_DELETE,
		CHANGE_LIST_BEGIN,
		CHANGE_LIST_END,
		CHANGE_FORBID,
	} what;
	enum cluster_kind kind;
	struct jv object; /* for the first two */
};

/* Calls the change's namesake in capacity/cluster.h. */
int cluster_apply(struct cluster *cluster, struct cluster_change change, struct err *err);

/* --- For the loop's thread. --- */

/* Takes `cluster` over. `helper` makes and frees the copies. The result has one holder. */
struct shared_cluster *shared_new(struct event_base *base, struct worker *helper, struct cluster *cluster);
struct shared_cluster *shared_hold(struct shared_cluster *shared);
/* Takes NULL. */
void shared_release(struct shared_cluster *shared);

/* Good until the loop turns. While other threads may pin it, change it only through shared_apply. */
struct cluster *shared_current(const struct shared_cluster *shared);
int64_t shared_copies(const struct shared_cluster *shared);
/* A change that is held back succeeds; if it fails later, that is logged. */
int shared_apply(struct shared_cluster *shared, struct cluster_change change, struct err *err);

/* --- For any thread, on behalf of a holder. --- */

struct cluster_pin {
	const struct cluster *cluster; /* it does not change until it is unpinned */
	struct cluster_version *version;
};

struct cluster_pin shared_pin(struct shared_cluster *shared);
/* Takes a pin of all zeros too. */
void shared_unpin(struct cluster_pin *pin);
#define AUTO_PIN __attribute__((cleanup(shared_unpin)))
