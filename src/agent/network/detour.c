#include "agent/network/detour.h"

#include "base/str.h"

/*
 * A packet that returns from a queue meets no more filters. Ours therefore come last, so that they can never
 * take it past a network policy. The priority also records whose the qdisc is. It differs by direction
 * because u32 lists the filters of one priority under both hooks.
 */
enum {
	FIRST_PRIORITY = 0xfffc
};

static uint16_t priority_for(enum direction direction, bool qdisc_is_ours)
{
	return (uint16_t)(FIRST_PRIORITY + 2 * direction + qdisc_is_ours);
}

/* A class that exists nowhere and marks a filter as ours: "glnr". */
#define SIGNATURE TC_HANDLE(0x676c, 0x6e72)

/* What leaves the pod enters the node. */
static const uint32_t hooks[DIRECTIONS] = {
	[EGRESS] = TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_INGRESS),
	[INGRESS] = TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_EGRESS),
};

struct survey {
	struct tc_object ours[DIRECTIONS]; /* with a priority of 0 where there is none */
	bool qdisc_is_ours;
	uint16_t last_of_theirs; /* the priority; 0 if nobody else has a filter */
};

static int take_survey(struct rtnetlink *netlink, int veth, struct survey *out, struct err *err)
{
	tc_list filters = { 0 };
	int r = 0;

	for (enum direction direction = 0; direction < DIRECTIONS && r == 0; direction++) {
		r = tc_list_filters(netlink, veth, hooks[direction], &filters, err);
		VEC_EACH (filter, &filters) {
			if (filter->class == SIGNATURE) {
				out->ours[direction] = *filter;
				out->qdisc_is_ours |= filter->priority == priority_for(direction, true);
			} else if (filter->is_rule) {
				out->last_of_theirs = MAX(out->last_of_theirs, filter->priority);
			}
		}
	}
	free(filters.at);
	return r;
}

static bool is_clsact(const struct tc_object *qdisc)
{
	return qdisc && str_is(str_of(qdisc->kind), "clsact");
}

static int remove_filter(struct rtnetlink *netlink, const struct survey *survey, enum direction direction,
                         struct err *err)
{
	struct tc_object filter = survey->ours[direction];

	/* Without a handle its whole priority goes, and u32's hash table with it. */
	if (survey->last_of_theirs < FIRST_PRIORITY)
		filter.place.handle = 0;
	return filter.priority ? tc_delete(netlink, RTM_DELTFILTER, &filter, err) : 0;
}

static int remove_filters(struct rtnetlink *netlink, const struct survey *survey, struct err *err)
{
	for (enum direction direction = 0; direction < DIRECTIONS; direction++)
		if (remove_filter(netlink, survey, direction, err) < 0)
			return -err->code;
	return 0;
}

int detour_add(struct rtnetlink *netlink, int veth, const tc_list *qdiscs,
               const struct queue queues[DIRECTIONS], int64_t seen_bytes[DIRECTIONS], struct err *err)
{
	const struct tc_object *qdisc = tc_find_qdisc(qdiscs, veth, TC_H_CLSACT);
	struct survey survey = { .qdisc_is_ours = !qdisc };

	if (qdisc && !is_clsact(qdisc))
		return err_set(err, EBUSY, "its veth has an %s qdisc that is not ours", qdisc->kind);
	if ((qdisc ? take_survey(netlink, veth, &survey, err) : tc_add_clsact(netlink, veth, err)) < 0)
		return -err->code;
	if (survey.last_of_theirs >= FIRST_PRIORITY) {
		if (remove_filters(netlink, &survey, err) < 0)
			return -err->code;
		return err_set(err, EBUSY, "its veth has a filter of priority %u, which ours cannot follow",
		               survey.last_of_theirs);
	}
	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		const struct tc_object *there = &survey.ours[direction];
		struct tc_object wanted = { .place = { veth, hooks[direction] },
			                    .priority = priority_for(direction, survey.qdisc_is_ours),
			                    .class = SIGNATURE,
			                    .to_link = queues[direction].link };

		seen_bytes[direction] = there->to_link == wanted.to_link ? there->redirected_bytes : 0;
		if (there->to_link == wanted.to_link)
			continue;
		if (remove_filter(netlink, &survey, direction, err) < 0 ||
		    tc_add_filter(netlink, &wanted, err) < 0)
			return -err->code;
	}
	return 0;
}

int detour_remove(struct rtnetlink *netlink, int veth, const tc_list *qdiscs, struct err *err)
{
	const struct tc_object *qdisc = tc_find_qdisc(qdiscs, veth, TC_H_CLSACT);
	struct survey survey = { 0 };

	if (!is_clsact(qdisc))
		return 0;
	if (take_survey(netlink, veth, &survey, err) < 0)
		return -err->code;
	if (survey.qdisc_is_ours && !survey.last_of_theirs)
		return tc_delete(netlink, RTM_DELQDISC, qdisc, err);
	return remove_filters(netlink, &survey, err);
}
