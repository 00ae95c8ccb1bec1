/* All that keeps one pod off each node, as groups of nodes with the same causes, and the node that comes
 * nearest. */
#pragma once

#include "advice/survey.h"
#include "advice/words.h"

/* `query` is a survey. Returns how many nodes would take the pod, and writes "nodeGroups" and "nearestMiss"
 * on the sheet. The nearest miss is null if some node would. */
size_t blockers_explain(struct advice_sheet *sheet, struct query *query);
