/* The parts of filter_by_pods() that are also needed where the pods of several roles are placed together. */
#pragma once

#include "capacity/query.h"

/* Whether a controller has yet to choose this value of a label. It may be NULL. */
bool label_is_generated(const char *value);

/* False, and noted as uncounted, if it cannot be told which running pods or replicas they match. */
bool pods_decidable(struct query *query, const struct selector *selector);
bool term_decidable(struct query *query, const struct pod_term *term);

/* Whether a term of the query's pod is about the pods of that namespace. */
bool term_covers(const struct query *query, const struct pod_term *term, const char *namespace);
/* Clears the mask for the groups of running pods that the term does not match. */
void term_select_groups(const struct query *query, const struct pod_term *term, uint8_t *groups);

/* Rules out the nodes that lack the key of one of the spreads, and returns a mask of the others. No other
 * node counts for any spread. */
const uint8_t *require_spread_keys(struct query *query);

static inline bool spread_counts_on(const struct query *query, const struct spread *spread,
                                    const uint8_t *labelled, size_t slot)
{
	return labelled[slot] && (!spread->honor_affinity || query->selected[slot]) &&
	       (!spread->honor_taints || query->tolerated[slot]);
}
