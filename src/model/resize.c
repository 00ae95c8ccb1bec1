#include "model/resize.h"

#include "model/field.h"
#include "model/quantity.h"

static bool is_infeasible(struct jv status)
{
	struct jv condition;

	JV_EACH (condition, jv_get(status, "conditions"))
		if (str_is(jv_str(jv_get(condition, "type")), "PodResizePending"))
			return str_is(jv_str(jv_get(condition, "reason")), "Infeasible");
	return false;
}

/* Whether a list in a status repeats the spec's, in its order. Most do, and this is quicker than reading
 * them. */
static bool repeats(struct jv list, const struct resources *spec)
{
	struct quantity quantity;
	struct err unreadable;
	size_t count = 0;
	struct jv value;
	struct str name;

	JV_EACH_MEMBER (name, value, list) {
		if (count == spec->count || strcmp(name.at, spec->items[count].name) != 0 ||
		    quantity_from_jv(value, &quantity, &unreadable) < 0 ||
		    quantity.nano != spec->items[count].milli * 1000000)
			return false;
		count++;
	}
	return count == spec->count && (count || !jv_present(list));
}

/* `status` is a pod's or a container's, and `resources` is that member of it. */
static int parse_held(struct arena *arena, struct jv status, struct jv resources, struct held *ret,
                      struct err *err)
{
	ret->reported = jv_present(resources);
	if (resources_parse(arena, resources, "requests", &ret->running, err) < 0)
		return field_within(err, "resources");
	return resources_parse(arena, status, "allocatedResources", &ret->granted, err);
}

/* Returns how many containers hold just what they ask for. */
static int parse_statuses(struct arena *arena, struct jv status, const char *key,
                          const struct pod_resources *spec, struct resize *resize, struct err *err)
{
	struct jv item;
	int settled = 0;

	JV_EACH (item, jv_get(status, key)) {
		const char *name = jv_cstr(jv_get(item, "name"));
		size_t i = 0;

		while (i < spec->container_count && strcmp(name, spec->containers[i].name) != 0)
			i++;
		if (i == spec->container_count)
			continue;

		const struct resources *asked = &spec->containers[i].requests;
		struct held *held = &resize->containers[i];
		struct jv resources = jv_get(item, "resources");
		if (repeats(jv_get(resources, "requests"), asked) &&
		    repeats(jv_get(item, "allocatedResources"), asked)) {
			*held = (struct held){ *asked, *asked, jv_present(resources) };
			settled++;
		} else if (parse_held(arena, item, resources, held, err) < 0) {
			return field_within(err, "%s", key);
		} else {
			resize->under_way |= held->running.count || held->granted.count;
		}
	}
	return settled;
}

int resize_parse(struct arena *arena, struct jv status, const struct pod_resources *spec, struct resize *ret,
                 struct err *err)
{
	bool has_init = spec->container_count && spec->containers[0].role != CONTAINER_APP;
	struct jv resources = jv_get(status, "resources");

	*ret = (struct resize){ .containers = ARENA_NEW(arena, struct held, spec->container_count) };
	int init = has_init ? parse_statuses(arena, status, "initContainerStatuses", spec, ret, err) : 0;
	int app = init < 0 ? init : parse_statuses(arena, status, "containerStatuses", spec, ret, err);
	if (app < 0 || (jv_present(resources) && parse_held(arena, status, resources, &ret->whole, err) < 0))
		return -EINVAL;
	if ((size_t)init + (size_t)app != spec->container_count || ret->under_way || ret->whole.reported)
		ret->infeasible = is_infeasible(status);
	ret->under_way |= ret->infeasible;
	return 0;
}

struct resources held_most(struct arena *arena, const struct resources *spec, const struct held *held,
                           bool infeasible)
{
	struct resources most = { 0 };

	if (!infeasible)
		resources_max(arena, &most, spec);
	resources_max(arena, &most, &held->running);
	resources_max(arena, &most, &held->granted);
	return most;
}

struct pod_resources resize_by_container(struct arena *arena, const struct pod_resources *spec,
                                         const struct resize *resize)
{
	bool as_whole = resize->whole.reported && spec->requests.count;

	if (!resize->under_way && !as_whole)
		return *spec;
	struct pod_resources pod = pod_resources_copy(arena, spec);
	for (size_t i = 0; i < pod.container_count; i++)
		if (pod.containers[i].role != CONTAINER_INIT && resize->containers[i].reported)
			pod.containers[i].requests = held_most(arena, &spec->containers[i].requests,
			                                       &resize->containers[i], resize->infeasible);

	struct resources most = held_most(arena, &spec->requests, &resize->whole, resize->infeasible);
	for (size_t i = 0; as_whole && i < pod.requests.count; i++)
		pod.requests.items[i].milli =
			resources_entry(arena, &most, pod.requests.items[i].name)->milli;
	return pod;
}

/* Adds `times` the quantity at item.key to the resource that the item names. */
static int add_amount(struct arena *arena, struct jv item, const char *key, size_t times,
                      struct resources *total, struct err *err)
{
	struct resources one = { 0 };
	const char *name, *text;

	if (field_text(arena, item, "name", &name, err) < 0 || field_text(arena, item, key, &text, err) < 0)
		return -EINVAL;
	if (!*text)
		return 0;
	if (resources_set_text(arena, &one, name, text, err) < 0)
		return -EINVAL;
	resources_entry(arena, total, name)->milli += one.items[0].milli * (milli_t)times;
	return 0;
}

static int check_names(const struct resources *total, struct err *err)
{
	return total->count > RESOURCES_MAX
	               ? err_set(err, EINVAL, "name: more than %d resources", RESOURCES_MAX)
	               : 0;
}

static int add_claim(struct arena *arena, struct jv claim, struct resources *total, struct err *err)
{
	size_t containers = jv_len(jv_get(claim, "containers"));
	struct resources summed; /* as Kubernetes 1.36 has them */
	struct jv item;

	if (resources_parse(arena, claim, "resources", &summed, err) < 0)
		return -EINVAL;
	resources_add(arena, total, &summed);
	JV_EACH (item, jv_get(claim, "mapping"))
		if (add_amount(arena, item, "quantity", 1, total, err) < 0 || check_names(total, err) < 0)
			return field_within(err, "mapping");
	JV_EACH (item, jv_get(claim, "overhead"))
		if (add_amount(arena, item, "perPod", 1, total, err) < 0 ||
		    add_amount(arena, item, "perContainer", containers, total, err) < 0 ||
		    check_names(total, err) < 0)
			return field_within(err, "overhead");
	return check_names(total, err);
}

int claimed_resources_parse(struct arena *arena, struct jv status, struct resources *ret, struct err *err)
{
	struct jv claim;

	*ret = (struct resources){ 0 };
	JV_EACH (claim, jv_get(status, "nodeAllocatableResourceClaimStatuses"))
		if (add_claim(arena, claim, ret, err) < 0)
			return field_within(err, "nodeAllocatableResourceClaimStatuses");
	return 0;
}
