/* The configuration in force, as the file and the NodeSLO change. */
#pragma once

#include <jansson.h>

#include "config/config.h"

struct event_base;
struct config_store;

/* `path` may be NULL for no file. `base` is config_defaults() with any flags applied. */
int config_store_open(const char *path, const struct config *base, struct config_store **out,
                      struct err *err);
void config_store_free(struct config_store *store);

/* The pointer stays valid until the store is freed; what it points at changes in place. */
const struct config *config_current(const struct config_store *store);

/*
 * Follows the file from now on, and calls `changed` (which may be NULL) after each change to the
 * configuration in force, a NodeSLO's too. A bad or half-written file is logged and changes nothing.
 */
void config_store_watch(struct config_store *store, struct event_base *base, void (*changed)(void *arg),
                        void *arg);

/*
 * Applies a NodeSLO's `spec` (pass an empty object if it has none), or NULL when the node has no
 * NodeSLO. A bad spec is logged and the last good values stay. Fields that Gleaner does not act
 * on are logged once each.
 */
void config_set_nodeslo(struct config_store *store, const json_t *spec);

/* Notes a flag or gate that Gleaner does not act on: logged once, and listed in `status`. */
void config_note_ignored(struct config_store *store, const char *what);

/* For `status`: {"file", "nodeSLO", "errors": [...], "ignored": [...]}. A new reference. */
json_t *config_store_json(const struct config_store *store);

/* Whether the file as it now stands, or the NodeSLO, was refused. */
bool config_store_failing(const struct config_store *store);
