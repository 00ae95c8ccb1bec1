#include "policy/suppress.h"

#include <stdlib.h>

#include "model/topology.h"
#include "policy/arith.h"

#define US_PER_MCPU (SUPPRESS_PERIOD_US / 1000)
#define MIN_QUOTA_US 2000
#define MIN_CPUS 2
/* Shares of the node: the least change worth a write, and the most that one step gives back. */
#define DEAD_BAND_PCT 1
#define MAX_RISE_PCT 10

struct budget_terms suppress_budget(const struct threshold_settings *settings, const struct budget_input *in)
{
	int64_t outside_pods_mcpu = in->node_used_mcpu - in->services_used_mcpu - in->batch_used_mcpu;
	struct budget_terms terms = {
		.allowed_mcpu = amount_pct(in->capacity_mcpu, settings->suppress_pct),
		.services_mcpu = in->services_used_mcpu,
		.system_mcpu = MAX(MAX(outside_pods_mcpu, in->reserved_mcpu), 0),
	};

	if (settings->suppress_min_pct != UNSET)
		terms.floor_mcpu = amount_pct(in->capacity_mcpu, settings->suppress_min_pct);
	int64_t taken_mcpu = add_saturating(terms.services_mcpu, terms.system_mcpu);
	terms.budget_mcpu = MAX(terms.allowed_mcpu - taken_mcpu, terms.floor_mcpu);
	return terms;
}

int64_t suppress_quota_us(int64_t budget_mcpu, int64_t capacity_mcpu, int64_t current_us)
{
	int64_t capacity_us = mul_saturating(capacity_mcpu, US_PER_MCPU);
	int64_t quota_us = MAX(mul_saturating(budget_mcpu, US_PER_MCPU), MIN_QUOTA_US);

	if (current_us == NO_LIMIT || quota_us == MIN_QUOTA_US)
		return quota_us;
	if (llabs(quota_us - current_us) < amount_pct(capacity_us, DEAD_BAND_PCT))
		return current_us;
	return MIN(quota_us, add_saturating(current_us, amount_pct(capacity_us, MAX_RISE_PCT)));
}

/* The CPUs of a pool that share a NUMA node and a socket, by core and then id. */
struct group {
	const struct topology_cpu *cpus;
	size_t count;
};

static int compare_cpus(const void *left, const void *right)
{
	const struct topology_cpu *a = left, *b = right;

	if (a->node != b->node)
		return a->node - b->node;
	if (a->socket != b->socket)
		return a->socket - b->socket;
	return a->core != b->core ? a->core - b->core : a->id - b->id;
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return a->cpus[0].id - b->cpus[0].id;
}

/* Sorts `cpus` and points `groups` into it, the largest first. Returns how many there are. */
static size_t make_groups(struct topology_cpu *cpus, size_t count, struct group *groups)
{
	size_t n_groups = 0;

	qsort(cpus, count, sizeof(*cpus), compare_cpus);
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || cpus[i].node != cpus[i - 1].node || cpus[i].socket != cpus[i - 1].socket)
			groups[n_groups++] = (struct group){ .cpus = &cpus[i] };
		groups[n_groups - 1].count++;
	}
	qsort(groups, n_groups, sizeof(*groups), compare_groups);
	return n_groups;
}

/* Picks the group's first `width` free CPUs that share a core. */
static bool take_siblings(const struct group *group, size_t width, struct cpuset *picked)
{
	for (size_t i = 0; i + width <= group->count; i++) {
		const struct topology_cpu *first = &group->cpus[i], *last = first + width - 1;
		if (cpuset_has(picked, first->id) || first->core != last->core)
			continue;
		cpuset_add(picked, first->id);
		cpuset_add(picked, last->id);
		return true;
	}
	return false;
}

/* Goes round the groups for sibling pairs, which keep batch work off services' cores, then singles. */
static void pick_from_pool(const struct topology *topology, const struct cpuset *pool, int wanted,
                           struct cpuset *picked)
{
	AUTO_FREE struct topology_cpu *cpus = xcalloc(topology->n_cpus, sizeof(*cpus));
	AUTO_FREE struct group *groups = xcalloc(topology->n_cpus, sizeof(*groups));
	size_t count = 0;

	for (size_t i = 0; i < topology->n_cpus; i++)
		if (cpuset_has(pool, topology->cpus[i].id))
			cpus[count++] = topology->cpus[i];
	size_t n_groups = make_groups(cpus, count, groups);
	size_t turn = 0;

	for (int width = 2; width >= 1; width--) {
		size_t misses = 0;
		for (; wanted >= width && misses < n_groups; turn = (turn + 1) % n_groups) {
			bool took = take_siblings(&groups[turn], (size_t)width, picked);
			misses = took ? 0 : misses + 1;
			wanted -= took ? width : 0;
		}
		if (misses == n_groups) /* pairs ran out: singles begin a new round */
			turn = 0;
	}
}

static int wanted_cpus(const struct cpuset_input *in, int usable)
{
	int64_t wanted = MAX(add_saturating(in->budget_mcpu, 999) / 1000, MIN_CPUS);
	int64_t step = ((int64_t)in->topology->n_cpus * MAX_RISE_PCT + 99) / 100;

	if (in->current_cpus > 0)
		wanted = MIN(wanted, in->current_cpus + step);
	/* Koordinator picks nothing from a pool that is too small, which leaves batch unbounded. */
	return (int)MIN(wanted, usable);
}

int suppress_cpuset(const struct cpuset_input *in, struct cpuset *out)
{
	struct cpuset shared = topology_online(in->topology);

	cpuset_subtract(&shared, in->excluded);
	*out = (struct cpuset){ 0 };
	int usable = cpuset_count(&shared);
	if (usable == 0)
		return 0;

	struct cpuset lsr = shared;
	cpuset_intersect(&lsr, in->lsr);
	cpuset_subtract(&shared, &lsr);
	int wanted = wanted_cpus(in, usable);
	int from_lsr = wanted * cpuset_count(&lsr) / usable;
	pick_from_pool(in->topology, &lsr, from_lsr, out);
	pick_from_pool(in->topology, &shared, wanted - from_lsr, out);
	return cpuset_count(out);
}
