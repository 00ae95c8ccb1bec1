/* The CLUSTERS flags that model, fit, place and fleet share:
 *
 *	AUTO_CLUSTER_FLAGS struct cluster_flags where = { 0 };
 *	... put CLUSTER_FLAGS(&where) in the command's flag table, and parse ...
 *	AUTO_SOURCES struct sources sources = { 0 };
 *	if (clusters_read(&where, &sources, err) < 0) ...
 *	... source_cluster(sources.items[i], &why) ...
 */
#pragma once

#include "fleet/source.h"

struct cluster_flags;

/* Reads every cluster once, concurrently, with progress on a terminal. A wrong flag, kubeconfig or
 * snapshot is an error; a cluster that cannot be read is only unknown. */
int clusters_read(const struct cluster_flags *flags, struct sources *out, struct err *err);
