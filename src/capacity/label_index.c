#include "capacity/label_index.h"

/* Where an owner's postings are, so that it can take them out again without a search. */
struct owned_labels {
	uint32_t count;
	struct {
		uint32_t key, position;
	} at[];
};

enum verdict {
	VERDICT_NO,
	VERDICT_YES,
	VERDICT_OPEN,
};

static struct postings *postings_of(const struct label_index *index, uint32_t key)
{
	return intern_row(&index->keys, key);
}

void label_index_init(struct label_index *index)
{
	*index = (struct label_index){ .keys.row_bytes = sizeof(struct postings) };
}

void label_index_unshare(struct label_index *index)
{
	intern_unshare(&index->keys);
	intern_unshare(&index->values);
	INTERN_EACH (key, &index->keys)
		VEC_UNSHARE(postings_of(index, key));
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
	VEC_UNSHARE(&index->owners);
	VEC_EACH (owned, &index->owners)
		if (*owned)
			*owned = xmemdup(*owned, 1,
			                 sizeof(**owned) + (*owned)->count * sizeof((*owned)->at[0]));
}

void label_index_free(struct label_index *index)
{
	INTERN_EACH (key, &index->keys)
		free(postings_of(index, key)->at);
	VEC_EACH (owned, &index->owners)
		free(*owned);
	free(index->owners.at);
	intern_free(&index->keys);
	intern_free(&index->values);
}

struct label_pair *label_index_hold(struct arena *arena, struct label_index *index,
                                    const struct labels *labels)
{
	struct label_pair *pairs = ARENA_NEW(arena, struct label_pair, labels->count);

	for (size_t i = 0; i < labels->count; i++) {
		struct label_pair *latest = &index->latest[i % ARRAY_LEN(index->latest)];

		latest->key = intern_hold_guessed(&index->keys, str_of(labels->items[i].key), latest->key);
		latest->value =
			intern_hold_guessed(&index->values, str_of(labels->items[i].value), latest->value);
		pairs[i] = *latest;
	}
	return pairs;
}

void label_index_release(struct label_index *index, const struct label_pair *pairs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (intern_holders(&index->keys, pairs[i].key) == 1)
			free(postings_of(index, pairs[i].key)->at);
		intern_release(&index->keys, pairs[i].key);
		intern_release(&index->values, pairs[i].value);
	}
}

/* The last posting of the key fills the gap. */
static void remove_posting(struct label_index *index, uint32_t key, uint32_t position)
{
	struct postings *postings = postings_of(index, key);
	struct label_pair pair = { key, postings->at[position].value };
	struct posting last = postings->at[--postings->len];
	struct owned_labels *moved = index->owners.at[last.owner];

	postings->at[position] = last;
	for (uint32_t i = moved->count; position != postings->len && i-- > 0;) {
		if (moved->at[i].key == key && moved->at[i].position == postings->len) {
			moved->at[i].position = position;
			break;
		}
	}
	label_index_release(index, &pair, 1);
}

static uint32_t add_posting(struct label_index *index, uint32_t owner, struct label_pair pair)
{
	struct postings *postings = postings_of(index, pair.key);

	if (postings->len == postings->cap) {
		postings->cap += postings->cap / 4 + 2;
		postings->at = xrealloc(postings->at, postings->cap, sizeof(*postings->at));
	}
	postings->at[postings->len] = (struct posting){ owner, pair.value };
	return postings->len++;
}

static bool unchanged(const struct label_index *index, const struct owned_labels *owned,
                      const struct label_pair *pairs, size_t count)
{
	if (!owned || owned->count != count)
		return false;
	for (size_t i = 0; i < count; i++)
		if (owned->at[i].key != pairs[i].key ||
		    postings_of(index, pairs[i].key)->at[owned->at[i].position].value != pairs[i].value)
			return false;
	return true;
}

void label_index_set(struct label_index *index, uint32_t owner, const struct label_pair *pairs, size_t count)
{
	while (index->owners.len <= owner)
		VEC_PUSH(&index->owners);

	struct owned_labels *owned = index->owners.at[owner];
	if (unchanged(index, owned, pairs, count)) {
		label_index_release(index, pairs, count);
		return;
	}
	while (owned && owned->count) {
		owned->count--;
		remove_posting(index, owned->at[owned->count].key, owned->at[owned->count].position);
	}
	free(TAKE(index->owners.at[owner]));
	if (!count)
		return;
	owned = index->owners.at[owner] = xcalloc(1, sizeof(*owned) + count * sizeof(owned->at[0]));
	for (; owned->count < count; owned->count++) {
		owned->at[owned->count].key = pairs[owned->count].key;
		owned->at[owned->count].position = add_posting(index, owner, pairs[owned->count]);
	}
}

struct postings label_index_postings(const struct label_index *index, const char *key)
{
	uint32_t id = intern_find(&index->keys, str_of(key));

	return id ? *postings_of(index, id) : (struct postings){ 0 };
}

static uint8_t *new_verdicts(const struct label_index *index, enum verdict verdict)
{
	size_t count = intern_bound(&index->values);

	return memset(xrealloc(NULL, count, 1), (int)verdict, count);
}

static void keep_accepted(struct postings postings, const uint8_t *verdicts, uint8_t *mask, size_t owners)
{
	/* The second bit marks those to keep, and the shift drops everyone who has no posting. */
	for (uint32_t i = 0; i < postings.len; i++) {
		uint8_t *bits = &mask[postings.at[i].owner];

		*bits |= (uint8_t)((*bits & verdicts[postings.at[i].value]) << 1);
	}
	size_t at = 0;
	for (uint64_t eight; at + sizeof(eight) <= owners; at += sizeof(eight)) {
		memcpy(&eight, mask + at, sizeof(eight));
		eight = eight >> 1 & 0x0101010101010101;
		memcpy(mask + at, &eight, sizeof(eight));
	}
	for (; at < owners; at++)
		mask[at] >>= 1;
}

void label_index_filter(const struct label_index *index, const char *key,
                        bool (*accepts)(const void *context, const char *value), const void *context,
                        uint8_t *mask, size_t owners)
{
	struct postings postings = label_index_postings(index, key);
	AUTO_FREE uint8_t *verdicts = new_verdicts(index, VERDICT_OPEN);

	for (uint32_t i = 0; i < postings.len; i++) {
		uint32_t value = postings.at[i].value;

		if (verdicts[value] == VERDICT_OPEN && mask[postings.at[i].owner])
			verdicts[value] = accepts(context, intern_text(&index->values, value).at);
	}
	keep_accepted(postings, verdicts, mask, owners);
}

static bool meets_requirement(const void *requirement, const char *value)
{
	return requirement_matches(requirement, value);
}

void label_index_require(const struct label_index *index, const struct requirement *requirement,
                         uint8_t *mask, size_t owners)
{
	enum selector_op op = requirement->op;

	if (!requirement_valid(requirement)) {
		memset(mask, 0, owners);
		return;
	}
	if (op == SELECTOR_GT || op == SELECTOR_LT) {
		label_index_filter(index, requirement->key, meets_requirement, requirement, mask, owners);
		return;
	}

	struct postings postings = label_index_postings(index, requirement->key);
	AUTO_FREE uint8_t *verdicts = new_verdicts(index, op == SELECTOR_NOT_IN || op == SELECTOR_EXISTS);
	for (size_t i = 0; i < requirement->values.count; i++)
		verdicts[intern_find(&index->values, str_of(requirement->values.items[i]))] =
			op == SELECTOR_IN;
	if (op == SELECTOR_IN || op == SELECTOR_EXISTS) {
		keep_accepted(postings, verdicts, mask, owners);
		return;
	}
	for (uint32_t i = 0; i < postings.len; i++)
		mask[postings.at[i].owner] &= verdicts[postings.at[i].value];
}

void label_index_select(const struct label_index *index, const struct selector *selector, uint8_t *mask,
                        size_t owners)
{
	if (selector->absent)
		memset(mask, 0, owners);
	for (size_t i = 0; i < selector->count; i++)
		label_index_require(index, &selector->items[i], mask, owners);
}
