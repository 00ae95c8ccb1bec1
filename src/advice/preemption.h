/* Counts and packings for pods that may preempt others. Each writes "preemption" on the sheet, unless it is
 * there. */
#pragma once

#include "advice/words.h"
#include "capacity/packing/packing.h"

/* As fit_count. The victims are those of the replicas that the workload wants. */
void preemption_count(struct advice_sheet *sheet, const struct cluster *cluster,
                      const struct workload *workload, struct fit *ret);
/* As packing_find. */
void preemption_pack(struct advice_sheet *sheet, const struct cluster *cluster, const struct job *job,
                     struct packing *ret);
