#include "model/requests.h"

#include "base/mem.h"
#include "model/field.h"
#include "model/resize.h"

/* Reads object.resources. `limits` may be NULL. */
static int parse_requirements(struct arena *arena, struct jv object, struct resources *requests,
                              struct resources *limits, struct err *err)
{
	struct jv resources;

	if (field_object(object, "resources", &resources, err) < 0)
		return -EINVAL;
	if (resources_parse(arena, resources, "requests", requests, err) < 0 ||
	    (limits && resources_parse(arena, resources, "limits", limits, err) < 0))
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
                            bool with_limits, struct pod_resources *pod, struct err *err)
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
		    parse_requirements(arena, item, &container->requests,
		                       with_limits ? &container->limits : NULL, err) < 0 ||
		    (index > 0 && note_names(arena, &names, container, err) < 0))
			return field_within(err, "%s[%zu]", key, index);
		index++;
	}
	return 0;
}

static int parse_spec(struct arena *arena, struct jv pod, bool with_limits, struct pod_resources *ret,
                      struct err *err)
{
	struct jv spec;

	*ret = (struct pod_resources){ 0 };
	if (field_object(pod, "spec", &spec, err) < 0)
		return -EINVAL;
	if (parse_containers(arena, spec, "initContainers", CONTAINER_INIT, with_limits, ret, err) < 0 ||
	    parse_containers(arena, spec, "containers", CONTAINER_APP, with_limits, ret, err) < 0 ||
	    parse_requirements(arena, spec, &ret->requests, &ret->limits, err) < 0 ||
	    resources_parse(arena, spec, "overhead", &ret->overhead, err) < 0)
		return field_within(err, "spec");
	return 0;
}

static int parse_pod(struct arena *arena, struct jv pod, bool with_limits, struct pod_resources *spec,
                     struct resize *resize, struct err *err)
{
	struct jv status = jv_get(pod, "status");

	if (parse_spec(arena, pod, with_limits, spec, err) < 0)
		return -EINVAL;
	if (resize_parse(arena, status, spec, resize, err) < 0 ||
	    claimed_resources_parse(arena, status, &spec->claimed, err) < 0)
		return field_within(err, "status");
	return 0;
}

int pod_resources_parse(struct arena *arena, struct jv pod, struct pod_resources *ret, struct err *err)
{
	struct pod_resources spec;
	struct resize resize;

	if (parse_pod(arena, pod, true, &spec, &resize, err) < 0)
		return -EINVAL;
	*ret = resize_by_container(arena, &spec, &resize);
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

	resources_add(arena, &total, &pod->claimed);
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

/* The containers' peak if each had only what the kubelet has granted it, or only what it runs with. */
static struct resources peak_by_status(struct arena *arena, const struct pod_resources *spec,
                                       const struct resize *resize, bool running)
{
	struct pod_resources pod = pod_resources_copy(arena, spec);

	for (size_t i = 0; i < pod.container_count; i++) {
		const struct held *held = &resize->containers[i];

		if (running && held->running.count)
			pod.containers[i].requests = held->running;
		else if (held->granted.count || resize->infeasible)
			pod.containers[i].requests = held->granted;
	}
	return pod_container_requests(arena, &pod);
}

/* The most of three totals: the spec's, the granted and the running. */
static struct resources total_as_whole(struct arena *arena, const struct pod_resources *spec,
                                       const struct resize *resize)
{
	struct resources total =
		resize->infeasible ? (struct resources){ 0 } : pod_container_requests(arena, spec);
	struct held held = resize->whole;

	resources_add(arena, &total, &spec->claimed);
	if (!held.running.count || !held.granted.count) {
		held.granted = peak_by_status(arena, spec, resize, false);
		held.running = peak_by_status(arena, spec, resize, true);
		resources_add(arena, &held.granted, &spec->claimed);
	}
	total = held_most(arena, &total, &held, false);
	if (spec->requests.count) {
		struct resources pod_level = spec->requests;

		if (resize->whole.reported)
			pod_level = held_most(arena, &pod_level, &resize->whole, resize->infeasible);
		override_by_pod(arena, &total, &pod_level);
	}
	resources_add(arena, &total, &spec->overhead);
	return total;
}

int pod_requests_by_version(struct arena *arena, struct jv pod, struct resources *ret,
                            struct resources *ret_newer, struct err *err)
{
	struct pod_resources spec;
	struct resize resize;

	if (parse_pod(arena, pod, false, &spec, &resize, err) < 0)
		return -EINVAL;
	struct pod_resources resized = resize_by_container(arena, &spec, &resize);
	*ret = pod_total_requests(arena, &resized);
	*ret_newer = resize.under_way || resize.whole.reported ? total_as_whole(arena, &spec, &resize) : *ret;
	return 0;
}

void pod_resources_default_containers(struct arena *arena, struct pod_resources *pod)
{
	for (size_t i = 0; i < pod->container_count; i++)
		resources_fill(arena, &pod->containers[i].requests, &pod->containers[i].limits);
}

/* The pod-level requests are the containers' or, failing that, the pod-level limits. */
static void default_pod_requests(struct arena *arena, struct pod_resources *pod)
{
	struct resources containers = pod_container_requests(arena, pod);

	for (size_t i = 0; i < containers.count; i++)
		if (is_cpu_or_memory(containers.items[i].name))
			resources_fill(arena, &pod->requests, &(struct resources){ &containers.items[i], 1 });
	resources_fill(arena, &pod->requests, &pod->limits);
}

void pod_resources_default(struct arena *arena, struct pod_resources *pod)
{
	pod_resources_default_containers(arena, pod);
	if (pod->limits.count)
		default_pod_requests(arena, pod);
}

static bool all_limited(const struct pod_resources *pod, const char *name)
{
	for (size_t i = 0; i < pod->container_count; i++)
		if (!resources_find(&pod->containers[i].limits, name))
			return false;
	return true;
}

void pod_resources_default_whole(struct arena *arena, struct pod_resources *pod)
{
	if (!pod->requests.count && !pod->limits.count)
		return;
	default_pod_requests(arena, pod);

	struct resources containers = containers_peak(arena, pod, true);
	for (size_t i = 0; i < pod->requests.count; i++) {
		const struct resource *request = &pod->requests.items[i];

		if (resources_find(&pod->limits, request->name) || !all_limited(pod, request->name))
			continue;
		milli_t sum = resources_entry(arena, &containers, request->name)->milli;
		resources_entry(arena, &pod->limits, request->name)->milli = MAX(request->milli, sum);
	}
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
