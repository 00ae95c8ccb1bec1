/* What the agent tells Koordinator's scheduler and manager of this node, and the NodeSLO that it is told. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct config_store;
struct context;
struct observer;
struct buf;

struct reports *reports_new(const struct context *context, struct observer *observer,
                            struct config_store *config_store);
/* Before the agent's client is freed. Takes NULL. */
void reports_free(struct reports *reports);

/* After each one-second sample. */
void reports_tick(struct reports *reports);

/* Appends the external series, or the internal ones. */
void reports_metrics(const struct reports *reports, struct buf *out, bool external);

/* For `status`: {"objects": [...], "kubelet": {...}, "gpus": {...}}. A new reference. */
json_t *reports_status(const struct reports *reports);
