/* Reads the output of `kubectl get nodes,pods,... -A -o json` or `-o yaml`, an item at a time. */
#pragma once

#include <stdio.h>

#include "base/err.h"
#include "capacity/cluster.h"

#define SNAPSHOT_MAX_ITEM_BYTES (16 << 20)

/* Gets every object, whether the cluster keeps its kind or not: one at a time, but on any thread. */
struct snapshot_extra {
	void (*on_object)(void *ctx, const char *kind, struct jv object);
	void *ctx;
};

/* "-" is stdin, and `extra` may be NULL. Errors name the file and the line; after one, `cluster` is
 * incomplete. */
int snapshot_read(const char *path, struct cluster *cluster, const struct snapshot_extra *extra,
                  struct err *err);
/* The same from a stream; `name` stands for it in messages. */
int snapshot_read_stream(FILE *in, const char *name, struct cluster *cluster,
                         const struct snapshot_extra *extra, struct err *err);
