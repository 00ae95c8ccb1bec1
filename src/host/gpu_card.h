/* The questions that NVML is asked about one card. Each may be refused without harm to the rest. */
#pragma once

#include "host/nvml.h"
#include "model/gpu.h"

/* Names, memory, load, MIG instances and the probe; not the position in sysfs. */
struct gpu_card gpu_card_read(const struct nvml *nvml, struct nv_device *device);

/*
 * Appends what each pod's processes use of the card, as card number `index`. Load is the mean
 * since *since_us, which moves on. `procfs` must show the host's processes.
 */
void gpu_card_read_uses(const struct nvml *nvml, struct nv_device *device, size_t index, const char *procfs,
                        unsigned long long *since_us, gpu_use_list *uses);

/* The UID of the outermost pod in the text of /proc/PID/cgroup, under either cgroup driver. */
bool gpu_pod_of_cgroup(struct str text, char uid[POD_UID_SIZE]);
