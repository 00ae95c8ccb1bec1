/* The objects that come in a manifest beside its workloads, and that decide where their pods can go: claims,
 * classes, templates, quotas and the like. */
#pragma once

#include "capacity/cluster.h"
#include "cluster/manifest.h"

/* Whether accompanying_add would change the cluster. One that is kept live must be copied first. */
bool accompanying_any(const struct manifest *manifest);

/*
 * Sets them in the cluster, as applying the file would. `namespace` is for those that name none. One that has
 * state of its own, such as a claim, stays as it is if the cluster has it. Errors name the file and the line.
 */
int accompanying_add(struct cluster *cluster, const struct manifest *manifest, const char *namespace,
                     struct err *err);
