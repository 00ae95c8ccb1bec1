/* The clusters that a query is about, as they stood when it came. Unlike a source, another thread may read
 * it. */
#pragma once

#include "capacity/grades.h"
#include "cluster/source.h"

struct roster_entry {
	char *name;
	struct live_status status;
	int64_t copies;
	struct grades grades; /* for the caller to fill in, if it needs them */

	/* One of these is NULL. */
	struct shared_cluster *shared;
	char *why_unknown;
};

/* All zeros is empty. */
struct roster {
	VEC(struct roster_entry) entries;
};

/* These two are for the loop's thread. */
struct roster_entry *roster_add(struct roster *roster, struct source *source);
void roster_free(struct roster *roster);

/* The cluster's newest state. If it is unknown, the pin has no cluster and `why` says why, from the arena. */
struct cluster_pin roster_pin(struct arena *arena, const struct roster_entry *entry, const char **why);
