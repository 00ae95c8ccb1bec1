/* The one definition of what a pod requests, as kube-scheduler counts it. */
#pragma once

#include "model/resources.h"

enum container_role {
	CONTAINER_APP,
	CONTAINER_INIT,
	CONTAINER_SIDECAR, /* an init container that keeps running */
};

struct container_resources {
	const char *name;
	enum container_role role;
	struct resources requests; /* during a resize, the most that it has or is about to have */
	struct resources limits;   /* as the spec has them */
};

struct pod_resources {
	struct container_resources *containers; /* init containers first, in their order */
	size_t container_count;
	struct resources requests, limits; /* spec.resources: those of the pod as a whole */
	struct resources overhead;
	struct resources claimed; /* of the node's own resources, through its devices' claims */
};

/* `pod` is a Pod or a pod template. Nothing is defaulted. */
int pod_resources_parse(struct arena *arena, struct jv pod, struct pod_resources *ret, struct err *err);

/* The most that the containers request at any moment of the pod's life. */
struct resources pod_container_requests(struct arena *arena, const struct pod_resources *pod);
/* That peak, or the pod-level amount where there is one, plus overhead. */
struct resources pod_total_requests(struct arena *arena, const struct pod_resources *pod);
struct resources pod_total_limits(struct arena *arena, const struct pod_resources *pod);

/* Parses and totals in one step:
 *
 *	AUTO_ARENA struct arena arena = { 0 };
 *	struct resources requests;
 *	if (pod_requests(&arena, pod, &requests, err) == 0)
 *		mcpu = resources_amount(&requests, "cpu");
 */
int pod_requests(struct arena *arena, struct jv pod, struct resources *ret, struct err *err);

/* From this minor version of Kubernetes on, resizes are counted for the pod as a whole, and pod-level
 * resources are defaulted after a LimitRange has had its say. */
#define WHOLE_POD_MINOR 37

/* As pod_requests(), and also what the scheduler counts from WHOLE_POD_MINOR on. */
int pod_requests_by_version(struct arena *arena, struct jv pod, struct resources *ret,
                            struct resources *ret_newer, struct err *err);

/* What the API server fills in when a template becomes a pod: requests follow limits. */
void pod_resources_default(struct arena *arena, struct pod_resources *pod);
/* The same from WHOLE_POD_MINOR on, in two steps: before a LimitRange's defaults, and after them. */
void pod_resources_default_containers(struct arena *arena, struct pod_resources *pod);
void pod_resources_default_whole(struct arena *arena, struct pod_resources *pod);
/* A copy that can be changed without changing `pod`. */
struct pod_resources pod_resources_copy(struct arena *arena, const struct pod_resources *pod);
