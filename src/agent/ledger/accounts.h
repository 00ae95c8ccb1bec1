/*
 * The ledger's totals, and their series. An account starts at zero, only grows, and has the time of its start
 * as a label. So no series is ever reset, and a reader knows that even its first sample is all growth.
 */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "model/amount.h"
#include "savings/series.h"

enum account_class {
	ACCOUNT_NODE,
	ACCOUNT_SERVICES,
	ACCOUNT_JOBS,
	ACCOUNT_BATCH,
};

struct account {
	double total[USAGE_KINDS][AMOUNTS]; /* core-seconds and byte-seconds */
	double seconds;                     /* of the node's account */
	int64_t evictions;                  /* of a batch account */

	enum account_class class;
	char *key, *pool, *namespace;
	int64_t since_unix_s, charged_ns;
};

/* All zeros is empty. */
struct accounts {
	struct map by_key;
};

/* Opens it if need be. Past a limit on their number, new namespaces share the account of "". */
struct account *accounts_get(struct accounts *accounts, enum account_class class, const char *pool,
                             const char *namespace, int64_t now_ns);

/* Closes those that nothing has been charged to for a while. */
void accounts_expire(struct accounts *accounts, int64_t now_ns);

void accounts_metrics(const struct accounts *accounts, const char *node_name, bool dry_run, struct buf *out);
void accounts_clear(struct accounts *accounts);
