/* What the kubelet says of its file systems: their use in /stats/summary, and its thresholds in /configz. */
#pragma once

#include "model/pod.h"

enum kubelet_fs {
	FS_NODE,  /* the kubelet's directory: emptyDirs and logs */
	FS_IMAGE, /* the runtime's images. It may be the same one. */
	KUBELET_FILESYSTEMS,
};

enum disk_unit {
	DISK_BYTES,
	DISK_INODES,
	DISK_UNITS,
};

/* "nodefs" and "imagefs". */
extern const char *const kubelet_fs_names[KUBELET_FILESYSTEMS];

struct filesystem {
	int64_t capacity[DISK_UNITS], available[DISK_UNITS]; /* both UNSET if either is not known */
};

/* The summary names no device, so this goes by their sizes. Each was read at a moment of its own. */
bool filesystem_is_same(const struct filesystem *a, const struct filesystem *b);

struct pod_files {
	char uid[POD_UID_SIZE];
	int64_t held[KUBELET_FILESYSTEMS][DISK_UNITS];
};

struct disk_summary {
	struct filesystem of[KUBELET_FILESYSTEMS];
	VEC(struct pod_files) pods; /* those that the kubelet has measured */
};

enum {
	SUMMARY_PODS_MAX = 4096
};

/* `out` is set only on success. */
int disk_summary_parse(struct jv root, struct disk_summary *out, struct err *err);

/* The kubelet acts when less than the larger of these is available. All zeros: never. */
struct disk_threshold {
	int64_t amount;
	double pct;
};

/* The higher of evictionHard's and evictionSoft's. */
struct disk_thresholds {
	struct disk_threshold of[KUBELET_FILESYSTEMS][DISK_UNITS];
};

/* Likewise. */
int disk_thresholds_parse(struct jv root, struct disk_thresholds *out, struct err *err);
int64_t disk_threshold_amount(struct disk_threshold threshold, int64_t capacity);
