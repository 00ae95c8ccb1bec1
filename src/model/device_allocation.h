/* The annotation scheduling.koordinator.sh/device-allocated: the parts of cards that a pod has been given. */
#pragma once

#include "base/arena.h"
#include "model/pod_devices.h"

enum device_type {
	DEVICE_GPU,
	DEVICE_RDMA,
	DEVICE_TYPES,
};

enum {
	DEVICE_SHARES_MAX = 64 /* of one type */
};

struct device_share {
	int64_t minor;
	const char *id;                /* as written: a GPU's UUID, for one */
	int64_t amounts[DEVICE_PARTS]; /* 0 where it names none */
	bool from_template; /* the scheduler has rounded the request up to a size that the card has */

	/* Of an RDMA card, in the form 0000:3b:00.0. One of the two may be "". */
	const char *address;
	const char *virtual_function; /* if there is one, the pod gets it in place of the card */
};

/* The PCI address of what the pod gets. */
static inline const char *device_share_target(const struct device_share *share)
{
	return share->virtual_function[0] ? share->virtual_function : share->address;
}

/* All zeros is empty. */
struct device_allocation {
	struct arena arena;
	struct device_share *shares[DEVICE_TYPES];
	size_t counts[DEVICE_TYPES];
};

/* Ignores other types of device. Leaves `out` empty on failure. */
int device_allocation_parse(struct str text, struct device_allocation *out, struct err *err);
void device_allocation_clear(struct device_allocation *allocation);
