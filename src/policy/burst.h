/* Raising a throttled container's quota above its limit while the node has CPU to spare. */
#pragma once

#include "policy/qos_settings.h"

/* How busy the CPUs are that services share. */
enum pool_load {
	POOL_UNKNOWN,
	POOL_IDLE,
	POOL_NEAR_THRESHOLD,
	POOL_OVERLOADED,
};

/* `used_mcpu` may be UNSET. */
enum pool_load pool_load_of(int64_t used_mcpu, int64_t capacity_mcpu, int64_t threshold_pct);

/* Of one container. All zeros is the start. */
struct burst {
	int64_t raised_mcpu;
	int64_t spent; /* of its allowance: percent of its limit, times seconds */
};

struct burst_input {
	int64_t limit_mcpu;
	int64_t used_mcpu; /* over the last second, or UNSET */
	bool throttled;
	enum pool_load load;
};

/* Once a second, for a container that has a limit. */
void burst_step(struct burst *burst, const struct burst_settings *settings, const struct burst_input *input);

/* What a pod that asks for `wish` gets: the policy that it chooses, and no more than the node's numbers. */
struct burst_settings burst_within(struct burst_settings wish, const struct burst_settings *node);
