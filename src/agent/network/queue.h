/*
 * The queue that all batch traffic of one direction passes through: an IFB link of our own.
 *
 *	tbf 1:              the budget; on a slow link it also cuts large packets into frames
 *	  htb 2:            takes the pods in turn
 *	    class 2:N       one veth, with its pod's own limit, chosen by the link that a packet came from
 *	      bfifo
 */
#pragma once

#include "host/traffic_control.h"
#include "policy/bandwidth.h"

extern const char *const queue_names[DIRECTIONS];

struct lane {
	int number;
	char veth[IF_NAMESIZE];
	int64_t limit_bps, queue_bytes; /* 0 where it has lost its class or its bfifo */
	bool wanted;                    /* queue_admit has named it since queue_build */
	uint32_t filter;                /* the handle, if it was there by then */
};

struct queue {
	int link; /* 0 until it is built */
	int64_t rate_bps, burst_bytes;
	VEC(struct lane) lanes;
};

/*
 * Builds the queue or repairs it, and drops the lanes of veths that have gone. A rate that it finds in force
 * stays; a new queue gets `first_bps`.
 */
int queue_build(struct rtnetlink *netlink, struct queue *queue, enum direction direction, int64_t first_bps,
                int64_t burst_bytes, struct err *err);
/* `limit_bps` may be NO_LIMIT, or UNSET to leave a lane's as it is. */
int queue_admit(struct rtnetlink *netlink, struct queue *queue, const char *veth, int64_t limit_bps,
                struct err *err);
/* Removes the lanes that are not wanted. */
int queue_prune(struct rtnetlink *netlink, struct queue *queue, struct err *err);
int queue_set_rate(struct rtnetlink *netlink, struct queue *queue, int64_t rate_bps, struct err *err);
void queue_clear(struct queue *queue);
