/* The ResourceClaims of a pod that is yet to be made. */
#pragma once

#include "base/arena.h"
#include "base/jv.h"

struct pod_claim {
	const char *name; /* of a ResourceClaim, or of the template from which each pod gets its own */
	bool from_template;
};

struct pod_claims {
	struct pod_claim *items;
	size_t count;
};

int pod_claims_parse(struct arena *arena, struct jv spec, struct pod_claims *ret, struct err *err);
