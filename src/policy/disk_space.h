/* How much of batch pods' files must go from a file system. Amounts are all bytes, or all inodes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct disk_space {
	int64_t capacity;
	int64_t left; /* until the kubelet reports DiskPressure; negative past that */
	int64_t margin_pct;
};

/* How much more may be written before the rule starts; negative once it has. */
int64_t disk_headroom(struct disk_space space);

/* Whether a pod holds enough for its eviction to be of any use: a thousandth of the file system. */
bool disk_holding_matters(struct disk_space space, int64_t held);

/*
 * What to release of `held`, which batch pods hold. Nothing while they hold less than is left: the disk is
 * then full of other files, such as images. Nothing either if the kubelet would act even with all of it gone.
 */
int64_t disk_release(struct disk_space space, int64_t held);
