/* What a pod asks of Koordinator's scheduler in GPUs and RDMA cards. */
#pragma once

#include "base/jv.h"

/* Each is in percent of one card, but for the bytes of PART_GPU_MEMORY. */
enum device_part {
	PART_GPU_CORE,
	PART_GPU_MEMORY_RATIO,
	PART_GPU_MEMORY,
	PART_RDMA,
	DEVICE_PARTS,
};

/* Such as "koordinator.sh/gpu-core". */
extern const char *const device_part_names[DEVICE_PARTS];

/* All zeros asks for nothing. */
struct pod_devices {
	int64_t gpus, rdma_cards;
	int64_t each[DEVICE_PARTS]; /* of each card; 0 where the pod does not say */
	bool hinted; /* an annotation has the scheduler choose the number of RDMA cards, and the part of each
	              */
	bool hami;   /* its part of a GPU is to be enforced by HAMi-core */
};

void pod_devices_parse(struct jv object, struct pod_devices *out);
