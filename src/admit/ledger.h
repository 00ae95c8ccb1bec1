/* Which owners' pods were evicted, or waited too long. The next pod of such an owner may reach any replica,
 * or one that has just started, so the entries are shared in a ConfigMap:
 *
 *	NAMESPACE.OWNER-UID.POD-UID: "2026-01-02T03:04:05Z 4"   evicted, as one of 4 pods
 *	NAMESPACE.OWNER-UID.waited:  "2026-01-02T03:04:05Z 0"
 *
 * Every replica sees the same pods and writes the same keys, so none needs to lead. This file does no I/O.
 */
#pragma once

#include "admit/owner.h"
#include "base/mem.h"

/* Keeps the ConfigMap under its limit of 1 MiB. The oldest entries go first. */
#define LEDGER_MAX_ENTRIES 4096

/* All zeros is empty. */
struct ledger {
	VEC(struct ledger_entry) entries;
};

struct history {
	double evictions;      /* for each of the pods that the owner runs at once */
	int64_t waited_unix_s; /* when one last waited too long; 0 if none has */
};

void ledger_clear(struct ledger *ledger);

/* Noting the same pod again changes nothing. */
void ledger_note_eviction(struct ledger *ledger, const char *owner, const char *pod_uid, int64_t pods_at_once,
                          int64_t now_unix_s);
void ledger_note_wait(struct ledger *ledger, const char *owner, int64_t now_unix_s);
struct history ledger_history(const struct ledger *ledger, const char *owner);

/* Takes the ConfigMap's `data`. Entries that have not reached it yet are kept. */
void ledger_load(struct ledger *ledger, struct jv data);
/* A merge patch of `data` with those entries, and without the ones that `is_over` gives up; NULL if it would
 * be empty. */
json_t *ledger_changes(struct ledger *ledger,
                       bool (*is_over)(void *ctx, const char *owner, int64_t noted_unix_s), void *ctx);
