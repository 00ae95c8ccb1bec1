/* Reads the files that people pass to -f: JSON or YAML, Lists or many documents, other kinds mixed in. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/err.h"

#define MANIFEST_MAX_BYTES (64 << 20)
#define MANIFEST_MAX_OBJECTS 10000

/* One Kubernetes object. Its strings live as long as the manifest. */
struct manifest_object {
	json_t *json;
	const char *kind;
	const char *name;      /* metadata.name, else metadata.generateName */
	const char *namespace; /* NULL when the object names none */
	bool is_workload;      /* a Pod, Deployment, StatefulSet, ReplicaSet, Job or CronJob */
	char *origin;	       /* "app.yaml:12", to start a message with */
};

/* Every object in file order, with Lists flattened. Zero it before the first read. */
struct manifest {
	struct manifest_object *objects;
	size_t count;
	size_t workload_count;
};

/* Appends the objects of one file; "-" is stdin. Errors name the file and the line. */
int manifest_read(struct manifest *manifest, const char *path, struct err *err);

/* The same for bytes already in memory; `name` stands for the file in messages. */
int manifest_parse(struct manifest *manifest, const char *name, const char *data, size_t len, struct err *err);

/* Call after the last read: refuses a manifest with no workload, or with the same workload twice. */
int manifest_check(const struct manifest *manifest, struct err *err);

void manifest_clear(struct manifest *manifest);
