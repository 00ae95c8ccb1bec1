/* Reads the files that people pass to -f: JSON or YAML, Lists or many documents, other kinds mixed in. */
#pragma once

#include "base/err.h"
#include "base/mem.h"
#include "base/yaml.h"
#include "jobs/jobs.h"

#define MANIFEST_MAX_OBJECTS 10000

/* One Kubernetes object. Its strings live as long as the manifest. */
struct manifest_object {
	json_t *json;
	const char *kind;
	const char *name;      /* metadata.name, else metadata.generateName, else "" */
	const char *namespace; /* NULL when the object names none */
	bool name_is_prefix;   /* it is metadata.generateName */
	bool is_workload;      /* a Pod, Deployment, StatefulSet, ReplicaSet, Job or CronJob */
	/* A job is made of it, if only one whose pods are unknown. Of a gang's members, that holds of the
	 * first. */
	bool is_job;
	const struct kind *rules; /* of its kind, for jobs/jobs.h; NULL if that is not known */
	bool is_unknown;          /* of a kind that is not known, and may make pods */
	/* A gang's members, from the first on. manifest_check sets them. */
	const struct manifest_object *first_in_gang, *next_in_gang;
	char *origin; /* "app.yaml:12", to start a message with */

	/* The rest is private. */
	json_t *beside; /* the manifest's */
	const char *file;
	const struct yaml_doc *doc;
	char *path; /* within the document: "items[3]." or "" */
};

/* Whether its pods are in some job: its own, or its gang's. */
static inline bool manifest_counts(const struct manifest_object *object)
{
	return object->is_job || object->is_workload;
}

/* A job, and the object that it came from. */
struct manifest_job {
	const struct manifest_object *object;
	struct job job;
	bool overridden; /* by job_scale */
};

struct manifest_file {
	char *name;
	struct yaml_docs docs;
};

/* Every object in file order, with Lists flattened. All zeros is empty. */
struct manifest {
	struct manifest_object *objects;
	size_t count;
	size_t job_count;              /* settled by manifest_check */
	const struct catalog *catalog; /* the user's own kinds, or NULL; set it before the first read */

	json_t *beside; /* see jobs/beside.h */
	size_t capacity;
	VEC(struct manifest_file) files;
};

/* Appends the objects of one file, or of a directory's .yaml, .yml and .json files; "-" is stdin. Errors name
 * the file and the line. */
int manifest_read(struct manifest *manifest, const char *path, struct err *err);

/* The same for bytes already in memory; `name` stands for the file in messages. */
int manifest_parse(struct manifest *manifest, const char *name, const char *data, size_t len,
                   struct err *err);

/* Call after the last read: finds the gangs, and refuses a manifest with no job, or with the same one twice.
 * `namespace` is that of objects that name none, or NULL if it is not known yet. */
int manifest_check(struct manifest *manifest, const char *namespace, struct err *err);

/* For an object that `is_workload`: workload_from_json, with errors that name the file and the line of the
 * field at fault. */
int manifest_to_workload(const struct manifest_object *object, const char *namespace, struct workload *ret,
                         struct err *err);

/* For an object that `is_job`. Errors name the file and the line of the field at fault. The job may outlive
 * the manifest. */
int manifest_to_job(const struct manifest_object *object, const char *namespace, struct job *ret,
                    struct err *err);

void manifest_clear(struct manifest *manifest);
#define AUTO_MANIFEST __attribute__((cleanup(manifest_clear)))
