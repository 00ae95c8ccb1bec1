/*
 * What an adoption has changed, and the way back. The record is on disk before each change is made, in a
 * directory of its own under /run/gleaner-run that is locked for as long as the adoption lives.
 */
#pragma once

#include "host/process.h"
#include "host/systemd_unit.h"

enum adoption_way {
	ADOPTION_MOVED,    /* the processes are in a cgroup of ours */
	ADOPTION_IN_PLACE, /* only their threads are changed */
	ADOPTION_UNIT,
};

struct thread_settings {
	int policy, io_priority, oom_score;
};

struct adopted_thread {
	pid_t id, process;
	int64_t start_ticks;
	struct thread_settings before;
};

typedef VEC(struct adopted_thread) adopted_list;

struct adoption {
	const struct cgroupfs *fs;
	const struct procfs *proc;
	enum adoption_way way;
	char label[UNIT_NAME_SIZE];    /* "process 12 (make)" or "backup.service" */
	char cgroup[CGROUP_PATH_SIZE]; /* ADOPTION_MOVED: ours */
	char home[CGROUP_PATH_SIZE], home_usage[CGROUP_PATH_SIZE]; /* where they were, for cpu and cpuacct */
	struct systemd_unit unit;                                  /* ADOPTION_UNIT */
	bool idle_io, limits_memory;
	adopted_list threads;         /* sorted by id */
	struct thread_settings usual; /* for a new thread whose forebears have all ended */

	bool begun; /* from now on, a new thread may have inherited our settings */
	char directory[64];
	int lock;
};

/* Takes the first record of `processes`, unless another adoption has one of them. Nothing is changed yet. */
int adoption_open(struct adoption *adoption, const pid_list *processes, struct err *err);
/* Writes the record again. */
int adoption_save(const struct adoption *adoption, struct err *err);
/* Starts a process that puts everything back if this one is killed. Call it before taking any other lock. */
pid_t adoption_guard(struct adoption *adoption, struct err *err);
/* Puts everything back, and forgets the record if that worked. In any case the adoption is over. */
int adoption_release(struct adoption *adoption, struct err *err);

/*
 * Releases the adoptions whose Gleaner has died, and returns how many there were. Unless `wait` is set, it
 * leaves that to another Gleaner that is at it.
 */
int adoptions_recover(const struct cgroupfs *fs, const struct procfs *proc, bool wait, struct err *err);
