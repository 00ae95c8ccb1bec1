/* Gives each distinct byte string a small number for as long as someone holds it, so that tables can be plain
 * arrays of numbers. Numbers start at 1 and are used again. All zeros is empty. */
#pragma once

#include "base/mem.h"
#include "base/str.h"

struct intern {
	size_t row_bytes; /* of the caller's data for each id; set it before the first use */

	struct intern_text **texts; /* by id; NULL where it is free */
	char *rows;
	uint32_t highest, cap;
	struct intern_bucket *buckets;
	uint32_t count, bucket_count;
	VEC(uint32_t) free_ids;
	char *slab; /* of a copy: the texts that it began with, in one allocation */
	size_t slab_bytes;
};

/* 0 if nobody holds it. */
uint32_t intern_find(const struct intern *intern, struct str text);
/* A new id starts with one holder and a zeroed row. Rows may move. */
uint32_t intern_hold(struct intern *intern, struct str text);
/* The same, but quicker when `guess`, which may be any id of the past or 0, is right. */
uint32_t intern_hold_guessed(struct intern *intern, struct str text, uint32_t guess);
void intern_hold_id(struct intern *intern, uint32_t id);
void intern_release(struct intern *intern, uint32_t id);
/* 0 for a free id. */
uint32_t intern_holders(const struct intern *intern, uint32_t id);
/* Terminated, and aligned to 8 bytes. */
struct str intern_text(const struct intern *intern, uint32_t id);
/* After the struct was copied: gives the copy memory of its own, with the same ids, holders and rows. */
void intern_unshare(struct intern *intern);
void intern_free(struct intern *intern);

/* The length of an array that any id can index. */
static inline size_t intern_bound(const struct intern *intern)
{
	return (size_t)intern->highest + 1;
}

static inline void *intern_row(const struct intern *intern, uint32_t id)
{
	return intern->rows + intern->row_bytes * id;
}

/* Every id in use. The loop may release them. */
#define INTERN_EACH(id, intern)                                                                              \
	for (uint32_t id = 1; id <= (intern)->highest; id++)                                                 \
		if ((intern)->texts[id])
