/* The kinds of object that are known: those that are built in, and those that a user describes in a file. */
#pragma once

#include "base/yaml.h"
#include "model/selector.h"

struct field;
struct draft;

/* Where an object keeps one of its roles, or a list or mapping of them. Paths are keys joined by dots. */
struct role_rule {
	const char *each;      /* a list or mapping of roles, where the other paths then start; or NULL */
	const char *name;      /* else the value at `name_from`, else the mapping's key */
	const char *name_from; /* or NULL */
	const char *template;  /* a pod template, or NULL if there is only a `pod_spec` */
	const char *pod_spec;
	const char *replicas;     /* or NULL */
	int64_t default_replicas; /* where that field is absent */
	const char *times;        /* the pods of each replica, 1 if absent; or NULL */
	bool optional;            /* without its template, the object has no such role */
	/* What the operator adds, up to a NULL key. A value is text, or $name, $role, $pod or $revision. */
	const struct label *labels;
};

struct kind {
	const char *group, *kind;
	bool makes_no_pods;
	const struct role_rule *roles; /* up to one with neither a template nor a pod spec */
	bool divisible;                /* the replicas of its one role do not need each other */
	const char *suspend;           /* the path of its switch, or NULL */

	/* For the built-in kinds that rules cannot describe: reads the whole object, or finishes each role.
	 */
	void (*read)(struct field object);
	void (*finish_role)(struct field object, struct field role, struct draft *draft);
};

/* All zeros is empty. */
struct catalog {
	struct arena arena;
	struct kind *kinds;
	size_t count;
};

/* NULL if the kind is not known. The catalog, which may be NULL, goes before what is built in. */
const struct kind *catalog_find(const struct catalog *catalog, const char *api_version, const char *kind);

void catalog_free(struct catalog *catalog);
#define AUTO_CATALOG __attribute__((cleanup(catalog_free)))
