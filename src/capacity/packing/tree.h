/*
 * The search by patterns. Domains that nest, as hosts do in racks and racks in zones, form a tree. A domain's
 * patterns are the sums of its members', less what its ties forbid. The job is shared out among the topmost
 * domains, and each share among that domain's members, down to the nodes.
 *
 * Ties on domains that cut across the tree are left out, and so is the order of binding. That keeps a "no"
 * true, and a packing is checked by binding it.
 */
#pragma once

#include "capacity/packing/trial.h"

struct tree_result {
	enum outcome outcome;
	bool too_narrow; /* a wider pass may settle it */
	role_set scarce; /* see struct sharing */
};

/* The trial is empty, and holds the packing if one is found. Without one, it only tries to rule the problem
 * out. */
struct tree_result search_tree(const struct problem *problem, struct node_list nodes, size_t width,
                               struct trial *trial, struct budget *budget);
