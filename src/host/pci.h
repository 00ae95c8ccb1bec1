/* Where a PCI function sits in the machine. */
#pragma once

enum {
	PCI_NAME_SIZE = 20
};

/* Sets its root complex, such as "pci0000:3a", and its NUMA node. Leaves what sysfs does not have. */
void pci_locate(const char *sysfs, const char *address, char root[PCI_NAME_SIZE], int *numa_node);
