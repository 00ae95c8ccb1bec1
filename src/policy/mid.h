/* The mid offer, by koord-manager's formula: what prod pods have requested and are not expected to use. */
#pragma once

#include "policy/settings.h"

/* Millicores or bytes, and never negative. */
struct mid_input {
	enum amount resource;
	int64_t capacity;
	int64_t reclaimable; /* as predicted */
	int64_t used;        /* by the whole node */
	int64_t system;      /* its usage or what is reserved for it, whichever is more */
	int64_t prod_request;
};

/* offer = min(min(reclaimable, unused) + unallocated, cap), or in the static mode min(fixed, cap) */
struct mid_terms {
	int64_t reclaimable, unused;
	int64_t unallocated; /* midUnallocatedPercent of what neither the system nor prod pods have */
	int64_t fixed;       /* UNSET unless the mode is static */
	int64_t cap;
	int64_t offer;
};

struct mid_terms mid_compute(const struct mid_settings *settings, const struct mid_input *in);

/* Whether a resource's offer could differ between the two. */
bool mid_settings_differ(const struct mid_settings *a, const struct mid_settings *b, enum amount resource);
