#include "host/run_origin.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/process.h"

/* A file that the cgroup lacks, or that says "max", is no limit. */
static int64_t limit_in(const struct cgroupfs *fs, enum cgroup_ctrl ctrl, const char *path, const char *name)
{
	AUTO_FREE char *file = xasprintf("%s/%s", path, name);
	int64_t value;

	return file_read_int(fs->fd[ctrl], file, &value, NULL) == 0 ? value : NO_LIMIT;
}

static bool has_text(const struct cgroupfs *fs, const char *path, const char *name)
{
	AUTO_FREE char *file = xasprintf("%s/%s", path, name);
	struct str text = { 0 };
	char space[32];

	return file_peek(fs->fd[CTRL_CPU], file, space, sizeof(space), &text, NULL) == 0 && text.len;
}

/* Gives "a", then "a/b", then "a/b/c". Start with `*level` NULL; it is freed here. */
static bool next_level(const char *path, char **level)
{
	size_t done = *level ? strlen(*level) : 0;

	free(TAKE(*level));
	if (!path[done] || strcmp(path, ".") == 0)
		return false;
	*level = str_dup((struct str){ path, (size_t)(strchrnul(path + done + 1, '/') - path) });
	return true;
}

/*
 * By default systemd gives each service 15% of the kernel's tasks, and each user 33%. A limit that large only
 * stops a fork bomb, which a copy does as well.
 */
static bool is_tight(const struct procfs *proc, int64_t tasks)
{
	int64_t pids = INT32_MAX, threads = INT32_MAX;

	if (tasks == NO_LIMIT)
		return false;
	file_read_int(proc->dir, "sys/kernel/pid_max", &pids, NULL);
	file_read_int(proc->dir, "sys/kernel/threads-max", &threads, NULL);
	return tasks < MIN(pids, threads) / 10;
}

/* Notes the memory limits of one cgroup, and returns whether it has any. */
static bool note_memory(struct run_origin *origin, const char *path)
{
	static const char *const others[] = { "memory.high", "memory.swap.max", "memory.memsw.limit_in_bytes",
		                              "memory.soft_limit_in_bytes" };
	int64_t bytes = NO_LIMIT;

	cgroup_get_memory_limit((struct cgroup){ origin->fs, path }, &bytes, NULL);
	origin->least_bytes = MIN(origin->least_bytes, bytes);
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		bytes = MIN(bytes, memory_limit_rounded(limit_in(origin->fs, CTRL_MEMORY, path, others[i])));
	origin->limits_memory |= bytes != NO_LIMIT;
	return bytes != NO_LIMIT;
}

static bool note_quota(struct run_origin *origin, const char *path)
{
	int64_t mcpu = cgroup_quota_mcpu((struct cgroup){ origin->fs, path });

	origin->least_mcpu = MIN(origin->least_mcpu, mcpu);
	return mcpu != NO_LIMIT;
}

static void add_twin(struct run_origin *origin, const char *original)
{
	size_t len = strlen(original);
	char space[CGROUP_PATH_SIZE];
	struct stat info;

	if (fstatat(origin->fs->fd[CTRL_CPU], original, &info, 0) < 0)
		return;
	AUTO_FREE char *name = xasprintf(TWIN_PREFIX "%" PRIu64, (uint64_t)info.st_ino);
	struct twin *twin = VEC_PUSH(&origin->twins);

	twin->original = xstrdup(original);
	twin->path = xstrdup(cgroup_child((struct cgroup){ origin->fs, origin->parent }, name, space).path);
	twin->metered = strncmp(origin->cpuacct, original, len) == 0 && strchr("/", origin->cpuacct[len]);
	if (!twin->metered)
		origin->unshared = "its use of the CPU cannot be read, so the CPU quota holds for it and for "
				   "its runs apart";
	free(origin->parent);
	origin->parent = xstrdup(twin->path);
}

static void read_v2(struct run_origin *origin, const struct procfs *proc)
{
	for (char *level = NULL; next_level(origin->cpu, &level);) {
		int64_t tasks = limit_in(origin->fs, CTRL_CPU, level, "pids.max");
		bool has_quota = note_quota(origin, level);

		origin->least_tasks = MIN(origin->least_tasks, tasks);
		if (note_memory(origin, level) || has_quota || is_tight(proc, tasks))
			add_twin(origin, level);
	}
}

static bool memory_is_apart(const struct cgroupfs *fs)
{
	struct stat cpu, memory;

	return fstat(fs->fd[CTRL_CPU], &cpu) == 0 && fstat(fs->fd[CTRL_MEMORY], &memory) == 0 &&
	       cpu.st_dev != memory.st_dev;
}

static void read_v1(struct run_origin *origin)
{
	for (char *level = NULL; next_level(origin->cpu, &level);)
		if (note_quota(origin, level))
			add_twin(origin, level);
	for (char *level = NULL; next_level(origin->memory, &level);)
		note_memory(origin, level);
	origin->nests_memory = origin->limits_memory && memory_is_apart(origin->fs) &&
	                       limit_in(origin->fs, CTRL_MEMORY, origin->memory, "memory.use_hierarchy") == 1;
	if (origin->limits_memory && !origin->nests_memory)
		origin->unshared = "it does not count the memory of cgroups below it, so each run gets a "
				   "copy of its memory limit, and these add up";
}

int run_origin_read(const struct cgroupfs *fs, const struct procfs *proc, pid_t process,
                    struct run_origin *out, struct err *err)
{
	*out = (struct run_origin){ .fs = fs,
		                    .cpu = process_cgroup(proc, fs, process, "cpu"),
		                    .cpuacct = process_cgroup(proc, fs, process, "cpuacct"),
		                    .memory = process_cgroup(proc, fs, process, "memory"),
		                    .least_mcpu = NO_LIMIT,
		                    .least_bytes = NO_LIMIT,
		                    .least_tasks = NO_LIMIT,
		                    .parent = xstrdup(".") };
	if (!out->cpu || !out->cpuacct || !out->memory)
		return err_set(err, ESRCH, "could not read the cgroups of process %d", process ?: getpid());
	if (strstr(out->cpu, RUN_PREFIX))
		return err_set(err, EALREADY, "already part of a run");

	/* A run that an adopted process starts outlives the adoption, so it goes beside that, under its
	 * twins. */
	const char *adopted = strstr(out->cpu, ADOPTED_PREFIX);
	if (adopted) {
		if (adopted > out->cpu) {
			free(out->parent);
			out->parent = str_dup((struct str){ out->cpu, (size_t)(adopted - out->cpu - 1) });
		}
		str_copy(out->cpu, sizeof("."), STR("."));
	}
	if (fs->mode == CGROUP_V2)
		read_v2(out, proc);
	else
		read_v1(out);
	return 0;
}

void run_origin_free(struct run_origin *origin)
{
	VEC_EACH (twin, &origin->twins) {
		free(twin->original);
		free(twin->path);
	}
	free(origin->twins.at);
	free(origin->cpu);
	free(origin->cpuacct);
	free(origin->memory);
	free(origin->parent);
	*origin = (struct run_origin){ 0 };
}

/* systemd's DevicePolicy= and IPAddressDeny= are such programs. This only asks; it loads nothing. */
static bool has_filter(const struct cgroupfs *fs, const char *path)
{
	static const enum bpf_attach_type filters[] = { BPF_CGROUP_DEVICE, BPF_CGROUP_INET_INGRESS,
		                                        BPF_CGROUP_INET_EGRESS, BPF_CGROUP_INET4_BIND };
	AUTO_FD int fd = openat(fs->fd[CTRL_CPU], path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	for (size_t i = 0; fd >= 0 && i < ARRAY_LEN(filters); i++) {
		uint32_t count = 0;

		if (bpf_prog_query(fd, filters[i], 0, NULL, NULL, &count) == 0 && count)
			return true;
	}
	return false;
}

const char *run_origin_bond(const struct run_origin *origin, bool cpuset_too)
{
	const struct cgroupfs *fs = origin->fs;
	const char *bond = NULL;

	for (char *level = NULL; fs->mode == CGROUP_V2 && next_level(origin->cpu, &level);)
		if (has_text(fs, level, "io.max"))
			bond = "an I/O limit";
		else if (has_filter(fs, level))
			bond = "a device or network filter";
		else if (cpuset_too &&
		         (has_text(fs, level, "cpuset.cpus") || has_text(fs, level, "cpuset.mems")))
			bond = "a cpuset";
	return bond;
}
