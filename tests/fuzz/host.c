/* Files that the kernel writes. */
#include "fuzz.h"
#include "host/cgroup_usage.h"
#include "host/container_cgroups.h"
#include "host/kubepods.h"
#include "host/proc.h"
#include "host/topology.h"

void fuzz_kernel_files(struct str input)
{
	char uid[POD_UID_SIZE], id[CONTAINER_ID_SIZE];
	struct memory_usage usage;
	struct host_memory memory;
	struct pressure pressure;
	struct host_cpu cpu;
	struct str name;
	int64_t number;

	proc_stat_parse(input, &cpu);
	proc_meminfo_parse(input, &memory);
	proc_thread_stat_says_runnable(input);
	REQUIRE(proc_arcstats_reclaimable_bytes(input) >= 0);
	proc_zoneinfo_listed_pages(input);
	pressure_parse(input, &pressure);
	pressure_parse_total(input, &number);
	stat_field(input, "usage_usec", &number);
	memory_stat_parse(input, CGROUP_V1, &usage);
	memory_stat_parse(input, CGROUP_V2, &usage);
	/* These go into paths. */
	REQUIRE(!kubepods_pod_uid(input, uid) || !strchr(uid, '/'));
	REQUIRE(!kubepods_container_id(input, id) || !strchr(id, '/'));
	REQUIRE(!container_id_within(input, id) || strlen(id) == CONTAINER_ID_SIZE - 1);
	if (kubepods_container_name(input, "0123", &name))
		REQUIRE(name.at >= input.at && name.at + name.len <= input.at + input.len);
}

void fuzz_topology(struct str input)
{
	static const char *const files[] = {
		"devices/system/cpu/online",
		"devices/system/cpu/cpu0/topology/thread_siblings_list",
		"devices/system/cpu/cpu0/topology/physical_package_id",
		"devices/system/cpu/cpu1/topology/thread_siblings_list",
		"devices/system/cpu/cpu1/topology/physical_package_id",
		"devices/system/node/node0/cpulist",
		"devices/system/node/node0/meminfo",
		"devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages",
		"devices/system/node/node1/cpulist",
		"devices/system/node/node1/meminfo",
		"cpuinfo",
	};
	struct topology topology;
	struct err err;

	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		fuzz_file(files[i], fuzz_part(&input));
	if (topology_read(fuzz_directory(), fuzz_directory(), &topology, &err) >= 0)
		topology_clear(&topology);
	topology_node_used_bytes(fuzz_directory(), 0);
}
