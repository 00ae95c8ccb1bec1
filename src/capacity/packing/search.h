/* Decides a problem, by the cheapest means that will do. */
#pragma once

#include "capacity/packing/trial.h"

/* From the plainest. */
enum proof {
	PROOF_ROLE,   /* one role has too little room */
	PROOF_TOTAL,  /* the roles together need more of a stock than there is */
	PROOF_BOUND,  /* prices show it: see prices.h */
	PROOF_SEARCH, /* nothing is left to try */
};

/* Where all pods must share a domain, the proof is the hardest that one needed, and nothing after it is set.
 */
struct decision {
	enum outcome outcome;
	enum proof proof;
	role_set roles; /* that the proof is about */
	const struct stock *stock;
	int64_t needed, free; /* pods of the role, or amounts of the stock */
};

/* The trial is empty, and holds the packing if one is found. */
struct decision search(struct trial *trial, struct node_list nodes);

/* The most copies of a problem without ties for which it finds a packing, from `least`, which are known to
 * fit, to `most`. */
int64_t search_copies(const struct problem *problem, struct node_list nodes, int64_t least, int64_t most);
