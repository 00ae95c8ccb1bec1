/* Changes to pod templates. A part that has the wrong type is left alone, for the pod's parser to refuse. */
#pragma once

#include "jobs/reading.h"

/* The mapping at a path of keys joined by dots, or the list at one key. Either is made if it is not there. */
json_t *edit_mapping(json_t *object, const char *path);
json_t *edit_list(json_t *object, const char *key);
/* NULL changes nothing. */
void edit_text(json_t *object, const char *key, const char *text);
/* Sets the key to a copy of the field, unless that is absent or empty. */
void edit_copy(json_t *object, const char *key, struct field from);
/* The item of a list whose `name` is this, or NULL. */
json_t *edit_named(json_t *list, const char *name);

/* What one container asks for. NULL is nothing. */
struct asks {
	const char *cpu, *memory, *cpu_limit, *memory_limit;
};

/* Appends to a pod spec's "containers" or "initContainers", and returns the container. */
json_t *edit_add_container(json_t *spec, const char *key, const char *name, struct asks asks);
void edit_ask(json_t *container, struct asks asks);
/* Sets both the request and the limit. */
void edit_amount(json_t *container, const char *resource, const char *amount);
/* Unless it has a port of that name. On the host's network it keeps other pods off the node. */
void edit_add_port(json_t *container, const char *name, int port);
void edit_add_claim(json_t *spec, const char *volume, const char *claim);
/* For a pod whose tolerations are not all known, so that no taint makes a wrong "no". */
void edit_tolerate_all(json_t *spec);
/* For a container whose other amounts are not known: the CPU and memory that it leaves out are the least that
 * they can be, so that neither a limit nor a quota makes a wrong "no". */
void edit_assume_least(json_t *container);

enum merge_lists {
	MERGE_STRATEGIC,   /* as Kubernetes patches: containers, volumes and the like by name; others replaced
	                    */
	MERGE_BY_POSITION, /* item by item */
	MERGE_BY_NAME,     /* by name where all have one, else item by item */
};

/* `into` may come to share parts with `from`. */
void edit_merge(struct reading *reading, json_t *into, json_t *from, enum merge_lists lists);
