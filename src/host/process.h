/* Who a process or a thread is, from /proc. */
#pragma once

#include "host/proc.h"
#include "host/threads.h"

/* The kernel uses an id again, but not within one tick. So `id` and `start_ticks` together name one task. */
struct task {
	pid_t id, parent;
	int64_t start_ticks;
	bool kernel_thread, ended;
	char name[16];
};

typedef VEC(struct task) task_list;

bool task_stat_parse(struct str text, struct task *out);
/* False if there is no such process or thread. */
bool task_read(const struct procfs *proc, pid_t id, struct task *out);
/* Whether the task with this id is still the one that started then. */
bool task_is(const struct procfs *proc, pid_t id, int64_t start_ticks);

/* Replaces `out` with the threads of a process. */
void process_threads(const struct procfs *proc, pid_t process, pid_list *out);
/* Replaces `out` with every process, sorted by parent. */
void process_list_all(const struct procfs *proc, task_list *out);
/* The first child of `parent` in such a list, or its end. The others follow. */
const struct task *process_first_child(const task_list *all, pid_t parent);

/* In the text of /proc/PID/cgroup, the path for a v1 controller, or for v2 if that is NULL. "." is the root.
 */
struct str cgroup_path_in(struct str text, const char *controller);
/* The same for a process (0: this one) on this host. The caller frees it. NULL if the process is gone. */
char *process_cgroup(const struct procfs *proc, const struct cgroupfs *fs, pid_t process,
                     const char *controller);

/* The I/O priority of a thread (0: this one) as ioprio_get(2) has it, or -1. */
int thread_io_priority(pid_t thread);
int thread_set_io_priority(pid_t thread, int priority, struct err *err);

enum {
	IO_CLASS_SHIFT = 13,
	IO_PRIORITY_IDLE = 3 << IO_CLASS_SHIFT,
};
