/* From an object of any kind to the pods that it stands for. Everything here may run on any thread. */
#pragma once

#include "capacity/cluster.h"
#include "jobs/catalog.h"
#include "model/job.h"

/* Whether an object is counted as a job. `kind` is what catalog_find gave, here and below. */
bool job_is_made_of(const struct kind *kind, const json_t *object);

/* A NULL `kind` makes a job that is `unknown`. `namespace` is for an object that names none, and `cluster`
 * holds the runtimes that some kinds name; both may be NULL. Errors start with the path of the field at
 * fault. */
int job_read(const struct kind *kind, json_t *object, const char *namespace, const struct cluster *cluster,
             struct job *ret, struct err *err);
/* The same without a cluster, for an object that comes with others: see jobs/beside.h. */
int job_read_among(const struct kind *kind, json_t *object, const char *namespace, json_t *beside,
                   struct job *ret, struct err *err);
/* One job of an array of objects that have the same gang_key(). */
int job_read_gang(json_t *members, const char *namespace, json_t *beside, struct job *ret, struct err *err);

/* The job as it would run in this cluster: `job` itself unless it is `per_cluster`, else `scratch`, which
 * starts as {0} and which the caller frees. The result may be `unknown`. */
const struct job *job_in_cluster(const struct job *job, const struct cluster *cluster, struct job *scratch);

/* Makes a native job want this many pods. In any other kind it sets the field that scales the largest role,
 * and job->object becomes a copy with that change. */
int job_scale(const struct kind *kind, struct job *job, int64_t replicas, struct err *err);
