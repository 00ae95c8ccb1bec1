#include "capacity/volumes/node_sets.h"

#include "base/cancel.h"

static int by_slot(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void node_sets_add(struct node_sets *sets, uint32_t slot)
{
	*VEC_PUSH(&sets->added) = slot;
}

static size_t sort_without_repeats(uint32_t *slots, size_t count)
{
	size_t kept = 0, ascending = 1;

	while (ascending < count && slots[ascending - 1] < slots[ascending])
		ascending++;
	if (ascending >= count)
		return count;
	sort_array(slots, count, sizeof(*slots), by_slot);
	for (size_t i = 0; i < count; i++)
		if (!kept || slots[kept - 1] != slots[i])
			slots[kept++] = slots[i];
	return kept;
}

const struct node_set *node_sets_make(struct node_sets *sets)
{
	size_t count = sort_without_repeats(sets->added.at, sets->added.len);
	struct str bytes = { (const char *)sets->added.at, count * sizeof(uint32_t) };

	sets->added.len = 0;
	if (!count)
		return sets->none;
	struct node_set *set = map_get(&sets->by_slots, bytes);
	if (set)
		return set;
	set = ARENA_NEW(&sets->query->arena, struct node_set, 1);
	bytes.at = memcpy(ARENA_NEW(&sets->query->arena, uint32_t, count), bytes.at, bytes.len);
	*set = (struct node_set){ (const void *)bytes.at, count, sets->count++ };
	map_put(&sets->by_slots, bytes, set);
	return set;
}

void node_sets_begin(struct node_sets *sets, struct query *query)
{
	*sets = (struct node_sets){ .query = query,
		                    .none = ARENA_NEW(&query->arena, struct node_set, 1),
		                    .count = 1 };
	for (uint32_t slot = 0; slot < query->slots; slot++)
		if (!query->blame[slot])
			node_sets_add(sets, slot);
	sets->open = node_sets_make(sets);
}

void node_sets_end(struct node_sets *sets)
{
	map_free(&sets->by_slots);
	map_free(&sets->labels);
	free(TAKE(sets->added.at));
}

const struct node_label *node_sets_label(struct node_sets *sets, const char *key)
{
	struct query *query = sets->query;
	const struct label_index *index = &query->cluster->node_labels;
	struct node_label *label = map_get(&sets->labels, str_of(key));

	if (label)
		return label;
	struct postings postings = label_index_postings(index, key);
	label = postings.len ? ARENA_NEW(&query->arena, struct node_label, 1) : &sets->absent;
	if (label->values)
		return label;
	label->key = key;
	label->values = ARENA_NEW(&query->arena, uint32_t, query->slots);
	label->first = ARENA_NEW(&query->arena, uint32_t, intern_bound(&index->values));
	label->next = ARENA_NEW(&query->arena, uint32_t, query->slots);
	for (uint32_t i = 0; i < postings.len; i++)
		label->values[postings.at[i].owner] = postings.at[i].value;
	for (size_t i = sets->open->count; i-- > 0;) {
		uint32_t slot = sets->open->slots[i], value = label->values[slot];

		if (value) {
			label->next[slot] = label->first[value];
			label->first[value] = slot;
		}
	}
	map_put(&sets->labels, str_of(key), label);
	return label;
}

const char *node_label_text(const struct cluster *cluster, const struct node_label *label, uint32_t slot)
{
	return label->values[slot] ? intern_text(&cluster->node_labels.values, label->values[slot]).at : NULL;
}

/* Adds the nodes that have one of the values of an In requirement. */
static void add_listed(struct node_sets *sets, const struct requirement *requirement)
{
	const struct node_label *label = node_sets_label(sets, requirement->key);
	const struct intern *values = &sets->query->cluster->node_labels.values;

	for (size_t i = 0; i < requirement->values.count && !cancelled(); i++)
		for (uint32_t slot = label->first[intern_find(values, str_of(requirement->values.items[i]))];
		     slot; slot = label->next[slot])
			node_sets_add(sets, slot);
}

static void add_matching(struct node_sets *sets, const struct selector *selector)
{
	const struct requirement *listing = NULL;
	const size_t start = sets->added.len;

	for (size_t i = selector->count; i-- > 0;)
		if (selector->items[i].op == SELECTOR_IN)
			listing = &selector->items[i];
	if (listing)
		add_listed(sets, listing);
	else
		NODE_SET_EACH (slot, sets->open)
			node_sets_add(sets, slot);
	for (size_t i = 0; i < selector->count && !cancelled(); i++) {
		const struct requirement *requirement = &selector->items[i];
		const struct node_label *label = node_sets_label(sets, requirement->key);
		size_t kept = start;

		if (requirement == listing)
			continue;
		for (size_t at = start; at < sets->added.len; at++)
			if (requirement_matches(requirement, node_label_text(sets->query->cluster, label,
			                                                     sets->added.at[at])))
				sets->added.at[kept++] = sets->added.at[at];
		sets->added.len = kept;
	}
}

const struct node_set *nodes_by_selector(struct node_sets *sets, const struct selector *selector)
{
	if (!selector->absent)
		add_matching(sets, selector);
	return node_sets_make(sets);
}

const struct node_set *nodes_by_affinity(struct node_sets *sets, const struct node_affinity *affinity)
{
	if (!affinity->required)
		return sets->open;
	for (size_t i = 0; i < affinity->count; i++) {
		if (affinity->terms[i].labels.count || affinity->terms[i].fields.count)
			add_matching(sets, &affinity->terms[i].labels);
		if (sets->added.len > sets->open->count)
			sets->added.len = sort_without_repeats(sets->added.at, sets->added.len);
	}
	return node_sets_make(sets);
}

bool node_set_has(const struct node_set *set, uint32_t slot)
{
	return set->count && bsearch(&slot, set->slots, set->count, sizeof(slot), by_slot);
}

static const struct node_set *keep(struct node_sets *sets, const struct node_set *a, const struct node_set *b,
                                   bool inside)
{
	NODE_SET_EACH (slot, a)
		if (node_set_has(b, slot) == inside)
			node_sets_add(sets, slot);
	return node_sets_make(sets);
}

const struct node_set *nodes_in_both(struct node_sets *sets, const struct node_set *a,
                                     const struct node_set *b)
{
	const struct node_set *small = a->count <= b->count ? a : b, *large = small == a ? b : a;

	return a == b || large == sets->open ? small : keep(sets, small, large, true);
}

const struct node_set *nodes_except(struct node_sets *sets, const struct node_set *a,
                                    const struct node_set *b)
{
	return b == sets->none ? a : b == sets->open ? sets->none : keep(sets, a, b, false);
}

void node_set_mark(const struct node_set *set, uint8_t *mask)
{
	NODE_SET_EACH (slot, set)
		mask[slot] = 1;
}
