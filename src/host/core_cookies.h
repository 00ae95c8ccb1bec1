/* Core scheduling: only threads that have the same cookie run on a core's SMT siblings at once. */
#pragma once

#include "host/threads.h"

bool kernel_has_core_scheduling(void);

/* The kernel hands a cookie on only from a process that has it, so one of each group is remembered. */
struct core_group {
	uint64_t id, cookie;
	pid_t member;
};

/* All zeros is the start; free(cookies.at) is the end. */
typedef VEC(struct core_group) core_cookies;

/* Gives these processes the cookie of a group, or with 0 none. Returns whether that changed any. */
int core_cookies_give(core_cookies *cookies, uint64_t group, const pid_list *processes, struct err *err);
