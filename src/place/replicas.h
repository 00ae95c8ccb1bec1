/* Where each kind of workload keeps its replica count, and how to give a cluster its part. */
#pragma once

#include "cluster/manifest.h"

/* One cluster's part of a workload. */
struct portion {
	int32_t replicas;
	int64_t completions; /* of a Job or CronJob; -1 if it has none */
};

/* What an object, from a file or a cluster, asks for. */
struct portion replicas_portion(const char *kind, const json_t *object);

/* A copy of the object that asks for `portion`. The whole of it leaves the copy as it was written. */
json_t *replicas_scaled(const struct manifest_object *object, struct portion portion);

/* A Pod, or an indexed Job, whose indexes would all start at 0 in every cluster. */
bool replicas_indivisible(const struct manifest_object *object);

/* It leaves spec.replicas out, as one does for an autoscaler. */
bool replicas_left_open(const struct manifest_object *object);

/* Whether the controller creates all the pods as soon as it has the object. */
bool replicas_start_at_once(const struct manifest_object *object);

/* How many pods a cluster's copy still means to have: none once a Pod or Job has finished. */
int32_t replicas_outstanding(const char *kind, const json_t *live);

/* Picks out the workload's pods. It is absent for a Pod or a CronJob, which no label identifies. */
struct selector replicas_selector(struct arena *arena, const struct manifest_object *object);
