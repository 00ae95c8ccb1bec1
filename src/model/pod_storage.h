/* What a pod's object says of its volumes. */
#pragma once

#include "base/jv.h"

struct pod_storage {
	bool has_volumes;
};

void pod_storage_parse(struct jv object, struct pod_storage *out);
void pod_storage_clear(struct pod_storage *storage);
