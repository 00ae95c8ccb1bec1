/* The machine's RDMA network cards, from sysfs. */
#pragma once

#include "base/err.h"
#include "base/mem.h"
#include "host/pci.h"

struct pci_address {
	char text[PCI_NAME_SIZE]; /* "0000:3b:00.0" */
};

/* One physical function. */
struct rdma_card {
	struct pci_address address;
	char pci_root[PCI_NAME_SIZE];              /* or "" */
	int numa_node;                             /* or -1 */
	int minor;                                 /* the N of mlx5_N; -1 under any other name */
	bool active;                               /* it has ports, and each is up */
	VEC(struct pci_address) virtual_functions; /* in order */
};

typedef VEC(struct rdma_card) rdma_cards;

/* Whether the kernel has its RDMA core loaded. Unlike a listing, this cannot block. */
bool rdma_is_loaded(const char *sysfs);

/* By minor. A port's state comes from the card's firmware, so this can block. */
int rdma_list(const char *sysfs, rdma_cards *out, struct err *err);
void rdma_cards_clear(rdma_cards *cards);
