/* What would make room. what_if.h and preemption.h have the rest. */
#pragma once

#include "advice/words.h"
#include "capacity/grades.h"
#include "model/job.h"

/* For a job that a cluster does not hold: more nodes, stranded accelerators, and pods to move. None of it
 * counts on preemption. */
void advice_for_job(struct advice_sheet *sheet, const struct cluster *cluster, const struct job *job);

/* For a cluster by itself: its accelerators if some are stranded. With `moves`, they always are there, and so
 * are the pods to move. */
void advice_for_cluster(struct advice_sheet *sheet, const struct cluster *cluster, bool moves);
/* summary_report_json() with that advice. */
json_t *advice_model_json(const char *name, const struct cluster *cluster, const char *why,
                          const struct grades *grades, bool moves);
