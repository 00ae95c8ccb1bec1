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

/* `namespace` applies if the kind has namespaces. -ENOENT if the server has no such kind, or not yet. */
int locate(struct locator *locator, const struct manifest_object *object, const char *namespace,
           struct location *ret, struct err *err);

/* The same in steps, for callers that must not wait. The path that has to be asked first, or NULL. */
char *locator_question(const struct locator *locator, const struct manifest_object *object);
/* Takes over the answer, which is NULL for a 404. */
void locator_learn(struct locator *locator, const struct manifest_object *object, json_t *answer);
int locate_known(const struct locator *locator, const struct manifest_object *object, const char *namespace,
                 struct location *ret, struct err *err);

/* Whether one object is the CustomResourceDefinition of the other's kind. */
bool defines_kind_of(const json_t *definition, const struct manifest_object *object);

/* "/api/v1/namespaces/NAMESPACE/REST". */
char *core_path(const char *namespace, const char *rest);

void locator_free(struct locator *locator);
void location_free(struct location *location);
#define AUTO_LOCATION __attribute__((cleanup(location_free)))

/* Sends a request, with `body` unless that is NULL, waits, and parses the answer. */
int request_json(struct kube_client *client, struct kube_request request, const json_t *body, json_t **ret,
                 struct err *err);
