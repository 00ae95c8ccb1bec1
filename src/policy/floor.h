/*
 * The floor against starvation: the CPU that each batch pod gets even while services want all of it.
 *
 * A pod that wants to run and gets less is starved. It then leaves sched_ext, under which it would get
 * nothing, and batch work's weight rises until every starved pod has its floor. Step both once a second.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* With less than this, other work cannot be filling even one CPU. */
#define FLOOR_BUSY_MCPU 500

/* One pod over the last second. */
struct floor_sample {
	int64_t floor_mcpu; /* at most the pod's own limit */
	int64_t used_mcpu;
	bool waiting;      /* for most of that time it had work, and none of it ran */
	bool node_is_full; /* of other work than batch */
};

/* All zeros is the start. */
struct floor_state {
	bool relieved; /* it is kept out of sched_ext */
	int seconds_left;
};

/* What all pods together ask of the weight. All zeros asks for nothing. */
struct floor_demand {
	int64_t raise_by; /* a factor, or 0 */
	bool keep_weight;
};

/* Each pod's floor: the setting, or less if all together would pass a tenth of the node. */
int64_t floor_each_mcpu(int64_t setting_mcpu, int64_t capacity_mcpu, size_t pods);
/* Whether `waiting` can make a difference. It is dear to find out. */
bool floor_needs_waiting(const struct floor_state *state, const struct floor_sample *sample);
/* Returns whether the pod is starved now, and adds its needs to `demand`. */
bool floor_step(struct floor_state *state, const struct floor_sample *sample, struct floor_demand *demand);
/* The next weight: at least `least`, and at most a tenth of the whole beside siblings of that total weight.
 */
int64_t floor_weight(int64_t weight, struct floor_demand demand, int64_t least, int64_t siblings);

static inline bool floor_node_is_full(int64_t others_mcpu, int64_t capacity_mcpu)
{
	return others_mcpu * 4 >= capacity_mcpu * 3;
}
