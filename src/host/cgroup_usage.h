/* What a cgroup uses. */
#pragma once

#include "host/cgroup.h"
#include "host/pressure.h"
#include "model/amount.h"

struct memory_usage {
	int64_t used_bytes; /* anonymous, tmpfs and locked pages: what reclaim cannot free without swap */
	int64_t with_cache_bytes; /* and the page cache */
	int64_t kernel_bytes;     /* page tables, stacks, sockets, pipes and slab that stays; 0 on v1, which
	                             cannot tell */
};

/* What reclaim cannot free, and so also what the end of the cgroup's processes and volumes would. */
static inline int64_t unreclaimable_bytes(struct memory_usage usage)
{
	return usage.used_bytes == UNSET ? UNSET : add_saturating(usage.used_bytes, usage.kernel_bytes);
}

/* Keeps the files that are read again and again open. Start with CGROUP_METER; it opens them as needed. */
struct cgroup_meter {
	int cpu, memory, wait, throttle;
};

#define CGROUP_METER ((struct cgroup_meter){ -1, -1, -1, -1 })

void cgroup_meter_close(struct cgroup_meter *meter);

/* Counters since the cgroup was made. */
int cgroup_cpu_ns(struct cgroup cg, struct cgroup_meter *meter, int64_t *ns, struct err *err);
/* Time in which it had work and none of it ran, throttling included. Needs v2 or a hybrid mount. */
int cgroup_wait_ns(struct cgroup cg, struct cgroup_meter *meter, int64_t *ns, struct err *err);
/* Time held back by this cgroup's own quota, summed over CPUs; not by a child's. */
int cgroup_throttled_ns(struct cgroup cg, struct cgroup_meter *meter, int64_t *ns, struct err *err);

int cgroup_memory(struct cgroup cg, struct cgroup_meter *meter, struct memory_usage *out, struct err *err);
int cgroup_pressure(struct cgroup cg, enum pressure_resource resource, struct pressure *out, struct err *err);

/* The number after `key` in lines of "key number". */
bool stat_field(struct str text, const char *key, int64_t *out);
bool memory_stat_parse(struct str text, enum cgroup_mode mode, struct memory_usage *out);
