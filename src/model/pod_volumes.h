/* The volumes of a pod that is yet to be made, as far as they limit where it can go. */
#pragma once

#include "base/arena.h"
#include "base/jv.h"

struct pod_volumes {
	bool any;
};

/* Both add to `volumes`: those of a pod's spec, and the claim templates of a StatefulSet's spec. */
int pod_volumes_parse(struct arena *arena, struct jv spec, struct pod_volumes *volumes, struct err *err);
int pod_volumes_parse_templates(struct arena *arena, struct jv spec, struct pod_volumes *volumes,
                                struct err *err);
