/* Extended resources that a DeviceClass backs on the nodes that have no device plugin for them. */
#include "capacity/devices/demand.h"
#include "capacity/devices/devices.h"

/* Where several classes name the resource, the newest has it, and then the first by name. */
const struct stored *class_backing(const struct cluster *cluster, const char *resource)
{
	const struct stored *object, *best = NULL;
	struct str name = str_of(resource);

	if (str_skip(&name, IMPLICIT_PREFIX))
		return store_find(cluster, KIND_DEVICE_CLASS, "", name.at);
	STORE_EACH (object, cluster, KIND_DEVICE_CLASS) {
		const struct device_class *class = object->record, *rival = best ? best->record : NULL;

		if (name.len && str_is(name, class->resource) &&
		    (!best ||
		     (COMPARE(class->created_s, rival->created_s) ?: strcmp(best->name, object->name)) > 0))
			best = object;
	}
	return best;
}

/* Whether a class that cannot be seen may back it. Without a sign of DRA, a resource is a device plugin's. */
static bool may_be_backed(const struct cluster *cluster, const char *resource)
{
	bool has_slices = store_count(cluster, KIND_RESOURCE_SLICE);

	if (str_starts(str_of(resource), IMPLICIT_PREFIX))
		return cluster_incomplete(cluster, KIND_DEVICE_CLASS) ||
		       (!has_slices && !store_listed(cluster, KIND_DEVICE_CLASS));
	return has_slices && cluster_incomplete(cluster, KIND_DEVICE_CLASS) && strchr(resource, '/') &&
	       !strstr(resource, "kubernetes.io/");
}

const int64_t *devices_stand_in(struct query *query, const char *resource, const int64_t *free)
{
	if (!class_backing(query->cluster, resource) && !may_be_backed(query->cluster, resource))
		return free;

	const struct cluster_column *column = cluster_column_of(&query->arena, query->cluster, resource);
	int64_t *plenty = ARENA_NEW(&query->arena, int64_t, query->slots);
	for (size_t slot = 0; slot < query->slots; slot++)
		plenty[slot] = free && column && column->allocatable[slot] > 0 ? free[slot] : INT64_MAX / 4;
	return plenty;
}

static bool init_container_asks(const struct workload *pod, const char *resource)
{
	for (size_t i = 0; i < pod->resources.container_count; i++)
		if (pod->resources.containers[i].role == CONTAINER_INIT &&
		    resources_amount(&pod->resources.containers[i].requests, resource))
			return true;
	return false;
}

/* The API server drops the field while the feature is off. */
static bool any_class_names_resource(const struct cluster *cluster)
{
	const struct stored *object;

	STORE_EACH (object, cluster, KIND_DEVICE_CLASS)
		if (*((const struct device_class *)object->record)->resource)
			return true;
	return false;
}

static void add_request(struct arena *arena, struct demand *demand, const struct cluster *cluster,
                        const struct workload *pod, const struct resource *resource, const char *class)
{
	const struct cluster_column *column = cluster_column_of(arena, cluster, resource->name);
	uint8_t *plugins = ARENA_NEW(arena, uint8_t, cluster_node_slots(cluster));
	size_t serving = 0;

	for (size_t slot = 0; column && slot < cluster_node_slots(cluster); slot++)
		serving += plugins[slot] = column->allocatable[slot] > 0;
	*ARENA_PUSH(arena, demand->requests, demand->request_count) =
		(struct request){ demand->choice_count, 1, demand->claim_count - 1, serving ? plugins : NULL,
		                  resource->name };
	*ARENA_PUSH(arena, demand->choices, demand->choice_count) =
		(struct choice){ resource->name, class, .count = MIN(resource_amount(resource), INT32_MAX),
		                 .request = demand->request_count - 1 };

	bool implicit = str_starts(str_of(resource->name), IMPLICIT_PREFIX);
	if (demand->version < SINCE_EXTENDED_AT_PEAK &&
	    (implicit || init_container_asks(pod, resource->name) ||
	     (column && column->advertisers > serving)))
		demand_doubt(arena, demand,
		             arena_printf(arena,
		                          "Kubernetes 1.34 counts %s in another way than later versions.",
		                          resource->name));
	else if (implicit && demand->version < SINCE_EXTENDED_BY_DEFAULT &&
	         !any_class_names_resource(cluster))
		demand_doubt(arena, demand, "The feature gate DRAExtendedResource may be off.");
}

void demand_add_extended(struct arena *arena, struct demand *demand, const struct cluster *cluster,
                         const struct workload *pod, const struct resources *requests)
{
	size_t claims_before = demand->claim_count;

	for (size_t i = 0; i < requests->count; i++) {
		const struct resource *resource = &requests->items[i];
		const struct stored *class = resource->milli ? class_backing(cluster, resource->name) : NULL;

		if (!class && resource->milli && may_be_backed(cluster, resource->name))
			demand->uncountable |= !demand_knows(arena, demand, cluster, KIND_DEVICE_CLASS);
		if (!class)
			continue;
		if (demand->claim_count == claims_before) {
			(void)ARENA_PUSH(arena, demand->claims, demand->claim_count);
			demand->version = cluster_newest_kubelet(cluster);
		}
		add_request(arena, demand, cluster, pod, resource, class->name);
	}

	bool has_others = pod->claims.count || demand->request_count > 1;
	for (size_t i = 0;
	     has_others && demand->version < SINCE_EXTENDED_AT_PEAK && i < demand->request_count; i++)
		if (demand->requests[i].plugins)
			demand_doubt(arena, demand,
			             "Beside other DRA devices, Kubernetes 1.34 also claims those that a "
			             "device plugin serves.");
}
