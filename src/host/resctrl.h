/* The resctrl file system, where a directory is a group of threads with a share of the cache. */
#pragma once

#include "host/proc.h"
#include "host/threads.h"

/* Koordinator's names: one group for each class, and this prefix and a UID for a pod that has its own. */
#define RESCTRL_POD_PREFIX "koordlet-"
extern const char *const resctrl_class_groups[3]; /* LSR, LS, BE */

/* The mount's directory, or a negative errno: -EOPNOTSUPP if nothing is mounted there. */
int resctrl_open(const char *mount, struct err *err);

/*
 * Moves threads into a group. With NULL, those that are in one of Koordinator's go back to the default group.
 * Returns whether any is known to have moved.
 */
int resctrl_assign(const char *mount, const struct procfs *proc, const char *group, const pid_list *threads,
                   struct err *err);
