/* Undoes what agents have set on this host: the CPU budget, each pod's controls, and the node's. */
#pragma once

#include "agent/context.h"

/* Goes on past a failure, and returns the first. `done` gets the words for each thing undone. */
int release_node(const struct context *context, void (*done)(void *ctx, const char *what), void *ctx,
                 struct err *err);
