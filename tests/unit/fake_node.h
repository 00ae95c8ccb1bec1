/*
 * A node made of plain files: a cgroup tree of either version, /proc and /sys. It replaces the clocks,
 * and write(2), which does to those files what the kernel would. Include after cmocka.h, in one file of a
 * program.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/file.h"
#include "model/amount.h"
#include "scratch.h"

#define MIB (INT64_C(1) << 20)
#define KUBEPODS "kubepods"
#define BEST_EFFORT "kubepods/besteffort"
#define BURSTABLE "kubepods/burstable"

enum {
	FAKE_CPUS = 4,
	FAKE_MIB = 1000, /* so a percent is 10 MiB */
};

static struct {
	bool v2;
	char *dir;
	int64_t now_ns;
	int writes; /* to cgroup files, by the code under test */
} fake;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	*now = (struct timespec){ fake.now_ns / NS_PER_S, fake.now_ns % NS_PER_S };
	return 0;
}

static inline const char *by_version(const char *v1, const char *v2)
{
	return fake.v2 ? v2 : v1;
}

/* A v1 file is in the hierarchy that its name begins with. */
static inline char *cgroup_file(const char *cgroup, const char *file)
{
	bool common = strcmp(file, "tasks") == 0 || strncmp(file, "cgroup.", 7) == 0;

	if (fake.v2)
		return xasprintf("%s/cgroup/%s/%s", fake.dir, cgroup, file);
	return xasprintf("%s/cgroup/%.*s/%s/%s", fake.dir, common ? 3 : (int)strcspn(file, "."),
	                 common ? "cpu" : file, cgroup, file);
}

/*
 * In place, since the code under test keeps files open. The file is cut after the write, because ext4 sends
 * one that was first emptied to the disk when it is closed.
 */
static inline void put_at(char *path, const char *text)
{
	scratch_make_parents(path);
	AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
	assert_int_equal(ftruncate(fd, (off_t)strlen(text)), 0);
}

static inline void put_host(const char *file, const char *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", fake.dir, file);

	put_at(path, text);
}

static inline __attribute__((format(printf, 3, 4))) void put(const char *cgroup, const char *file,
                                                             const char *format, ...)
{
	AUTO_FREE char *path = cgroup_file(cgroup, file);
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	put_at(path, text);
}

/* The first word of a file; good until the next call. */
static inline const char *word_at(const char *path)
{
	static char text[256];
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = read(fd, text, sizeof(text) - 1);

	text[MAX(len, 0)] = '\0';
	text[strcspn(text, " \n")] = '\0';
	return text;
}

static inline int64_t number_in(const char *word)
{
	return !word[0] || strcmp(word, "max") == 0 || strcmp(word, "-1") == 0 ? NO_LIMIT
	                                                                       : strtoll(word, NULL, 10);
}

static inline const char *get(const char *cgroup, const char *file)
{
	AUTO_FREE char *path = cgroup_file(cgroup, file);

	return word_at(path);
}

static inline int64_t quota_us_of(const char *cgroup)
{
	return number_in(get(cgroup, by_version("cpu.cfs_quota_us", "cpu.max")));
}

static inline int64_t memory_limit_of(const char *cgroup)
{
	return number_in(get(cgroup, by_version("memory.limit_in_bytes", "memory.max")));
}

static inline int64_t weight_of(const char *cgroup)
{
	return number_in(get(cgroup, by_version("cpu.shares", "cpu.weight")));
}

static inline void set_memory_limit(const char *cgroup, int64_t mib)
{
	put(cgroup, by_version("memory.limit_in_bytes", "memory.max"), "%" PRId64, mib * MIB);
}

static inline void set_memory(const char *cgroup, int64_t anon_mib, int64_t cache_mib, int64_t kernel_mib)
{
	const char *prefix = by_version("total_", "");

	put(cgroup, "memory.stat",
	    "kernel %" PRId64 "\nslab_reclaimable 0\n%sinactive_anon %" PRId64
	    "\n%sactive_anon 0\n%sinactive_file %" PRId64 "\n%sactive_file 0\n%sunevictable 0\n",
	    kernel_mib * MIB, prefix, anon_mib * MIB, prefix, prefix, cache_mib * MIB, prefix, prefix);
	put(cgroup, by_version("memory.usage_in_bytes", "memory.current"), "%" PRId64,
	    (anon_mib + cache_mib + kernel_mib) * MIB);
}

static inline void set_cpu_counter(const char *cgroup, int64_t ns)
{
	if (fake.v2)
		put(cgroup, "cpu.stat", "usage_usec %" PRId64 "\nthrottled_usec 0\n", ns / NS_PER_US);
	else
		put(cgroup, "cpuacct.usage", "%" PRId64, ns);
}

static inline void set_process(const char *cgroup, pid_t id)
{
	put(cgroup, "cgroup.procs", "%d\n", id);
	put(cgroup, by_version("tasks", "cgroup.threads"), "%d\n", id);
}

/* With the values that the kubelet gives a BestEffort pod. */
static inline void make_cgroup(const char *cgroup)
{
	put(cgroup, "cpu.idle", "0");
	put(cgroup, by_version("cpu.shares", "cpu.weight"), "%s", by_version("2", "1"));
	put(cgroup, by_version("cpu.cfs_quota_us", "cpu.max"), "%s", by_version("-1", "max 100000"));
	if (!fake.v2)
		put(cgroup, "cpu.cfs_period_us", "100000");
	put(cgroup, by_version("memory.limit_in_bytes", "memory.max"), "%s", by_version("-1", "max"));
	put(cgroup, by_version("cpu.cfs_burst_us", "cpu.max.burst"), "0");
	put(cgroup, "pids.max", "max");
	if (fake.v2) {
		put(cgroup, "memory.min", "0");
		put(cgroup, "memory.low", "0");
		put(cgroup, "memory.high", "max");
	}
	put(cgroup, "cpuset.cpus", "0-%d", FAKE_CPUS - 1);
	put(cgroup, by_version("cpuset.effective_cpus", "cpuset.cpus.effective"), "0-%d", FAKE_CPUS - 1);
	put(cgroup, "cgroup.procs", "\n");
	put(cgroup, by_version("tasks", "cgroup.threads"), "\n");
	set_cpu_counter(cgroup, 0);
	set_memory(cgroup, 0, 0, 0);
}

static inline void remove_cgroup(const char *cgroup)
{
	static const char *const one_of_each[] = { "cpu.x", "cpuacct.x", "cpuset.x", "memory.x", "pids.x" };

	for (size_t i = 0; i < ARRAY_LEN(one_of_each); i++) {
		AUTO_FREE char *path = cgroup_file(cgroup, one_of_each[i]);

		*strrchr(path, '/') = '\0';
		scratch_remove(path);
	}
}

/* `used_mib` is of the memory that hugepages leave. */
static inline void set_meminfo(int64_t used_mib, int64_t huge_mib)
{
	int64_t free_kib = (FAKE_MIB - huge_mib - used_mib) * 1024;
	AUTO_FREE char *text = xasprintf("MemTotal: %d kB\nMemFree: %" PRId64 " kB\nMemAvailable: %" PRId64
	                                 " kB\nHugetlb: %" PRId64 " kB\n",
	                                 FAKE_MIB * 1024, free_kib, free_kib, huge_mib * 1024);

	put_host("proc/meminfo", text);
}

static inline void set_busy_counter(int64_t ns)
{
	AUTO_FREE char *text = xasprintf("cpu  %" PRId64 " 0 0 0 0 0 0 0 0 0\n", ns / (10 * NS_PER_MS));

	put_host("proc/stat", text);
}

/* v1 refuses a quota above the nearest limited ancestor's, or below a child's. */
static inline bool v1_takes_quota(const char *file, int64_t us)
{
	AUTO_FREE char *dir = xstrdup(file);

	*strrchr(dir, '/') = '\0';
	AUTO_DIR DIR *children = dir_open(AT_FDCWD, dir);
	for (const char *name; (name = dir_next_dir(children));) {
		AUTO_FREE char *path = xasprintf("%s/%s/cpu.cfs_quota_us", dir, name);
		int64_t child_us = number_in(word_at(path));

		if (child_us != NO_LIMIT && child_us > us)
			return false;
	}
	for (char *slash; us != NO_LIMIT && (slash = strrchr(dir, '/'));) {
		*slash = '\0';
		AUTO_FREE char *path = xasprintf("%s/cpu.cfs_quota_us", dir);
		if (number_in(word_at(path)) < us)
			return false;
	}
	return true;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int fd, const void *data, size_t len)
{
	char link[32], path[512] = "", text[64] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (!fake.dir || readlink(link, path, sizeof(path) - 1) < 0 || !strstr(path, "/cgroup/"))
		return syscall(SYS_write, fd, data, len);
	const char *file = strrchr(path, '/') + 1;
	memcpy(text, data, MIN(len, sizeof(text) - 1));
	fake.writes++;
	if (strcmp(file, "cpu.cfs_quota_us") == 0 && !v1_takes_quota(path, number_in(text)))
		fail_msg("the kernel would refuse %s in %s", text, path);
	ssize_t written = syscall(SYS_write, fd, data, len);
	if (strcmp(file, "cpu.max") == 0)
		syscall(SYS_write, fd, " 100000", 7);
	return written;
}

static inline void fake_node_make(bool v2)
{
	fake = (__typeof__(fake)){ v2, .now_ns = 1000000 * NS_PER_S };
	assert_int_equal(scratch_setup((void **)&fake.dir), 0);
	if (v2)
		put(".", "cgroup.controllers", "cpuset cpu memory pids");
	make_cgroup(KUBEPODS);
	make_cgroup(BURSTABLE);
	make_cgroup(BEST_EFFORT);
	set_meminfo(100, 0);
	set_busy_counter(0);
	put_host("proc/cpuinfo", "");
	put_host("sys/devices/system/cpu/online", "0-3");
	for (int cpu = 0; cpu < FAKE_CPUS; cpu++) {
		AUTO_FREE char *list = xasprintf("%d", cpu);

		scratch_write(list, "%s/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", fake.dir,
		              cpu);
		scratch_write("0", "%s/sys/devices/system/cpu/cpu%d/topology/physical_package_id", fake.dir,
		              cpu);
	}
	put_host("kubelet/cpu_manager_state", "{\"policyName\": \"none\"}");
}

static inline void fake_node_remove(void)
{
	scratch_remove(fake.dir);
	free(TAKE(fake.dir));
}

/* Two entries of a table of tests. The program defines set_up_v1, set_up_v2 and tear_down. */
#define on_v1_and_v2(test)                                                                                   \
	{ #test " on v1", test, set_up_v1, tear_down },                                                      \
	{                                                                                                    \
#test " on v2", test, set_up_v2, tear_down                                                   \
	}
