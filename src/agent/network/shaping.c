#include "agent/network/shaping.h"

#include "agent/network/detour.h"
#include "base/clock.h"
#include "host/threads.h"

/* More than can be waiting in a queue, counted by the filter and not yet by the veth. */
#define BYPASS_SAMPLE_BYTES (2 * MOST_QUEUE_BYTES)

/* What one sync works from. */
struct pass {
	struct shaping *shaping;
	const struct shaping_request *request;
	link_list links;
	tc_list qdiscs;
	pid_list processes;
	int uplink;
	int64_t burst_bytes;
	bool built;
	bypass_checks checks; /* of the veths that it has met */
};

void shaped_pods_clear(shaped_pods *pods)
{
	VEC_EACH (pod, pods) {
		free(pod->cgroup_path);
		free(pod->problem);
		free(pod->reason);
	}
	free(pods->at);
	*pods = (shaped_pods){ 0 };
}

static bool is_kind(const struct net_link *link, const char *kind)
{
	return link && strcmp(link->kind, kind) == 0;
}

static const struct net_link *find_uplink(struct pass *pass, struct err *err)
{
	const char *name = pass->request->settings.interface;

	if (name[0]) {
		err_set(err, EOPNOTSUPP, "gleaner.network.interface is %s, and there is no such interface",
		        name);
		return links_find(&pass->links, name);
	}
	int index = link_of_default_route(&pass->shaping->netlink, err);
	VEC_EACH (link, &pass->links)
		if (link->index == index)
			return link;
	if (index == -ENETUNREACH || index > 0)
		err_set(err, EOPNOTSUPP, "there is no default route: set gleaner.network.interface");
	/* A route may be missing for a moment, as while a lease is renewed. */
	return links_find(&pass->links, pass->shaping->uplink);
}

static int read_uplink(struct pass *pass, struct err *err)
{
	struct shaping *shaping = pass->shaping;
	const struct shaping_request *request = pass->request;
	const struct net_link *uplink = find_uplink(pass, err);

	if (!uplink)
		return -err->code;
	if (strcmp(shaping->uplink, uplink->name) != 0) {
		memcpy(shaping->uplink, uplink->name, sizeof(shaping->uplink));
		memset(shaping->meters, 0, sizeof(shaping->meters));
		shaping->reported_bps = 0;
	}
	int64_t reported_bps = request->link_bps ? 0 : link_speed_bps(uplink->name);
	if (reported_bps)
		shaping->reported_bps = reported_bps;
	int64_t link_bps = request->link_bps ? request->link_bps : shaping->reported_bps;
	if (!link_bps)
		return err_set(err, EOPNOTSUPP,
		               "%s does not report its speed: set systemStrategy.totalNetworkBandwidth",
		               uplink->name);
	if (link_bps < LEAST_RATE_BPS)
		return err_set(err, EOPNOTSUPP,
		               "a link of %lld bits a second is too slow: write 10G for 10 Gbit/s",
		               (long long)link_bps);
	for (enum direction direction = 0; direction < DIRECTIONS; direction++)
		shaping->bounds[direction] =
			bandwidth_bounds(&request->qos, direction, link_bps, request->settings.threshold_pct);
	pass->uplink = uplink->index;
	pass->burst_bytes = bandwidth_burst_bytes(shaping->bounds[EGRESS].link_bps, uplink->mtu_bytes);
	return 0;
}

static int build_queues(struct pass *pass, struct err *err)
{
	struct shaping *shaping = pass->shaping;

	for (enum direction direction = 0; direction < DIRECTIONS && !pass->built; direction++)
		if (queue_build(&shaping->netlink, &shaping->queues[direction], direction,
		                shaping->bounds[direction].floor_bps, pass->burst_bytes, err) < 0)
			return -err->code;
	pass->built = true;
	return 0;
}

static int check_bypass(struct pass *pass, const struct net_link *veth, const int64_t seen_bytes[DIRECTIONS],
                        struct err *err)
{
	int64_t veth_bytes[DIRECTIONS] = { [EGRESS] = veth->received_bytes, [INGRESS] = veth->sent_bytes };
	struct bypass_check *check = VEC_PUSH(&pass->checks);
	int r = 0;

	VEC_EACH (earlier, &pass->shaping->checks)
		if (earlier->veth == veth->index)
			*check = *earlier;
	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		int64_t passed = veth_bytes[direction] - check->veth_bytes[direction];
		int64_t seen = seen_bytes[direction] - check->seen_bytes[direction];
		bool afresh = !check->veth || seen < 0;

		if (!afresh && passed >= BYPASS_SAMPLE_BYTES)
			check->bypassed[direction] = seen < passed / 2;
		if (afresh || passed >= BYPASS_SAMPLE_BYTES) {
			check->veth_bytes[direction] = veth_bytes[direction];
			check->seen_bytes[direction] = seen_bytes[direction];
		}
		if (check->bypassed[direction])
			r = err_set(err, EBUSY,
			            "another filter or program on its veth takes its %s traffic first",
			            direction_names[direction]);
	}
	check->veth = veth->index;
	return r;
}

/* The lanes come before the filters, so that no packet is sent where there is no room for it. */
static int shape_veth(struct pass *pass, const struct shaped_pod *pod, const struct net_link *veth,
                      struct err *err)
{
	struct shaping *shaping = pass->shaping;
	int64_t seen_bytes[DIRECTIONS];

	if (bandwidth_burst_bytes(0, veth->mtu_bytes) > 2 * pass->burst_bytes)
		return err_set(err, EBUSY, "its MTU is far above that of %s", shaping->uplink);
	if (!pass->request->acting)
		return 0;
	if (build_queues(pass, err) < 0)
		return -err->code;
	for (enum direction direction = 0; direction < DIRECTIONS; direction++)
		if (queue_admit(&shaping->netlink, &shaping->queues[direction], veth->name,
		                pod->limit_bps[direction], err) < 0)
			return -err->code;
	if (detour_add(&shaping->netlink, veth->index, &pass->qdiscs, shaping->queues, seen_bytes, err) < 0)
		return -err->code;
	return check_bypass(pass, veth, seen_bytes, err);
}

static bool leads_into(const struct pass *pass, const struct net_link *link, int namespace)
{
	return namespace != NO_NAMESPACE && link->peer_namespace == namespace && is_kind(link, "veth") &&
	       link->index != pass->uplink;
}

/* Any process of the pod may have made a namespace of its own, but none that leads here. */
static int find_namespace(struct pass *pass)
{
	VEC_EACH (process, &pass->processes) {
		int namespace = link_namespace_of(&pass->shaping->netlink, *process);

		VEC_EACH (link, &pass->links)
			if (leads_into(pass, link, namespace))
				return namespace;
	}
	return NO_NAMESPACE;
}

/* -EBUSY says that this pod cannot be shaped. */
static int shape_pod(struct pass *pass, struct shaped_pod *pod, struct err *err)
{
	struct cgroup cg = { pass->request->fs, pod->cgroup_path };
	int result = 0;

	if (pod->host_network)
		return err_set(err, EBUSY, "it is on the node's own network");
	if (cgroup_members(cg, KNOB_PROCESSES, &pass->processes, err) < 0 || !pass->processes.len)
		return 0;
	int namespace = find_namespace(pass);
	if (namespace == NO_NAMESPACE)
		return err_set(err, EBUSY,
		               "no veth leads from it to the agent's network, which must be the node's");
	VEC_EACH (link, &pass->links) {
		struct err trouble;

		if (leads_into(pass, link, namespace) && shape_veth(pass, pod, link, &trouble) < 0) {
			/* The veth of a pod that is ending may go at any moment. */
			if (!if_nametoindex(link->name))
				return 0;
			*err = trouble;
			result = -trouble.code;
		}
	}
	pod->shaping = SHAPING_IN_FORCE;
	return result;
}

/* Lets go of the veths that no batch pod has any more. */
static int prune(struct pass *pass, struct err *err)
{
	struct shaping *shaping = pass->shaping;

	VEC_EACH (pod, &pass->request->pods)
		if (pod->shaping == SHAPING_NOT_YET)
			return 0;
	VEC_EACH (lane, &shaping->queues[EGRESS].lanes) {
		const struct net_link *veth = lane->wanted ? NULL : links_find(&pass->links, lane->veth);

		if (veth && detour_remove(&shaping->netlink, veth->index, &pass->qdiscs, err) < 0)
			return -err->code;
	}
	for (enum direction direction = 0; direction < DIRECTIONS; direction++)
		if (queue_prune(&shaping->netlink, &shaping->queues[direction], err) < 0)
			return -err->code;
	return 0;
}

static int run_pass(struct pass *pass, shaped_pods *pods, struct err *err)
{
	struct shaping *shaping = pass->shaping;
	bool tend = pass->request->acting && shaping_has_traces();
	struct err trouble;
	int result = 0;

	if (links_list(&shaping->netlink, &pass->links, err) < 0)
		return -err->code;
	/* With nothing to go by, no pod is left at a rate that nobody will raise again. */
	if (read_uplink(pass, err) < 0) {
		if (err->code == EOPNOTSUPP && tend && shaping_undo(shaping, &trouble) < 0)
			*err = trouble;
		return -err->code;
	}
	if ((tend && build_queues(pass, err) < 0) ||
	    tc_list_qdiscs(&shaping->netlink, &pass->qdiscs, err) < 0)
		return -err->code;
	VEC_EACH (pod, pods) {
		if (shape_pod(pass, pod, &trouble) == 0)
			continue;
		pod->shaping = SHAPING_IMPOSSIBLE;
		pod->reason = xstrdup(trouble.text);
		if (trouble.code != EBUSY) {
			*err = trouble;
			result = -trouble.code;
		}
	}
	return result == 0 && pass->built ? prune(pass, err) : result;
}

int shaping_sync(struct shaping *shaping, struct shaping_request *request, struct err *err)
{
	struct pass pass = { shaping, request };
	int r = run_pass(&pass, &request->pods, err);

	free(pass.links.at);
	free(pass.qdiscs.at);
	free(pass.processes.at);
	free(shaping->checks.at);
	shaping->checks = pass.checks;
	for (enum direction direction = 0; direction < DIRECTIONS && !pass.built; direction++)
		queue_clear(&shaping->queues[direction]);
	if (!shaping_is_active(shaping))
		memset(shaping->meters, 0, sizeof(shaping->meters));
	return r;
}

bool shaping_is_active(const struct shaping *shaping)
{
	return shaping->queues[EGRESS].lanes.len && shaping->queues[INGRESS].lanes.len;
}

/*
 * Batch traffic is counted as it leaves its queue, so a flood that is dropped there hides nothing. What stays
 * on the node counts too: that makes services look smaller, and the budget larger, by just what it uses up.
 */
int shaping_step(struct shaping *shaping, struct err *err)
{
	struct net_link uplink = { 0 }, queues[DIRECTIONS] = { 0 };

	if (link_read(&shaping->netlink, shaping->uplink, &uplink, err) < 0)
		return -err->code;
	int64_t now_ns = clock_mono_ns();
	for (enum direction direction = 0; direction < DIRECTIONS; direction++)
		if (link_read(&shaping->netlink, queue_names[direction], &queues[direction], err) < 0)
			return -err->code;
	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		const struct bandwidth_bounds *bounds = &shaping->bounds[direction];
		struct traffic_meter *meter = &shaping->meters[direction];
		struct queue *queue = &shaping->queues[direction];
		struct traffic_sample sample = { now_ns,
			                         direction == EGRESS ? uplink.sent_bytes
			                                             : uplink.received_bytes,
			                         queues[direction].sent_bytes };

		if (!queues[direction].up || queues[direction].index != queue->link)
			return err_set(err, ENETDOWN, "%s is down", queue_names[direction]);
		traffic_meter_add(meter, bounds, sample);
		if (queue_set_rate(&shaping->netlink, queue,
		                   bandwidth_budget_bps(meter, bounds, queue->rate_bps), err) < 0)
			return -err->code;
	}
	return 0;
}

bool shaping_has_traces(void)
{
	return if_nametoindex(queue_names[EGRESS]) || if_nametoindex(queue_names[INGRESS]);
}

/* The queues go last: a filter that leads to none drops every packet. */
static int remove_all(struct rtnetlink *netlink, link_list *links, tc_list *qdiscs, struct err *err)
{
	if (links_list(netlink, links, err) < 0 || tc_list_qdiscs(netlink, qdiscs, err) < 0)
		return -err->code;
	VEC_EACH (link, links)
		if (is_kind(link, "veth") && detour_remove(netlink, link->index, qdiscs, err) < 0)
			return err_wrap(err, "%s", link->name);
	for (enum direction direction = 0; direction < DIRECTIONS; direction++) {
		const struct net_link *link = links_find(links, queue_names[direction]);

		if (is_kind(link, "ifb") && link_delete(netlink, link->index, err) < 0)
			return err_wrap(err, "delete %s", link->name);
	}
	return 0;
}

int shaping_undo(struct shaping *shaping, struct err *err)
{
	link_list links = { 0 };
	tc_list qdiscs = { 0 };
	int r = remove_all(&shaping->netlink, &links, &qdiscs, err);

	free(links.at);
	free(qdiscs.at);
	shaping_clear(shaping);
	return r;
}

void shaping_clear(struct shaping *shaping)
{
	rtnetlink_close(&shaping->netlink);
	for (enum direction direction = 0; direction < DIRECTIONS; direction++)
		queue_clear(&shaping->queues[direction]);
	free(shaping->checks.at);
	*shaping = (struct shaping){ .netlink = shaping->netlink };
}
