#include "capacity/intern.h"

struct intern_text {
	uint32_t holders, len;
	char bytes[];
};

struct intern_bucket {
	uint32_t hash, id;
};

/* Pods' authors choose many of the strings. Mixing in an address, which differs from run to run, keeps them
 * from knowing which ones share a bucket. */
static uint32_t hash_of(struct str text)
{
	return (uint32_t)(((str_hash(text) ^ (uintptr_t)&hash_of) * 0x9e3779b97f4a7c15U) >> 32);
}

/* The bucket that holds the text, or else the free one where it would go. */
static struct intern_bucket *probe(const struct intern *intern, struct str text, uint32_t hash)
{
	for (uint32_t at = hash;; at++) {
		struct intern_bucket *bucket = &intern->buckets[at & (intern->bucket_count - 1)];

		if (!bucket->id || (bucket->hash == hash && str_equal(intern_text(intern, bucket->id), text)))
			return bucket;
	}
}

static void grow_buckets(struct intern *intern)
{
	AUTO_FREE struct intern_bucket *old = intern->buckets;
	uint32_t old_count = intern->bucket_count;

	intern->bucket_count = MAX(old_count * 2, 16);
	intern->buckets = xcalloc(intern->bucket_count, sizeof(*old));
	for (uint32_t i = 0, mask = intern->bucket_count - 1; i < old_count; i++) {
		uint32_t at = old[i].hash;

		if (!old[i].id)
			continue;
		while (intern->buckets[at & mask].id)
			at++;
		intern->buckets[at & mask] = old[i];
	}
}

static uint32_t next_id(struct intern *intern)
{
	if (intern->free_ids.len)
		return intern->free_ids.at[--intern->free_ids.len];
	if (intern->highest + 1 >= intern->cap) {
		intern->cap += intern->cap / 4 + 16;
		intern->texts = xrealloc(intern->texts, intern->cap, sizeof(struct intern_text *));
		intern->rows = xrealloc(intern->rows, intern->cap * intern->row_bytes + 1, 1);
	}
	return ++intern->highest;
}

uint32_t intern_find(const struct intern *intern, struct str text)
{
	return intern->count ? probe(intern, text, hash_of(text))->id : 0;
}

uint32_t intern_hold(struct intern *intern, struct str text)
{
	if (intern->count >= intern->bucket_count / 4 * 3)
		grow_buckets(intern);

	uint32_t hash = hash_of(text);
	struct intern_bucket *bucket = probe(intern, text, hash);
	if (bucket->id) {
		intern_hold_id(intern, bucket->id);
		return bucket->id;
	}

	struct intern_text *copy = xrealloc(NULL, 1, sizeof(*copy) + text.len + 1);
	copy->holders = 1;
	copy->len = (uint32_t)text.len;
	memcpy(copy->bytes, text.at, text.len);
	copy->bytes[text.len] = '\0';
	*bucket = (struct intern_bucket){ hash, next_id(intern) };
	intern->texts[bucket->id] = copy;
	memset(intern_row(intern, bucket->id), 0, intern->row_bytes);
	intern->count++;
	return bucket->id;
}

uint32_t intern_hold_guessed(struct intern *intern, struct str text, uint32_t guess)
{
	if (!intern_holders(intern, guess) || !str_equal(intern_text(intern, guess), text))
		return intern_hold(intern, text);
	intern_hold_id(intern, guess);
	return guess;
}

void intern_hold_id(struct intern *intern, uint32_t id)
{
	intern->texts[id]->holders++;
}

/* Moves later buckets back over the gap, so that no probe ever ends there too soon. */
static void vacate(struct intern *intern, uint32_t gap)
{
	const uint32_t mask = intern->bucket_count - 1;

	for (uint32_t at = (gap + 1) & mask; intern->buckets[at].id; at = (at + 1) & mask) {
		if (((at - intern->buckets[at].hash) & mask) >= ((at - gap) & mask)) {
			intern->buckets[gap] = intern->buckets[at];
			gap = at;
		}
	}
	intern->buckets[gap].id = 0;
}

static void free_text(struct intern *intern, uint32_t id)
{
	struct intern_text *text = TAKE(intern->texts[id]);

	if ((uintptr_t)text - (uintptr_t)intern->slab >= intern->slab_bytes)
		free(text);
}

void intern_release(struct intern *intern, uint32_t id)
{
	if (--intern->texts[id]->holders)
		return;
	struct str text = intern_text(intern, id);
	vacate(intern, (uint32_t)(probe(intern, text, hash_of(text)) - intern->buckets));
	free_text(intern, id);
	*VEC_PUSH(&intern->free_ids) = id;
	intern->count--;
}

uint32_t intern_holders(const struct intern *intern, uint32_t id)
{
	return id && intern->texts[id] ? intern->texts[id]->holders : 0;
}

struct str intern_text(const struct intern *intern, uint32_t id)
{
	return (struct str){ intern->texts[id]->bytes, intern->texts[id]->len };
}

static size_t text_bytes(const struct intern_text *text)
{
	return sizeof(*text) + text->len + 1;
}

void intern_unshare(struct intern *intern)
{
	intern->texts = xmemdup(intern->texts, intern->cap, sizeof(struct intern_text *));
	intern->rows = xmemdup(intern->rows, intern->cap, intern->row_bytes);
	intern->buckets = xmemdup(intern->buckets, intern->bucket_count, sizeof(*intern->buckets));
	VEC_UNSHARE(&intern->free_ids);

	intern->slab_bytes = 0;
	INTERN_EACH (id, intern)
		intern->slab_bytes += roundup(text_bytes(intern->texts[id]), sizeof(uint64_t));
	char *at = intern->slab = xrealloc(NULL, intern->slab_bytes, 1);
	INTERN_EACH (id, intern) {
		size_t bytes = text_bytes(intern->texts[id]);

		intern->texts[id] = memcpy(at, intern->texts[id], bytes);
		at += roundup(bytes, sizeof(uint64_t));
	}
}

void intern_free(struct intern *intern)
{
	INTERN_EACH (id, intern)
		free_text(intern, id);
	free(intern->slab);
	free(intern->texts);
	free(intern->rows);
	free(intern->buckets);
	free(intern->free_ids.at);
	*intern = (struct intern){ .row_bytes = intern->row_bytes };
}
