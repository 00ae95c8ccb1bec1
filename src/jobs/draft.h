/* A role while its operator's changes are made to the pod template. */
#pragma once

#include "jobs/edit.h"

/* Pods that must share a domain, in groups. The fields are as in struct role. */
struct grouping {
	const char *key;
	int64_t size;
	const char *set; /* a name that the roles of one set share, or NULL */
	bool exclusive;
};

struct draft {
	const char *name;
	struct field source; /* where the object describes the pod, for errors */
	json_t *template;    /* which the reading keeps */
	int64_t count;
	const char *count_path;  /* or NULL */
	json_t *claim_templates; /* as a StatefulSet has them; or NULL */

	struct grouping grouping; /* the operator's own */
	int64_t pod_set_size;     /* the pods that Kueue admits as one set; 0 for all */
	int64_t slice_size;       /* Kueue's default for this kind, or 0 */
	bool is_only_role;        /* so that a wish for all its pods can be the job's */
};

/* One pod of a copy of the template, which must be there. */
struct draft draft_of(const char *name, struct field template);
/* One pod of a template that starts empty. */
struct draft draft_blank(const char *name, struct field source);
json_t *draft_spec(struct draft *draft);
/* The first one, or NULL. */
json_t *draft_container(struct draft *draft);

/* Takes the count from a field, which is then the one that scales the role. */
void draft_count(struct draft *draft, struct field parent, const char *path, int64_t otherwise);
/* Replaces what the template has. A NULL value changes nothing. */
void draft_label(struct draft *draft, const char *key, const char *value);
void draft_label_number(struct draft *draft, const char *key, int64_t value);
/* The label that names the object on all its pods. */
void draft_owner(struct draft *draft, const char *key, struct field object);
/* The labels that a batch Job gives its pods. */
void draft_job_labels(struct draft *draft, bool indexed);
/* Adds the role to the job. A draft may be finished several times. */
void draft_finish(struct draft *draft);

/* The object's name as a label's value. With generateName it is yet to be chosen. */
const char *name_label(struct field object);
/* Refuses a field of a pod's spec that stands beside the template. */
void refuse_strays(struct field role);
