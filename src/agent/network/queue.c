#include "agent/network/queue.h"

#include "base/str.h"

enum {
	BUDGET_MAJOR = 1,
	TURNS_MAJOR = 2,
	LANE_MAJORS = 0x1000, /* plus its number, for a lane's bfifo */
	LANES_MAX = 0xfff,    /* what the handle of a u32 filter has room for */
	FILTER_PRIORITY = 1,
	MOST_QUANTUM_BYTES = 128 << 10,
};

const char *const queue_names[DIRECTIONS] = { "gleaner-out", "gleaner-in" };

void queue_clear(struct queue *queue)
{
	free(queue->lanes.at);
	*queue = (struct queue){ 0 };
}

static struct tc_place budget_place(const struct queue *queue)
{
	return (struct tc_place){ queue->link, TC_H_ROOT, TC_HANDLE(BUDGET_MAJOR, 0) };
}

static struct tc_place class_place(const struct queue *queue, int number)
{
	return (struct tc_place){ queue->link, TC_HANDLE(TURNS_MAJOR, 0), TC_HANDLE(TURNS_MAJOR, number) };
}

static bool is_at(const struct tc_object *qdisc, const char *kind, struct tc_place place)
{
	return qdisc && str_is(str_of(qdisc->kind), kind) && qdisc->place.handle == place.handle;
}

static int build_link(struct rtnetlink *netlink, struct queue *queue, const char *name, struct err *err)
{
	struct net_link link = { 0 };
	int r = link_read(netlink, name, &link, err);

	if (r < 0 && r != -ENODEV)
		return r;
	if (r == 0 && !str_is(str_of(link.kind), "ifb"))
		return err_set(err, EEXIST, "an interface that is not ours has the name %s", name);
	if (!link.up && (link_raise_ifb(netlink, name, err) < 0 || link_read(netlink, name, &link, err) < 0))
		return -err->code;
	queue->link = link.index;
	return 0;
}

static int build_qdiscs(struct rtnetlink *netlink, struct queue *queue, tc_list *qdiscs, struct err *err)
{
	struct tc_place budget = budget_place(queue);
	struct tc_place turns = { queue->link, TC_HANDLE(BUDGET_MAJOR, 1), TC_HANDLE(TURNS_MAJOR, 0) };
	const struct tc_object *root = tc_find_qdisc(qdiscs, queue->link, TC_H_ROOT);

	if (is_at(root, "tbf", budget)) {
		queue->rate_bps = root->rate_bps;
		if (root->limit_bytes == queue->burst_bytes &&
		    is_at(tc_find_qdisc(qdiscs, queue->link, turns.parent), "htb", turns))
			return 0;
	}
	/* From scratch: a waiting packet that is larger than a new burst would never be sent. */
	if (root && root->place.handle && tc_delete(netlink, RTM_DELQDISC, root, err) < 0)
		return -err->code;
	qdiscs->len = 0;
	if (tc_set_tbf(netlink, budget, queue->rate_bps, queue->burst_bytes, err) < 0)
		return -err->code;
	return tc_set_htb(netlink, turns, err);
}

static struct lane *numbered_lane(const struct queue *queue, int number)
{
	VEC_EACH (lane, &queue->lanes)
		if (lane->number == number)
			return lane;
	return NULL;
}

/* The lanes are what the kernel has, so an agent that has just started knows them too. */
static int read_lanes(struct rtnetlink *netlink, struct queue *queue, const tc_list *qdiscs, tc_list *found,
                      struct err *err)
{
	if (tc_list_filters(netlink, queue->link, TC_HANDLE(TURNS_MAJOR, 0), found, err) < 0)
		return -err->code;
	VEC_EACH (filter, found) {
		if (filter->is_rule && filter->from_link[0]) {
			struct lane *lane = VEC_PUSH(&queue->lanes);
			const struct tc_object *fifo = tc_find_qdisc(qdiscs, queue->link, filter->class);

			*lane = (struct lane){ TC_H_MIN(filter->class),
				               .queue_bytes = fifo ? fifo->limit_bytes : 0,
				               .filter = filter->place.handle };
			memcpy(lane->veth, filter->from_link, sizeof(lane->veth));
		} else if (filter->is_rule && tc_delete(netlink, RTM_DELTFILTER, filter, err) < 0) {
			return -err->code;
		}
	}
	if (tc_list_classes(netlink, queue->link, found, err) < 0)
		return -err->code;
	VEC_EACH (class, found) {
		if (TC_H_MAJ(class->place.handle) != TC_HANDLE(TURNS_MAJOR, 0))
			continue;
		struct lane *lane = numbered_lane(queue, TC_H_MIN(class->place.handle));

		if (lane)
			lane->limit_bps = class->rate_bps;
		else if (tc_delete(netlink, RTM_DELTCLASS, class, err) < 0)
			return -err->code;
	}
	return 0;
}

int queue_build(struct rtnetlink *netlink, struct queue *queue, enum direction direction, int64_t first_bps,
                int64_t burst_bytes, struct err *err)
{
	tc_list qdiscs = { 0 }, found = { 0 };

	queue_clear(queue);
	*queue = (struct queue){ .rate_bps = first_bps, .burst_bytes = burst_bytes };
	bool failed = build_link(netlink, queue, queue_names[direction], err) < 0 ||
	              tc_list_qdiscs(netlink, &qdiscs, err) < 0 ||
	              build_qdiscs(netlink, queue, &qdiscs, err) < 0 ||
	              read_lanes(netlink, queue, &qdiscs, &found, err) < 0;

	free(qdiscs.at);
	free(found.at);
	if (failed)
		queue_clear(queue);
	return failed ? -err->code : 0;
}

/* A long queue at a low rate would make the pod miss its probes. */
static int fit_lane(struct rtnetlink *netlink, const struct queue *queue, struct lane *lane, struct err *err)
{
	int64_t bytes = bandwidth_queue_bytes(MIN(queue->rate_bps, lane->limit_bps));
	struct tc_place place = { queue->link, TC_HANDLE(TURNS_MAJOR, lane->number),
		                  TC_HANDLE(LANE_MAJORS + lane->number, 0) };

	if (!lane->limit_bps || lane->queue_bytes == bytes)
		return 0;
	if (tc_set_bfifo(netlink, place, bytes, err) < 0)
		return -err->code;
	lane->queue_bytes = bytes;
	return 0;
}

static int set_lane(struct rtnetlink *netlink, const struct queue *queue, struct lane *lane,
                    int64_t limit_bps, struct err *err)
{
	lane->wanted = true;
	if (limit_bps == UNSET)
		limit_bps = lane->limit_bps ? lane->limit_bps : NO_LIMIT;
	limit_bps = CLAMP(limit_bps, LEAST_RATE_BPS, MOST_RATE_BPS) / 8 * 8;
	if (limit_bps != lane->limit_bps &&
	    tc_set_htb_class(netlink, class_place(queue, lane->number), limit_bps,
	                     MIN(queue->burst_bytes, MOST_QUANTUM_BYTES), err) < 0)
		return -err->code;
	lane->limit_bps = limit_bps;
	return fit_lane(netlink, queue, lane, err);
}

int queue_admit(struct rtnetlink *netlink, struct queue *queue, const char *veth, int64_t limit_bps,
                struct err *err)
{
	struct lane added = { .number = 1 };

	VEC_EACH (lane, &queue->lanes)
		if (strcmp(lane->veth, veth) == 0)
			return set_lane(netlink, queue, lane, limit_bps, err);
	while (numbered_lane(queue, added.number))
		added.number++;
	if (added.number > LANES_MAX)
		return err_set(err, ENOSPC, "batch pods have more than %d interfaces", LANES_MAX);

	struct tc_object filter = { .place = { queue->link, TC_HANDLE(TURNS_MAJOR, 0),
		                               (uint32_t)added.number },
		                    .priority = FILTER_PRIORITY,
		                    .class = TC_HANDLE(TURNS_MAJOR, added.number) };
	str_copy(added.veth, sizeof(added.veth), str_of(veth));
	str_copy(filter.from_link, sizeof(filter.from_link), str_of(veth));
	if (set_lane(netlink, queue, &added, limit_bps, err) < 0 || tc_add_filter(netlink, &filter, err) < 0)
		return -err->code;
	*VEC_PUSH(&queue->lanes) = added;
	return 0;
}

int queue_prune(struct rtnetlink *netlink, struct queue *queue, struct err *err)
{
	for (size_t i = queue->lanes.len; i-- > 0;) {
		struct lane *lane = &queue->lanes.at[i];
		struct tc_object filter = { { queue->link, TC_HANDLE(TURNS_MAJOR, 0), lane->filter },
			                    "u32",
			                    .priority = FILTER_PRIORITY };
		struct tc_object class = { class_place(queue, lane->number), "htb" };

		if (lane->wanted)
			continue;
		if (tc_delete(netlink, RTM_DELTFILTER, &filter, err) < 0 ||
		    (lane->limit_bps && tc_delete(netlink, RTM_DELTCLASS, &class, err) < 0))
			return -err->code;
		*lane = queue->lanes.at[--queue->lanes.len];
	}
	return 0;
}

int queue_set_rate(struct rtnetlink *netlink, struct queue *queue, int64_t rate_bps, struct err *err)
{
	if (rate_bps / 8 == queue->rate_bps / 8)
		return 0;
	if (tc_set_tbf(netlink, budget_place(queue), rate_bps, queue->burst_bytes, err) < 0)
		return -err->code;
	queue->rate_bps = rate_bps;
	VEC_EACH (lane, &queue->lanes)
		if (fit_lane(netlink, queue, lane, err) < 0)
			return -err->code;
	return 0;
}
