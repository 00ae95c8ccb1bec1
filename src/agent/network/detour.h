/*
 * The two filters on the node's end of a batch pod's veth that send its traffic through the queues. There a
 * packet is the pod's whatever its addresses, marks and priority, and whatever NAT or tunnel lies beyond.
 */
#pragma once

#include "agent/network/queue.h"

/*
 * Adds the filters or repairs them, and says how many bytes each has seen. Fails with -EBUSY, and leaves
 * none, where that would take someone else's place. `qdiscs` is from tc_list_qdiscs.
 */
int detour_add(struct rtnetlink *netlink, int veth, const tc_list *qdiscs,
               const struct queue queues[DIRECTIONS], int64_t seen_bytes[DIRECTIONS], struct err *err);
/* Removes any filters of ours, and the qdisc too if we made it and nobody else uses it. */
int detour_remove(struct rtnetlink *netlink, int veth, const tc_list *qdiscs, struct err *err);
