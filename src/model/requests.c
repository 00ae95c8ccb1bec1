#include "model/requests.h"

#include "base/mem.h"
#include "model/field.h"

/* Reads object.resources. */
static int parse_requirements(struct arena *arena, struct jv object, struct resources *requests,
                              struct resources *limits, struct err *err)
{
	struct jv resources;

	if (field_object(object, "resources", &resources, err) < 0)
		return -EINVAL;
	if (resources_parse(arena, resources, "requests", requests, err) < 0 ||
	    resources_parse(arena, resources, "limits", limits, err) < 0)
		return field_within(err, "resources");
	return 0;
}

/* Totals are found by linear search, so the names of a whole pod are bounded, not only those of each list. */
static int note_names(struct arena *arena, struct resources *names,
                      const struct container_resources *container, struct err *err)
{
	resources_fill(arena, names, &container->requests);
	resources_fill(arena, names, &container->limits);
	if (names->count > RESOURCES_MAX)
		return err_set(err, E2BIG, "resources: more than %d resources in one pod", RESOURCES_MAX);
	return 0;
}

static int parse_containers(struct arena *arena, struct jv spec, const char *key, enum container_role role,
                            struct pod_resources *pod, struct err *err)
{
	struct resources names = { 0 };
	struct jv containers, item;
	size_t index = 0;

	if (field_objects(spec, key, &containers, err) < 0)
		return -EINVAL;
	JV_EACH (item, containers) {
		struct container_resources *container =
			ARENA_PUSH(arena, pod->containers, pod->container_count);
		bool sidecar =
			role == CONTAINER_INIT && str_is(jv_str(jv_get(item, "restartPolicy")), "Always");

		container->role = sidecar ? CONTAINER_SIDECAR : role;
		if (field_text(arena, item, "name", &container->name, err) < 0 ||
		    parse_requirements(arena, item, &container->requests, &container->limits, err) < 0 ||
		    (index > 0 && note_names(arena, &names, container, err) < 0))
			return field_within(err, "%s[%zu]", key, index);
		index++;
	}
	return 0;
}

static bool resize_infeasible(struct jv status)
{
	struct jv condition;

	JV_EACH (condition, jv_get(status, "conditions"))
		if (str_is(jv_str(jv_get(condition, "type")), "PodResizePending"))
			return str_is(jv_str(jv_get(condition, "reason")), "Infeasible");
	return false;
}

static struct container_resources *find_resizable(const struct pod_resources *pod, struct str name)
{
	for (size_t i = 0; i < pod->container_count; i++)
		if (pod->containers[i].role != CONTAINER_INIT && str_is(name, pod->containers[i].name))
			return &pod->containers[i];
	return NULL;
}

/* While a resize is under way a container may hold its old amount, its new one or one that the kubelet has
 * granted in between. A resize that can never be granted counts for nothing. */
static int apply_statuses(struct arena *arena, struct jv status, const char *key, bool infeasible,
                          struct pod_resources *pod, struct err *err)
{
	struct jv item;

	JV_EACH (item, jv_get(status, key)) {
		struct jv actual = jv_get(item, "resources");
		struct resources running, granted;

		if (!jv_present(actual))
			continue;
		struct container_resources *container = find_resizable(pod, jv_str(jv_get(item, "name")));
		if (!container)
			continue;
		if (resources_parse(arena, actual, "requests", &running, err) < 0 ||
		    resources_parse(arena, item, "allocatedResources", &granted, err) < 0)
			return field_within(err, "status.%s", key);
		if (infeasible)
			container->requests = (struct resources){ 0 };
		resources_max(arena, &container->requests, &running);
		resources_max(arena, &container->requests, &granted);
	}
	return 0;
}

int pod_resources_parse(struct arena *arena, struct jv pod, struct pod_resources *ret, struct err *err)
{
	struct pod_resources parsed = { 0 };
	struct jv spec, status = jv_get(pod, "status");

	if (field_object(pod, "spec", &spec, err) < 0)
		return -EINVAL;
	if (parse_containers(arena, spec, "initContainers", CONTAINER_INIT, &parsed, err) < 0 ||
	    parse_containers(arena, spec, "containers", CONTAINER_APP, &parsed, err) < 0 ||
	    parse_requirements(arena, spec, &parsed.requests, &parsed.limits, err) < 0 ||
	    resources_parse(arena, spec, "overhead", &parsed.overhead, err) < 0)
		return field_within(err, "spec");

	bool infeasible = resize_infeasible(status);
	if (apply_statuses(arena, status, "initContainerStatuses", infeasible, &parsed, err) < 0 ||
	    apply_statuses(arena, status, "containerStatuses", infeasible, &parsed, err) < 0)
		return -EINVAL;
	*ret = parsed;
	return 0;
}

/* An init container runs beside the sidecars before it; the app containers run beside them all. */
static struct resources containers_peak(struct arena *arena, const struct pod_resources *pod, bool limits)
{
	struct resources running = { 0 }, peak = { 0 };

	for (size_t i = 0; i < pod->container_count; i++) {
		const struct container_resources *container = &pod->containers[i];
		const struct resources *own = limits ? &container->limits : &container->requests;

		if (container->role != CONTAINER_INIT) {
			resources_add(arena, &running, own);
			continue;
		}
		for (size_t j = 0; j < own->count; j++) {
			const struct resource *beside = resources_find(&running, own->items[j].name);
			struct resource *most = resources_entry(arena, &peak, own->items[j].name);
			milli_t moment = own->items[j].milli + (beside ? beside->milli : 0);

			most->milli = MAX(most->milli, moment);
		}
	}
	resources_max(arena, &running, &peak);
	return running;
}

struct resources pod_container_requests(struct arena *arena, const struct pod_resources *pod)
{
	return containers_peak(arena, pod, false);
}

static void override_by_pod(struct arena *arena, struct resources *total, const struct resources *pod_level)
{
	for (size_t i = 0; i < pod_level->count; i++) {
		const struct resource *own = &pod_level->items[i];

		if (is_cpu_or_memory(own->name) || str_starts(str_of(own->name), "hugepages-"))
			resources_entry(arena, total, own->name)->milli = own->milli;
	}
}

struct resources pod_total_requests(struct arena *arena, const struct pod_resources *pod)
{
	struct resources total = pod_container_requests(arena, pod);

	override_by_pod(arena, &total, &pod->requests);
	resources_add(arena, &total, &pod->overhead);
	return total;
}

struct resources pod_total_limits(struct arena *arena, const struct pod_resources *pod)
{
	struct resources total = containers_peak(arena, pod, true);

	override_by_pod(arena, &total, &pod->limits);
	for (size_t i = 0; i < pod->overhead.count; i++) {
		struct resource *limit = resources_find(&total, pod->overhead.items[i].name);

		if (limit && limit->milli) /* unlimited stays so */
			limit->milli += pod->overhead.items[i].milli;
	}
	return total;
}

int pod_requests(struct arena *arena, struct jv pod, struct resources *ret, struct err *err)
{
	struct pod_resources parsed;

	if (pod_resources_parse(arena, pod, &parsed, err) < 0)
		return -EINVAL;
	*ret = pod_total_requests(arena, &parsed);
	return 0;
}

void pod_resources_default(struct arena *arena, struct pod_resources *pod)
{
	for (size_t i = 0; i < pod->container_count; i++)
		resources_fill(arena, &pod->containers[i].requests, &pod->containers[i].limits);
	if (!pod->limits.count)
		return;

	/* With a pod-level limit, the pod-level requests are the containers' or, failing that, the limits. */
	struct resources containers = pod_container_requests(arena, pod);
	for (size_t i = 0; i < containers.count; i++)
		if (is_cpu_or_memory(containers.items[i].name))
			resources_fill(arena, &pod->requests, &(struct resources){ &containers.items[i], 1 });
	resources_fill(arena, &pod->requests, &pod->limits);
}

static void unshare_list(struct arena *arena, struct resources *list)
{
	struct resources shared = *list;

	*list = (struct resources){ 0 };
	resources_add(arena, list, &shared);
}

struct pod_resources pod_resources_copy(struct arena *arena, const struct pod_resources *pod)
{
	struct pod_resources copy = *pod;

	copy.containers = ARENA_NEW(arena, struct container_resources, pod->container_count);
	for (size_t i = 0; i < pod->container_count; i++) {
		copy.containers[i] = pod->containers[i];
		unshare_list(arena, &copy.containers[i].requests);
		unshare_list(arena, &copy.containers[i].limits);
	}
	unshare_list(arena, &copy.requests);
	unshare_list(arena, &copy.limits);
	unshare_list(arena, &copy.overhead);
	return copy;
}
