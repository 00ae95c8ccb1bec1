/* The few queueing disciplines, classes and filters of tc(8) that batch traffic is shaped with. */
#pragma once

#include <linux/pkt_sched.h>

#include "host/links.h"

#define TC_HANDLE(major, minor) ((uint32_t)(major) << 16 | (uint32_t)(minor))

/* Where a qdisc, class or filter is. */
struct tc_place {
	int link;
	uint32_t parent, handle;
};

/* A qdisc, a class or a filter. What its kind does not have is zero. */
struct tc_object {
	struct tc_place place;
	char kind[IF_NAMESIZE];
	int64_t rate_bps;    /* tbf, and a class of htb */
	int64_t limit_bytes; /* tbf and bfifo */

	/* Of a filter. */
	uint16_t priority;
	bool is_rule;                /* it is not just the head of a priority, or a hash table of u32's */
	uint32_t class;              /* u32 */
	char from_link[IF_NAMESIZE]; /* u32; "" if that link has gone */
	int to_link;                 /* u32 with mirred; 0 if that link has gone */
	int64_t redirected_bytes;
};

typedef VEC(struct tc_object) tc_list;

/* These replace `out`. The qdiscs are those of every link. */
int tc_list_qdiscs(struct rtnetlink *netlink, tc_list *out, struct err *err);
int tc_list_classes(struct rtnetlink *netlink, int link, tc_list *out, struct err *err);
int tc_list_filters(struct rtnetlink *netlink, int link, uint32_t parent, tc_list *out, struct err *err);
/* The qdisc that hangs from `parent`, or NULL. */
const struct tc_object *tc_find_qdisc(const tc_list *qdiscs, int link, uint32_t parent);

/* Each of these adds, or changes or replaces what is there. A tbf shows its burst as its limit_bytes. */
int tc_set_tbf(struct rtnetlink *netlink, struct tc_place place, int64_t rate_bps, int64_t burst_bytes,
               struct err *err);
int tc_set_htb(struct rtnetlink *netlink, struct tc_place place, struct err *err);
int tc_set_htb_class(struct rtnetlink *netlink, struct tc_place place, int64_t rate_bps,
                     int64_t quantum_bytes, struct err *err);
int tc_set_bfifo(struct rtnetlink *netlink, struct tc_place place, int64_t limit_bytes, struct err *err);

/* Fails, and replaces nothing, if the link has a clsact or ingress qdisc. */
int tc_add_clsact(struct rtnetlink *netlink, int link, struct err *err);
/* A u32 filter for packets of any protocol and content, with its priority, class, from_link and to_link. */
int tc_add_filter(struct rtnetlink *netlink, const struct tc_object *filter, struct err *err);

/* `type` is RTM_DELQDISC, RTM_DELTCLASS or RTM_DELTFILTER. */
int tc_delete(struct rtnetlink *netlink, int type, const struct tc_object *object, struct err *err);
