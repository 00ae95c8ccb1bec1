/* The threads and processes in a cgroup, and how the scheduler treats them. */
#pragma once

#include <sys/types.h>

#include "host/cgroup.h"
#include "model/scheduling.h"

typedef VEC(pid_t) pid_list;

enum {
	MEMBERS_MAX = 65536
};

/*
 * Replaces `out` with the ids in KNOB_THREADS or KNOB_PROCESSES of a cgroup and those below it, at most
 * MEMBERS_MAX. Those outside our PID namespace are left out.
 */
int cgroup_members(struct cgroup cg, enum knob knob, pid_list *out, struct err *err);
/*
 * Moves a thread (0: this one) to a class, keeping its nice value. Returns 1 if that changed it. Real-time
 * threads, which only a privileged process has, are left alone. Leaving THREAD_IDLE needs CAP_SYS_NICE.
 */
int thread_set_class(pid_t thread, enum thread_class class, struct err *err);
/*
 * The same for all threads in a cgroup and below it, those made meanwhile too. Returns how many changed, or
 * -ESRCH if it has none that we can see.
 */
int cgroup_set_thread_class(struct cgroup cg, enum thread_class class, struct err *err);

/*
 * For Gleaner's own main thread, whose turns on a CPU must not keep a service waiting either: the short
 * slice, and about the weight that the chart's pod has. It stays an ordinary thread, so it cannot starve.
 */
void thread_step_back(void);

/* Whether this kernel honours a thread's own slice. */
bool kernel_has_slices(void);
