/* Accelerators that are free, but that no pod can use. Each of these writes "accelerators" on the sheet. */
#pragma once

#include "advice/words.h"

/* For the pods of one workload, and the accelerators that they ask for. */
void stranded_for_workload(struct advice_sheet *sheet, const struct cluster *cluster,
                           const struct workload *workload);
/* For any pod, and every accelerator. Returns how many causes it found. */
size_t stranded_in_cluster(struct advice_sheet *sheet, const struct cluster *cluster);

/* A mask of the nodes that have accelerators, or NULL if there is none. */
uint8_t *accelerator_nodes(struct arena *arena, const struct cluster *cluster);
