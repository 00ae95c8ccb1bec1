#include "fuzz.h"
#include "model/cpuset.h"
#include "model/pod_cpus.h"
#include "policy/cache_share.h"

/* A pod's resource-status annotation, its resctrl annotation, and a schemata file. */
FUZZ_TARGET(grants)
{
	struct pod_cpus placed = pod_cpus_parse(fuzz_part(&input), 4000);
	struct cpuset cpus = cpuset_of(placed.list);

	REQUIRE(cpuset_count(&cpus) <= 4 && !(placed.problem && (placed.list || placed.numa_nodes)));
	pod_cpus_clear(&placed);

	struct cache_share share = cache_share_of(&(struct resctrl_qos){ true, 10, 60, 50 });
	AUTO_BUF struct buf changes = BUF(4096);
	struct err err;

	cache_share_narrow(&share, fuzz_part(&input), &err);
	for (size_t id = 0; id < CACHE_DOMAINS_MAX; id++)
		REQUIRE(share.of[id].start_pct >= 10 && share.of[id].end_pct <= 60 &&
		        share.of[id].bandwidth_pct <= 50);
	struct cache_hardware hardware = { (int)(input.len % 65), 2, 10, 10, input.len % 2 };
	schemata_changes(input, &hardware, &share, &changes, &err);
}
