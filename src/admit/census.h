/* The batch pods of the cluster, and those that were admitted but that the watch has yet to show. It knows
 * what the capacity engine does not: who is ahead in the queue for idle room, how much each namespace holds,
 * and who was evicted. This file does no I/O. */
#pragma once

#include <sys/queue.h>

#include "admit/fallback.h"
#include "admit/ledger.h"
#include "base/map.h"
#include "base/timestamp.h"
#include "model/amount.h"
#include "model/workload.h"

/* An owner's history is kept for this long after its last pod. */
#define HISTORY_KEPT_S 3600

struct moment {
	int64_t mono_ns, unix_s;
};

enum pod_stage {
	STAGE_CLAIMED, /* admitted, and not seen since */
	STAGE_QUEUED,  /* the scheduler has not tried it yet */
	STAGE_UNSCHEDULABLE,
	STAGE_ELSEWHERE, /* bound, gated, being deleted, or untried for too long */
};

struct batch_pod {
	TAILQ_ENTRY(batch_pod) link; /* in census.waiting, unless it is STAGE_ELSEWHERE */
	char id[UID_SIZE];           /* its UID, or its claim */
	enum pod_stage stage;
	int64_t seen_ns; /* when it was claimed, or first seen */
	int64_t amounts[AMOUNTS];
	struct pod_group *namespace, *owner; /* the owner is NULL unless the webhook handled the pod */
	uint32_t epoch;
	bool converted; /* by the webhook */
	bool evicted;
	struct waiter *waiter; /* NULL unless it is converted and unschedulable */
	int64_t retry_at_ns;   /* for the replacer */
};

/* What it takes to decide whether a waiting pod should make way for an ordinary one, and to evict it. */
struct waiter {
	char *version; /* its resourceVersion */
	struct owner owner;
	struct fallback choices;
	int64_t since_unix_s;
	bool had_room;            /* when it was admitted */
	struct workload ordinary; /* with the pod's name and namespace */
};

/* Set it up with census_init. */
struct census {
	struct ledger ledger;
	TAILQ_HEAD(, batch_pod) waiting;
	const char *own_namespace;
	char uninstaller[UID_SIZE]; /* the pod of the chart's uninstall hook, while there is one */

	VEC(struct crowd) crowds;
	struct map pods, claims, namespaces, owners;
	uint32_t epoch, uninstaller_epoch;
};

/* `own_namespace` must outlive the census. */
void census_init(struct census *census, const char *own_namespace);
void census_clear(struct census *census);

/* The end of a list drops every pod that was not set since its latest begin. */
void census_list_begin(struct census *census);
void census_list_end(struct census *census, struct moment now);
void census_set(struct census *census, struct jv object, bool deleted, struct moment now);
/* Drops the claims of pods that never came, and the owners that are long gone. */
void census_expire(struct census *census, struct moment now);

/* Holds room for a pod until the watch shows one that bears `claim`. */
void census_claim(struct census *census, const char *claim, const char *namespace,
                  const int64_t amounts[AMOUNTS], struct moment now);
void census_release(struct census *census, const char *claim);

/* At most how many pods of this size the room that others are about to take would have held. An
 * unschedulable pod counts if it lost its room and cannot be replaced, or if it asks for no more than
 * `retrying_up_to`. */
int64_t census_ahead(const struct census *census, const int64_t amounts[AMOUNTS],
                     const int64_t retrying_up_to[AMOUNTS]);
/* By the namespace's unfinished pods and its claims. */
int64_t census_held(const struct census *census, const char *namespace, enum amount which);
/* Whether it has pods, or had some lately. */
bool census_knows_owner(const struct census *census, const char *owner);
