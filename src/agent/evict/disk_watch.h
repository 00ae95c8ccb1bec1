/*
 * How full the kubelet's file systems are, and what batch pods hold there. The kubelet has measured that
 * already, and the agent cannot see into pods' directories, so it asks. A summary is costly to make: between
 * two, a look at the kubelet's own directory tells when the next is needed.
 */
#pragma once

#include "agent/kubelet_call.h"
#include "model/disk_summary.h"
#include "policy/disk_space.h"

/* A batch pod that was in a recent summary. */
struct disk_holder {
	struct pod_files files;
	int64_t measured_ns; /* of the last summary that had it */
};

struct disk_watch {
	const struct context *context;
	struct kubelet_call summary_call, config_call;

	struct filesystem of[KUBELET_FILESYSTEMS];
	int64_t summary_ns; /* when they came; 0 before the first, and after a failure */
	VEC(struct disk_holder) holders;
	char problem[200]; /* why there is no summary, or "" */

	struct disk_thresholds thresholds; /* zeros until they are known */
	bool thresholds_known;

	int64_t asked_ns, config_due_ns;
	struct look *look;       /* while the worker has one */
	struct filesystem local; /* the latest look; zeros if it failed */
};

void disk_watch_init(struct disk_watch *watch, const struct context *context);
void disk_watch_clear(struct disk_watch *watch);

/* Call once a second while there are batch pods. */
void disk_watch_tick(struct disk_watch *watch, int64_t now_ns);

/* Whether the summary is recent enough to evict by. */
bool disk_watch_is_fresh(const struct disk_watch *watch, int64_t now_ns);

/* As the last summary had it. False if it did not. */
bool disk_watch_space(const struct disk_watch *watch, enum kubelet_fs fs, enum disk_unit unit,
                      struct disk_space *out);

/* NULL if no recent summary had the pod. */
const struct disk_holder *disk_watch_holder(const struct disk_watch *watch, const char *uid);
