/* Picks out of snapshots, as they are read, what they hold of a manifest's workloads. */
#pragma once

#include "place/plan.h"

/* Private. Starts as {0}. */
struct sightings {
	json_t *names;   /* of the workloads */
	json_t *labels;  /* one "KEY=VALUE" of the pods of each workload that can be updated */
	json_t *sources; /* by name: what was seen there */
};

struct source_observer sightings_begin(struct sightings *sightings, const struct manifest *manifest);
/* What existing_read is to live clusters. */
void sightings_tell(const struct sightings *sightings, struct plan *plan);
void sightings_free(struct sightings *sightings);
#define AUTO_SIGHTINGS __attribute__((cleanup(sightings_free)))
