#include "model/topology.h"

#include <stdlib.h>

#include "base/mem.h"

void topology_clear(struct topology *topology)
{
	free(topology->cpus);
	free(topology->nodes);
	*topology = (struct topology){ 0 };
}

static int compare_id(const void *id, const void *cpu)
{
	return *(const int *)id - ((const struct topology_cpu *)cpu)->id;
}

const struct topology_cpu *topology_cpu(const struct topology *topology, int id)
{
	if (topology->n_cpus == 0)
		return NULL;
	return bsearch(&id, topology->cpus, topology->n_cpus, sizeof(*topology->cpus), compare_id);
}

struct cpuset topology_online(const struct topology *topology)
{
	struct cpuset set = { 0 };
	for (size_t i = 0; i < topology->n_cpus; i++)
		cpuset_add(&set, topology->cpus[i].id);
	return set;
}

static int group_of(const struct topology_cpu *cpu, enum topology_level level)
{
	return level == TOPOLOGY_CORE ? cpu->core : level == TOPOLOGY_SOCKET ? cpu->socket : cpu->node;
}

struct cpuset topology_cpus_of(const struct topology *topology, enum topology_level level, int id)
{
	struct cpuset set = { 0 };
	for (size_t i = 0; i < topology->n_cpus; i++)
		if (group_of(&topology->cpus[i], level) == id)
			cpuset_add(&set, topology->cpus[i].id);
	return set;
}

#define DEPTHS 3

/* Depth 0 is whichever of socket and NUMA node contains the other; depth 2 is the core. */
struct packing {
	const struct topology *topology;
	enum topology_level levels[DEPTHS];
	struct group {
		int16_t size;
		int16_t free;
	} groups[DEPTHS][CPUSET_MAX_CPUS];
	struct cpuset taken;
	int needed;
};

static struct group *group_at(struct packing *p, int depth, const struct topology_cpu *cpu)
{
	return &p->groups[depth][group_of(cpu, p->levels[depth])];
}

/* Groups that are already broken into come first, so that whole ones stay whole. */
static bool packs_before(struct packing *p, const struct topology_cpu *a, const struct topology_cpu *b)
{
	for (int depth = 0; depth < DEPTHS; depth++) {
		const struct group *of_a = group_at(p, depth, a), *of_b = group_at(p, depth, b);
		if (of_a != of_b)
			return of_a->free != of_b->free ? of_a->free < of_b->free : of_a < of_b;
	}
	return a->id < b->id;
}

/* The best free CPU whose group at `depth` is untouched and small enough. DEPTHS means any CPU. */
static const struct topology_cpu *next_to_take(struct packing *p, int depth)
{
	const struct topology_cpu *best = NULL;
	for (size_t i = 0; p->needed > 0 && i < p->topology->n_cpus; i++) {
		const struct topology_cpu *cpu = &p->topology->cpus[i];
		const struct group *group = depth < DEPTHS ? group_at(p, depth, cpu) : NULL;
		if (cpuset_has(&p->taken, cpu->id) ||
		    (group && (group->free < group->size || group->size > p->needed)))
			continue;
		if (!best || packs_before(p, cpu, best))
			best = cpu;
	}
	return best;
}

static void take_group(struct packing *p, int depth, const struct topology_cpu *member)
{
	for (size_t i = 0; i < p->topology->n_cpus; i++) {
		const struct topology_cpu *cpu = &p->topology->cpus[i];
		if (depth < DEPTHS ? group_at(p, depth, cpu) != group_at(p, depth, member) : cpu != member)
			continue;
		cpuset_add(&p->taken, cpu->id);
		p->needed--;
		for (int d = 0; d < DEPTHS; d++)
			group_at(p, d, cpu)->free--;
	}
}

struct cpuset topology_take_packed(const struct topology *topology, int count)
{
	if (count <= 0 || (size_t)count > topology->n_cpus)
		return (struct cpuset){ 0 };

	struct cpuset nodes = { 0 };
	for (size_t i = 0; i < topology->n_cpus; i++)
		cpuset_add(&nodes, topology->cpus[i].node);
	bool nodes_hold_sockets = topology->n_sockets >= cpuset_count(&nodes);

	AUTO_FREE struct packing *p = xcalloc(1, sizeof(*p));
	p->topology = topology;
	p->needed = count;
	p->levels[0] = nodes_hold_sockets ? TOPOLOGY_NODE : TOPOLOGY_SOCKET;
	p->levels[1] = nodes_hold_sockets ? TOPOLOGY_SOCKET : TOPOLOGY_NODE;
	p->levels[2] = TOPOLOGY_CORE;
	for (size_t i = 0; i < topology->n_cpus; i++) {
		for (int depth = 0; depth < DEPTHS; depth++) {
			struct group *group = group_at(p, depth, &topology->cpus[i]);
			group->free = ++group->size;
		}
	}

	for (int depth = 0; depth <= DEPTHS; depth++)
		for (const struct topology_cpu *cpu; (cpu = next_to_take(p, depth));)
			take_group(p, depth, cpu);
	return p->taken;
}
