/* From the blocks of a blkioQOS to settings for the disks that they name. */
#pragma once

#include "agent/context.h"
#include "enforce/io_settings.h"

/* What is needed to find disks, and to tell what they heed. Good for one sync. */
struct disk_finder {
	const struct node_view *view;
	int sysfs;
	struct str iocost; /* the text of io.cost.qos */
};

bool disk_has_iocost(const struct disk_finder *finder, const struct disk *disk);
bool disk_has_bfq(const struct disk *disk);

/* Each adds the blocks that it can, and fails with the first that it cannot. */

/* Limits and weights. */
int blocks_of_class(const struct disk_finder *finder, const struct blkio_qos *qos, io_settings *out,
                    struct err *err);
/* The settings of iocost. */
int blocks_of_root(const struct disk_finder *finder, const struct blkio_qos *qos, io_settings *out,
                   struct err *err);
/* Limits and weights from a pod's annotation, which it must have. */
int blocks_of_pod(const struct disk_finder *finder, const struct node_pod *pod, io_settings *out,
                  struct err *err);
