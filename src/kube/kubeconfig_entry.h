/* Private to src/kube: the named clusters, users and contexts of merged kubeconfig files. */
#pragma once

#include <jansson.h>

#include "base/err.h"
#include "kube/kubeconfig.h"

enum kubeconfig_section {
	KUBECONFIG_CLUSTER,
	KUBECONFIG_USER,
	KUBECONFIG_CONTEXT,
	KUBECONFIG_SECTIONS,
};

/* A mapping in a file, such as one cluster's settings. */
struct kubeconfig_entry {
	const char *name;
	json_t *fields; /* NULL reads as empty */
	const struct kubeconfig_file *file;
	char path[64]; /* in the file: "clusters[0].cluster" */
};

/* NULL if there is none of that name. */
const struct kubeconfig_entry *kubeconfig_find(const struct kubeconfig *config,
                                               enum kubeconfig_section section, const char *name);
/* The context of that name or, for NULL, the current one. */
int kubeconfig_context(const struct kubeconfig *config, const char *name, const struct kubeconfig_entry **out,
                       struct err *err);

/* Sets "FILE:LINE: cause" for a field of the entry, and returns -EINVAL. */
int kubeconfig_fail(const struct kubeconfig_entry *entry, const char *key, struct err *err,
                    const char *format, ...) __attribute__((format(printf, 4, 5)));

struct kubeconfig_field {
	const char *key;
	json_type type; /* JSON_TRUE for a boolean, JSON_NULL for anything */
};

/* Checks the types of the known fields. Like kubectl it lets other fields pass, but not near misses. */
int kubeconfig_check(const struct kubeconfig_entry *entry, const struct kubeconfig_field *fields,
                     size_t count, struct err *err);
/* NULL if the field is absent or empty. */
const char *kubeconfig_text(const struct kubeconfig_entry *entry, const char *key);
/* The same on the heap, with a relative path resolved against the entry's file. */
char *kubeconfig_path(const struct kubeconfig_entry *entry, const char *key);
/* The mapping under a field. */
struct kubeconfig_entry kubeconfig_child(const struct kubeconfig_entry *entry, const char *key);
