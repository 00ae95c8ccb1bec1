/* The objects that come in a manifest beside a job, and that it may name: a PodGroup, a WorkflowTemplate.
 * They are kept in one JSON object, which starts empty. */
#pragma once

#include <jansson.h>

/* `namespace` is for an object that names none. */
void beside_add(json_t *beside, json_t *object, const char *namespace);
/* NULL if there is none, or no `beside` or `name`. A kind that starts with "Cluster" has no namespace. */
json_t *beside_find(const json_t *beside, const char *group, const char *kind, const char *namespace,
                    const char *name);
