/* Runs the CEL selectors of a demand's choices, once for all devices that are alike to them. */
#pragma once

#include "capacity/devices/demand.h"

/* Masks of choices. One whose selectors cannot be evaluated counts as selecting the device. */
struct selection {
	uint64_t in_class, selected;
	uint64_t doubted;
	const char *doubt;
};

struct selector_cache {
	struct arena *arena;
	const struct demand *demand;
	struct map expressions; /* by their text */
	struct intern shapes;   /* rows: a mask of the entries that any selector has read */
	struct intern judged;   /* a shape and its values of those entries; rows: struct selection */
	struct buf key;
	uint32_t shape;
	struct selection latest;
	int64_t steps;
};

void selector_cache_init(struct selector_cache *cache, struct arena *arena, const struct demand *demand);
void selector_cache_free(struct selector_cache *cache);

/* Call it for every device of a slice, in order. */
struct selection select_device(struct selector_cache *cache, const struct device *device);
/* Whether a device passes all the selectors. Nothing is remembered. */
struct cel_outcome run_selectors(struct selector_cache *cache, const struct strings *selectors,
                                 const struct device *device);
