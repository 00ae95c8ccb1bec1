/* Where each kind of workload keeps its replica count, and how to give a cluster its part. */
#pragma once

#include "cluster/manifest.h"

/* One cluster's part of a workload. */
struct portion {
	int32_t replicas;
	int64_t completions; /* of a Job or CronJob; -1 if it has none */
};

/* Whether the object is of this kind of Kubernetes' own: Volcano has a Job too. */
bool is_native(const struct manifest_object *object, const char *kind);

/* What `json`, which is the object or a cluster's copy of it, asks for. Other than Kubernetes' own kinds
 * have no completions, and their replicas are for job_read to tell. */
struct portion replicas_portion(const struct manifest_object *object, const json_t *json);

/* A copy of the workload that asks for `portion`. The whole of it leaves the copy as it was written. */
json_t *replicas_scaled(const struct manifest_job *workload, struct portion portion);

/* It leaves spec.replicas out, as one does for an autoscaler. */
bool replicas_left_open(const struct manifest_job *workload);

/* Its replicas have no identity, and its controller gives up those without a node first. */
bool replicas_can_move(const struct manifest_job *workload);

/* It is suspended or a CronJob, so that no pod is due now. */
bool replicas_dormant(const struct manifest_object *object, const struct job *job);

/* Whether a cluster's copy of a Pod or a job has run to its end, well or badly. */
bool replicas_finished(const json_t *live);

/* How many of the `held` pods a cluster's copy still means to have. */
int32_t replicas_outstanding(const struct manifest_object *object, const json_t *live, int32_t held);

/* A RayJob or RayService, whose pods are those of a RayCluster with a name that only its status tells. */
bool replicas_named_by_status(const struct manifest_object *object);
static inline bool is_ray_submitter(const struct role *role)
{
	return strcmp(role->name, "submitter") == 0;
}
/* Picks out those pods; none while the status names no cluster. */
struct selector replicas_selector_by_status(struct arena *arena, const json_t *live);

/* Picks out the pods of any other workload that has this name. It is absent where no label identifies them,
 * as for a Pod or a CronJob. `job` may be NULL for Kubernetes' own kinds. */
struct selector replicas_selector(struct arena *arena, const struct manifest_object *object, const char *name,
                                  const struct job *job);
