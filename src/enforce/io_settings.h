/*
 * A cgroup's settings for disks: lines in files that others may use too. What each held before we first
 * changed it is kept in a note on a cgroup, and is written back once the setting is no longer wanted.
 */
#pragma once

#include "host/cgroup.h"
#include "host/disks.h"

enum io_field {
	IO_READ_BPS,
	IO_WRITE_BPS,
	IO_READ_IOPS,
	IO_WRITE_IOPS,
	IO_COST_WEIGHT, /* the limits end here */
	IO_BFQ_WEIGHT,
	IO_COST_MODEL, /* these two are the root cgroup's */
	IO_COST_QOS,
	IO_FIELDS,
};

#define IO_EVERY_DISK "default" /* in place of a device's number, for a weight */

enum {
	IO_VALUE_SIZE = 200,
	IO_SETTINGS_MAX = 128, /* of one cgroup */
};

struct io_setting {
	enum io_field field;
	char device[DEVICE_NUMBER_SIZE];
	char value[IO_VALUE_SIZE];
};

typedef VEC(struct io_setting) io_settings;

/* Of two values for one setting the lower stays, or if they are no numbers the first. */
__attribute__((format(printf, 4, 5))) void io_settings_add(io_settings *settings, enum io_field field,
                                                           const char *device, const char *format, ...);

/* One write that is needed. Any may wait for a disk's requests to drain. */
struct io_write {
	char *path;
	enum knob knob;
	char *text;
};

typedef VEC(struct io_write) io_writes;

void io_writes_clear(io_writes *writes);

/*
 * Appends to `writes` what it takes to give `cg` the wanted settings, and to undo those that are no longer
 * wanted. The note is on `keeper`. A limit that somebody else has set is never loosened. Returns whether
 * anything of ours is there or is wanted, or a negative errno.
 */
int io_settings_compare(struct cgroup cg, struct cgroup keeper, const io_settings *wanted, io_writes *writes,
                        struct err *err);

/* A setting's value in the text of its file. False if the file has no line for the device. */
bool io_setting_find(struct str file, bool v2, enum io_field field, const char *device,
                     char value[IO_VALUE_SIZE]);
/* Passes over lines that are no setting. */
void io_note_parse(struct str note, io_settings *out);
