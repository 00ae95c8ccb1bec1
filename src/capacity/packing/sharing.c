/*
 * Rounding the relaxation gives every bin a pattern, and misses the job by a few pods at most. Dynamic
 * programming then takes the bins one at a time, those that cost least to change first, and keeps each sum of
 * their patterns that the prices do not rule out. It ends when a sum makes up the job together with the
 * rounded rest, which is usually soon, or when no sum is left, which is a proof.
 */
#include "capacity/packing/sharing.h"

#include <math.h>
#include <string.h>

#include "capacity/packing/prices.h"

enum {
	TRAIL_MAX = 1 << 22, /* sums whose origin is remembered */
	SUMS_PER_WIDTH = 4,
};

struct bin {
	const struct lot *lot;
	const int32_t *pattern;
	double reluctance; /* to change the pattern */
	uint64_t *trail;   /* for each sum that ends with this bin: the sum before it, and its pattern */
};

/* What the bins that are still to come add to a sum. */
struct rest {
	int64_t rounded[PATTERN_MAX_NUMBERS];
	int64_t utmost[PATTERN_MAX_NUMBERS]; /* each number by itself */
	int64_t worth;                       /* at most, less that of the job */
};

struct sharer {
	struct arena *arena;
	struct pass *pass;
	const int32_t *wanted;
	struct lot *lots;
	size_t lot_count;
	struct bin *bins;
	size_t bin_count;
	struct relaxation relaxation;
	double scales[JOB_MAX_ROLES]; /* what one pod of each role is, as a share of a bin */
	struct rest rest;
};

static struct patterns copy_patterns(struct arena *arena, struct patterns patterns)
{
	size_t numbers = patterns.count * 2 * patterns.roles;

	if (numbers)
		patterns.at =
			memcpy(ARENA_NEW(arena, int32_t, numbers), patterns.at, numbers * sizeof(int32_t));
	return patterns;
}

/* False if a bin has no pattern within what is wanted. */
static bool make_lots(struct sharer *sharer, const uint32_t *shapes)
{
	static const int32_t nothing[PATTERN_MAX_NUMBERS];
	struct pass *pass = sharer->pass;
	AUTO_PATTERN_SET struct pattern_set set = pattern_set_new(pass->roles, sharer->wanted);
	AUTO_FREE uint32_t *lot_of = xcalloc(intern_bound(&pass->shapes), sizeof(*lot_of));

	spend(pass->budget, sharer->bin_count + intern_bound(&pass->shapes) / 64);
	for (size_t bin = 0; bin < sharer->bin_count; bin++) {
		if (!lot_of[shapes[bin]]) {
			struct patterns all = shape_patterns(pass, shapes[bin]);

			pattern_set_clear(&set);
			for (size_t i = 0; i < all.count; i++)
				pattern_set_add_sum(&set, pattern_at(all, i), nothing);
			spend(pass->budget, all.count * pattern_cost(pass->roles));
			if (!set.count)
				return false;
			sharer->lots[sharer->lot_count++].patterns =
				copy_patterns(sharer->arena, pattern_set_list(&set));
			lot_of[shapes[bin]] = (uint32_t)sharer->lot_count;
		}
		struct lot *lot = &sharer->lots[lot_of[shapes[bin]] - 1];
		lot->members++;
		sharer->bins[bin].lot = lot;
	}
	return true;
}

/* Drops the patterns that would lose more than the slack. Returns the least loss of any other than the best,
 * as a share of it. */
static double drop_wasteful(struct sharer *sharer, struct lot *lot)
{
	const struct relaxation *relaxation = &sharer->relaxation;
	const size_t roles = lot->patterns.roles;
	const int32_t *best = best_pattern(&relaxation->prices, lot->patterns);
	int64_t most = worth(&relaxation->prices, best, roles), regret = relaxation->slack;
	int32_t *kept = (int32_t *)lot->patterns.at;
	size_t count = 0;

	for (size_t i = 0; i < lot->patterns.count; i++) {
		const int32_t *pattern = pattern_at(lot->patterns, i);
		int64_t loss = most - worth(&relaxation->prices, pattern, roles);

		if (loss > relaxation->slack)
			continue;
		regret = pattern == best ? regret : MIN(regret, loss);
		for (size_t role = 0; role < roles; role++)
			if (pattern[role])
				sharer->scales[role] = MIN(sharer->scales[role], 1.0 / pattern[role]);
		memmove(kept + 2 * roles * count++, pattern, 2 * roles * sizeof(*kept));
	}
	lot->patterns.count = count;
	return (double)regret / ((double)relaxation->slack + 1);
}

/* A pattern that the relaxation mixes into a lot, and how many of its bins were rounded to it. */
struct option {
	const int32_t *pattern;
	size_t taken;
};

/* Takes the option that keeps the total closest to the relaxation's. */
static struct option *round_bin(const struct sharer *sharer, struct option *options, double *error)
{
	const struct relaxation *relaxation = &sharer->relaxation;
	const size_t roles = sharer->pass->roles;
	struct option *best = options;
	double least = INFINITY;

	for (size_t k = 0; k < relaxation->mix_count; k++)
		for (size_t i = 0; i < 2 * roles; i++)
			error[i] += relaxation->mix[k].share * options[k].pattern[i];
	for (struct option *option = options; option < options + relaxation->mix_count; option++) {
		double distance = 0;

		for (size_t i = 0; i < 2 * roles; i++) {
			double off =
				(error[i] - option->pattern[i]) * sharer->scales[i < roles ? i : i - roles];

			distance += off * off;
		}
		if (distance < least) {
			least = distance;
			best = option;
		}
	}
	for (size_t i = 0; i < 2 * roles; i++)
		error[i] -= best->pattern[i];
	return best;
}

static void round_bins(struct sharer *sharer)
{
	const struct relaxation *relaxation = &sharer->relaxation;
	const size_t kinds = MAX(relaxation->mix_count, 1), cost = pattern_cost(sharer->pass->roles);
	AUTO_FREE struct option *options = xcalloc(sharer->lot_count * kinds, sizeof(*options));
	AUTO_FREE double *regrets = xcalloc(sharer->lot_count, sizeof(*regrets));
	double error[PATTERN_MAX_NUMBERS] = { 0 };

	for (size_t role = 0; role < sharer->pass->roles; role++)
		sharer->scales[role] = 1;
	for (size_t i = 0; i < sharer->lot_count; i++) {
		regrets[i] = drop_wasteful(sharer, &sharer->lots[i]);
		for (size_t k = 0; k < kinds; k++)
			options[i * kinds + k].pattern = best_pattern(
				relaxation->mix ? relaxation->mix[k].prices : &relaxation->prices,
				sharer->lots[i].patterns);
	}
	for (struct bin *bin = sharer->bins; bin < sharer->bins + sharer->bin_count; bin++) {
		size_t lot = (size_t)(bin->lot - sharer->lots);
		struct option *option = round_bin(sharer, options + lot * kinds, error);

		bin->pattern = option->pattern;
		/* A bin that is like many before it offers nothing new. One without a choice costs nothing.
		 */
		bin->reluctance =
			bin->lot->patterns.count > 1 ? (double)++option->taken * (regrets[lot] + 0.05) : 0;
	}
	spend(sharer->pass->budget, sharer->bin_count * kinds * cost);
}

static void add_to_rest(struct sharer *sharer, const struct bin *bin, int sign)
{
	const struct prices *prices = &sharer->relaxation.prices;
	const struct patterns patterns = bin->lot->patterns;

	sharer->rest.worth += sign * worth(prices, best_pattern(prices, patterns), patterns.roles);
	for (size_t i = 0; i < 2 * patterns.roles; i++) {
		int32_t utmost = patterns.at[i];

		for (size_t j = 1; j < patterns.count; j++)
			utmost = i < patterns.roles ? MAX(utmost, pattern_at(patterns, j)[i])
			                            : MIN(utmost, pattern_at(patterns, j)[i]);
		sharer->rest.utmost[i] += sign * utmost;
		sharer->rest.rounded[i] += sign * bin->pattern[i];
	}
	spend(sharer->pass->budget, patterns.count * pattern_cost(patterns.roles));
}

/* How far a sum and the rest are from the job; 0 if they make it up. */
static double distance_of(const struct sharer *sharer, const int32_t *sum, const int64_t *rest)
{
	const size_t roles = sharer->pass->roles;
	double distance = 0;

	for (size_t role = 0; role < roles; role++) {
		int64_t under = sharer->wanted[role] - sum[role] - rest[role];
		int64_t over = sum[roles + role] + rest[roles + role] - sharer->wanted[role];
		double off = (double)MAX(MAX(under, over), 0) * sharer->scales[role];

		distance += off * off;
	}
	return distance;
}

static int64_t slack_of(const struct sharer *sharer, const int32_t *sum)
{
	return worth(&sharer->relaxation.prices, sum, sharer->pass->roles) + sharer->rest.worth;
}

/* Keeps the sums that are closest to the job and have wasted least. */
static void narrow(struct sharer *sharer, struct pattern_set *sums, uint64_t *trail)
{
	AUTO_FREE double *scores = xcalloc(sums->count, sizeof(*scores));

	for (size_t i = 0; i < sums->count; i++) {
		const int32_t *sum = pattern_at(pattern_set_list(sums), i);

		scores[i] = distance_of(sharer, sum, sharer->rest.rounded) -
		            (double)slack_of(sharer, sum) / ((double)sharer->relaxation.slack + 1);
	}
	spend(sharer->pass->budget, 4 * sums->count);
	pattern_set_keep(sums, SUMS_PER_WIDTH * sharer->pass->width, scores, trail);
	sharer->pass->lossy = true;
}

/* Fills `sums` with those of `before` and one pattern of the bin that can still lead to the job. */
static void add_bin(struct sharer *sharer, struct bin *bin, struct patterns before, struct pattern_set *sums)
{
	const struct patterns own = bin->lot->patterns;
	const size_t roles = own.roles;
	VEC(uint64_t) trail = { 0 };

	add_to_rest(sharer, bin, -1);
	pattern_set_clear(sums);
	for (size_t i = 0; i < before.count && pattern_set_spend(sums, sharer->pass->budget, own.count);
	     i++) {
		for (size_t j = 0; j < own.count; j++) {
			int32_t sum[PATTERN_MAX_NUMBERS];

			for (size_t k = 0; k < 2 * roles; k++)
				sum[k] = pattern_at(before, i)[k] + pattern_at(own, j)[k];
			for (size_t role = 0; role < roles; role++)
				sum[role] = MIN(sum[role], sharer->wanted[role]);
			if (slack_of(sharer, sum) < 0 || distance_of(sharer, sum, sharer->rest.utmost) > 0)
				continue;
			ssize_t index = pattern_set_add(sums, sum);
			if (index >= 0)
				*((size_t)index < trail.len ? &trail.at[index] : VEC_PUSH(&trail)) =
					(uint64_t)i << 32 | j;
		}
	}
	if (sums->count > SUMS_PER_WIDTH * sharer->pass->width)
		narrow(sharer, sums, trail.at);
	bin->trail = ARENA_NEW(sharer->arena, uint64_t, sums->count);
	for (size_t i = 0; i < sums->count; i++)
		bin->trail[i] = trail.at[i];
	free(trail.at);
}

static int least_reluctant_first(const void *left, const void *right)
{
	const struct bin *a = *(struct bin *const *)left, *b = *(struct bin *const *)right;

	return COMPARE(a->reluctance, b->reluctance) ?: COMPARE(a, b);
}

/* Gives the first `count` bins the patterns that a sum was made of. */
static void follow_trail(struct bin **order, size_t count, size_t sum)
{
	while (count-- > 0) {
		uint64_t step = order[count]->trail[sum];

		order[count]->pattern = pattern_at(order[count]->lot->patterns, (uint32_t)step);
		sum = step >> 32;
	}
}

static enum outcome mend(struct sharer *sharer)
{
	const size_t roles = sharer->pass->roles;
	AUTO_PATTERN_SET struct pattern_set even = pattern_set_new(roles, sharer->wanted), odd = even;
	struct bin **order = ARENA_NEW(sharer->arena, struct bin *, sharer->bin_count);
	size_t remembered = 0;

	sharer->rest.worth = -worth_of_job(&sharer->relaxation.prices, sharer->wanted, roles);
	for (size_t i = 0; i < sharer->bin_count; i++) {
		order[i] = &sharer->bins[i];
		add_to_rest(sharer, order[i], 1);
	}
	sort_array(order, sharer->bin_count, sizeof(*order), least_reluctant_first);
	pattern_set_add(&even, (int32_t[PATTERN_MAX_NUMBERS]){ 0 });
	for (size_t done = 0;; done++) {
		struct patterns sums = pattern_set_list(done % 2 ? &odd : &even);

		for (size_t i = 0; i < sums.count; i++) {
			if (distance_of(sharer, pattern_at(sums, i), sharer->rest.rounded) == 0) {
				follow_trail(order, done, i);
				return OUTCOME_FOUND;
			}
		}
		if ((remembered += sums.count) > TRAIL_MAX)
			sharer->pass->budget->steps = -1;
		if (!spend(sharer->pass->budget, sums.count))
			return OUTCOME_OPEN;
		if (!sums.count || done == sharer->bin_count)
			return OUTCOME_IMPOSSIBLE;
		add_bin(sharer, order[done], sums, done % 2 ? &even : &odd);
	}
}

/* From each bin's ranges to numbers of pods. */
static void settle(const struct sharer *sharer, int32_t *pods)
{
	const size_t roles = sharer->pass->roles;

	for (size_t role = 0; role < roles; role++) {
		int32_t left = sharer->wanted[role];

		for (size_t bin = 0; bin < sharer->bin_count; bin++)
			left -= sharer->bins[bin].pattern[roles + role];
		for (size_t bin = 0; bin < sharer->bin_count; bin++) {
			const int32_t *pattern = sharer->bins[bin].pattern;
			int32_t more = MIN(left, pattern[role] - pattern[roles + role]);

			pods[bin * roles + role] = pattern[roles + role] + more;
			left -= more;
		}
	}
}

struct sharing share_out(struct arena *arena, struct pass *pass, const uint32_t *shapes, size_t bins,
                         const int32_t *wanted)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct sharer sharer = {
		.arena = &scratch,
		.pass = pass,
		.wanted = wanted,
		.lots = ARENA_NEW(&scratch, struct lot, bins),
		.bins = ARENA_NEW(&scratch, struct bin, bins),
		.bin_count = bins,
	};
	struct sharing sharing = { .outcome = OUTCOME_IMPOSSIBLE };

	if (make_lots(&sharer, shapes)) {
		sharer.relaxation = relax(&scratch, sharer.lots, sharer.lot_count, wanted, pass->budget);
		sharing.copies = sharer.relaxation.copies;
		for (size_t i = 0; sharer.relaxation.slack < 0 && i < 2 * pass->roles; i++)
			sharing.scarce |= sharer.relaxation.prices.of[i] ? ROLE(i % pass->roles) : 0;
		if (sharer.relaxation.slack >= 0) {
			round_bins(&sharer);
			sharing.outcome = mend(&sharer);
		}
	}
	if (sharing.outcome == OUTCOME_FOUND)
		settle(&sharer, sharing.pods = ARENA_NEW(arena, int32_t, bins * pass->roles));
	else if (pass->lossy)
		sharing.outcome = OUTCOME_OPEN;
	return sharing;
}
