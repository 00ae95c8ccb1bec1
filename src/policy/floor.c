#include "policy/floor.h"

#include "base/mem.h"

enum {
	NODE_DIVISOR = 10,
	RELIEF_SECONDS = 10,
	AMPLE = 3, /* times the floor */
	RAISE_MIN = 2,
	RAISE_MAX = 8,
};

int64_t floor_each_mcpu(int64_t setting_mcpu, int64_t capacity_mcpu, size_t pods)
{
	return MIN(setting_mcpu, capacity_mcpu / NODE_DIVISOR / (int64_t)MAX(pods, 1));
}

bool floor_needs_waiting(const struct floor_state *state, const struct floor_sample *sample)
{
	return sample->used_mcpu < sample->floor_mcpu * (state->relieved ? AMPLE : 1);
}

bool floor_step(struct floor_state *state, const struct floor_sample *sample, struct floor_demand *demand)
{
	bool needy = sample->waiting && floor_needs_waiting(state, sample);
	/* A pod whose limit is its floor uses a little less in some seconds. */
	bool starved = needy && sample->used_mcpu * 5 < sample->floor_mcpu * 4;

	/* The first second's figure may be from under sched_ext, and says nothing of the weight. */
	if (starved && state->relieved)
		demand->raise_by = MAX(demand->raise_by, CLAMP(sample->floor_mcpu / MAX(sample->used_mcpu, 1),
		                                               RAISE_MIN, RAISE_MAX));
	demand->keep_weight |= needy && (starved || state->relieved);
	if (starved || (state->relieved && (needy || sample->node_is_full)))
		state->seconds_left = sample->floor_mcpu ? RELIEF_SECONDS : 0;
	else
		state->seconds_left = MAX(state->seconds_left - 1, 0);
	state->relieved = state->seconds_left > 0;
	return starved;
}

int64_t floor_weight(int64_t weight, struct floor_demand demand, int64_t least, int64_t siblings)
{
	if (demand.raise_by)
		weight = mul_saturating(weight, demand.raise_by);
	else if (!demand.keep_weight)
		weight /= 2;
	return CLAMP(weight, least, siblings / (NODE_DIVISOR - 1));
}
