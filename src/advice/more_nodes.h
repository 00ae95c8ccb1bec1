/* How many more nodes of a shape that the cluster has would let a job in. */
#pragma once

#include "advice/words.h"
#include "model/job.h"

/* Writes "moreNodes" on the sheet. `main` is the role whose needs decide where new nodes should stand. */
void more_nodes_advise(struct advice_sheet *sheet, const struct cluster *cluster, const struct job *job,
                       const struct role *main);
