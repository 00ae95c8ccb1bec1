/* CPU lists and made-up machines for tests. Include after cmocka.h. */
#pragma once

#include <string.h>

#include "base/mem.h"
#include "model/topology.h"

static inline struct cpuset cpus_of(const char *list)
{
	struct cpuset set = { 0 };
	struct err err;

	assert_int_equal(cpuset_parse(list, strlen(list), &set, &err), 0);
	return set;
}

#define assert_cpus(set, list)                                                                               \
	do {                                                                                                 \
		struct cpuset actual_set = (set);                                                            \
		AUTO_FREE char *actual_list = cpuset_format(&actual_set);                                    \
		assert_string_equal(actual_list, list);                                                      \
	} while (0)

/* Numbered as x86 does: the first thread of every core, then the second. Each node has 8 GiB. */
static inline struct topology machine_of(int sockets, int nodes, int cores, int threads)
{
	struct topology machine = { .n_cpus = (size_t)cores * threads,
		                    .n_nodes = nodes,
		                    .n_cores = cores,
		                    .n_sockets = sockets,
		                    .smt = threads > 1 };

	machine.cpus = xcalloc(machine.n_cpus, sizeof(*machine.cpus));
	machine.nodes = xcalloc(machine.n_nodes, sizeof(*machine.nodes));
	for (int id = 0; id < cores * threads; id++) {
		int core = id % cores;
		machine.cpus[id] =
			(struct topology_cpu){ id, core, core * sockets / cores, core * nodes / cores };
	}
	for (int id = 0; id < nodes; id++)
		machine.nodes[id] = (struct topology_node){ .id = id, .memory_bytes = INT64_C(8) << 30 };
	return machine;
}
