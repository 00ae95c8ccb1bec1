/* What a pod's object says of its volumes. */
#pragma once

#include "base/jv.h"
#include "base/mem.h"

struct volume_mount {
	char *container, *volume, *path;
};

struct pod_storage {
	VEC(struct volume_mount) mounts; /* only of a pod that has the blkioQOS annotation */
};

void pod_storage_parse(struct jv object, struct pod_storage *out);
void pod_storage_clear(struct pod_storage *storage);
