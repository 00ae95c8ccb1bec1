/* Finds the kubelet's cgroups and follows its pods' as they come and go, into the node view. */
#pragma once

#include "base/err.h"

struct event_base;
struct observation;
struct pod_cgroups;

int pod_cgroups_new(struct observation *seen, struct event_base *base, struct pod_cgroups **out,
                    struct err *err);
void pod_cgroups_free(struct pod_cgroups *cgroups);

/* Call each second. Looks for the kubelet's cgroups until they are there. */
void pod_cgroups_tick(struct pod_cgroups *cgroups);
/* Why the view's kubepods is empty, or NULL. */
const struct err *pod_cgroups_trouble(const struct pod_cgroups *cgroups);
