/* A cluster as it would be with nodes added or drained. */
#pragma once

#include "advice/options.h"
#include "advice/words.h"

/* Which changes have found their nodes in some cluster. Starts as {0}. */
struct what_if_matches {
	bool found[ADVICE_MAX_CHANGES];
};

/*
 * Sets *ret to a changed copy, or to NULL if no change is for this cluster, and writes "whatIf" on the sheet.
 * Nodes are added first. Fails if the drained pods are too many to place. `cluster` is NULL for one that is
 * unknown.
 */
int what_if_apply(struct advice_sheet *sheet, const char *name, const struct cluster *cluster,
                  const struct advice_options *options, struct what_if_matches *matches, struct cluster **ret,
                  struct err *err);

/* After all clusters: fails for a change that found no node, as that is most likely misspelt. */
int what_if_check(const struct advice_options *options, const struct what_if_matches *matches,
                  struct err *err);
