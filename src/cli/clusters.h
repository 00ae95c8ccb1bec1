/* The CLUSTERS flags that model, fit, place and fleet share:
 *
 *	AUTO_CLUSTER_FLAGS struct cluster_flags where = { 0 };
 *	struct usage usage = { ..., .flags = { own_flags, cluster_flags_table(&where) } };
 *	... flags_parse ...
 *	AUTO_SOURCES struct sources sources = { 0 };
 *	if (clusters_read(&where, &sources, &err) < 0) ...
 *	... source_cluster(sources.items[i], &why) ...
 */
#pragma once

#include "cli/flags.h"
#include "cluster/source.h"

struct cluster_choice {
	const char *text;
	bool is_snapshot;
};

struct cluster_flags {
	VEC(struct cluster_choice) choices; /* in the order they were typed */
	bool all_contexts;
	const char *kubeconfig;
	int64_t timeout_ns;
	struct source_observer observer; /* no flag: a command may set it before the clusters are read */
	struct flag table[6];
};

const struct flag *cluster_flags_table(struct cluster_flags *flags);
void cluster_flags_free(struct cluster_flags *flags);
#define AUTO_CLUSTER_FLAGS __attribute__((cleanup(cluster_flags_free)))

/* Reads every cluster once, concurrently, with progress on a terminal. A wrong flag, kubeconfig or
 * snapshot is an error; a cluster that cannot be read is only unknown. Clear `out` in either case. */
int clusters_read(const struct cluster_flags *flags, struct sources *out, struct err *err);

/* Reads the snapshots, and starts to follow the other clusters on out->base. --all-contexts leaves
 * out `except_context`, which may be NULL. */
int clusters_follow(const struct cluster_flags *flags, const char *except_context, int64_t max_age_ns,
                    struct sources *out, struct err *err);
