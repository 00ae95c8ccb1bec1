/* Requests to the kernel about the links and queues of this thread's network namespace. Any may block. */
#pragma once

#include <linux/rtnetlink.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <stdbool.h>

#include "base/err.h"

/* All zeros is ready for use: the socket is opened by the first request. */
struct rtnetlink {
	struct nl_sock *socket;
	int64_t writes; /* changes that the kernel has accepted */
};

void rtnetlink_close(struct rtnetlink *netlink);

/* A request that begins with `header`. Add attributes with nla_put. Sending it frees it. */
struct nl_msg *rtnetlink_request(int type, int flags, const void *header, size_t size);

typedef void rtnetlink_reply_fn(void *ctx, struct nlmsghdr *reply);

/* Calls `each` for every reply. A dump that changed while it was being read fails with -EAGAIN. */
int rtnetlink_ask(struct rtnetlink *netlink, struct nl_msg *request, rtnetlink_reply_fn *each, void *ctx,
                  struct err *err);
int rtnetlink_change(struct rtnetlink *netlink, struct nl_msg *request, struct err *err);

/* The attribute of this type within another, which may be NULL. */
struct nlattr *attribute_in(const struct nlattr *nest, int type);
/* Copies an attribute's value. What it lacks of `size`, or all if it is NULL, becomes zeros. */
void attribute_copy(const struct nlattr *attribute, void *out, size_t size);
uint32_t attribute_u32(const struct nlattr *attribute);
/* A terminated copy, or "". */
void attribute_text(const struct nlattr *attribute, char *out, size_t size);
