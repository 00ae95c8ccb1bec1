/* The controls: everything that Gleaner sets on a pod's cgroups. docs/architecture.md says how to add one. */
#pragma once

#include "enforce/control_value.h"
#include "enforce/memory_limit.h"
#include "host/kernel.h"
#include "policy/desired.h"

/* In the order in which the kernel needs them written. */
enum control_id {
	CONTROL_MEMORY_LIMIT,
	CONTROL_CPU_IDLE,
	CONTROL_CPU_WEIGHT,
	CONTROL_CPU_QUOTA,
	CONTROL_THREAD_CLASS,
	CONTROL_OOM_SCORE,
	CONTROL_IO_PRIORITY,
	CONTROL_PIDS_LIMIT,
	CONTROL_MEMORY_MIN,
	CONTROL_MEMORY_LOW,
	CONTROL_MEMORY_HIGH,
	CONTROL_SERVICE_QUOTA,
	CONTROL_CPU_BURST,
	CONTROL_CPUSET,
	CONTROL_SERVICE_OOM_SCORE,
	CONTROL_CACHE_GROUP,
	CONTROL_CORE_GROUP,
	CONTROLS,
};

enum control_scope {
	FOR_BATCH,
	FOR_SERVICES,
	FOR_ALL,
};

/* What becomes of the value that the kubelet or the runtime had left in an optional control's file. */
enum original {
	ORIGINAL_REPLACED, /* until the undo */
	ORIGINAL_CEILING,  /* likewise, but ours may not be above it */
	ORIGINAL_SCALED,   /* the rule gives the undo too. Where there was no limit, none is set. */
};

struct control {
	const char *name; /* in `status` */
	control_rule *rule;
	bool (*supported)(const struct kernel_features *kernel); /* NULL: on every kernel */
	/* From the rule's unit to the kernel's. NULL if they are the same. */
	int64_t (*to_kernel)(int64_t value, struct control_value current);
	/* NULL for a value that each process has: `write` then compares them one by one. */
	int (*read)(struct cgroup cg, struct control_value *out, struct err *err);
	/* Returns whether it changed anything, or a negative errno. */
	int (*write)(struct cgroup cg, const struct procfs *proc, int64_t value, struct err *err);
	/* Whether writing this value could keep the caller waiting. NULL: never. */
	bool (*may_block)(struct cgroup cg, int64_t value);
	enum knob knobs[2]; /* the files that hold it, if it has `read` */
	bool nested;        /* on v1 no child's may exceed its parent's */
	bool read_back;     /* the runtime writes it, and fails if it then reads another value */
	const char *needs;  /* what a host lacks where it is not supported */
	enum control_scope scope;

	/* It is undone only on a pod that it has been set on. A note on the pod's cgroup remembers that. */
	bool optional;
	enum original original;
	bool set_by_koordlet; /* under Koordinator, a value that is found there is not the kubelet's */

	/* Instead of `read` and `write`, for text in knobs[0]: gives what to write, or NULL. That may block.
	 */
	int (*text_to_write)(struct cgroup cg, struct desired desired, char **out, struct err *err);
	/* Instead of `write`, for a group that each process is in. Returns as that does. */
	int (*assign)(struct cgroup cg, const struct procfs *proc, struct process_groups *groups,
	              struct desired desired, struct err *err);
};

static inline bool control_is_in_file(const struct control *control)
{
	return control->read || control->text_to_write;
}

static inline bool control_is_supported(const struct control *control, const struct kernel_features *kernel)
{
	return !control->supported || control->supported(kernel);
}

extern const struct control controls[CONTROLS];

/* The value to write, in the kernel's unit; the current one if that is right already. */
int64_t control_target(const struct control *control, struct desired desired, struct control_value current);
/* Writes a value in the kernel's unit. On a read-only cgroupfs it changes nothing, and returns 0. */
int control_write(const struct control *control, struct cgroup cg, const struct procfs *proc, int64_t value,
                  struct err *err);
/* Gives one cgroup a value in the rule's unit, unless it has it. Returns as `write` does. */
int control_set(enum control_id id, struct cgroup cg, const struct procfs *proc, int64_t value,
                struct err *err);
/* A bit for each control whose value this file of a cgroup holds. */
unsigned controls_in_file(const struct cgroupfs *fs, const char *file);
