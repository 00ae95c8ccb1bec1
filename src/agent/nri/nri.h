/*
 * The NRI plugin. The runtime stops for it when it creates a container, and again before the container's
 * first instruction. Without it the enforcer finds new containers by inotify, a moment later.
 */
#pragma once

#include "agent/enforce/enforcer.h"
#include "agent/node_control.h"

struct nri;

struct nri *nri_new(const struct context *context, struct enforcer *enforcer);
void nri_free(struct nri *nri);

/* Connects, or hangs up, as the settings say. */
void nri_tick(struct nri *nri);

struct control_report nri_report(const struct nri *nri);
json_t *nri_details(const struct nri *nri);
void nri_metrics(const struct nri *nri, struct buf *out);
