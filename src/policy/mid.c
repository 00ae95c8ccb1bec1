#include "policy/mid.h"

#include "base/str.h"
#include "policy/arith.h"
#include "policy/offer.h"

struct mid_terms mid_compute(const struct mid_settings *settings, const struct mid_input *in)
{
	int64_t unallocated = MAX(in->capacity - add_saturating(in->system, in->prod_request), 0);
	bool fixed = str_is(str_of(settings->mode), "static");
	struct mid_terms terms = {
		.reclaimable = in->reclaimable,
		.unused = MAX(in->capacity - in->used, 0),
		.unallocated = offer_share(unallocated, settings->unallocated_pct),
		.fixed = fixed ? offer_share(in->capacity, settings->static_pct[in->resource]) : UNSET,
		.cap = offer_share(in->capacity, settings->cap_pct[in->resource]),
	};
	int64_t lent = add_saturating(MIN(terms.reclaimable, terms.unused), terms.unallocated);

	terms.offer = MIN(fixed ? terms.fixed : lent, terms.cap);
	return terms;
}

bool mid_settings_differ(const struct mid_settings *a, const struct mid_settings *b, enum amount resource)
{
	return strcmp(a->mode, b->mode) != 0 || a->unallocated_pct != b->unallocated_pct ||
	       a->cap_pct[resource] != b->cap_pct[resource] ||
	       a->static_pct[resource] != b->static_pct[resource];
}
