#include "capacity/devices/allocator.h"

static bool satisfy_from(struct allocator *allocator, size_t index);

static size_t claim_of(const struct allocator *allocator, const struct choice *choice)
{
	return allocator->demand->requests[choice->request].claim;
}

static uint64_t bit_of(const struct allocator *allocator, const struct choice *choice)
{
	return BIT(choice - allocator->demand->choices);
}

/* Takes counters and capacity, with a `sign` of 1, or gives them back. Only a device's first share draws on
 * counters. */
static void charge(struct inventory *inventory, struct pick pick, int sign)
{
	struct item *item = pick.item;
	const struct device *device = item->device;

	if (!device->traits.shareable || item->shares == (sign < 0))
		item_draw(inventory, item, sign);
	if (!device->traits.shareable)
		return;
	item->shares += sign;
	for (size_t i = 0; i < device->capacity_count; i++)
		inventory->stocks[item->capacities + i] -=
			sign * share_of(pick.choice, &device->capacities[i]);
}

static bool is_available(const struct allocator *allocator, const struct choice *choice,
                         const struct item *item)
{
	const struct device *device = item->device;
	const __int128 *stocks = allocator->inventory->stocks;

	if (!(item->usable & bit_of(allocator, choice)) ||
	    (choice->admin ? item->holders & BIT(claim_of(allocator, choice)) : item->taken || item->holders))
		return false;
	for (size_t i = 0; device->traits.shareable && i < device->capacity_count; i++)
		if (stocks[item->capacities + i] < share_of(choice, &device->capacities[i]))
			return false;
	return item_affordable(allocator->inventory, item);
}

static bool keeps_constraints(const struct allocator *allocator, const struct choice *choice,
                              const struct item *item)
{
	BIT_EACH (i, choice->constraints) {
		if (!item->values[i])
			return false;
		for (size_t j = allocator->first_pick; j < allocator->picks.len; j++) {
			const struct pick *other = &allocator->picks.at[j];

			if (other->choice->constraints & BIT(i) &&
			    (other->item->values[i] == item->values[i]) ==
			            allocator->demand->constraints[i].distinct)
				return false;
		}
	}
	return true;
}

static void hold(struct allocator *allocator, const struct choice *choice, struct item *item)
{
	charge(allocator->inventory, *VEC_PUSH(&allocator->picks) = (struct pick){ item, choice }, 1);
	if (!item->device->traits.shareable)
		item->holders |= (uint32_t)BIT(claim_of(allocator, choice));
	allocator->claim_sizes[claim_of(allocator, choice)]++;
}

static void let_go(struct allocator *allocator, size_t kept)
{
	while (allocator->picks.len > kept) {
		struct pick pick = allocator->picks.at[--allocator->picks.len];

		charge(allocator->inventory, pick, -1);
		pick.item->holders &= ~(uint32_t)BIT(claim_of(allocator, pick.choice));
		allocator->claim_sizes[claim_of(allocator, pick.choice)]--;
	}
}

/* Where one led nowhere, so would the other. */
static bool are_twins(const struct allocator *allocator, const struct item *a, const struct item *b)
{
	if (a->selected != b->selected || a->usable != b->usable || a->taken != b->taken ||
	    a->holders != b->holders || a->device->draw_count || b->device->draw_count ||
	    a->device->traits.shareable || b->device->traits.shareable)
		return false;
	return !a->values || !b->values ||
	       memcmp(a->values, b->values, allocator->demand->constraint_count * sizeof(*a->values)) == 0;
}

static bool pick_some(struct allocator *allocator, const struct choice *choice, size_t wanted, size_t from)
{
	const struct item *failed = NULL;

	if (!wanted)
		return satisfy_from(allocator, choice->request + 1);
	for (size_t i = from; i + wanted <= allocator->items.len && --allocator->steps >= 0; i++) {
		struct item *item = allocator->items.at[i];

		if (!is_available(allocator, choice, item) || !keeps_constraints(allocator, choice, item) ||
		    (failed && are_twins(allocator, failed, item)))
			continue;
		hold(allocator, choice, item);
		if (pick_some(allocator, choice, wanted - 1, i + 1))
			return true;
		let_go(allocator, allocator->picks.len - 1);
		failed = item;
	}
	return false;
}

/* How many devices the choice must get, and how many it could as things stand. */
static size_t count_wanted(struct allocator *allocator, const struct choice *choice, size_t *ret_available)
{
	size_t selected = 0;

	*ret_available = 0;
	allocator->steps -= (int64_t)allocator->items.len;
	VEC_EACH (item, &allocator->items) {
		selected += ((*item)->selected & bit_of(allocator, choice)) != 0;
		*ret_available += is_available(allocator, choice, *item);
	}
	return choice->all ? selected : (size_t)choice->count;
}

static bool pick_all(struct allocator *allocator, const struct choice *choice)
{
	size_t kept = allocator->picks.len;
	bool possible = true;

	for (size_t i = 0; possible && i < allocator->items.len; i++) {
		struct item *item = allocator->items.at[i];

		if (!(item->selected & bit_of(allocator, choice)))
			continue;
		possible = is_available(allocator, choice, item);
		if (possible && !(possible = keeps_constraints(allocator, choice, item)))
			allocator->fault = "A node's devices break a constraint of a request for all of "
					   "them, where the scheduler gives up.";
		if (possible)
			hold(allocator, choice, item);
	}
	if (possible && satisfy_from(allocator, choice->request + 1))
		return true;
	let_go(allocator, kept);
	return false;
}

static bool satisfy_from(struct allocator *allocator, size_t index)
{
	const struct demand *demand = allocator->demand;

	while (index < demand->request_count && !(choices_of(&demand->requests[index]) & allocator->choices))
		index++;
	if (index == demand->request_count)
		return true;
	BIT_EACH (i, choices_of(&demand->requests[index])) {
		const struct choice *choice = &demand->choices[i];
		size_t available, wanted = count_wanted(allocator, choice, &available);

		if (allocator->steps < 0 || !wanted ||
		    allocator->claim_sizes[claim_of(allocator, choice)] + (int64_t)wanted > CLAIM_DEVICES_MAX)
			continue;
		if (choice->all ? pick_all(allocator, choice)
		                : available >= wanted && pick_some(allocator, choice, wanted, 0))
			return true;
	}
	return false;
}

/* The scheduler first adds up the least that each claim could come to on the node. */
static bool exceeds_a_claim(struct allocator *allocator)
{
	const struct demand *demand = allocator->demand;
	size_t sizes[DEMAND_CLAIMS_MAX] = { 0 }, available;

	for (const struct request *request = demand->requests;
	     request < demand->requests + demand->request_count; request++) {
		size_t least = SIZE_MAX;

		BIT_EACH (i, choices_of(request) & allocator->choices) {
			size_t wanted = count_wanted(allocator, &demand->choices[i], &available);

			least = MIN(least, wanted);
		}
		if (least != SIZE_MAX && (sizes[request->claim] += least) > CLAIM_DEVICES_MAX)
			return true;
	}
	return false;
}

bool allocate_pod(struct allocator *allocator, uint64_t choices)
{
	allocator->choices = choices;
	allocator->first_pick = allocator->picks.len;
	memset(allocator->claim_sizes, 0, sizeof(allocator->claim_sizes));
	if (!satisfy_from(allocator, 0)) {
		if (exceeds_a_claim(allocator))
			allocator->fault = "On some node a claim would have more than 32 devices, where the "
					   "scheduler gives up.";
		return false;
	}
	/* Admin access leaves everything to the next pod. */
	for (size_t i = allocator->first_pick; i < allocator->picks.len; i++) {
		struct pick pick = allocator->picks.at[i];

		pick.item->holders = 0;
		if (pick.choice->admin)
			charge(allocator->inventory, pick, -1);
		else if (!pick.item->device->traits.shareable)
			pick.item->taken = true;
	}
	return true;
}

void allocator_undo(struct allocator *allocator, size_t kept)
{
	while (allocator->picks.len > kept) {
		struct pick pick = allocator->picks.at[--allocator->picks.len];

		if (pick.choice->admin)
			continue;
		charge(allocator->inventory, pick, -1);
		pick.item->taken = false;
	}
}
