/* The counters that agents keep and `gleaner savings` reads. docs/savings.md describes them. */
#pragma once

#define SERIES_SECONDS "gleaner_accounted_seconds_total"
#define SERIES_CPU "gleaner_accounted_cpu_seconds_total"
#define SERIES_MEMORY "gleaner_accounted_memory_byte_seconds_total"
#define SERIES_EVICTIONS "gleaner_accounted_evictions_total"
#define SERIES_NODE_LABEL "gleaner_node_label"

/* The values of the label `kind`. The first two are a node's, and the others a namespace's. */
enum usage_kind {
	KIND_ALLOCATABLE,
	KIND_OFFERED,
	KIND_SERVICES_REQUESTED,
	KIND_SERVICES_USED,
	KIND_JOBS_REQUESTED, /* by pods that run to an end, on ordinary requests */
	KIND_JOBS_USED,
	KIND_BATCH_REQUESTED,
	KIND_HARVESTED,
	KIND_LOST,
	USAGE_KINDS,
};

static inline const char *usage_kind_name(enum usage_kind kind)
{
	static const char *const names[USAGE_KINDS] = {
		"allocatable", "offered",         "services_requested", "services_used", "jobs_requested",
		"jobs_used",   "batch_requested", "harvested",          "lost",
	};

	return names[kind];
}
