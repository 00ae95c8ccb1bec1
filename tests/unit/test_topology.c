#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cpus.h"
#include "host/topology.h"
#include "scratch.h"

static void add_cpu(const char *root, int id, int sibling, int package)
{
	char text[32];

	snprintf(text, sizeof(text), "%d,%d\n", MIN(id, sibling), MAX(id, sibling));
	scratch_write(text, "%s/devices/system/cpu/cpu%d/topology/thread_siblings_list", root, id);
	snprintf(text, sizeof(text), "%d\n", package);
	scratch_write(text, "%s/devices/system/cpu/cpu%d/topology/physical_package_id", root, id);
}

static void add_node(const char *root, int id, const char *cpus)
{
	scratch_write(cpus, "%s/devices/system/node/node%d/cpulist", root, id);
	scratch_write("Node 0 MemTotal:       4194304 kB\nNode 0 MemFree: 1048576 kB\nNode 0 Active(file): "
	              "1024 kB\n"
	              "Node 0 Inactive(file): 2048 kB\nNode 0 SReclaimable: 1024 kB\n",
	              "%s/devices/system/node/node%d/meminfo", root, id);
}

static struct topology read_machine(const char *root, const char *online)
{
	struct topology topology = { 0 };
	struct err err;

	scratch_write(online, "%s/devices/system/cpu/online", root);
	if (topology_read(root, root, &topology, &err) < 0)
		fail_msg("%s", err.text);
	return topology;
}

static void gaps_in_cpus_and_a_node_without_cpus_and_no_l3(void **state)
{
	const char *root = *state;

	for (int id = 0; id < 20; id++) {
		add_cpu(root, id, id + 40, id < 10 ? 36 : 8442);
		add_cpu(root, id + 40, id, id < 10 ? 36 : 8442);
	}
	add_node(root, 0, "0-9,40-49\n");
	add_node(root, 2, "10-19,50-59\n");
	add_node(root, 10, "\n");
	scratch_write("3\n", "%s/devices/system/node/node2/hugepages/hugepages-2048kB/nr_hugepages", root);
	scratch_write("1\n", "%s/devices/system/node/node2/hugepages/hugepages-1048576kB/nr_hugepages", root);
	struct topology topology = read_machine(root, "0-19,40-59\n");

	assert_cpus(topology_online(&topology), "0-19,40-59");
	assert_true(topology.smt);
	assert_int_equal(topology.n_cores, 20);
	assert_int_equal(topology.n_sockets, 2);
	assert_null(topology_cpu(&topology, 20));
	assert_memory_equal(topology_cpu(&topology, 52), (&(struct topology_cpu){ 52, 12, 1, 2 }),
	                    sizeof(struct topology_cpu));
	assert_cpus(topology_cpus_of(&topology, TOPOLOGY_CORE, 3), "3,43");
	assert_int_equal(topology.n_nodes, 3);
	assert_int_equal(topology.nodes[2].id, 10);
	assert_int_equal(topology.nodes[2].memory_bytes, INT64_C(4) << 30);
	assert_cpus(topology_cpus_of(&topology, TOPOLOGY_NODE, 10), "");
	assert_int_equal(topology.nodes[1].hugepages_2mi_bytes, 6 << 20);
	assert_int_equal(topology.nodes[1].hugepages_1gi_bytes, 1 << 30);
	assert_string_equal(topology.l3_mask, "");
	assert_int_equal(topology_node_used_bytes(root, 2), (INT64_C(3) << 30) - (4 << 20));
	assert_int_equal(topology_node_used_bytes(root, 1), -1);

	assert_false(topology_refresh_memory(root, root, &topology));
	scratch_write("5\n", "%s/devices/system/node/node2/hugepages/hugepages-2048kB/nr_hugepages", root);
	assert_true(topology_refresh_memory(root, root, &topology));
	assert_int_equal(topology.nodes[1].hugepages_2mi_bytes, 10 << 20);
	topology_clear(&topology);
}

static void more_than_1024_cpus(void **state)
{
	for (int id = 0; id < 1200; id++)
		add_cpu(*state, id, id ^ 1, id / 300);
	add_node(*state, 0, "0-599");
	add_node(*state, 1, "600-1199");
	struct topology topology = read_machine(*state, "0-1199");

	assert_int_equal(topology.n_cpus, 1200);
	assert_memory_equal(topology_cpu(&topology, 1199), (&(struct topology_cpu){ 1199, 599, 3, 1 }),
	                    sizeof(struct topology_cpu));
	assert_cpus(topology_take_packed(&topology, 1101), "0-1100");
	topology_clear(&topology);
}

static void a_kernel_without_numa_or_topology_files(void **state)
{
	const char *root = *state;

	scratch_write("MemTotal: 1024 kB\n", "%s/meminfo", root);
	scratch_write(
		"processor\t: 0\nvendor_id\t: GenuineIntel\nmodel\t\t: 85\nmodel name\t: Xeon: \xff Gold\n\n",
		"%s/cpuinfo", root);
	scratch_write("7ff\n", "%s/fs/resctrl/info/L3/cbm_mask", root);
	scratch_write("0\n", "%s/devices/system/cpu/intel_pstate/no_turbo", root);
	struct topology topology = read_machine(root, "0-3");

	assert_int_equal(topology.n_cores, 4);
	assert_false(topology.smt);
	assert_int_equal(topology.n_nodes, 1);
	assert_int_equal(topology.nodes[0].memory_bytes, 1 << 20);
	assert_string_equal(topology.model, "Xeon: ? Gold");
	assert_string_equal(topology.vendor, "GenuineIntel");
	assert_string_equal(topology.l3_mask, "7ff");
	assert_int_equal(topology.turbo, TURBO_ON);
	topology_clear(&topology);
}

static void a_partial_read_is_an_error_and_not_a_smaller_machine(void **state)
{
	const char *root = *state;
	struct topology topology = { 0 };
	struct err err;

	assert_int_equal(topology_read(root, root, &topology, &err), -ENOENT);
	scratch_write("\n", "%s/devices/system/cpu/online", root);
	assert_int_equal(topology_read(root, root, &topology, &err), -EINVAL);
	scratch_write("0-1\n", "%s/devices/system/cpu/online", root);
	add_cpu(root, 0, 0, 0);
	add_node(root, 0, "0-1");
	assert_int_equal(topology_read(root, root, &topology, &err), -ENOENT);
	assert_non_null(strstr(err.text, "cpu1/topology"));
	assert_null(topology.cpus);
}

static void reserved_cpus_are_packed_as_the_kubelet_does(void **state)
{
	static const struct {
		int sockets, nodes, count;
		const char *taken;
	} cases[] = {
		{ 2, 2, 0, "" },        { 2, 2, 1, "0" },        { 2, 2, 2, "0,8" },
		{ 2, 2, 3, "0-1,8" },   { 2, 2, 8, "0-3,8-11" }, { 2, 2, 11, "0-5,8-12" },
		{ 1, 4, 5, "0-2,8-9" }, { 4, 2, 6, "0-2,8-10" }, { 2, 2, 16, "0-15" },
		{ 2, 2, 17, "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct topology machine = machine_of(cases[i].sockets, cases[i].nodes, 8, 2);
		assert_cpus(topology_take_packed(&machine, cases[i].count), cases[i].taken);
		topology_clear(&machine);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(gaps_in_cpus_and_a_node_without_cpus_and_no_l3),
		scratch_test(more_than_1024_cpus),
		scratch_test(a_kernel_without_numa_or_topology_files),
		scratch_test(a_partial_read_is_an_error_and_not_a_smaller_machine),
		cmocka_unit_test(reserved_cpus_are_packed_as_the_kubelet_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
