#include "host/proc.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timestamp.h"
#include "host/cgroup_usage.h"

/* USER_HZ is 100 on every architecture that Kubernetes runs on. */
#define NS_PER_TICK (10 * NS_PER_MS)
#define MAX_ZONEINFO_BYTES (16 << 20)

int procfs_open(const char *mount, struct procfs *out, struct err *err)
{
	struct procfs proc = { open(mount, O_PATH | O_DIRECTORY | O_CLOEXEC), -1, -1, -1 };

	if (proc.dir < 0 || (proc.stat = openat(proc.dir, "stat", O_RDONLY | O_CLOEXEC)) < 0 ||
	    (proc.meminfo = openat(proc.dir, "meminfo", O_RDONLY | O_CLOEXEC)) < 0) {
		procfs_close(&proc);
		return err_sys(err, "open stat and meminfo in %s", mount);
	}
	proc.arcstats = openat(proc.dir, "spl/kstat/zfs/arcstats", O_RDONLY | O_CLOEXEC);
	*out = proc;
	return 0;
}

void procfs_close(struct procfs *proc)
{
	fd_drop(&proc->dir);
	fd_drop(&proc->stat);
	fd_drop(&proc->meminfo);
	fd_drop(&proc->arcstats);
}

static bool take_count(struct str *text, int64_t *out)
{
	struct str word;

	return str_word(text, &word) && str_to_int(word, out) && *out >= 0;
}

bool proc_stat_parse(struct str text, struct host_cpu *out)
{
	struct host_cpu cpu = { 0 };
	/* user, nice, system, idle, iowait, irq, softirq, steal; guest time is already in user and nice */
	int64_t *const sums[] = { &cpu.busy_ns, &cpu.busy_ns, &cpu.busy_ns, &cpu.idle_ns,
		                  &cpu.idle_ns, &cpu.busy_ns, &cpu.busy_ns, &cpu.steal_ns };

	if (!str_skip(&text, "cpu "))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(sums); i++) {
		int64_t ticks;
		if (!take_count(&text, &ticks))
			return false;
		/* Hundreds of CPUs pass 2^63 ns within a year; differences stay right when the sum wraps. */
		*sums[i] = (int64_t)(((uint64_t)*sums[i] + (uint64_t)ticks * NS_PER_TICK) & INT64_MAX);
	}
	*out = cpu;
	return true;
}

/* Hugetlb sums the pools of every page size. Before Linux 4.16 only the default size is given. */
static int64_t hugepages_kib(struct str text)
{
	int64_t kib;
	int64_t pages;

	if (stat_field(text, "Hugetlb:", &kib))
		return kib;
	if (stat_field(text, "HugePages_Total:", &pages) && stat_field(text, "Hugepagesize:", &kib))
		return mul_saturating(pages, kib);
	return 0;
}

/* The lines are "NAME TYPE VALUE". The cache does not shrink below c_min. */
int64_t proc_arcstats_reclaimable_bytes(struct str text)
{
	int64_t size_bytes = 0;
	int64_t least_bytes = INT64_MAX;

	for (struct str line, name, type, value; str_next(&text, '\n', &line);) {
		int64_t bytes;

		if (!str_word(&line, &name) || !str_word(&line, &type) || !str_word(&line, &value) ||
		    !str_to_int(value, &bytes) || bytes < 0)
			continue;
		size_bytes = str_is(name, "size") ? bytes : size_bytes;
		least_bytes = str_is(name, "c_min") ? bytes : least_bytes;
	}
	return MAX(size_bytes - least_bytes, 0);
}

bool proc_meminfo_parse(struct str text, struct host_memory *out)
{
	int64_t total_kib;
	int64_t free_kib;
	int64_t available_kib;

	if (!stat_field(text, "MemTotal:", &total_kib) || !stat_field(text, "MemFree:", &free_kib) ||
	    !stat_field(text, "MemAvailable:", &available_kib) || total_kib == 0 ||
	    total_kib > INT64_MAX / 1024)
		return false;
	int64_t huge_kib = MIN(hugepages_kib(text), total_kib - 1);
	total_kib -= huge_kib;
	*out = (struct host_memory){
		.hugepages_bytes = huge_kib * 1024,
		.total_bytes = total_kib * 1024,
		.used_bytes = MAX(total_kib - available_kib, 0) * 1024,
		.with_cache_bytes = MAX(total_kib - free_kib, 0) * 1024,
	};
	return true;
}

/* The sum of every zone's "count:" for every CPU. */
int64_t proc_zoneinfo_listed_pages(struct str text)
{
	int64_t pages = 0, count;
	struct str line;

	while (str_next(&text, '\n', &line)) {
		line = str_trim(line);
		if (str_skip(&line, "count:") && str_to_int(str_trim(line), &count))
			pages = add_saturating(pages, count);
	}
	return pages;
}

int64_t proc_listed_bytes(const struct procfs *proc)
{
	AUTO_BUF struct buf zoneinfo = BUF(MAX_ZONEINFO_BYTES);
	struct err err;

	if (file_read(proc->dir, "zoneinfo", &zoneinfo, &err) < 0)
		return -1;
	return mul_saturating(proc_zoneinfo_listed_pages(buf_str(&zoneinfo)), sysconf(_SC_PAGESIZE));
}

int proc_cpu(const struct procfs *proc, struct host_cpu *out, struct err *err)
{
	struct str text = { 0 };
	char space[256];
	int r = fd_peek(proc->stat, space, sizeof(space), &text, NULL);

	if (r < 0 || !proc_stat_parse(text, out))
		return err_set(err, r < 0 ? -r : EINVAL, "/proc/stat: %s",
		               r < 0 ? strerror(-r) : "malformed");
	return 0;
}

int proc_memory(const struct procfs *proc, struct host_memory *out, struct err *err)
{
	struct str text = { 0 };
	char space[8192];
	int r = fd_peek(proc->meminfo, space, sizeof(space), &text, NULL);

	if (r < 0 || !proc_meminfo_parse(text, out))
		return err_set(err, r < 0 ? -r : EINVAL, "/proc/meminfo: %s",
		               r < 0 ? strerror(-r) : "malformed");
	if (proc->arcstats >= 0 && fd_peek(proc->arcstats, space, sizeof(space), &text, NULL) == 0)
		out->used_bytes = MAX(out->used_bytes - proc_arcstats_reclaimable_bytes(text), 0);
	return 0;
}

int proc_pressure(const struct procfs *proc, enum pressure_resource resource, struct pressure *out,
                  struct err *err)
{
	static const char *const files[] = { "pressure/cpu", "pressure/memory", "pressure/io" };
	char space[PRESSURE_TEXT_SIZE];
	struct str text = { 0 };
	int r = file_peek(proc->dir, files[resource], space, sizeof(space), &text, err);

	if (r < 0)
		return r;
	return pressure_parse(text, out) ? 0 : err_set(err, EINVAL, "/proc/%s is malformed", files[resource]);
}

#define PROC_PATH(pid, file) proc_path((char[48]){ 0 }, 48, pid, file)

static const char *proc_path(char *space, size_t size, pid_t pid, const char *file)
{
	snprintf(space, size, "%d/%s", pid, file);
	return space;
}

/* The state follows the thread's name, which is in brackets and may hold any character. */
bool proc_thread_stat_says_runnable(struct str text)
{
	const char *end = text.len ? memrchr(text.at, ')', text.len) : NULL;

	return end && str_starts((struct str){ end, text.len - (size_t)(end - text.at) }, ") R");
}

bool proc_thread_is_runnable(const struct procfs *proc, pid_t thread)
{
	struct str text = { 0 };
	char space[128];

	file_peek(proc->dir, PROC_PATH(thread, "stat"), space, sizeof(space), &text, NULL);
	return proc_thread_stat_says_runnable(text);
}

int proc_thread_times(const struct procfs *proc, pid_t thread, int64_t *run_ns, int64_t *wait_ns)
{
	struct str text = { 0 };
	char space[80];
	int r = file_peek(proc->dir, PROC_PATH(thread, "schedstat"), space, sizeof(space), &text, NULL);

	if (r < 0)
		return r;
	return take_count(&text, run_ns) && take_count(&text, wait_ns) ? 0 : -EINVAL;
}

int proc_get_oom_score(const struct procfs *proc, pid_t process, int64_t *adjustment)
{
	return file_read_int(proc->dir, PROC_PATH(process, "oom_score_adj"), adjustment, NULL);
}

int proc_set_oom_score(const struct procfs *proc, pid_t process, int64_t adjustment, struct err *err)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, adjustment);
	return file_write(proc->dir, PROC_PATH(process, "oom_score_adj"), text, err);
}

int proc_mountinfo(const struct procfs *proc, pid_t process, struct buf *out)
{
	return file_read(proc->dir, PROC_PATH(process, "mountinfo"), out, NULL);
}
