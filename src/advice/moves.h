/* The fewest pods to move so that a node is left with only its DaemonSet and static pods. It is advice only:
 * the scheduler, not Gleaner, would choose where their replacements go. Each of these writes "freeNode" on
 * the sheet. */
#pragma once

#include "advice/words.h"

/* Among the nodes whose freeing gives a workload more room. */
void moves_for_workload(struct advice_sheet *sheet, const struct cluster *cluster,
                        const struct workload *workload);
/* Among the nodes with accelerators, or all nodes in a cluster that has none. */
void moves_in_cluster(struct advice_sheet *sheet, const struct cluster *cluster);
