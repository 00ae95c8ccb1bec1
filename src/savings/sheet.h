/* What the agents counted, by node pool and namespace: the input of a report. */
#pragma once

#include <jansson.h>

#include "base/map.h"
#include "model/amount.h"
#include "savings/series.h"

struct sheet_sums {
	double total[USAGE_KINDS][AMOUNTS]; /* core-seconds and byte-seconds */
	double evictions;
	double node_seconds, dry_run_node_seconds;
};

struct sheet_line {
	char *key, *pool, *namespace; /* "" is no pool, and no known namespace */
	bool has_pods;                /* else it has only the figures of the pool's nodes */
	struct sheet_sums sums;
};

/* All zeros is empty. */
struct sheet {
	struct map lines;
	double seconds; /* the totals divided by this are averages */

	bool live; /* a moment, too short to say anything of evictions */
	int64_t start_unix_s, end_unix_s;
	double coverage; /* the share of the nodes' time that was counted */
	bool incomplete; /* a source failed to answer in full */
	json_t *warnings;
};

/* By how much one series grew. */
struct growth {
	const char *series; /* its name */
	const char *pool, *namespace, *kind;
	bool dry_run;
	double amount;
};

/* Ignores what it does not know, as from a later agent, and amounts that no counter could grow by. */
void sheet_add(struct sheet *sheet, const struct growth *growth);

void sheet_sums_add(struct sheet_sums *to, const struct sheet_sums *sums);
struct sheet_sums sheet_total(const struct sheet *sheet);

/* Says each thing once. */
void sheet_warn(struct sheet *sheet, const char *format, ...) __attribute__((format(printf, 2, 3)));

void sheet_clear(struct sheet *sheet);
#define AUTO_SHEET __attribute__((cleanup(sheet_clear)))
