/*
 * How long each service waits for a CPU. Once a second all are looked at, and those that wait most are then
 * watched ten times a second; a Burstable one that surges joins them at once. Uses cgroup pressure where the
 * host has it, else threads' scheduler statistics.
 */
#pragma once

#include "agent/observe/view.h"
#include "policy/adaptive_group.h"

struct waits;

enum {
	WATCHED_SERVICES_MAX = 8
};

struct waits *waits_new(const struct node_view *view);
void waits_free(struct waits *waits);
/* After each sample: chooses whom to watch. */
void waits_choose(struct waits *waits);
/* The means since the last reading. Returns how many services are watched. */
size_t waits_read(struct waits *waits, int64_t now_ns, struct service_wait out[WATCHED_SERVICES_MAX]);
/* The pod behind one of those, as pod_label has it. */
const char *waits_label(const struct waits *waits, size_t index);
