#include "model/pod_demand.h"

#include "base/timestamp.h"
#include "model/requests.h"

bool demand_is_batch(const struct demand *demand)
{
	for (int i = 0; i < AMOUNTS; i++)
		if (demand->batch_request[i] > 0 || demand->batch_limit[i] != NO_LIMIT)
			return true;
	return false;
}

/* Kubernetes takes a limit of 0 as none. */
static int64_t limit_in(const struct resources *limits, const char *name)
{
	int64_t amount = resources_amount(limits, name);

	return amount > 0 ? amount : NO_LIMIT;
}

static struct jv find_status(struct jv object, const struct container_resources *container)
{
	const char *list = container->role == CONTAINER_APP ? "containerStatuses" : "initContainerStatuses";
	struct jv status;

	JV_EACH (status, jv_get(jv_get(object, "status"), list))
		if (str_is(jv_str(jv_get(status, "name")), container->name))
			return status;
	return (struct jv){ 0 };
}

/*
 * A resize that raises a limit may be refused for good, so the old one counts until it is done. Returns the
 * higher of the two CPU limits.
 */
static int64_t keep_enacted_limits(struct arena *arena, struct jv status,
                                   struct container_resources *container)
{
	int64_t wanted_mcpu = resources_amount(&container->limits, "cpu");
	struct resources enacted;

	if (resources_parse(arena, jv_get(status, "resources"), "limits", &enacted, &(struct err){ 0 }) < 0)
		return wanted_mcpu;
	for (int i = 0; i < AMOUNTS; i++) {
		struct resource *wanted = resources_find(&container->limits, native_resource_names[i]);
		const struct resource *now = resources_find(&enacted, native_resource_names[i]);

		if (wanted && now && now->milli > 0)
			wanted->milli = MIN(wanted->milli, now->milli);
	}
	return MAX(wanted_mcpu, resources_amount(&enacted, "cpu"));
}

static void add_container(struct pod *pod, const struct container_resources *from, struct jv status)
{
	struct container *container = VEC_PUSH(&pod->containers);
	struct str id = jv_str(jv_get(status, "containerID"));
	struct str runtime;

	container->name = str_dup(str_of(from->name));
	container->running = jv_present(jv_path(status, "state.running"));
	container->init = from->role == CONTAINER_INIT;
	if (str_next(&id, ':', &runtime) && str_skip(&id, "//") && id.len < sizeof(container->id)) {
		str_copy(container->runtime, sizeof(container->runtime), runtime);
		str_copy(container->id, sizeof(container->id), id);
	}
	for (int i = 0; i < AMOUNTS; i++) {
		container->demand.request[i] = resources_amount(&from->requests, native_resource_names[i]);
		container->demand.limit[i] = limit_in(&from->limits, native_resource_names[i]);
		container->demand.batch_request[i] =
			resources_amount(&from->requests, batch_resource_names[i]);
		container->demand.batch_limit[i] = limit_in(&from->limits, batch_resource_names[i]);
		container->mid_request[i] = resources_amount(&from->requests, mid_resource_names[i]);
		container->mid_limit[i] = limit_in(&from->limits, mid_resource_names[i]);
	}
}

static void add_oom_kill(struct pod *pod, size_t container, struct jv ended)
{
	struct str id = jv_str(jv_get(ended, "containerID")), runtime;
	struct str time = jv_str(jv_get(ended, "finishedAt"));

	if (!str_is(jv_str(jv_get(ended, "reason")), "OOMKilled"))
		return;
	struct oom_kill *kill = VEC_PUSH(&pod->oom_kills);
	kill->container = container;
	str_copy(kill->id, sizeof(kill->id), str_next(&id, ':', &runtime) && str_skip(&id, "//") ? id : time);
	timestamp_parse(time, &kill->unix_s);
}

/* The kubelet limits a pod only if the pod as a whole, or each of its containers, has a limit. */
static int64_t kubelet_limit(struct arena *arena, const struct pod *pod, const struct pod_resources *parts,
                             enum amount amount)
{
	struct resources totals = pod_total_limits(arena, parts);

	if (limit_in(&parts->limits, native_resource_names[amount]) == NO_LIMIT)
		VEC_EACH (container, &pod->containers)
			if (container->demand.limit[amount] == NO_LIMIT)
				return NO_LIMIT;
	return limit_in(&totals, native_resource_names[amount]);
}

/*
 * A container's part in its pod's batch limit. One that has no batch resources, such as an injected
 * sidecar, brings its own limit or else its request. One that has them but no limit frees the pod.
 */
static int64_t part_in_batch_limit(const struct demand *demand, enum amount amount)
{
	if (demand->batch_limit[amount] != NO_LIMIT)
		return demand->batch_limit[amount];
	if (demand_is_batch(demand) || demand->limit[amount] != NO_LIMIT)
		return demand->limit[amount];
	return demand->request[amount];
}

static int64_t batch_limit(struct arena *arena, const struct pod *pod, const struct pod_resources *parts,
                           enum amount amount)
{
	const char *name = batch_resource_names[amount];
	struct pod_resources copy = pod_resources_copy(arena, parts);
	bool any = false;

	for (size_t i = 0; i < copy.container_count; i++) {
		const struct demand *demand = &pod->containers.at[i].demand;
		int64_t part = part_in_batch_limit(demand, amount);

		if (part == NO_LIMIT)
			return NO_LIMIT;
		any |= demand->batch_limit[amount] != NO_LIMIT;
		resources_entry(arena, &copy.containers[i].limits, name)->milli = (milli_t)part * 1000;
	}
	struct resources totals = pod_total_limits(arena, &copy);
	int64_t overhead = resources_amount(&parts->overhead, native_resource_names[amount]);
	return any ? add_saturating(limit_in(&totals, name), overhead) : NO_LIMIT;
}

int pod_demand_parse(struct jv object, struct pod *pod, struct err *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct pod_resources parts;
	int r = pod_resources_parse(&arena, object, &parts, err);

	pod->demand =
		(struct demand){ .limit = { NO_LIMIT, NO_LIMIT }, .batch_limit = { NO_LIMIT, NO_LIMIT } };
	if (r < 0)
		return r;
	for (size_t i = 0; i < parts.container_count; i++) {
		struct jv status = find_status(object, &parts.containers[i]);
		int64_t highest_mcpu = keep_enacted_limits(&arena, status, &parts.containers[i]);

		add_container(pod, &parts.containers[i], status);
		pod->containers.at[i].highest_limit_mcpu = highest_mcpu;
		add_oom_kill(pod, i, jv_path(status, "lastState.terminated"));
		add_oom_kill(pod, i, jv_path(status, "state.terminated"));
	}
	struct resources requests = pod_total_requests(&arena, &parts);
	for (int i = 0; i < AMOUNTS; i++) {
		pod->demand.request[i] = resources_amount(&requests, native_resource_names[i]);
		pod->demand.limit[i] = kubelet_limit(&arena, pod, &parts, i);
		pod->demand.batch_request[i] = resources_amount(&requests, batch_resource_names[i]);
		pod->demand.batch_limit[i] = batch_limit(&arena, pod, &parts, i);
		pod->mid_request[i] = resources_amount(&requests, mid_resource_names[i]);
	}
	return 0;
}
