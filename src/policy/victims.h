/* Whom to evict, and in which order. */
#pragma once

#include <stddef.h>

#include "policy/settings.h"

/* In the order in which they run for each resource. */
enum evict_rule {
	EVICT_BE_CPU,
	EVICT_CPU_ALLOCATABLE,
	EVICT_CPU_USED,
	EVICT_BE_MEMORY,
	EVICT_MEMORY_ALLOCATABLE,
	EVICT_MEMORY_USED,
	EVICT_BATCH_DISK, /* our own */
	EVICT_RULES,
};

/* Koordinator's name for the rule's feature gate, such as "BECPUEvict". */
const char *evict_rule_name(enum evict_rule rule);
/* AMOUNTS for the disk, which is neither. */
enum amount evict_rule_resource(enum evict_rule rule);

/* Whose requests: batch-cpu and batch-memory, or mid-cpu and mid-memory. */
enum tier {
	TIER_BATCH,
	TIER_MID,
	TIERS
};

/* A pod that is Pending or Running, or still holds something as it leaves. */
struct evict_pod {
	const char *name;
	void *owner; /* the caller's */
	bool batch;
	bool untouchable;    /* system-critical, static or a mirror */
	bool opted_in;       /* to the priority-based rules */
	unsigned bars_rules; /* a bit for each rule that its eviction-policy annotation leaves out */
	bool leaving;        /* terminating, or being evicted: what it holds counts as released */
	bool passed_over;    /* refused lately; or so slow to leave that its usage is no longer credit */
	int64_t spec_priority;
	int64_t priority; /* spec.priority, or its class's stand-in when that is 0 */
	int64_t eviction_priority;
	int64_t label_priority;
	int64_t used[AMOUNTS]; /* UNSET without a sample */
	int64_t request[TIERS][AMOUNTS];
	int64_t files; /* its bytes or inodes on the file system that the disk's rule is judging */
};

struct evict_need {
	enum evict_rule rule;
	enum tier tier;       /* of the requests, for the rules that release requests */
	int64_t max_priority; /* for the priority-based rules */
	int64_t amount;
};

/* What the pod's exit would contribute to the need; 0 when that is not known. */
int64_t victim_worth(const struct evict_need *need, const struct evict_pod *pod);

/* The sum of that over the pods that are leaving. UNSET if one of them lacks a needed sample. */
int64_t victims_credit(const struct evict_need *need, const struct evict_pod *pods, size_t count);

/*
 * Fills `victims`, which has room for `count`, with the first pods in the rule's order that
 * together cover need->amount, or with all that it may take. Returns how many.
 */
size_t victims_choose(const struct evict_need *need, struct evict_pod *pods, size_t count,
                      struct evict_pod **victims);

/*
 * How many of the chosen go at once, while `credit` is already on its way out. A tail that would add under a
 * tenth to the memory being released waits for that release, which may well prove enough.
 */
size_t victims_at_once(const struct evict_need *need, int64_t credit, struct evict_pod *const *victims,
                       size_t count);
