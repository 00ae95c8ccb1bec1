/* The configuration in force, as the file, the Node's labels and the NodeSLO change. */
#pragma once

#include <jansson.h>

#include "config/config.h"

struct event_base;
struct config_store;
struct labels;

/*
 * `path` may be NULL for no file. `base` is config_defaults() with any flags applied. A bad file is logged,
 * and until it is mended the settings are cautious stand-ins: see `unknown` in struct config.
 */
struct config_store *config_store_new(const char *path, const struct config *base);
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

/* Chooses among the file's nodeConfigs, now and after each reload. Copies the labels. */
void config_set_node_labels(struct config_store *store, const struct labels *labels);

/* The name of the node's pool, or NULL for none. Good until the event loop's next turn. */
const char *config_store_pool(const struct config_store *store);

/* Notes a flag or gate that Gleaner does not act on: logged once, and listed in `status`. */
void config_note_ignored(struct config_store *store, const char *what);

/* For `status`: {"file", "pool", "nodeSLO", "unknown", "errors": [...], "ignored": [...]}. A new reference.
 */
json_t *config_store_json(const struct config_store *store);

/* Why the file as it now stands was refused, or NULL. */
const char *config_store_file_error(const struct config_store *store);

/* Whether the file as it now stands, or the NodeSLO, was refused. */
bool config_store_failing(const struct config_store *store);
