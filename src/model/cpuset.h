/* A set of CPU ids, and the kernel's list syntax for one ("0-3,8"). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/err.h"

/* The largest NR_CPUS that Linux can be built with. */
#define CPUSET_MAX_CPUS 8192

/* A plain value of 1 KiB: {0} is empty, and assignment copies. Keep it out of per-pod records. */
struct cpuset {
	uint64_t words[CPUSET_MAX_CPUS / 64];
};

/* Reads a list such as "0-19,40-59". Blank text is the empty set; spaces and a newline are allowed. */
int cpuset_parse(const char *text, size_t len, struct cpuset *out, struct err *err);

/* For a list that has been checked before. Empty for NULL, and for text that is no list. */
struct cpuset cpuset_of(const char *list);

/* The shortest list, as the kernel and the kubelet write it; "" when empty. The caller frees it. */
char *cpuset_format(const struct cpuset *set);

/* Ids outside 0..CPUSET_MAX_CPUS-1 are never members: adding one does nothing. */
void cpuset_add(struct cpuset *set, int cpu);
bool cpuset_has(const struct cpuset *set, int cpu);

/* The lowest member that is at least `from`, or -1. */
int cpuset_next(const struct cpuset *set, int from);

#define CPUSET_EACH(cpu, set)                                                                                \
	for (int cpu = cpuset_next(set, 0); (cpu) >= 0; (cpu) = cpuset_next(set, (cpu) + 1))

int cpuset_count(const struct cpuset *set);
bool cpuset_is_empty(const struct cpuset *set);
bool cpuset_equal(const struct cpuset *a, const struct cpuset *b);

/* These three change their first argument. */
void cpuset_union(struct cpuset *set, const struct cpuset *other);
void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_subtract(struct cpuset *set, const struct cpuset *other);
