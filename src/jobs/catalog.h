/* The kinds of object that are known: those that are built in, and those that a user describes in a file. */
#pragma once

#include "base/yaml.h"
#include "model/selector.h"

#define CATALOG_MAX_KINDS 1000

struct field;
struct draft;

/* Where an object keeps one of its roles, or a list or mapping of them. docs/jobs.md describes each field.
 * Paths are keys joined by dots, and any may be NULL. */
struct role_rule {
	const char *each; /* the other paths start in each of its items */
	const char *name, *name_from;
	const char *template, *pod_spec;
	const struct label *fields; /* from a pod spec's field, or "resources", to a path; up to a NULL key */
	const char *claim_templates;
	const char *replicas, *times;
	int64_t default_replicas;
	bool optional;
	const struct label *labels; /* up to a NULL key */
};

struct kind {
	const char *group, *kind;
	bool makes_no_pods;
	const struct role_rule *roles;
	size_t role_count;
	bool divisible;      /* the replicas of its one role do not need each other */
	const char *suspend; /* the path of its switch, or NULL */

	/* For the built-in kinds that rules do not describe in full: reads the whole object in their place,
	 * or finishes each role that they find. */
	void (*read)(struct field object);
	void (*finish_role)(struct field object, struct field role, struct draft *draft);
};

/* A user's kinds. All zeros is empty. */
struct catalog {
	struct arena arena;
	struct kind *kinds;
	size_t count;
};

/* Adds the kinds of one document. Errors name the file and the line. */
int catalog_add(struct catalog *catalog, const struct yaml_doc *doc, const char *file, struct err *err);

/* NULL if the kind is not known. The catalog, which may be NULL, goes before what is built in. */
const struct kind *catalog_find(const struct catalog *catalog, const char *api_version, const char *kind);
/* The built-in kind of the group that `kind` may be a misspelling of, or NULL. */
const char *catalog_closest(const char *api_version, const char *kind);

/* "apps" of "apps/v1", and "" of "v1". */
struct str api_group(const char *api_version);

void catalog_free(struct catalog *catalog);
#define AUTO_CATALOG __attribute__((cleanup(catalog_free)))
