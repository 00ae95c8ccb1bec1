/* Which of a demand's choices each device could serve: selectors, capacities, taints and attributes. */
#include "base/cancel.h"
#include "capacity/devices/inventory.h"
#include "capacity/devices/selection.h"

struct matching {
	struct inventory *inventory;
	struct demand *demand;
	struct selector_cache cache;
	struct intern values;
	VEC(const struct taint_rule *) rules; /* those that may apply to the slice at hand */
	/* Masks of choices. */
	uint64_t sees_taken; /* those to which allocated devices matter too */
	uint64_t constrained, sized;
};

static __int128 round_up(__int128 wanted, const struct rounding *rounding)
{
	if (rounding->min >= 0) {
		__int128 above = MAX(wanted - rounding->min, 0), step = MAX(rounding->step, 1);

		wanted = rounding->min + (above + step - 1) / step * step;
		return rounding->max >= 0 && wanted > rounding->max ? -1 : wanted;
	}
	for (size_t i = 0; i < rounding->valid_count; i++)
		if (wanted <= rounding->valid[i])
			return rounding->valid[i];
	return rounding->valid_count ? -1 : wanted;
}

__int128 share_of(const struct choice *choice, const struct capacity *capacity)
{
	const struct rounding *rounding = capacity->rounding;

	for (size_t i = 0; i < choice->capacity.count; i++)
		if (strcmp(choice->capacity.items[i].name, capacity->name) == 0)
			return rounding ? round_up(choice->capacity.items[i].nano, rounding)
			                : choice->capacity.items[i].nano;
	if (rounding && rounding->fallback >= 0)
		return rounding->fallback;
	return !rounding || round_up(capacity->nano, rounding) == capacity->nano ? capacity->nano : -1;
}

static bool is_large_enough(const struct choice *choice, const struct device *device)
{
	size_t named = 0;

	for (const struct capacity *capacity = device->capacities;
	     capacity < device->capacities + device->capacity_count; capacity++) {
		__int128 share = share_of(choice, capacity);

		if (share < 0 || share > capacity->nano)
			return false;
		for (size_t i = 0; i < choice->capacity.count; i++)
			named += strcmp(choice->capacity.items[i].name, capacity->name) == 0;
	}
	return named == choice->capacity.count;
}

static bool names(const char *wanted, const char *name)
{
	return !*wanted || strcmp(wanted, name) == 0;
}

static void gather_rules(struct matching *matching, const struct slice *slice)
{
	const struct stored *object;

	matching->rules.len = 0;
	STORE_EACH (object, matching->inventory->cluster, KIND_DEVICE_TAINT_RULE) {
		const struct taint_rule *rule = object->record;

		if (device_taint_blocks(&rule->taint) && names(rule->driver, slice->driver) &&
		    names(rule->pool, slice->pool))
			*VEC_PUSH(&matching->rules) = rule;
	}
}

static bool rule_applies(struct matching *matching, const struct taint_rule *rule, struct item *item)
{
	if (!rule->has_selector && matching->demand->version < SINCE_RULES_NEED_SELECTOR)
		item->doubt = "A DeviceTaintRule without a selector taints every device before Kubernetes "
			      "1.37, and none since.";
	if (!rule->has_selector || !names(rule->device, item->device->name))
		return false;

	const struct stored *class =
		*rule->class ? store_find(matching->inventory->cluster, KIND_DEVICE_CLASS, "", rule->class)
			     : NULL;
	enum cel_verdict verdict = *rule->class ? CEL_NO : CEL_YES;
	if (class)
		verdict =
			run_selectors(&matching->cache,
		                      &((const struct device_class *)class->record)->selectors, item->device)
				.verdict;
	else if (*rule->class && cluster_incomplete(matching->inventory->cluster, KIND_DEVICE_CLASS))
		verdict = CEL_UNKNOWN;
	if (verdict == CEL_YES)
		verdict = run_selectors(&matching->cache, &rule->selectors, item->device).verdict;
	if (verdict == CEL_UNKNOWN)
		item->doubt = "The selector of a DeviceTaintRule cannot be evaluated.";
	return verdict == CEL_YES;
}

static void apply_taint(const struct demand *demand, const struct taint *taint, struct item *item)
{
	BIT_EACH (i, item->usable)
		if (!taint_tolerated(taint, &demand->choices[i].tolerations))
			item->usable &= ~BIT(i);
}

static uint32_t attribute_value(struct matching *matching, struct item *item, const char *name)
{
	const struct cel_device *traits = &item->device->traits;
	struct buf *key = &matching->cache.key;
	struct str id = str_of(name), domain = id;

	str_next(&id, '/', &domain);
	for (const struct cel_entry *entry = traits->entries; entry < traits->entries + traits->entry_count;
	     entry++) {
		if (entry->kind == CEL_ENTRY_CAPACITY || strcmp(entry->id, id.at) != 0 ||
		    !str_is(domain, entry->domain))
			continue;
		if (entry->kind == CEL_ENTRY_OTHER)
			item->doubt = "A constraint is on an attribute that is a list.";
		buf_clear(key);
		buf_putc(key, (char)entry->kind);
		buf_puts(key, entry->text);
		return intern_hold(&matching->values, buf_str(key));
	}
	return 0;
}

static void number_attributes(struct matching *matching, struct item *item)
{
	const struct demand *demand = matching->demand;

	item->values = ARENA_NEW(matching->inventory->arena, uint32_t, demand->constraint_count);
	for (size_t i = 0; i < demand->constraint_count; i++)
		item->values[i] = attribute_value(matching, item, demand->constraints[i].attribute);
}

static bool has_fractional_step(const struct device *device)
{
	for (size_t i = 0; i < device->capacity_count; i++) {
		const struct rounding *rounding = device->capacities[i].rounding;

		if (rounding && rounding->step > 0 && (rounding->step % NANO || rounding->min % NANO))
			return true;
	}
	return false;
}

/* Where a scheduler that may be older would do something else. */
static const char *version_doubt(const struct matching *matching, const struct item *item)
{
	const struct demand *demand = matching->demand;
	const struct device *device = item->device;

	if (device->draw_count && demand->version < SINCE_COUNTERS_RETURNED &&
	    (item->usable != item->selected || item->selected & matching->constrained ||
	     device->traits.shareable))
		return "Schedulers before Kubernetes 1.37 miscount the counters of a device that is tainted, "
		       "constrained or shared.";
	if (!device->traits.shareable)
		return NULL;
	BIT_EACH (i, item->selected) {
		if (demand->choices[i].count > 1 && demand->version < SINCE_FIXED_ORDER)
			return "Schedulers before Kubernetes 1.36 may give one request several shares of one "
			       "device.";
		if ((demand->choices[i].all || has_fractional_step(device)) &&
		    demand->version < SINCE_FINE_SHARES)
			return "Schedulers before Kubernetes 1.37 count these shares of a device in another "
			       "way.";
	}
	return NULL;
}

/* Returns whether its capacity could ever refuse a choice. */
static bool match_item(struct matching *matching, struct item *item)
{
	const struct demand *demand = matching->demand;
	const struct device *device = item->device;
	struct selection selection = select_device(&matching->cache, device);
	uint64_t noticed = item->taken ? matching->sees_taken : UINT64_MAX, too_small = 0;

	BIT_EACH (i, device->traits.shareable ? selection.selected : matching->sized)
		too_small |= is_large_enough(&demand->choices[i], device) ? 0 : BIT(i);
	item->in_class = selection.in_class;
	item->usable = item->selected = selection.selected & ~too_small;
	item->bears_on = item->reach ? (item->selected | selection.doubted) & noticed : 0;
	if (!item->bears_on)
		return too_small || device->traits.shareable;

	for (size_t i = 0; i < device->taint_count; i++)
		apply_taint(demand, &device->taints[i], item);
	VEC_EACH (rule, &matching->rules)
		if (rule_applies(matching, *rule, item))
			apply_taint(demand, &(*rule)->taint, item);
	if (item->selected & matching->constrained)
		number_attributes(matching, item);
	item->spoils = device->uncounted_field || selection.doubted & noticed;
	if (device->uncounted_field)
		item->doubt = arena_printf(matching->inventory->arena,
		                           "The field %s of devices of %s is not counted.",
		                           device->uncounted_field, device->traits.driver);
	item->doubt = (selection.doubted & noticed ? selection.doubt : item->doubt)
	                      ?: version_doubt(matching, item);
	return too_small || device->traits.shareable;
}

static void match_slice(struct matching *matching, struct item *items, size_t count)
{
	bool may_refuse = false;

	gather_rules(matching, items->slice);
	for (size_t i = 0; i < count; i++)
		may_refuse |= match_item(matching, &items[i]);
	for (size_t i = 0;
	     may_refuse && count > 1 && matching->demand->version < SINCE_SHARES_CHECKED && i < count; i++)
		items[i].doubt = items[i].doubt
		                         ?: "Kubernetes 1.34 checks a device's capacity against that of "
		                            "another in its slice.";
}

/* What a node gets of such devices depends on what the others took. */
static void doubt_counters_across_nodes(struct inventory *inventory)
{
	uint32_t *reaches = ARENA_NEW(inventory->arena, uint32_t, inventory->stock_count);

	for (struct item *item = inventory->items; item < inventory->items + inventory->item_count; item++) {
		for (size_t i = 0; item->bears_on && item->counters && i < item->device->draw_count; i++) {
			uint32_t *reach = &reaches[item->counters[item->device->draws[i].counter]];

			*reach = *reach && *reach != item->reach ? UINT32_MAX : item->reach;
		}
	}
	for (struct item *item = inventory->items; item < inventory->items + inventory->item_count; item++)
		for (size_t i = 0; item->bears_on && item->counters && i < item->device->draw_count; i++)
			if (reaches[item->counters[item->device->draws[i].counter]] == UINT32_MAX)
				item->doubt = "Devices of different nodes draw on the same counters.";
}

void inventory_match(struct inventory *inventory, struct demand *demand)
{
	struct matching matching = { inventory, demand };

	selector_cache_init(&matching.cache, inventory->arena, demand);
	for (size_t i = 0; i < demand->choice_count; i++) {
		const struct choice *choice = &demand->choices[i];

		matching.sees_taken |= choice->all || choice->admin ? BIT(i) : 0;
		matching.constrained |= choice->constraints ? BIT(i) : 0;
		matching.sized |= choice->capacity.count ? BIT(i) : 0;
	}
	for (size_t i = 0; i < inventory->item_count && !cancelled();
	     i += inventory->items[i].slice->device_count)
		match_slice(&matching, &inventory->items[i], inventory->items[i].slice->device_count);
	if (inventory->stock_count)
		doubt_counters_across_nodes(inventory);
	selector_cache_free(&matching.cache);
	intern_free(&matching.values);
	free(matching.rules.at);
}
