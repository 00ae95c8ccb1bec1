#include "host/links.h"

#include <linux/ethtool.h>
#include <linux/net_namespace.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/file.h"

enum {
	DUMP_TRIES = 5
};

static void parse_link(void *ctx, struct nlmsghdr *reply)
{
	struct net_link *link = ctx;
	const struct ifinfomsg *header = nlmsg_data(reply);
	struct nlattr *found[IFLA_MAX + 1];
	struct rtnl_link_stats64 counters;

	if (nlmsg_parse(reply, sizeof(*header), found, IFLA_MAX, NULL) < 0)
		return;
	attribute_copy(found[IFLA_STATS64], &counters, sizeof(counters));
	*link = (struct net_link){
		.index = header->ifi_index,
		.up = header->ifi_flags & IFF_UP,
		.peer_namespace = found[IFLA_LINK_NETNSID] ? (int)attribute_u32(found[IFLA_LINK_NETNSID])
		                                           : NO_NAMESPACE,
		.mtu_bytes = attribute_u32(found[IFLA_MTU]),
		.received_bytes = (int64_t)(counters.rx_bytes & INT64_MAX),
		.sent_bytes = (int64_t)(counters.tx_bytes & INT64_MAX),
	};
	attribute_text(found[IFLA_IFNAME], link->name, sizeof(link->name));
	attribute_text(attribute_in(found[IFLA_LINKINFO], IFLA_INFO_KIND), link->kind, sizeof(link->kind));
}

static void add_link(void *ctx, struct nlmsghdr *reply)
{
	parse_link(VEC_PUSH((link_list *)ctx), reply);
}

static struct nl_msg *link_request(int type, int flags, struct ifinfomsg header, const char *name)
{
	struct nl_msg *request = rtnetlink_request(type, flags, &header, sizeof(header));

	if (name)
		nla_put_string(request, IFLA_IFNAME, name);
	return request;
}

int links_list(struct rtnetlink *netlink, link_list *out, struct err *err)
{
	int r = -EAGAIN;

	for (int tries = 0; r == -EAGAIN && tries < DUMP_TRIES; tries++) {
		out->len = 0;
		r = rtnetlink_ask(netlink,
		                  link_request(RTM_GETLINK, NLM_F_DUMP, (struct ifinfomsg){ 0 }, NULL),
		                  add_link, out, err);
	}
	return r < 0 ? err_wrap(err, "list the interfaces") : 0;
}

const struct net_link *links_find(const link_list *links, const char *name)
{
	VEC_EACH (link, links)
		if (strcmp(link->name, name) == 0)
			return link;
	return NULL;
}

int link_read(struct rtnetlink *netlink, const char *name, struct net_link *out, struct err *err)
{
	struct nl_msg *request = link_request(RTM_GETLINK, 0, (struct ifinfomsg){ 0 }, name);

	return rtnetlink_ask(netlink, request, parse_link, out, err) < 0 ? err_wrap(err, "read %s", name) : 0;
}

struct best_route {
	int link;
	uint32_t metric;
};

static void consider_route(void *ctx, struct nlmsghdr *reply)
{
	struct best_route *best = ctx;
	const struct rtmsg *route = nlmsg_data(reply);
	struct nlattr *found[RTA_MAX + 1];
	struct rtnexthop first_hop;

	if (nlmsg_parse(reply, sizeof(*route), found, RTA_MAX, NULL) < 0 || route->rtm_dst_len ||
	    route->rtm_table != RT_TABLE_MAIN || route->rtm_type != RTN_UNICAST)
		return;
	attribute_copy(found[RTA_MULTIPATH], &first_hop, sizeof(first_hop));
	struct best_route this = { found[RTA_OIF] ? (int)attribute_u32(found[RTA_OIF])
		                                  : first_hop.rtnh_ifindex,
		                   attribute_u32(found[RTA_PRIORITY]) };
	if (this.link && (!best->link || this.metric < best->metric))
		*best = this;
}

int link_of_default_route(struct rtnetlink *netlink, struct err *err)
{
	static const struct rtmsg families[] = { { AF_INET }, { AF_INET6 } };
	struct best_route best = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(families) && !best.link; i++) {
		struct nl_msg *request =
			rtnetlink_request(RTM_GETROUTE, NLM_F_DUMP, &families[i], sizeof(families[i]));

		if (rtnetlink_ask(netlink, request, consider_route, &best, err) < 0)
			return err_wrap(err, "list the routes");
	}
	return best.link ? best.link : err_set(err, ENETUNREACH, "there is no default route");
}

/* Not from /sys/class/net, which shows the namespace of whoever mounted it. */
int64_t link_speed_bps(const char *name)
{
	AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ethtool_cmd settings = { .cmd = ETHTOOL_GSET };
	struct ifreq request = { .ifr_data = (char *)&settings };

	str_copy(request.ifr_name, sizeof(request.ifr_name), str_of(name));
	if (fd < 0 || ioctl(fd, SIOCETHTOOL, &request) < 0)
		return 0;
	uint32_t mbps = (uint32_t)settings.speed_hi << 16 | settings.speed;

	return mbps == (uint32_t)SPEED_UNKNOWN || mbps == UINT16_MAX ? 0 : mbps * INT64_C(1000000);
}

static void parse_namespace(void *ctx, struct nlmsghdr *reply)
{
	const struct nlattr *id = nlmsg_find_attr(reply, sizeof(struct rtgenmsg), NETNSA_NSID);

	if (id)
		*(int *)ctx = (int)attribute_u32(id);
}

int link_namespace_of(struct rtnetlink *netlink, pid_t process)
{
	struct nl_msg *request =
		rtnetlink_request(RTM_GETNSID, 0, &(struct rtgenmsg){ 0 }, sizeof(struct rtgenmsg));
	int id = NO_NAMESPACE;

	nla_put_u32(request, NETNSA_PID, (uint32_t)process);
	rtnetlink_ask(netlink, request, parse_namespace, &id, NULL);
	return id;
}

int link_raise_ifb(struct rtnetlink *netlink, const char *name, struct err *err)
{
	struct nl_msg *request =
		link_request(RTM_NEWLINK, NLM_F_CREATE,
	                     (struct ifinfomsg){ .ifi_flags = IFF_UP, .ifi_change = IFF_UP }, name);
	struct nlattr *info = nla_nest_start(request, IFLA_LINKINFO);

	nla_put_string(request, IFLA_INFO_KIND, "ifb");
	nla_nest_end(request, info);
	return rtnetlink_change(netlink, request, err) < 0 ? err_wrap(err, "make the IFB link %s", name) : 0;
}

int link_delete(struct rtnetlink *netlink, int index, struct err *err)
{
	return rtnetlink_change(
		netlink, link_request(RTM_DELLINK, 0, (struct ifinfomsg){ .ifi_index = index }, NULL), err);
}
