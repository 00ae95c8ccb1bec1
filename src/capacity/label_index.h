/* The labels of many numbered owners, stored by key, so that a selector reads one short array for each of its
 * requirements and compares no text. A mask has a byte, 0 or 1, for each owner. */
#pragma once

#include "capacity/intern.h"
#include "model/selector.h"

struct label_pair {
	uint32_t key, value;
};

struct posting {
	uint32_t owner, value;
};

struct postings {
	struct posting *at;
	uint32_t len, cap;
};

struct label_index {
	struct intern keys; /* rows: struct postings */
	struct intern values;
	VEC(struct owned_labels *) owners;
	struct label_pair
		latest[32]; /* lists are sorted by name, so neighbours have nearly the same labels */
};

void label_index_init(struct label_index *index);
/* See intern_unshare. */
void label_index_unshare(struct label_index *index);
void label_index_free(struct label_index *index);

/* Numbers the labels. Give the pairs to label_index_set, or else to label_index_release. */
struct label_pair *label_index_hold(struct arena *arena, struct label_index *index,
                                    const struct labels *labels);
void label_index_release(struct label_index *index, const struct label_pair *pairs, size_t count);
/* Replaces an owner's labels. A key may come more than once. */
void label_index_set(struct label_index *index, uint32_t owner, const struct label_pair *pairs, size_t count);

/* Everyone who has the key, in no order. */
struct postings label_index_postings(const struct label_index *index, const char *key);

/* These clear the mask for owners that do not match. */
void label_index_require(const struct label_index *index, const struct requirement *requirement,
                         uint8_t *mask, size_t owners);
void label_index_select(const struct label_index *index, const struct selector *selector, uint8_t *mask,
                        size_t owners);
/* Keeps those with a value for the key that `accepts`, which is asked once for each distinct value. */
void label_index_filter(const struct label_index *index, const char *key,
                        bool (*accepts)(const void *context, const char *value), const void *context,
                        uint8_t *mask, size_t owners);
