/* What the catalog knows of each operator. Each `object` is a whole object. */
#pragma once

#include "jobs/catalog.h"
#include "jobs/draft.h"

/* Whether the kind is known to make no pods. */
bool is_podless(struct str group, const char *kind);

/* Reads an object by its kind's rules. */
void rules_read(const struct kind *kind, struct field object);
/* Whether a rule's label may have this value, which starts with "$". */
bool is_label_variable(const char *value);

/* Of a Pod, Deployment, StatefulSet, ReplicaSet, Job or CronJob. A member of a gang gives its role its name.
 */
struct field native_template(struct field object);
void native_add_role(struct field object, bool is_member);

void native_read(struct field object);
void flink_read(struct field object);
void jobset_read(struct field object);
void knative_read(struct field object);
void kserve_read(struct field object);
void leader_worker_read(struct field object);
void ray_cluster_read(struct field object);
void ray_job_read(struct field object);
void ray_service_read(struct field object);
void rollout_read(struct field object);
void spark_read(struct field object);
void trainjob_read(struct field object);
void volcano_read(struct field object);
void workflow_read(struct field object);

void kubeflow_finish_role(struct field object, struct field role, struct draft *draft);
void mpi_finish_role(struct field object, struct field role, struct draft *draft);
void pytorch_finish_role(struct field object, struct field role, struct draft *draft);

/* Adds Knative's queue-proxy, which `annotations` may size. */
void knative_add_proxy(struct draft *draft, struct field annotations);

/* For a claim that an operator makes once, for all its pods. */
#define OWN_CLAIM_DOUBT "The claim %.100s, which its operator makes, is not counted."
