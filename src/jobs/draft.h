/* A role while its operator's changes are made to the pod template. */
#pragma once

#include "jobs/reading.h"

struct draft {
	const char *name;
	struct field source; /* the template as the object has it, for errors */
	json_t *template;    /* its copy, which the reading keeps */
	int64_t count;
	const char *count_path;  /* or NULL */
	json_t *claim_templates; /* as a StatefulSet has them; or NULL */

	/* As in struct role. */
	const char *topology_key;
	int64_t group_size;
	int group_set;
	bool exclusive;
};

/* One pod of a copy of the template, which must be there. */
struct draft draft_of(const char *name, struct field template);
/* The count is that field's. */
void draft_count(struct draft *draft, struct field replicas, int64_t otherwise);
/* Replaces what the template has. A NULL value changes nothing. */
void draft_label(struct draft *draft, const char *key, const char *value);
/* Adds the role to the job. */
void draft_finish(struct draft *draft);

/* The mapping at a path of keys joined by dots, which is made if it is not there. */
json_t *json_make(json_t *object, const char *path);
/* For a label whose value is the job's name, which generateName leaves open. */
const char *name_label(struct field object);
