/* A command that we stand in for: its signals, its stops and its end are ours. */
#pragma once

#include <signal.h>

#include "host/proc.h"
#include "host/threads.h"

/* As env(1) has them. */
enum {
	CHILD_OUR_FAILURE = 125,
	CHILD_CANNOT_RUN = 126,
	CHILD_NOT_FOUND = 127,
};

struct child {
	const struct procfs *proc;
	pid_t pid;
	bool ended;
	int wait_status;
	int signals;        /* a signalfd */
	pid_list strangers; /* children that we had before, from the shell that became us */
};

/*
 * Forks, calls `prepare` in the new process and executes argv there, in our process group, so that the
 * terminal treats it as it would without us. From here on this process handles no signal itself.
 */
int child_start(const struct procfs *proc, char **argv, int (*prepare)(void *arg, struct err *err), void *arg,
                struct child *out, struct err *err);
void child_close(struct child *child);

/* Passes signals on and reaps, until something has happened or the time is up. */
void child_wait(struct child *child, int64_t timeout_ns);

/* Replaces `out` with the command's live processes, orphans among them included. */
void child_family(const struct child *child, pid_list *out);

/* The exit status of an ended command. If a signal killed it, this process dies of the same. */
int child_exit_alike(const struct child *child);
