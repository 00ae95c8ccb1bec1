#include "capacity/packing/patterns.h"

#include <string.h>

enum {
	PRUNED_MAX = 48, /* pruning compares every pair */
	FIRST_CAP = 16,
	SET_MAX_BYTES = 16 << 20,
};

static size_t pattern_bytes(size_t roles)
{
	return 2 * roles * sizeof(int32_t);
}

uint32_t shape_of(struct pass *pass, struct patterns patterns)
{
	const char *bytes = patterns.count ? (const char *)patterns.at : "";

	return intern_hold(&pass->shapes, (struct str){ bytes, patterns.count * pattern_bytes(pass->roles) });
}

struct patterns shape_patterns(const struct pass *pass, uint32_t shape)
{
	struct str bytes = intern_text(&pass->shapes, shape);

	return (struct patterns){ (const int32_t *)bytes.at, bytes.len / pattern_bytes(pass->roles),
		                  pass->roles };
}

struct pattern_set pattern_set_new(size_t roles, const int32_t *wanted)
{
	struct pattern_set set = { .roles = roles, .wanted = wanted };

	for (size_t role = 1; role < roles; role++)
		if (wanted[role] > wanted[set.chosen])
			set.chosen = role;
	return set;
}

void pattern_set_free(struct pattern_set *set)
{
	free(set->at);
	free(set->buckets);
}

void pattern_set_clear(struct pattern_set *set)
{
	if (set->buckets)
		memset(set->buckets, 0, 2 * set->cap * sizeof(*set->buckets));
	set->count = 0;
}

static int32_t *stored(const struct pattern_set *set, size_t index)
{
	return set->at + index * 2 * set->roles;
}

static bool alike(const struct pattern_set *set, const int32_t *a, const int32_t *b)
{
	for (size_t i = 0; i < 2 * set->roles; i++)
		if (a[i] != b[i] && i != set->chosen)
			return false;
	return true;
}

static uint32_t *bucket_of(const struct pattern_set *set, const int32_t *pattern)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < 2 * set->roles; i++)
		hash = hash * 1000003 + (i == set->chosen ? 0 : (uint64_t)pattern[i]);
	for (hash = scramble(hash);; hash++) {
		uint32_t *bucket = &set->buckets[hash & (2 * set->cap - 1)];

		if (!*bucket || alike(set, stored(set, *bucket - 1), pattern))
			return bucket;
	}
}

static void grow(struct pattern_set *set)
{
	set->cap = MAX(2 * set->cap, FIRST_CAP);
	set->at = xrealloc(set->at, set->cap, pattern_bytes(set->roles));
	free(set->buckets);
	set->buckets = xcalloc(2 * set->cap, sizeof(*set->buckets));
	for (size_t i = 0; i < set->count; i++)
		*bucket_of(set, stored(set, i)) = (uint32_t)i + 1;
}

ssize_t pattern_set_add(struct pattern_set *set, int32_t *pattern)
{
	for (size_t role = 0; role < set->roles; role++) {
		pattern[role] = MIN(pattern[role], set->wanted[role]);
		if (pattern[set->roles + role] > pattern[role])
			return -1;
	}
	if (set->count == set->cap)
		grow(set);

	uint32_t *bucket = bucket_of(set, pattern);
	if (!*bucket)
		*bucket = (uint32_t)++set->count;
	else if (stored(set, *bucket - 1)[set->chosen] >= pattern[set->chosen])
		return -1;
	memcpy(stored(set, *bucket - 1), pattern, pattern_bytes(set->roles));
	return *bucket - 1;
}

ssize_t pattern_set_add_sum(struct pattern_set *set, const int32_t *a, const int32_t *b)
{
	int32_t sum[PATTERN_MAX_NUMBERS];

	for (size_t role = 0; role < set->roles; role++) {
		sum[role] = a[role] + b[role];
		sum[set->roles + role] = a[set->roles + role] + b[set->roles + role];
	}
	return pattern_set_add(set, sum);
}

bool pattern_set_spend(const struct pattern_set *set, struct budget *budget, size_t patterns)
{
	if (set->count * pattern_bytes(set->roles) > SET_MAX_BYTES)
		budget->steps = -1;
	return spend(budget, patterns * pattern_cost(set->roles));
}

static bool lies_within(const int32_t *inner, const int32_t *outer, size_t roles)
{
	for (size_t role = 0; role < roles; role++)
		if (inner[role] > outer[role] || inner[roles + role] < outer[roles + role])
			return false;
	return true;
}

static void keep_marked(struct pattern_set *set, const bool *marked, uint64_t *tags)
{
	size_t kept = 0;

	for (size_t i = 0; i < set->count; i++) {
		if (!marked[i])
			continue;
		memmove(stored(set, kept), stored(set, i), pattern_bytes(set->roles));
		if (tags)
			tags[kept] = tags[i];
		kept++;
	}
	set->count = kept;
}

void pattern_set_prune(struct pattern_set *set)
{
	int32_t everything[PATTERN_MAX_NUMBERS] = { 0 };
	bool marked[PRUNED_MAX];

	if (set->count < 2)
		return;
	memcpy(everything, set->wanted, set->roles * sizeof(*everything));
	uint32_t full = *bucket_of(set, everything);
	if (full && lies_within(everything, stored(set, full - 1), set->roles)) {
		memcpy(set->at, everything, pattern_bytes(set->roles));
		set->count = 1;
	} else if (set->count <= PRUNED_MAX) {
		for (size_t i = 0; i < set->count; i++) {
			marked[i] = true;
			for (size_t j = 0; marked[i] && j < set->count; j++)
				marked[i] =
					i == j || !lies_within(stored(set, i), stored(set, j), set->roles);
		}
		keep_marked(set, marked, NULL);
	}
}

static int by_score(const void *left, const void *right, void *scores)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(((const double *)scores)[a], ((const double *)scores)[b]) ?: COMPARE(a, b);
}

void pattern_set_keep(struct pattern_set *set, size_t count, const double *scores, uint64_t *tags)
{
	AUTO_FREE uint32_t *order = xcalloc(set->count, sizeof(*order));
	AUTO_FREE bool *marked = xcalloc(set->count, sizeof(*marked));

	for (uint32_t i = 0; i < set->count; i++)
		order[i] = i;
	qsort_r(order, set->count, sizeof(*order), by_score, (void *)scores);
	for (size_t i = 0; i < count; i++)
		marked[order[i]] = true;
	keep_marked(set, marked, tags);
}
