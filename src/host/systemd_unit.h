/* A unit of the system's systemd. Only systemd writes its cgroup, so every change goes through systemctl. */
#pragma once

#include "host/cgroup.h"

enum unit_property {
	UNIT_CPU_WEIGHT,
	UNIT_CPU_QUOTA,
	UNIT_MEMORY_HIGH,
	UNIT_PROPERTIES,
};

enum {
	UNIT_NAME_SIZE = 256,
	UNIT_VALUE_SIZE = 32,
};

/* What is needed to put a property back. */
struct unit_original {
	char value[UNIT_VALUE_SIZE]; /* as set-property takes it; empty if it was not set */
	bool had_drop_in;            /* one with the name that set-property uses */
};

struct systemd_unit {
	char name[UNIT_NAME_SIZE];
	char path[CGROUP_PATH_SIZE]; /* of its cgroup */
	const struct cgroupfs *fs;
	struct unit_original before[UNIT_PROPERTIES];
	int64_t own_mcpu;    /* the quota in `before`, or NO_LIMIT */
	bool before_changed; /* for the owner to clear, once it has saved `before` again */
	bool lacks_idle;     /* systemd has refused CPUWeight=idle */
	/* The last value that we asked for, and what the cgroup's file then held. */
	struct {
		char value[UNIT_VALUE_SIZE], file[UNIT_VALUE_SIZE];
	} asked[UNIT_PROPERTIES];
};

/* `name` is as systemctl takes it. Fails unless the unit has a cgroup now. */
int unit_find(const struct cgroupfs *fs, const char *name, struct systemd_unit *out, struct err *err);

/* Call it before the first change. */
int unit_prepare(const struct systemd_unit *unit, struct err *err);
/* Until the next boot. Each does nothing if its value is in force. `weight` is as this host's cgroups have
 * it. */
int unit_set_weight(struct systemd_unit *unit, bool idle, int64_t weight, struct err *err);
/* The unit's own quota and MemoryHigh are never exceeded. */
int unit_set_quota(struct systemd_unit *unit, int64_t mcpu, struct err *err);
int unit_set_memory_high(struct systemd_unit *unit, int64_t bytes, struct err *err);

/* Takes a quota that somebody else has set since our last one for the unit's own. unit_set_quota does so too.
 */
void unit_notice_quota(struct systemd_unit *unit);

/* Needs only `name` and `before`. A unit that no longer exists is no failure. */
int unit_put_back(const struct systemd_unit *unit, bool memory_too, struct err *err);

/* The value in lines of "Key=value", as `systemctl show` prints them. Empty if it is not there or not set. */
struct str unit_shown_value(struct str text, const char *key);
