/* Killing the processes of a cgroup, and no others. */
#pragma once

#include "host/threads.h"

/*
 * SIGKILL for every process in a cgroup and below it. Returns how many there were, and adds them to `killed`
 * unless that is NULL. On a read-only cgroupfs it only counts.
 */
int cgroup_kill(struct cgroup cg, pid_list *killed, struct err *err);

/*
 * Frees the memory of killed processes on the calling thread, so that it does not have to wait until they get
 * a CPU. That can take seconds. It does nothing to a process that is not dying, or before Linux 5.15.
 */
void release_memory_of_killed(const pid_list *killed);
