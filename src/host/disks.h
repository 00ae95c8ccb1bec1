/* Whole disks, from sysfs: those under a device, a volume group or a mount, and what their schedulers heed.
 */
#pragma once

#include "base/mem.h"
#include "base/str.h"

enum {
	DISKS_MAX = 64,
	DEVICE_NUMBER_SIZE = 24,
};

struct disk {
	char name[32];                   /* "sda" */
	char number[DEVICE_NUMBER_SIZE]; /* "8:0" */
	char scheduler[16];              /* "none" if it has none */
};

typedef VEC(struct disk) disk_list;

/*
 * Each adds to `out` the disks that it lacks, up to DISKS_MAX. A partition stands for its disk, and a logical
 * volume for the disks of its extents. `sysfs` is an open directory.
 */
void disks_of_device(int sysfs, const char *name, disk_list *out); /* "/dev/sda1", "/dev/mapper/vg-lv" */
void disks_of_number(int sysfs, const char *number, disk_list *out);
void disks_of_volume_group(int sysfs, const char *group, disk_list *out);
/* All but those that are made of files, of memory or of other disks. */
void disks_of_node(int sysfs, disk_list *out);

/* The number of the device that is mounted on `path`, in the text of /proc/PID/mountinfo. */
bool mountinfo_device(struct str mountinfo, const char *path, char number[DEVICE_NUMBER_SIZE]);
