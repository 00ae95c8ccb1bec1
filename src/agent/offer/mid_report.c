#include "agent/offer/mid_report.h"

#include "base/prom.h"

static json_t *amount_json(bool known, int64_t value)
{
	return known && value != UNSET ? json_integer(value) : json_null();
}

static json_t *resource_json(const struct resource_offer *one)
{
	const struct mid_terms *terms = &one->mid_terms;
	const struct {
		const char *key;
		int64_t value;
	} computed[] = {
		{ "reclaimable", terms->reclaimable },
		{ "unused", terms->unused },
		{ "unallocated", terms->unallocated },
		{ "static", terms->fixed },
		{ "cap", terms->cap },
		{ "computed", terms->offer },
		{ "steady", one->level },
	};
	json_t *object = json_pack("{soso}", "held", json_integer(one->held), "published",
	                           amount_json(true, one->published));

	for (size_t i = 0; i < ARRAY_LEN(computed); i++)
		json_object_set_new(object, computed[i].key, amount_json(one->known, computed[i].value));
	return object;
}

json_t *mid_offer_json(const struct offer_view *offer)
{
	if (!offer->has_mid)
		return json_null();
	return json_pack("{sososs?}", "cpu", resource_json(&offer->mid[AMOUNT_CPU]), "memory",
	                 resource_json(&offer->mid[AMOUNT_MEMORY]), "withheld", offer->mid_withheld);
}

void mid_offer_metrics(const struct offer_view *offer, const struct context *context, struct buf *out)
{
	static const char *const offers[AMOUNTS] = { "gleaner_mid_offer_cpu_cores",
		                                     "gleaner_mid_offer_memory_bytes" };
	static const char *const held[AMOUNTS] = { "gleaner_mid_held_cpu_cores",
		                                   "gleaner_mid_held_memory_bytes" };
	const char *const *labels = PROM_LABELS("node", context->options->node_name);

	for (int i = 0; offer->has_mid && i < AMOUNTS; i++) {
		const struct resource_offer *one = &offer->mid[i];
		double unit = i == AMOUNT_CPU ? 1000 : 1;

		prom_family(out, offers[i], PROM_GAUGE,
		            "The offer to mid pods, before what they hold raises it.");
		if (one->known && !one->degraded)
			prom_real(out, offers[i], labels, (double)one->level / unit);
		prom_family(out, held[i], PROM_GAUGE, "What the node's mid pods request.");
		if (context->view->pods_live)
			prom_real(out, held[i], labels, (double)one->held / unit);
	}
}
