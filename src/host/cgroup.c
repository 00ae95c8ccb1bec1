#include "host/cgroup.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const struct {
	enum cgroup_ctrl ctrl;
	const char *v1, *v2;
} knobs[KNOB_COUNT] = {
	[KNOB_CPU_IDLE] = { CTRL_CPU, "cpu.idle", "cpu.idle" },
	[KNOB_CPU_WEIGHT] = { CTRL_CPU, "cpu.shares", "cpu.weight" },
	[KNOB_CPU_QUOTA] = { CTRL_CPU, "cpu.cfs_quota_us", "cpu.max" },
	[KNOB_CPU_PERIOD] = { CTRL_CPU, "cpu.cfs_period_us", NULL },
	[KNOB_CPU_BURST] = { CTRL_CPU, "cpu.cfs_burst_us", "cpu.max.burst" },
	[KNOB_CPU_STAT] = { CTRL_CPU, "cpu.stat", "cpu.stat" },
	[KNOB_CPU_USAGE] = { CTRL_CPUACCT, "cpuacct.usage", "cpu.stat" },
	[KNOB_CPUSET] = { CTRL_CPUSET, "cpuset.cpus", "cpuset.cpus" },
	[KNOB_CPUSET_EFFECTIVE] = { CTRL_CPUSET, "cpuset.effective_cpus", "cpuset.cpus.effective" },
	[KNOB_MEMORY_LIMIT] = { CTRL_MEMORY, "memory.limit_in_bytes", "memory.max" },
	[KNOB_MEMORY_HIGH] = { CTRL_MEMORY, NULL, "memory.high" },
	[KNOB_MEMORY_MIN] = { CTRL_MEMORY, NULL, "memory.min" },
	[KNOB_MEMORY_CHARGED] = { CTRL_MEMORY, "memory.usage_in_bytes", "memory.current" },
	[KNOB_MEMORY_STAT] = { CTRL_MEMORY, "memory.stat", "memory.stat" },
	[KNOB_CPU_PRESSURE] = { CTRL_PRESSURE, "cpu.pressure", "cpu.pressure" },
	[KNOB_MEMORY_PRESSURE] = { CTRL_PRESSURE, "memory.pressure", "memory.pressure" },
	[KNOB_IO_PRESSURE] = { CTRL_PRESSURE, "io.pressure", "io.pressure" },
	[KNOB_THREADS] = { CTRL_CPU, "tasks", "cgroup.threads" },
	[KNOB_PROCESSES] = { CTRL_CPU, "cgroup.procs", "cgroup.procs" },
	[KNOB_KILL] = { CTRL_CPU, NULL, "cgroup.kill" },
	[KNOB_MEMORY_LOW] = { CTRL_MEMORY, NULL, "memory.low" },
	[KNOB_PIDS_MAX] = { CTRL_PIDS, "pids.max", "pids.max" },
	[KNOB_PIDS_CURRENT] = { CTRL_PIDS, "pids.current", "pids.current" },
	[KNOB_IO_WEIGHT] = { CTRL_IO, NULL, "io.weight" },
	[KNOB_IO_BFQ_WEIGHT] = { CTRL_IO, "blkio.bfq.weight_device", "io.bfq.weight" },
	[KNOB_IO_PRIO_CLASS] = { CTRL_IO, "blkio.prio.class", "io.prio.class" },
	[KNOB_IO_MAX] = { CTRL_IO, NULL, "io.max" },
	[KNOB_IO_READ_BPS] = { CTRL_IO, "blkio.throttle.read_bps_device", NULL },
	[KNOB_IO_WRITE_BPS] = { CTRL_IO, "blkio.throttle.write_bps_device", NULL },
	[KNOB_IO_READ_IOPS] = { CTRL_IO, "blkio.throttle.read_iops_device", NULL },
	[KNOB_IO_WRITE_IOPS] = { CTRL_IO, "blkio.throttle.write_iops_device", NULL },
	[KNOB_IO_COST_QOS] = { CTRL_IO, NULL, "io.cost.qos" },
	[KNOB_IO_COST_MODEL] = { CTRL_IO, NULL, "io.cost.model" },
};

static const char *const v1_directories[CTRL_COUNT] = {
	[CTRL_CPU] = "cpu",       [CTRL_CPUACCT] = "cpuacct",       [CTRL_CPUSET] = "cpuset",
	[CTRL_MEMORY] = "memory", [CTRL_PRESSURE] = "unified",      [CTRL_IO] = "blkio",
	[CTRL_PIDS] = "pids",     [CTRL_PERF_EVENT] = "perf_event",
};

enum {
	FILE_PATH_SIZE = CGROUP_PATH_SIZE + 256
};

const char *cgroup_mode_name(enum cgroup_mode mode)
{
	static const char *const names[] = {
		[CGROUP_V1] = "v1", [CGROUP_HYBRID] = "hybrid", [CGROUP_V2] = "v2"
	};

	return names[mode];
}

int cgroupfs_open(const char *mount, struct cgroupfs *out, struct err *err)
{
	AUTO_FD int top = open(mount, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct cgroupfs fs = { 0 };

	if (top < 0)
		return err_sys(err, "open %s", mount);
	bool unified = faccessat(top, "cgroup.controllers", F_OK, 0) == 0;
	for (int ctrl = 0; ctrl < CTRL_COUNT; ctrl++) {
		fs.fd[ctrl] =
			openat(top, unified ? "." : v1_directories[ctrl], O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (fs.fd[ctrl] >= 0)
			fs.mount[ctrl] =
				unified ? xstrdup(mount) : xasprintf("%s/%s", mount, v1_directories[ctrl]);
	}
	if (fs.fd[CTRL_CPU] < 0) {
		cgroupfs_close(&fs);
		return err_set(err, ENOENT, "%s holds neither cgroup v2 nor v1's cpu controller", mount);
	}
	fs.mode = fs.fd[CTRL_PRESSURE] >= 0 ? CGROUP_HYBRID : CGROUP_V1;
	if (unified)
		fs.mode = CGROUP_V2;
	*out = fs;
	return 0;
}

void cgroupfs_close(struct cgroupfs *fs)
{
	for (int ctrl = 0; ctrl < CTRL_COUNT; ctrl++) {
		if (fs->mount[ctrl])
			fd_drop(&fs->fd[ctrl]);
		free(TAKE(fs->mount[ctrl]));
	}
}

/* "a/b", or "" if it does not fit or `a` is "": no file has that name. */
static const char *join(char *space, size_t size, const char *a, const char *b)
{
	size_t a_len = strlen(a);
	size_t b_len = strlen(b);

	space[0] = '\0';
	if (a_len && a_len + b_len + 2 <= size) {
		memcpy(space, a, a_len + 1);
		space[a_len] = '/';
		memcpy(space + a_len + 1, b, b_len + 1);
	}
	return space;
}

struct cgroup cgroup_child(struct cgroup parent, const char *name, char space[CGROUP_PATH_SIZE])
{
	struct str path = str_of(join(space, CGROUP_PATH_SIZE, parent.path, name));

	if (str_skip(&path, "./"))
		str_copy(space, CGROUP_PATH_SIZE, path);
	return (struct cgroup){ parent.fs, space };
}

struct cgroup cgroup_parent(struct cgroup child, char space[CGROUP_PATH_SIZE])
{
	const char *slash = strrchr(child.path, '/');
	size_t len = slash ? MIN((size_t)(slash - child.path), CGROUP_PATH_SIZE - 1) : 1;

	memmove(space, slash ? child.path : ".", len);
	space[len] = '\0';
	return (struct cgroup){ child.fs, space };
}

bool cgroup_is_root(struct cgroup cg)
{
	return strcmp(cg.path, ".") == 0;
}

bool cgroup_is_leaf(struct cgroup cg)
{
	struct stat info;

	/* A directory has two links of its own, and one from each child. */
	return fstatat(cg.fs->fd[CTRL_CPU], cg.path, &info, 0) == 0 && info.st_nlink == 2;
}

DIR *cgroup_list(struct cgroup cg, enum cgroup_ctrl ctrl)
{
	return dir_open(cg.fs->fd[ctrl], cg.path);
}

bool cgroup_gone(int result)
{
	return result == -ENOENT || result == -ENODEV;
}

const char *knob_file(const struct cgroupfs *fs, enum knob knob)
{
	if (fs->fd[knobs[knob].ctrl] < 0)
		return NULL;
	return fs->mode == CGROUP_V2 ? knobs[knob].v2 : knobs[knob].v1;
}

/* The directory that `path` is relative to, or a negative errno. */
static int locate(struct cgroup cg, enum knob knob, char path[FILE_PATH_SIZE], struct err *err)
{
	const char *file = knob_file(cg.fs, knob);

	if (!file)
		return err_set(err, EOPNOTSUPP, "this host's cgroups have no %s",
		               knobs[knob].v1 ?: knobs[knob].v2);
	join(path, FILE_PATH_SIZE, cg.path, file);
	return cg.fs->fd[knobs[knob].ctrl];
}

int knob_open(struct cgroup cg, enum knob knob, struct err *err)
{
	char path[FILE_PATH_SIZE];
	int dir = locate(cg, knob, path, err);

	if (dir < 0)
		return dir;
	int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? err_sys(err, "open %s", path) : fd;
}

int knob_peek(struct cgroup cg, enum knob knob, char *space, size_t size, struct str *out, struct err *err)
{
	char path[FILE_PATH_SIZE];
	int dir = locate(cg, knob, path, err);

	return dir < 0 ? dir : file_peek(dir, path, space, size, out, err);
}

int knob_read_int(struct cgroup cg, enum knob knob, int64_t *out, struct err *err)
{
	char path[FILE_PATH_SIZE];
	int dir = locate(cg, knob, path, err);

	return dir < 0 ? dir : file_read_int(dir, path, out, err);
}

int knob_write(struct cgroup cg, enum knob knob, const char *text, struct err *err)
{
	char path[FILE_PATH_SIZE];
	int dir = locate(cg, knob, path, err);

	if (dir < 0)
		return dir;
	return cg.fs->read_only ? 0 : file_write(dir, path, text, err);
}

int knob_write_int(struct cgroup cg, enum knob knob, int64_t value, struct err *err)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, value);
	return knob_write(cg, knob, text, err);
}

static int open_for_note(struct cgroup cg, const char *name, char *attribute, size_t size)
{
	snprintf(attribute, size, "user.gleaner.%s", name);
	return openat(cg.fs->fd[CTRL_CPU], cg.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int cgroup_note_read(struct cgroup cg, const char *name, char *text, size_t size)
{
	char attribute[64];
	AUTO_FD int fd = open_for_note(cg, name, attribute, sizeof(attribute));
	ssize_t len = fd < 0 ? -1 : fgetxattr(fd, attribute, text, size - 1);

	if (len < 0)
		return -errno;
	text[len] = '\0';
	return 0;
}

int cgroup_note_write(struct cgroup cg, const char *name, const char *text)
{
	char attribute[64];
	AUTO_FD int fd = open_for_note(cg, name, attribute, sizeof(attribute));

	if (cg.fs->read_only)
		return 0;
	if (fd < 0 ||
	    (text ? fsetxattr(fd, attribute, text, strlen(text), 0) : fremovexattr(fd, attribute)) < 0)
		return -errno;
	return 0;
}
