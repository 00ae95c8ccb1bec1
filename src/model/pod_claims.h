/* The ResourceClaims of a pod that is yet to be made. */
#pragma once

#include "base/arena.h"
#include "base/jv.h"

struct pod_claims {
	bool any;
};

int pod_claims_parse(struct arena *arena, struct jv spec, struct pod_claims *ret, struct err *err);
