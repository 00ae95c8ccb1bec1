/* What sysfs says of NVIDIA cards, with or without their driver. */
#pragma once

#include "model/gpu.h"

/* The display and 3D controllers that no other driver has claimed, as for passing one to a guest. */
void gpu_pci_list(const char *sysfs, struct gpu_bus *out);

/* Sets pci_root and numa_node from card->bus_id, where sysfs has them. */
void gpu_pci_locate(const char *sysfs, struct gpu_card *card);
