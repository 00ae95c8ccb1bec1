/* The messages are made here because libnl-route's own stop at 17 Gbit/s for tbf, and cannot match a link. */
#include "host/traffic_control.h"

#include <arpa/inet.h>
#include <linux/gen_stats.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>
#include <linux/tc_act/tc_mirred.h>

#include "base/str.h"

enum {
	TICK_NS = 64,                 /* the unit of times in these messages */
	CLASS_BURST_NS = 2000 * 1000, /* what a class may save up, so that a late timer costs it nothing */
	FIRST_ACTION = 1,
	ADD_OR_CHANGE = NLM_F_CREATE | NLM_F_REPLACE,
	ADD_ONLY = NLM_F_CREATE | NLM_F_EXCL,
};

/* A rate travels in bytes a second, and in a second attribute too if it needs more than 32 bits. */
static struct tc_ratespec rate_spec(int64_t rate_bps)
{
	return (struct tc_ratespec){ .linklayer = TC_LINKLAYER_ETHERNET,
		                     .rate = (uint32_t)MIN(rate_bps / 8, UINT32_MAX) };
}

static void put_wide_rate(struct nl_msg *request, int type, int64_t rate_bps)
{
	if (rate_bps / 8 > UINT32_MAX)
		nla_put_u64(request, type, (uint64_t)rate_bps / 8);
}

static int64_t parse_rate_bps(struct tc_ratespec spec, const struct nlattr *wide)
{
	uint64_t bytes;

	attribute_copy(wide, &bytes, sizeof(bytes));
	return (int64_t)MIN(MAX(bytes, spec.rate), INT64_MAX / 8) * 8;
}

static void parse_u32(struct tc_object *filter, const struct nlattr *options)
{
	const struct nlattr *action = attribute_in(attribute_in(options, TCA_U32_ACT), FIRST_ACTION);
	struct tc_mirred mirred;
	uint64_t bytes; /* the first member of struct gnet_stats_basic */

	filter->is_rule = attribute_in(options, TCA_U32_SEL);
	filter->class = attribute_u32(attribute_in(options, TCA_U32_CLASSID));
	attribute_text(attribute_in(options, TCA_U32_INDEV), filter->from_link, sizeof(filter->from_link));
	attribute_copy(attribute_in(attribute_in(action, TCA_ACT_OPTIONS), TCA_MIRRED_PARMS), &mirred,
	               sizeof(mirred));
	attribute_copy(attribute_in(attribute_in(action, TCA_ACT_STATS), TCA_STATS_BASIC), &bytes,
	               sizeof(bytes));
	filter->to_link = (int)mirred.ifindex;
	filter->redirected_bytes = (int64_t)(bytes & INT64_MAX);
}

static void add_object(void *ctx, struct nlmsghdr *reply)
{
	const struct tcmsg *header = nlmsg_data(reply);
	struct nlattr *found[TCA_MAX + 1];

	if (nlmsg_parse(reply, sizeof(*header), found, TCA_MAX, NULL) < 0)
		return;
	const struct nlattr *options = found[TCA_OPTIONS];
	struct tc_object *object = VEC_PUSH((tc_list *)ctx);

	object->place = (struct tc_place){ header->tcm_ifindex, header->tcm_parent, header->tcm_handle };
	attribute_text(found[TCA_KIND], object->kind, sizeof(object->kind));
	struct str kind = str_of(object->kind);
	if (reply->nlmsg_type == RTM_NEWTFILTER) {
		object->priority = (uint16_t)(header->tcm_info >> 16);
		object->is_rule = header->tcm_handle;
		if (str_is(kind, "u32"))
			parse_u32(object, options);
	} else if (str_is(kind, "tbf")) {
		struct tc_tbf_qopt tbf;

		attribute_copy(attribute_in(options, TCA_TBF_PARMS), &tbf, sizeof(tbf));
		object->rate_bps = parse_rate_bps(tbf.rate, attribute_in(options, TCA_TBF_RATE64));
		object->limit_bytes = tbf.limit;
	} else if (str_is(kind, "htb")) {
		struct tc_htb_opt htb;

		attribute_copy(attribute_in(options, TCA_HTB_PARMS), &htb, sizeof(htb));
		object->rate_bps = parse_rate_bps(htb.ceil, attribute_in(options, TCA_HTB_CEIL64));
	} else if (str_is(kind, "bfifo")) {
		object->limit_bytes = attribute_u32(options);
	}
}

/* A `priority` makes it a request about a filter. */
static struct nl_msg *tc_request(int type, int flags, struct tc_place place, const char *kind,
                                 uint16_t priority)
{
	struct tcmsg header = { .tcm_ifindex = place.link,
		                .tcm_parent = place.parent,
		                .tcm_handle = place.handle,
		                .tcm_info = priority ? TC_HANDLE(priority, htons(ETH_P_ALL)) : 0 };
	struct nl_msg *request = rtnetlink_request(type, flags, &header, sizeof(header));

	if (kind)
		nla_put_string(request, TCA_KIND, kind);
	return request;
}

static int list(struct rtnetlink *netlink, int type, struct tc_place place, tc_list *out, struct err *err)
{
	out->len = 0;
	if (rtnetlink_ask(netlink, tc_request(type, NLM_F_DUMP, place, NULL, 0), add_object, out, err) < 0)
		return err_wrap(err, "list traffic control");
	return 0;
}

int tc_list_qdiscs(struct rtnetlink *netlink, tc_list *out, struct err *err)
{
	return list(netlink, RTM_GETQDISC, (struct tc_place){ 0 }, out, err);
}

int tc_list_classes(struct rtnetlink *netlink, int link, tc_list *out, struct err *err)
{
	return list(netlink, RTM_GETTCLASS, (struct tc_place){ link }, out, err);
}

int tc_list_filters(struct rtnetlink *netlink, int link, uint32_t parent, tc_list *out, struct err *err)
{
	return list(netlink, RTM_GETTFILTER, (struct tc_place){ link, parent }, out, err);
}

const struct tc_object *tc_find_qdisc(const tc_list *qdiscs, int link, uint32_t parent)
{
	VEC_EACH (qdisc, qdiscs)
		if (qdisc->place.link == link && qdisc->place.parent == parent)
			return qdisc;
	return NULL;
}

/* The kernel says ENOENT of a kind that it was built without. */
static int set(struct rtnetlink *netlink, struct nl_msg *request, const char *what, struct err *err)
{
	if (rtnetlink_change(netlink, request, err) == 0)
		return 0;
	if (err->code == ENOENT)
		err->code = EOPNOTSUPP;
	return err_wrap(err, "set %s", what);
}

int tc_set_tbf(struct rtnetlink *netlink, struct tc_place place, int64_t rate_bps, int64_t burst_bytes,
               struct err *err)
{
	struct nl_msg *request = tc_request(RTM_NEWQDISC, ADD_OR_CHANGE, place, "tbf", 0);
	struct nlattr *options = nla_nest_start(request, TCA_OPTIONS);
	struct tc_tbf_qopt tbf = { .rate = rate_spec(rate_bps), .limit = (uint32_t)burst_bytes };

	nla_put(request, TCA_TBF_PARMS, sizeof(tbf), &tbf);
	nla_put_u32(request, TCA_TBF_BURST, (uint32_t)burst_bytes);
	put_wide_rate(request, TCA_TBF_RATE64, rate_bps);
	nla_nest_end(request, options);
	return set(netlink, request, "a tbf qdisc", err);
}

int tc_set_htb(struct rtnetlink *netlink, struct tc_place place, struct err *err)
{
	struct nl_msg *request = tc_request(RTM_NEWQDISC, ADD_OR_CHANGE, place, "htb", 0);
	struct nlattr *options = nla_nest_start(request, TCA_OPTIONS);
	struct tc_htb_glob htb = { .version = TC_HTB_PROTOVER, .rate2quantum = 1 };

	nla_put(request, TCA_HTB_INIT, sizeof(htb), &htb);
	nla_nest_end(request, options);
	return set(netlink, request, "an htb qdisc", err);
}

int tc_set_htb_class(struct rtnetlink *netlink, struct tc_place place, int64_t rate_bps,
                     int64_t quantum_bytes, struct err *err)
{
	struct nl_msg *request = tc_request(RTM_NEWTCLASS, ADD_OR_CHANGE, place, "htb", 0);
	struct nlattr *options = nla_nest_start(request, TCA_OPTIONS);
	struct tc_htb_opt htb = { rate_spec(rate_bps), rate_spec(rate_bps), CLASS_BURST_NS / TICK_NS,
		                  CLASS_BURST_NS / TICK_NS, (uint32_t)quantum_bytes };

	nla_put(request, TCA_HTB_PARMS, sizeof(htb), &htb);
	put_wide_rate(request, TCA_HTB_RATE64, rate_bps);
	put_wide_rate(request, TCA_HTB_CEIL64, rate_bps);
	nla_nest_end(request, options);
	return set(netlink, request, "an htb class", err);
}

int tc_set_bfifo(struct rtnetlink *netlink, struct tc_place place, int64_t limit_bytes, struct err *err)
{
	struct nl_msg *request = tc_request(RTM_NEWQDISC, ADD_OR_CHANGE, place, "bfifo", 0);

	nla_put_u32(request, TCA_OPTIONS, (uint32_t)limit_bytes);
	return set(netlink, request, "a bfifo qdisc", err);
}

int tc_add_clsact(struct rtnetlink *netlink, int link, struct err *err)
{
	struct tc_place place = { link, TC_H_CLSACT, TC_H_MAJ(TC_H_CLSACT) };

	return set(netlink, tc_request(RTM_NEWQDISC, ADD_ONLY, place, "clsact", 0), "a clsact qdisc", err);
}

static void put_redirect(struct nl_msg *request, int to_link)
{
	struct tc_mirred mirred = { .action = TC_ACT_STOLEN,
		                    .eaction = TCA_EGRESS_REDIR,
		                    .ifindex = (uint32_t)to_link };
	struct nlattr *actions = nla_nest_start(request, TCA_U32_ACT);
	struct nlattr *action = nla_nest_start(request, FIRST_ACTION);

	nla_put_string(request, TCA_ACT_KIND, "mirred");
	struct nlattr *options = nla_nest_start(request, TCA_ACT_OPTIONS);
	nla_put(request, TCA_MIRRED_PARMS, sizeof(mirred), &mirred);
	nla_nest_end(request, options);
	nla_nest_end(request, action);
	nla_nest_end(request, actions);
}

int tc_add_filter(struct rtnetlink *netlink, const struct tc_object *filter, struct err *err)
{
	struct nl_msg *request = tc_request(RTM_NEWTFILTER, ADD_ONLY, filter->place, "u32", filter->priority);
	struct nlattr *options = nla_nest_start(request, TCA_OPTIONS);
	struct tc_u32_sel no_keys = { .flags = TC_U32_TERMINAL };

	nla_put(request, TCA_U32_SEL, sizeof(no_keys), &no_keys);
	nla_put_u32(request, TCA_U32_CLASSID, filter->class);
	if (filter->from_link[0])
		nla_put_string(request, TCA_U32_INDEV, filter->from_link);
	if (filter->to_link)
		put_redirect(request, filter->to_link);
	nla_nest_end(request, options);
	return set(netlink, request, filter->to_link ? "a u32 filter with mirred" : "a u32 filter", err);
}

int tc_delete(struct rtnetlink *netlink, int type, const struct tc_object *object, struct err *err)
{
	int r = rtnetlink_change(netlink, tc_request(type, 0, object->place, object->kind, object->priority),
	                         err);

	/* Its link has just gone, and taken it along. */
	if (r == -ENODEV)
		return 0;
	return r < 0 ? err_wrap(err, "delete %s", object->kind) : 0;
}
