/* Joins what the API server and the cgroup tree say of each pod. */
#pragma once

#include "agent/observe/observation.h"

/* Takes `spec`; NULL says that the pod is gone. */
void pods_set_spec(struct observation *seen, const char *uid, struct pod *spec);

/* Copies `path`; NULL says that the cgroup is gone. */
void pods_set_cgroup(struct observation *seen, const char *uid, enum kube_qos qos, const char *path);

/* After any other change to a pod. */
void pods_tell_of(struct observation *seen, const struct node_pod *pod);

/* After a whole list, or a whole scan: what it did not mark `listed`, or `scanned`, is gone. */
void pods_drop_unlisted(struct observation *seen);
void pods_drop_unscanned(struct observation *seen);

void pods_free(struct pods *pods);
