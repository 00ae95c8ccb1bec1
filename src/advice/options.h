/* What advice is asked for. Flags and query parameters give it in the same words. */
#pragma once

#include "model/selector.h"

#define ADVICE_MAX_CHANGES 256    /* names and selectors, over --add-nodes and --drain */
#define ADVICE_MAX_NEW_NODES 5000 /* in all */

/* Nodes to add or to drain. */
struct node_change {
	bool drains;
	int64_t count;       /* to add */
	const char *cluster; /* NULL: every cluster that has such nodes */
	const char *text;    /* the name or the selector, as it was typed */
	/* With no requirement, `text` is a node's name, or else an instance type. */
	struct selector selector;
};

/* Starts as {0}. */
struct advice_options {
	struct arena arena;
	bool preempt, advise;
	struct node_change *changes;
	size_t change_count;
};

/* "NODES=COUNT[@CLUSTER]" and "NODES[@CLUSTER]". NODES is names with commas between, or a label selector. */
int advice_parse_add_nodes(const char *value, struct advice_options *options, struct err *err);
int advice_parse_drain(const char *value, struct advice_options *options, struct err *err);

void advice_options_free(struct advice_options *options);
