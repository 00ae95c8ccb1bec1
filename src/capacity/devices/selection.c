#include "capacity/devices/selection.h"

#include "base/cancel.h"

enum {
	STEPS_MAX = 30000000 /* for all selectors on all devices */
};

struct expression {
	const struct cel_node *root; /* NULL if it is not supported */
	struct err err;
};

void selector_cache_init(struct selector_cache *cache, struct arena *arena, const struct demand *demand)
{
	*cache = (struct selector_cache){ arena, demand, .shapes = { .row_bytes = sizeof(uint64_t) },
		                          .judged = { .row_bytes = sizeof(struct selection) },
		                          .key = BUF(PTRDIFF_MAX) };
}

void selector_cache_free(struct selector_cache *cache)
{
	map_free(&cache->expressions);
	intern_free(&cache->shapes);
	intern_free(&cache->judged);
	buf_free(&cache->key);
}

static struct cel_outcome run_selector(struct selector_cache *cache, const char *text,
                                       const struct device *device)
{
	struct cel_outcome outcome = { CEL_UNKNOWN, "the selectors take too many steps" };

	if (cache->steps > STEPS_MAX || cancelled())
		return outcome;

	struct str source = str_of(text);
	struct expression *expression = map_get(&cache->expressions, source);
	if (!expression) {
		expression = ARENA_NEW(cache->arena, struct expression, 1);
		(void)cel_parse(cache->arena, source, &expression->root, &expression->err);
		map_put(&cache->expressions, source, expression);
	}
	if (expression->root)
		outcome = cel_judge(expression->root, &device->traits);
	else
		str_copy(outcome.why, sizeof(outcome.why), str_of(expression->err.text));
	cache->steps += 1 + outcome.steps + (int64_t)source.len / 64;
	return outcome;
}

/* The scheduler stops at the first that says no, or fails. One that is unknown may have done either. */
struct cel_outcome run_selectors(struct selector_cache *cache, const struct strings *selectors,
                                 const struct device *device)
{
	struct cel_outcome result = { CEL_YES };
	uint64_t read = 0;

	for (size_t i = 0; i < selectors->count && result.verdict == CEL_YES; i++) {
		result = run_selector(cache, selectors->items[i], device);
		read |= result.read;
	}
	result.read = read;
	return result;
}

static struct selection judge(struct selector_cache *cache, const struct device *device, uint64_t *read)
{
	struct selection selection = { 0 };

	for (size_t i = 0; i < cache->demand->choice_count; i++) {
		const struct choice *choice = &cache->demand->choices[i];
		struct cel_outcome outcome = run_selectors(cache, &choice->class->selectors, device);

		*read |= outcome.read;
		if (outcome.verdict == CEL_YES || outcome.verdict == CEL_UNKNOWN)
			selection.in_class |= BIT(i);
		if (outcome.verdict == CEL_YES)
			outcome = run_selectors(cache, &choice->selectors, device);
		*read |= outcome.read;
		if (outcome.verdict == CEL_YES || outcome.verdict == CEL_UNKNOWN)
			selection.selected |= BIT(i);
		if (outcome.verdict < CEL_FAILS)
			continue;
		selection.doubted |= BIT(i);
		selection.doubt =
			selection.doubt
				?: arena_printf(cache->arena,
		                                outcome.verdict == CEL_FAILS
		                                        ? "A selector for request %s fails on a device of "
		                                          "%s, where the scheduler gives up: %s."
		                                        : "A selector for request %s cannot be evaluated on "
		                                          "a device of %s: %s.",
		                                choice->name, device->traits.driver, outcome.why);
	}
	return selection;
}

static struct str key_of(struct selector_cache *cache, const struct device *device, uint64_t read)
{
	buf_clear(&cache->key);
	buf_add(&cache->key, (uint64_t[]){ cache->shape, read }, 2 * sizeof(uint64_t));
	BIT_EACH (i, read)
		buf_add(&cache->key, device->traits.entries[i].text,
		        strlen(device->traits.entries[i].text) + 1);
	return buf_str(&cache->key);
}

struct selection select_device(struct selector_cache *cache, const struct device *device)
{
	bool new_shape = device->differs == UINT64_MAX;

	if (new_shape)
		cache->shape = intern_hold_guessed(&cache->shapes, device->shape, cache->shape);

	uint64_t *read = intern_row(&cache->shapes, cache->shape);
	if (!new_shape && !(device->differs & *read))
		return cache->latest;

	uint32_t id = intern_find(&cache->judged, key_of(cache, device, *read));
	if (id)
		return cache->latest = *(struct selection *)intern_row(&cache->judged, id);
	cache->latest = judge(cache, device, read);
	id = intern_hold(&cache->judged, key_of(cache, device, *read));
	return *(struct selection *)intern_row(&cache->judged, id) = cache->latest;
}
