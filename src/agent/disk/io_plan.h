/* One pass over the cgroups that may have settings for disks: what each should have, and the writes for that.
 */
#pragma once

#include "agent/disk/blocks.h"
#include "agent/observe/pod_records.h"

/* What a disk heeds, of what is asked for. */
enum disk_means {
	MEANS_PRIORITY,
	MEANS_WEIGHT,
	MEANS_LIMITS,
	DISK_MEANS,
};

struct io_plan {
	disk_list disks;
	unsigned means[DISKS_MAX]; /* a bit for each, by the index in `disks` */
	io_writes writes;
	bool asked;                   /* some setting is switched on */
	bool ours;                    /* something of ours is in force, or has yet to be undone */
	bool follows_pods;            /* a change to a pod may call for a write */
	int annotated_pods;           /* that have settings of their own */
	char service[POD_LABEL_SIZE]; /* a BestEffort pod that keeps its class's weight up, or "" */
	struct err problem;           /* the first; code 0 if there is none */
};

/* `complaints` keeps a pod from being told twice about its annotation. It starts as zeros. */
void io_plan_make(struct io_plan *plan, const struct context *context, const struct config *config,
                  struct pod_records *complaints);
void io_plan_clear(struct io_plan *plan);
