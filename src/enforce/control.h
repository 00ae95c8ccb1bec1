/* The controls: everything that Gleaner sets on a batch cgroup. docs/architecture.md says how to add one. */
#pragma once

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
	CONTROLS,
};

/* In the kernel's unit. */
struct control_value {
	int64_t value;
	int64_t period_us; /* of a quota */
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
};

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
