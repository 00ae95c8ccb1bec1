/* Keeps the strongest of our BPF programs loaded that the kernel takes, and falls back when one fails. */
#pragma once

#include "base/backoff.h"
#include "host/isolation.h"
#include "host/preempter.h"
#include "host/sched_ext.h"

struct program_trouble {
	struct err err; /* its code is 0 if there is none */
	int64_t retry_at_ns;
	struct backoff backoff;
};

/* All zeros is the start, with nothing loaded. */
struct programs {
	enum program in_force;
	struct sched_ext *scheduler; /* NULL also while another Gleaner's is in force */
	struct preempter *preempter;
	int64_t loads; /* of `scheduler` */
	bool avoid_busy_siblings;
	bool asked_kernel, preempter_helps;
	struct program_trouble trouble[PROGRAM_SCHED_EXT + 1];
};

/* Call it once a second. `allowed` is the strongest that may be used. Loading blocks for about 100 ms. */
void programs_update(struct programs *programs, enum program allowed, bool avoid_busy_siblings,
                     int64_t now_ns);
/*
 * While `scheduler` is set, call this several times a second. Returns whether a thread has left SCHED_EXT. If
 * the kernel has unloaded the scheduler, `in_force` says so.
 */
bool programs_check(struct programs *programs, int64_t now_ns);
void programs_unload(struct programs *programs);

/* Why no stronger program is in force, or NULL. A kernel without sched_ext is no trouble, nor is
 * GLEANER_NO_BPF. */
const char *programs_trouble(const struct programs *programs);
/* If not, it is loaded only when it is the strongest allowed. This may read several megabytes. */
bool preempter_helps(void);
/* What programs_update would most likely load. It changes nothing. */
enum program programs_expected(enum program allowed);
