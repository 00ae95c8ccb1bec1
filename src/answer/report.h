/* An answer as JSON and as words. The words may hold users' text. */
#pragma once

#include "answer/answer.h"

/* "fits", "does-not-fit" or "undetermined". */
const char *answer_verdict_name(enum verdict verdict);

/* The job whose roles a report lists. One that depends on the cluster is shown where it has most pods. */
const struct job *answer_shown_job(const struct answer *answer);

/* One element of "workloads". */
json_t *answer_json(const struct answer *answer);
/* One element of its "clusters". */
json_t *answer_cluster_json(const struct answer *answer, const struct cluster_answer *own);
/* [{"role", "node", "pods"}], or null if no packing was found. */
json_t *answer_placement_json(const struct job *job, const struct packing *packing);

/* "Job default/train fits: wants 4, room for 6". */
const char *answer_heading(struct arena *arena, const struct answer *answer);
/* What limits the job in one cluster, why it does not fit, or the error. */
const char *answer_explain(struct arena *arena, const struct answer *answer,
                           const struct cluster_answer *own);
/* Lines to go under the table: each role's nodes or limits, doubts, warnings and advice. */
struct strings answer_notes(struct arena *arena, const struct answer *answer);
/* "n1, n2 (4) and 3 more nodes". */
const char *answer_nodes_text(struct arena *arena, const struct placement *placement);
