/* Network interfaces, which the kernel calls links. */
#pragma once

#include <net/if.h>

#include "base/mem.h"
#include "host/rtnetlink.h"

enum {
	NO_NAMESPACE = -1
};

struct net_link {
	int index;
	char name[IF_NAMESIZE];
	char kind[IF_NAMESIZE]; /* "veth", "ifb"; "" for hardware */
	bool up;
	int peer_namespace; /* our id for the namespace of its other end, or NO_NAMESPACE */
	int64_t mtu_bytes, received_bytes, sent_bytes;
};

typedef VEC(struct net_link) link_list;

/* Replaces `out`. */
int links_list(struct rtnetlink *netlink, link_list *out, struct err *err);
/* NULL if there is none. */
const struct net_link *links_find(const link_list *links, const char *name);
/* -ENODEV if there is none. */
int link_read(struct rtnetlink *netlink, const char *name, struct net_link *out, struct err *err);

/* The index of the link that has the best default route, IPv4's before IPv6's. */
int link_of_default_route(struct rtnetlink *netlink, struct err *err);
/* As its driver reports it. 0 if it does not, as those of most virtual machines do not. */
int64_t link_speed_bps(const char *name);
/*
 * Our id for a process's network namespace, or NO_NAMESPACE. One has an id once links_list has shown a link
 * that leads into it. This needs no rights over the process.
 */
int link_namespace_of(struct rtnetlink *netlink, pid_t process);

/* Makes an IFB link if there is none of this name, and brings it up. */
int link_raise_ifb(struct rtnetlink *netlink, const char *name, struct err *err);
int link_delete(struct rtnetlink *netlink, int index, struct err *err);
