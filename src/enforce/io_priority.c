#include "enforce/io_priority.h"

#include <linux/ioprio.h>

#include "host/process.h"
#include "host/threads.h"
#include "policy/disk_settings.h"

#define NOTE "ioprio"
#define KERNEL_VALUE(class, level) ((class) << IO_CLASS_SHIFT | (level))

/* The idle class ignores its level. `ionice -c 3` gives 7 or 0, so another tells our work from the pod's. */
static const int kernel_values[] = {
	[DISK_PRIORITY_NONE] = KERNEL_VALUE(IOPRIO_CLASS_NONE, 0),
	[DISK_PRIORITY_LOW] = KERNEL_VALUE(IOPRIO_CLASS_BE, 7),
	[DISK_PRIORITY_IDLE] = KERNEL_VALUE(IOPRIO_CLASS_IDLE, 6),
};

static bool must_change(int current, enum disk_priority priority)
{
	int class = current >> IO_CLASS_SHIFT;

	if (current == kernel_values[priority])
		return false;
	if (current == kernel_values[DISK_PRIORITY_LOW] || current == kernel_values[DISK_PRIORITY_IDLE])
		return true;
	return priority != DISK_PRIORITY_NONE && (class == IOPRIO_CLASS_NONE || class == IOPRIO_CLASS_BE);
}

static int set_threads(struct cgroup cg, enum disk_priority priority, struct err *err)
{
	pid_list threads = { 0 };
	int result = cgroup_members(cg, KNOB_THREADS, &threads, err);
	bool changed = false;

	VEC_EACH (thread, &threads) {
		int current = thread_io_priority(*thread);
		struct err cause;

		if (current < 0 || !must_change(current, priority))
			continue;
		int r = thread_set_io_priority(*thread, kernel_values[priority], &cause);
		changed |= r == 0;
		if (r < 0 && r != -ESRCH)
			result = err_set(err, cause.code, "%s", cause.text);
	}
	free(threads.at);
	return result < 0 ? result : changed;
}

/* Where the kernel has io.prio.class, it also covers writeback, and no thread can leave it. */
static bool set_class(struct cgroup cg, bool idle)
{
	char space[32];
	struct str now;

	return knob_peek(cg, KNOB_IO_PRIO_CLASS, space, sizeof(space), &now, NULL) == 0 &&
	       str_is(now, "idle") != idle &&
	       knob_write(cg, KNOB_IO_PRIO_CLASS, idle ? "idle" : "no-change", NULL) == 0;
}

int io_priority_set(struct cgroup cg, const struct procfs *proc, int64_t priority, struct err *err)
{
	bool idle = priority == DISK_PRIORITY_IDLE;
	const char *note = idle ? "idle" : "low";
	char noted[8] = "";

	(void)proc;
	/* On a kernel without notes, any thread may be one that we have changed. */
	if (cgroup_note_read(cg, NOTE, noted, sizeof(noted)) == -ENODATA && priority == DISK_PRIORITY_NONE)
		return 0;
	bool changed = (idle || strcmp(noted, "idle") == 0) && set_class(cg, idle);
	if (priority != DISK_PRIORITY_NONE && strcmp(noted, note) != 0)
		cgroup_note_write(cg, NOTE, note);
	int r = set_threads(cg, (enum disk_priority)priority, err);
	if (priority == DISK_PRIORITY_NONE && r >= 0)
		cgroup_note_write(cg, NOTE, NULL);
	return r < 0 ? r : r || changed;
}
