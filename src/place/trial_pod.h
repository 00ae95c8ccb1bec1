/* A pod like those that a workload's controller would create, for a dry run. */
#pragma once

#include "model/job.h"

/* Stands for an image that an operator chooses. */
#define TRIAL_IMAGE "chosen-by-its-operator"

json_t *trial_pod(const struct job *job, const struct role *role);

/* Makes the job its controller, for policies that refuse pods without one. */
void trial_pod_adopt(json_t *pod, const struct job *job);
