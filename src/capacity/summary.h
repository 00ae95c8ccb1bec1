/* A cluster in totals and grades, as Karmada keeps it in Cluster.status, and what totals hide. */
#pragma once

#include "base/mem.h"
#include "capacity/cluster.h"
#include "capacity/grades.h"

/* Amounts are in resource_amount()'s units. */
struct summary_resource {
	char *name;
	bool advertised; /* by some node, if only as 0 */
	__int128 allocatable;
	__int128 allocated;  /* requested by bound pods */
	__int128 allocating; /* requested by pods that wait for a node */
	__int128 free;       /* summed by node, so that an overcommitted node takes nothing from the others */
	__int128 stranded;   /* the part of `free` on nodes that have run out of CPU, memory or pod slots */
	size_t stranded_nodes;
};

/* What a node has run out of: the first that applies. */
enum shortage {
	SHORTAGE_PODS,
	SHORTAGE_CPU,
	SHORTAGE_MEMORY,
	SHORTAGE_NONE,
};

/* A node with less than this free has run out. */
#define SUMMARY_USABLE_MCPU 100
#define SUMMARY_USABLE_BYTES (128 << 20)

/* Owns its strings, so it outlives the cluster. */
struct summary {
	size_t nodes, ready_nodes;
	VEC(struct summary_resource) resources; /* cpu, memory, then the others by name */
	size_t short_nodes[SHORTAGE_NONE];
	size_t *graded; /* nodes in each of the model's grades */
	/* In no grade: they have no pod slot left, or are overcommitted on a modelled resource. */
	size_t ungraded;
};

/* Fails where the cluster's nodes or pods may not be listed: totals without them would look like facts. */
int summary_build(const struct cluster *cluster, const struct grades *grades, struct summary *ret,
                  struct err *err);
void summary_free(struct summary *summary);
#define AUTO_SUMMARY __attribute__((cleanup(summary_free)))

/* An amount of a resource, in the style that Kubernetes prints it in. */
struct quantity summary_quantity(const char *resource, __int128 amount);

/* {"nodeSummary", "resourceSummary"}, fit to be a Cluster's status. */
json_t *summary_status_json(const struct summary *summary, const struct grades *grades);

/* One element of `gleaner model -o json`'s "clusters". A NULL cluster is unknown, for the reason `why`. */
json_t *summary_report_json(const char *name, const struct cluster *cluster, const char *why,
                            const struct grades *grades);
