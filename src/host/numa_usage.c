#include "host/numa_usage.h"

#include <unistd.h>

#include "host/topology.h"

/* "cpuN" and ten counters. */
#define STAT_LINE_MAX_BYTES 224

static struct numa_usage *entry_of(const struct topology *topology, int64_t node, struct numa_usage *usages)
{
	for (size_t i = 0; i < topology->n_nodes; i++)
		if (topology->nodes[i].id == node)
			return &usages[i];
	return NULL;
}

/* user, nice, system, then past idle and iowait, irq and softirq. */
static int64_t busy_ticks_of(struct str counters)
{
	int64_t busy = 0, ticks;
	struct str word;

	for (int column = 0; column < 7 && str_word(&counters, &word) && str_to_int(word, &ticks); column++)
		if (column != 3 && column != 4)
			busy = add_saturating(busy, ticks);
	return busy;
}

static void read_cpu(const struct topology *topology, const char *procfs, struct numa_usage *usages)
{
	AUTO_FREE char *path = xasprintf("%s/stat", procfs);
	size_t size = (topology->n_cpus + 1) * STAT_LINE_MAX_BYTES;
	AUTO_FREE char *space = xcalloc(size, 1);
	struct str text, line, name;
	struct err ignored;
	int64_t id;

	if (file_peek(AT_FDCWD, path, space, size, &text, &ignored) < 0)
		return;
	for (size_t i = 0; i < topology->n_nodes; i++)
		usages[i].busy_ticks = 0;
	while (str_next(&text, '\n', &line) && str_word(&line, &name) && str_skip(&name, "cpu")) {
		const struct topology_cpu *cpu =
			str_to_int(name, &id) ? topology_cpu(topology, (int)CLAMP(id, -1, CPUSET_MAX_CPUS))
					      : NULL;
		struct numa_usage *usage = cpu ? entry_of(topology, cpu->node, usages) : NULL;
		if (usage)
			usage->busy_ticks = add_saturating(usage->busy_ticks, busy_ticks_of(line));
	}
}

/* v1 has "hierarchical_anon=30 N0=10 N1=20" in pages, and v2 "active_anon N0=40960 N1=81920" in bytes. */
static void read_pod_memory(const struct topology *topology, struct cgroup pods, struct numa_usage *usages)
{
	AUTO_FREE char *path = xasprintf("%s/memory.numa_stat", pods.path);
	AUTO_BUF struct buf file = BUF(1 << 20);
	struct str line, word, name;
	struct err ignored;
	int64_t node, amount;

	if (file_read(pods.fs->fd[CTRL_MEMORY], path, &file, &ignored) < 0)
		return;
	bool v2 = pods.fs->mode == CGROUP_V2;
	int64_t unit_bytes = v2 ? 1 : sysconf(_SC_PAGESIZE);
	for (struct str text = buf_str(&file); str_next(&text, '\n', &line);) {
		if (!str_word(&line, &word) || !str_next(&word, '=', &name) ||
		    !(v2 || str_skip(&name, "hierarchical_")) ||
		    !(str_is(name, "unevictable") ||
		      (v2 ? str_ends(name, "active_anon") : str_is(name, "anon"))))
			continue;
		while (str_word(&line, &word) && str_skip(&word, "N") && str_next(&word, '=', &name) &&
		       str_to_int(name, &node) && str_to_int(word, &amount)) {
			struct numa_usage *usage = entry_of(topology, node, usages);
			if (usage)
				usage->pod_bytes = add_saturating(MAX(0, usage->pod_bytes),
				                                  mul_saturating(amount, unit_bytes));
		}
	}
}

void numa_usage_read(const struct topology *topology, const char *sysfs, const char *procfs,
                     struct cgroup pods, struct numa_usage *out)
{
	for (size_t i = 0; i < topology->n_nodes; i++)
		out[i] =
			(struct numa_usage){ -1, topology_node_used_bytes(sysfs, topology->nodes[i].id), -1 };
	read_cpu(topology, procfs, out);
	if (pods.path)
		read_pod_memory(topology, pods, out);
}
