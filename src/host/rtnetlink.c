#include "host/rtnetlink.h"

#include <netlink/netlink.h>

#include "base/clock.h"
#include "base/mem.h"
#include "base/str.h"

enum {
	REPLY_BYTES = 32 << 10, /* the most that the kernel puts in one part of a dump */
	REPLY_WAIT_S = 10,
};

struct exchange {
	rtnetlink_reply_fn *each;
	void *ctx;
	int refusal; /* the kernel's errno */
	char reason[160];
	bool ended;
};

void rtnetlink_close(struct rtnetlink *netlink)
{
	nl_socket_free(TAKE(netlink->socket));
}

static int open_socket(struct rtnetlink *netlink, struct err *err)
{
	netlink->socket = nl_socket_alloc();
	int r = netlink->socket ? nl_connect(netlink->socket, NETLINK_ROUTE) : -NLE_NOMEM;
	if (r < 0) {
		rtnetlink_close(netlink);
		return err_set(err, EIO, "open a netlink socket: %s", nl_geterror(r));
	}
	int fd = nl_socket_get_fd(netlink->socket);

	nl_socket_set_msg_buf_size(netlink->socket, REPLY_BYTES);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, DELAY(REPLY_WAIT_S * NS_PER_S), sizeof(struct timeval));
	/* A refusal then comes with a sentence, and without a copy of the request before it. */
	setsockopt(fd, SOL_NETLINK, NETLINK_EXT_ACK, &(int){ 1 }, sizeof(int));
	setsockopt(fd, SOL_NETLINK, NETLINK_CAP_ACK, &(int){ 1 }, sizeof(int));
	return 0;
}

struct nl_msg *rtnetlink_request(int type, int flags, const void *header, size_t size)
{
	struct nl_msg *request = nlmsg_alloc_simple(type, flags);

	/* It has a page of room, and no request of ours is a tenth of that. */
	if (!request || nlmsg_append(request, (void *)header, size, NLMSG_ALIGNTO) < 0)
		abort();
	return request;
}

static int on_reply(struct nl_msg *reply, void *arg)
{
	struct exchange *exchange = arg;

	if (exchange->each)
		exchange->each(exchange->ctx, nlmsg_hdr(reply));
	return NL_OK;
}

static int on_end(struct nl_msg *reply, void *arg)
{
	struct exchange *exchange = arg;
	struct nlmsghdr *header = nlmsg_hdr(reply);

	if (header->nlmsg_type == NLMSG_DONE && nlmsg_datalen(header) >= (int)sizeof(int))
		exchange->refusal = -*(int *)nlmsg_data(header);
	exchange->ended = true;
	return NL_STOP;
}

static int on_refusal(struct sockaddr_nl *from, struct nlmsgerr *refusal, void *arg)
{
	struct exchange *exchange = arg;
	struct nlmsghdr *header = (struct nlmsghdr *)((char *)refusal - NLMSG_HDRLEN);

	(void)from;
	if (header->nlmsg_flags & NLM_F_CAPPED)
		attribute_text(nlmsg_find_attr(header, sizeof(*refusal), NLMSGERR_ATTR_MSG), exchange->reason,
		               sizeof(exchange->reason));
	exchange->refusal = -refusal->error;
	exchange->ended = true;
	return NL_STOP;
}

static int receive(struct nl_sock *socket, struct exchange *exchange)
{
	struct nl_cb *callbacks = nl_socket_get_cb(socket);
	int r = 0;

	nl_cb_set(callbacks, NL_CB_VALID, NL_CB_CUSTOM, on_reply, exchange);
	nl_cb_set(callbacks, NL_CB_FINISH, NL_CB_CUSTOM, on_end, exchange);
	nl_cb_set(callbacks, NL_CB_ACK, NL_CB_CUSTOM, on_end, exchange);
	nl_cb_err(callbacks, NL_CB_CUSTOM, on_refusal, exchange);
	while (r >= 0 && !exchange->ended)
		r = nl_recvmsgs(socket, callbacks);
	nl_cb_put(callbacks);
	return r;
}

int rtnetlink_ask(struct rtnetlink *netlink, struct nl_msg *request, rtnetlink_reply_fn *each, void *ctx,
                  struct err *err)
{
	struct exchange exchange = { each, ctx };

	if (!netlink->socket && open_socket(netlink, err) < 0) {
		nlmsg_free(request);
		return -EIO;
	}
	int r = nl_send_auto(netlink->socket, request);
	nlmsg_free(request);
	if (r >= 0)
		r = receive(netlink->socket, &exchange);
	if (exchange.refusal)
		return err_set(err, exchange.refusal, "%s",
		               exchange.reason[0] ? exchange.reason : strerror(exchange.refusal));
	if (r >= 0)
		return 0;
	/* Replies that are still to come would be taken for those of the next request. */
	rtnetlink_close(netlink);
	return err_set(err, r == -NLE_DUMP_INTR ? EAGAIN : EIO, "netlink: %s", nl_geterror(r));
}

int rtnetlink_change(struct rtnetlink *netlink, struct nl_msg *request, struct err *err)
{
	int r = rtnetlink_ask(netlink, request, NULL, NULL, err);

	netlink->writes += r == 0;
	return r;
}

struct nlattr *attribute_in(const struct nlattr *nest, int type)
{
	return nest ? nla_find(nla_data(nest), nla_len(nest), type) : NULL;
}

void attribute_copy(const struct nlattr *attribute, void *out, size_t size)
{
	memset(out, 0, size);
	nla_memcpy(out, attribute, (int)size);
}

uint32_t attribute_u32(const struct nlattr *attribute)
{
	uint32_t value;

	attribute_copy(attribute, &value, sizeof(value));
	return value;
}

void attribute_text(const struct nlattr *attribute, char *out, size_t size)
{
	attribute_copy(attribute, out, size - 1);
	out[size - 1] = '\0';
}
