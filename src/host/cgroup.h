/* Cgroups of v1, v2 and hybrid hosts: where they are mounted, and their files. */
#pragma once

#include "base/file.h"
#include "base/mem.h"

enum cgroup_mode {
	CGROUP_V1,
	CGROUP_HYBRID, /* v1 controllers, and a v2 hierarchy that has only pressure */
	CGROUP_V2,
};

/* "v1", "hybrid" or "v2". */
const char *cgroup_mode_name(enum cgroup_mode mode);

enum cgroup_ctrl {
	CTRL_CPU,
	CTRL_CPUACCT,
	CTRL_CPUSET,
	CTRL_MEMORY,
	CTRL_PRESSURE,
	CTRL_IO,
	CTRL_PIDS,
	CTRL_PERF_EVENT,
	CTRL_COUNT,
};

struct cgroupfs {
	enum cgroup_mode mode;
	int fd[CTRL_COUNT];      /* the root of each controller's hierarchy, or -1 */
	char *mount[CTRL_COUNT]; /* its path, or NULL */
	bool read_only;          /* every write succeeds and changes nothing: a dry run */
};

/* `mount` is "/sys/fs/cgroup" or where that is mounted. Only the cpu controller must be there. */
int cgroupfs_open(const char *mount, struct cgroupfs *out, struct err *err);
void cgroupfs_close(struct cgroupfs *fs);

enum {
	CGROUP_PATH_SIZE = 768
};

/* One path in every hierarchy. It holds no descriptor, and does not own the path. */
struct cgroup {
	const struct cgroupfs *fs;
	const char *path; /* from the root, with no leading slash; "." is the root */
};

/* The child `name`, with its path in `space`. If that is too long, it is a cgroup that does not exist. */
struct cgroup cgroup_child(struct cgroup parent, const char *name, char space[CGROUP_PATH_SIZE]);
/* Likewise. The parent of the root is the root. */
struct cgroup cgroup_parent(struct cgroup child, char space[CGROUP_PATH_SIZE]);
bool cgroup_is_root(struct cgroup cg);

/* Far cheaper than a listing, which has to pass over every control file. */
bool cgroup_is_leaf(struct cgroup cg);
/* For dir_next_dir. NULL, with errno set, on failure. */
DIR *cgroup_list(struct cgroup cg, enum cgroup_ctrl ctrl);
/* Whether a result says that the cgroup has been removed, which is routine. */
bool cgroup_gone(int result);

enum knob {
	KNOB_CPU_IDLE,
	KNOB_CPU_WEIGHT,
	KNOB_CPU_QUOTA,
	KNOB_CPU_PERIOD,
	KNOB_CPU_BURST,
	KNOB_CPU_STAT,
	KNOB_CPU_USAGE,
	KNOB_CPUSET,
	KNOB_CPUSET_EFFECTIVE,
	KNOB_MEMORY_LIMIT,
	KNOB_MEMORY_HIGH,
	KNOB_MEMORY_MIN,
	KNOB_MEMORY_CHARGED,
	KNOB_MEMORY_STAT,
	KNOB_CPU_PRESSURE,
	KNOB_MEMORY_PRESSURE,
	KNOB_IO_PRESSURE,
	KNOB_THREADS,
	KNOB_PROCESSES,
	KNOB_KILL,
	KNOB_MEMORY_LOW,
	KNOB_PIDS_MAX,
	KNOB_PIDS_CURRENT,
	KNOB_IO_WEIGHT,
	KNOB_IO_BFQ_WEIGHT,
	KNOB_IO_PRIO_CLASS,
	KNOB_IO_MAX,
	KNOB_IO_READ_BPS,
	KNOB_IO_WRITE_BPS,
	KNOB_IO_READ_IOPS,
	KNOB_IO_WRITE_IOPS,
	KNOB_IO_COST_QOS,
	KNOB_IO_COST_MODEL,
	KNOB_COUNT,
};

/* Its file's name on this host, or NULL. */
const char *knob_file(const struct cgroupfs *fs, enum knob knob);
/* A descriptor to keep for fd_peek, or a negative errno. */
int knob_open(struct cgroup cg, enum knob knob, struct err *err);
int knob_peek(struct cgroup cg, enum knob knob, char *space, size_t size, struct str *out, struct err *err);
int knob_read_int(struct cgroup cg, enum knob knob, int64_t *out, struct err *err);
int knob_write(struct cgroup cg, enum knob knob, const char *text, struct err *err);
int knob_write_int(struct cgroup cg, enum knob knob, int64_t value, struct err *err);

/*
 * A note on a cgroup: an extended attribute, user.gleaner.NAME, which outlives the agent and dies with
 * the cgroup. Needs Linux 5.7; before that, -EOPNOTSUPP. Reading one that is not there gives -ENODATA.
 */
int cgroup_note_read(struct cgroup cg, const char *name, char *text, size_t size);
/* NULL removes it. */
int cgroup_note_write(struct cgroup cg, const char *name, const char *text);
