/* Finds where an API server keeps an object from a file. */
#pragma once

#include "base/buf.h"
#include "cluster/manifest.h"
#include "kube/client.h"

/* Remembers what one server serves. Set `client`, and leave the rest zero. */
struct locator {
	struct kube_client *client;
	json_t *served; /* by apiVersion */
};

struct location {
	char *collection; /* "/apis/apps/v1/namespaces/web/deployments" */
	char *object;     /* the same, with the name */
	bool namespaced;
};

/* Needs no server: every cluster keeps the workload kinds in the same place. */
void locate_workload(const struct manifest_object *object, const char *namespace, struct location *ret);

/* `namespace` applies if the kind has namespaces. -ENOENT if the server has no such kind, or not yet. */
int locate(struct locator *locator, const struct manifest_object *object, const char *namespace,
           struct location *ret, struct err *err);

void locator_free(struct locator *locator);
void location_free(struct location *location);
#define AUTO_LOCATION __attribute__((cleanup(location_free)))

/* Sends a request, waits, and parses the answer. */
int request_json(struct kube_client *client, struct kube_request request, json_t **ret, struct err *err);
