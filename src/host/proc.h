/* The host as a whole, and single processes, from /proc. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/err.h"
#include "host/pressure.h"

struct procfs {
	int dir, stat, meminfo;
	int arcstats; /* of ZFS, or -1 */
};

#define PROCFS_CLOSED ((struct procfs){ -1, -1, -1, -1 })

int procfs_open(const char *mount, struct procfs *out, struct err *err);
void procfs_close(struct procfs *proc);

/* Summed over CPUs since boot, in steps of 10 ms. They wrap to 0 at 2^63. */
struct host_cpu {
	int64_t busy_ns; /* user, nice, system, irq and softirq */
	int64_t idle_ns; /* idle and iowait */
	int64_t steal_ns;
};

/* Ordinary memory. Hugepages are set aside, used or not: no shortage of other memory can take them. */
struct host_memory {
	int64_t total_bytes;      /* MemTotal, less hugepages */
	int64_t used_bytes;       /* of that, what is not available: clean page cache is free, tmpfs is not */
	int64_t with_cache_bytes; /* of that, what is not free */
	int64_t hugepages_bytes;
};

int proc_cpu(const struct procfs *proc, struct host_cpu *out, struct err *err);
int proc_memory(const struct procfs *proc, struct host_memory *out, struct err *err);
/* Free memory on the per-CPU lists, which MemAvailable leaves out; negative if it cannot be read. */
int64_t proc_listed_bytes(const struct procfs *proc);
int proc_pressure(const struct procfs *proc, enum pressure_resource resource, struct pressure *out,
                  struct err *err);

/* A thread's time on a CPU, and waiting for one. */
int proc_thread_times(const struct procfs *proc, pid_t thread, int64_t *run_ns, int64_t *wait_ns);
/* Running, or waiting for a CPU. */
bool proc_thread_is_runnable(const struct procfs *proc, pid_t thread);

int proc_get_oom_score(const struct procfs *proc, pid_t process, int64_t *adjustment);
int proc_set_oom_score(const struct procfs *proc, pid_t process, int64_t adjustment, struct err *err);

int proc_mountinfo(const struct procfs *proc, pid_t process, struct buf *out);

bool proc_stat_parse(struct str text, struct host_cpu *out);
bool proc_meminfo_parse(struct str text, struct host_memory *out);
/* What ZFS would give back from its cache, which MemAvailable does not count. */
int64_t proc_arcstats_reclaimable_bytes(struct str text);
bool proc_thread_stat_says_runnable(struct str text);
int64_t proc_zoneinfo_listed_pages(struct str text);
