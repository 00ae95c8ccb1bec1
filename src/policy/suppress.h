/* Koordinator's two ways to hold batch work to a CPU budget: a quota, or a set of CPUs. */
#pragma once

#include "policy/settings.h"

struct cpuset;
struct topology;

#define SUPPRESS_PERIOD_US 100000

struct budget_input {
	int64_t capacity_mcpu;
	int64_t reserved_mcpu; /* by the kubelet or the Node's annotation, whichever is more */
	int64_t node_used_mcpu;
	int64_t services_used_mcpu; /* pods that the budget does not bind, unknown ones too */
	int64_t batch_used_mcpu;    /* pods that it binds */
};

/* budget = max(allowed - services - system, floor) */
struct budget_terms {
	int64_t allowed_mcpu; /* capacity * cpuSuppressThresholdPercent */
	int64_t services_mcpu;
	int64_t system_mcpu; /* usage outside pods or the reservation, whichever is more */
	int64_t floor_mcpu;  /* capacity * cpuSuppressMinPercent, else 0 */
	int64_t budget_mcpu;
};

struct budget_terms suppress_budget(const struct threshold_settings *settings, const struct budget_input *in);

/*
 * The next quota per SUPPRESS_PERIOD_US, given the one that the cgroup has now (or
 * NO_LIMIT). Returns current_us when the change is too small to be worth a write.
 */
int64_t suppress_quota_us(int64_t budget_mcpu, int64_t capacity_mcpu, int64_t current_us);

struct cpuset_input {
	const struct topology *topology;
	/* Never for batch work: pinned by the kubelet or for LSE pods, or reserved by annotation. */
	const struct cpuset *excluded;
	const struct cpuset *lsr; /* pinned for LSR pods, which share them with batch work */
	int64_t budget_mcpu;
	int current_cpus; /* how many batch containers have now; 0 if that is not known */
};

/* The CPUs for batch work. Returns how many; 0 means that none is left, so write nothing. */
int suppress_cpuset(const struct cpuset_input *in, struct cpuset *out);
