/* Karmada's resource model: grades that sort nodes by what they have free, for any resource. */
#pragma once

#include <jansson.h>

#include "model/quantity.h"

#define GRADES_MAX 256
#define GRADES_MAX_RESOURCES 64

struct grade {
	int64_t number;
	/* One for each of the model's resources. A grade ends where the next one begins. */
	struct quantity *mins;
};

/* At least one grade, in ascending order, over at least one resource. */
struct grades {
	char **resources;
	size_t resource_count;
	struct grade *items;
	size_t count;
};

/* Karmada's nine grades of CPU and memory. */
void grades_default(struct grades *ret);

/*
 * Reads and validates a Cluster's spec.resourceModels. NULL, null or an empty list gives the defaults. An
 * error starts with the path of the field at fault within the list: "[2].ranges[0].min: ...".
 */
int grades_from_json(const json_t *list, struct grades *ret, struct err *err);

void grades_copy(const struct grades *grades, struct grades *ret);
void grades_free(struct grades *grades);
#define AUTO_GRADES __attribute__((cleanup(grades_free)))
