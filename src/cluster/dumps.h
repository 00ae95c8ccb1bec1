/* Tells when one snapshot holds dumps of a cluster from different times. What was deleted between them would
 * still count. */
#pragma once

#include "base/jv.h"
#include "capacity/intern.h"
#include "capacity/kinds.h"

/* Start from DUMPS. */
struct dumps {
	struct intern nodes;   /* names; rows: where each was last seen */
	VEC(uint64_t) digests; /* of the nodes and pods of each List that has ended */
	uint64_t digest;       /* of the List being read */

	/* A node that came in two Lists. */
	uint32_t repeated;
	size_t first_list, second_list;
	bool changed; /* with two values of resourceVersion */
};

struct sighting {
	size_t list;
	uint64_t version;
};

#define DUMPS                                                                                                \
	{                                                                                                    \
		.nodes.row_bytes = sizeof(struct sighting)                                                   \
	}

/* For the items of Lists. */
void dumps_note(struct dumps *dumps, enum cluster_kind kind, struct jv object);
void dumps_end_list(struct dumps *dumps);
/* The name of a node that came in two Lists which are not the same; or NULL. */
const char *dumps_overlap(const struct dumps *dumps);
void dumps_free(struct dumps *dumps);
