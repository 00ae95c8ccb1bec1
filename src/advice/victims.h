/* Places replicas one at a time as kube-scheduler's DefaultPreemption does, and notes whom they preempt. */
#pragma once

#include "advice/scene.h"

struct victim {
	uint32_t pod, slot;
	int32_t priority;
	bool violates_budget;
};

/* Why the scheduler might choose other victims. */
enum open_choice {
	OPEN_TIE = 1,      /* nodes or pods that it ranks alike */
	OPEN_SAMPLE = 2,   /* it looks at only a part of so many nodes */
	OPEN_ORDER = 4,    /* where earlier pods land decides where later ones may */
	OPEN_BUDGETS = 8,  /* a budget shrinks between two preemptions, which it may not have seen yet */
	OPEN_VOLUMES = 16, /* what the replicas' volumes demand of victims is estimated */
};

/* Starts as {0}, and can gather those of several roles. */
struct victims {
	struct victim *items; /* in the order of their preemption */
	size_t count;
	unsigned open; /* enum open_choice */
	int64_t steps; /* spent so far */
	bool gave_up;  /* out of steps */
};

/*
 * Places up to `replicas`, adds them to counts[slot], and returns how many found a node. With `allowed`, no
 * node gets more than allowed[slot]. It uses the scene up.
 */
int64_t victims_simulate(struct arena *arena, struct scene *scene, int64_t replicas, const int32_t *allowed,
                         int32_t *counts, struct victims *victims);
