/* Which pods have been granted the devices that their annotation names. */
#pragma once

#include "agent/context.h"
#include "model/device_allocation.h"

struct device_grant {
	char uid[POD_UID_SIZE];
	/* As first seen, without the types that are switched off. The scheduler never changes it; an author
	 * may. */
	struct device_allocation allocation;
	struct pod_devices demand;
	bool granted, malformed;
	bool told;                       /* of its refusal */
	int64_t started_unix_s, seen_ns; /* of two that want the same card, the earlier has it */
};

/* Set the first two, and zero the rest. */
struct device_grants {
	const struct context *context;
	bool only_lists; /* nothing is injected from these: every type counts, and nobody is told of them */
	VEC(struct device_grant) all;
	bool types[DEVICE_TYPES]; /* that are injected */
	uint64_t generation;      /* of the pods */
};

/* Follows the pods and the settings. It costs nothing while neither has changed. */
void grants_review(struct device_grants *grants);
void grants_clear(struct device_grants *grants);

/* NULL for a pod without the annotation, and while annotations are not trusted. */
const struct device_grant *grants_find(const struct device_grants *grants, const char *uid);
int64_t grants_count(const struct device_grants *grants, bool granted);

/* Says in the log, and in an Event, why a pod goes without devices. */
void grants_tell_of_refusal(const struct context *context, const struct node_pod *pod, const char *why);
