/* Reads the output of `kubectl get nodes,pods,... -A -o json` or `-o yaml`, an item at a time. */
#pragma once

#include "base/err.h"
#include "capacity/cluster.h"

#define SNAPSHOT_MAX_ITEM_BYTES (16 << 20)

/* "-" is stdin. Errors name the file and the line; after one, `cluster` is incomplete. */
int snapshot_read(const char *path, struct cluster *cluster, struct err *err);
