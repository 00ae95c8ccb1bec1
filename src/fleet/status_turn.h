/* Whose turn it is to write the summaries in a Cluster's status, and the patch that writes them. */
#pragma once

#include <jansson.h>

#include "base/jv.h"
#include "base/timestamp.h"

/* Karmada's own writer would have followed a change six times over. */
#define STATUS_PATIENCE_NS (60 * NS_PER_S)
/* Another replica would have followed it twice. */
#define STATUS_REPLICA_PATIENCE_NS (12 * NS_PER_S)
#define STATUS_MANAGER "gleaner"

/* Of a status's nodeSummary and resourceSummary: the same for the same values however they are spelt, and 0
 * where there are none. */
uint64_t status_digest(const json_t *status);

/* A JSON merge patch that turns the summaries of one status into those of another. */
json_t *status_patch(const json_t *from, const json_t *to);

/* Whether a Cluster's managed fields show that a fleet was the last to write its summaries. */
bool status_written_by_replica(struct jv cluster);

/* All zeros before a Cluster is first seen. In what follows, `ours` is 0 while the cluster is unknown. */
struct status_turn {
	bool observed;
	uint64_t stored;  /* what the Cluster holds */
	uint64_t sent[2]; /* our latest writes that have not shown up; one that timed out may still */

	bool standing_back;
	bool for_replica;    /* the other writer is another replica of the fleet */
	uint64_t baseline;   /* ours when the other writer last wrote */
	int64_t diverged_ns; /* since when ours has differed from that; 0 while it does not */
};

/* Call whenever the Cluster is seen. A change that is not ours makes us stand back. */
void status_turn_observe(struct status_turn *turn, uint64_t stored, uint64_t ours, bool by_replica);
void status_turn_sent(struct status_turn *turn, uint64_t ours);

/* Whether to write now. Silence does not show that another writer has gone, for a quiet cluster needs no
 * writes: only a change that it fails to follow does. */
bool status_turn_is_ours(struct status_turn *turn, uint64_t ours, int64_t now_ns);
