/* Where each CPU of a machine sits, and how much memory each NUMA node has. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/cpuset.h"

/* Cores and sockets are numbered as lscpu does: from 0, by first CPU, unique in the machine. */
struct topology_cpu {
	int id;
	int core;
	int socket;
	int node; /* the kernel's NUMA node id */
};

/* A NUMA node may have memory and no CPUs, or the reverse. */
struct topology_node {
	int id;
	int64_t memory_bytes; /* huge pages included */
	int64_t hugepages_2mi_bytes;
	int64_t hugepages_1gi_bytes;
};

enum turbo {
	TURBO_UNKNOWN,
	TURBO_OFF,
	TURBO_ON
};

struct topology {
	struct topology_cpu *cpus; /* the online ones, by id; ids may have gaps */
	size_t n_cpus;
	struct topology_node *nodes; /* by id; ids may have gaps */
	size_t n_nodes;
	int n_cores;
	int n_sockets;
	bool smt; /* some core has more than one online thread */
	enum turbo turbo;
	char model[96]; /* these three are "" when unknown */
	char vendor[32];
	char l3_mask[24]; /* resctrl's cbm_mask, in hex */
};

enum topology_level {
	TOPOLOGY_CORE,
	TOPOLOGY_SOCKET,
	TOPOLOGY_NODE
};

/* Frees the arrays and zeroes the struct. */
void topology_clear(struct topology *topology);

/* NULL when that CPU is not online. */
const struct topology_cpu *topology_cpu(const struct topology *topology, int id);

struct cpuset topology_online(const struct topology *topology);

/* The online CPUs of one core, socket or NUMA node. */
struct cpuset topology_cpus_of(const struct topology *topology, enum topology_level level, int id);

/*
 * The `count` CPUs that the kubelet's static policy sets aside when it is given a number and no
 * list: whole sockets and NUMA nodes, then whole cores, then threads, packed from the lowest ids.
 * Empty when the machine has fewer.
 */
struct cpuset topology_take_packed(const struct topology *topology, int count);
