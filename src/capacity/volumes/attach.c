/* How many volumes of each CSI driver a node takes. */
#include "base/cancel.h"
#include "capacity/nominated.h"
#include "capacity/volumes/plan.h"

/* What the replicas attach through one driver. */
struct demand {
	const char *driver;
	struct strings shared; /* handles: a node attaches each once */
	int64_t own;           /* volumes of each replica's own */
};

struct demands {
	struct demand *items;
	size_t count;
};

/* One volume on one node. */
struct attached {
	uint32_t slot;
	bool by_pod; /* else only a VolumeAttachment holds it there */
	const char *handle;
};

struct census {
	struct volume_plan *plan;
	const struct demand *demand;
	int64_t *free; /* by slot; INT64_MAX where nothing need be counted */
	VEC(struct attached) attached;
};

static struct demand *demand_for(struct arena *arena, struct demands *demands, const char *driver)
{
	for (size_t i = 0; i < demands->count; i++)
		if (strcmp(demands->items[i].driver, driver) == 0)
			return &demands->items[i];
	struct demand *demand = ARENA_PUSH(arena, demands->items, demands->count);
	demand->driver = driver;
	return demand;
}

static void add_shared(struct arena *arena, struct demands *demands, const char *driver, const char *handle)
{
	struct strings *shared = &demand_for(arena, demands, driver)->shared;

	if (!strings_contain(shared, handle))
		*ARENA_PUSH(arena, shared->items, shared->count) = handle;
}

/* Stands for the volume that a claim does not have yet. */
static const char *handle_to_come(struct arena *arena, const char *claim_key)
{
	return arena_printf(arena, "\n%s", claim_key);
}

static const char *inline_handle(struct arena *arena, const struct disk *disk)
{
	return migrated_handle(arena, disk, &(struct labels){ 0 });
}

static struct demands find_demands(struct volume_plan *plan)
{
	const struct workload *pod = &plan->query->pod;
	struct arena *arena = plan->arena;
	struct demands demands = { 0 };

	for (size_t i = 0; i < plan->shared_count; i++) {
		const struct claim_use *claim = &plan->shared[i];

		if (*claim->driver)
			add_shared(
				arena, &demands, claim->driver,
				claim->handle
					?: handle_to_come(arena, arena_printf(arena, "%s/%s", pod->namespace,
			                                                      claim->name)));
	}
	for (size_t i = 0; i < pod->volumes.disk_count; i++) {
		const struct disk *disk = &pod->volumes.disks[i];

		if (migrations[disk->kind].driver)
			add_shared(arena, &demands, migrations[disk->kind].driver,
			           inline_handle(arena, disk));
	}
	for (size_t i = 0; i < plan->own_count; i++)
		if (*plan->own[i].driver)
			demand_for(arena, &demands, plan->own[i].driver)->own++;
	return demands;
}

static void count_volume(struct census *census, const char *driver, struct attached attached)
{
	if (strcmp(driver, census->demand->driver) == 0)
		*VEC_PUSH(&census->attached) = attached;
}

static void count_claim(struct census *census, uint32_t slot, const char *key)
{
	const struct cluster *cluster = census->plan->cluster;
	const struct volume_claim *claim = storage_record(cluster, KIND_VOLUME_CLAIM, str_of(key));

	if (!claim)
		return;
	const struct persistent_volume *volume =
		storage_record(cluster, KIND_PERSISTENT_VOLUME, str_of(claim->spec.volume_name));
	if (volume) {
		count_volume(census, volume->driver, (struct attached){ slot, true, volume->handle });
		return;
	}
	const struct storage_class *class =
		storage_record(cluster, KIND_STORAGE_CLASS, str_of(claim->spec.terms.class));
	if (class)
		count_volume(census, class->driver,
		             (struct attached){ slot, true, handle_to_come(census->plan->arena, key) });
}

static void count_pod(struct census *census, const struct pod_row *row, uint32_t slot)
{
	struct str facet = pod_facet(census->plan->cluster, row, FACET_VOLUMES);
	struct arena *arena = census->plan->arena;
	struct held held;

	while (held_next(arena, &facet, &held)) {
		if (held.kind == HELD_ATTACHMENT)
			census->free[slot] -= strcmp(held.name, census->demand->driver) == 0;
		else if (held.kind != HELD_DISK)
			count_claim(census, slot, held.name);
		else if (migrations[held.disk.kind].driver)
			count_volume(census, migrations[held.disk.kind].driver,
			             (struct attached){ slot, true, inline_handle(arena, &held.disk) });
	}
}

/* A replica must fit both with such a pod and without, which is not one sum if they share a volume. */
static void count_nominee(struct census *census, const struct nominee *nominee)
{
	const size_t before = census->attached.len;

	if (!nominee->certain || census->free[nominee->slot] == INT64_MAX)
		return;
	count_pod(census, nominee->row, nominee->slot);
	for (size_t i = before; i < census->attached.len; i++) {
		if (strings_contain(&census->demand->shared, census->attached.at[i].handle)) {
			query_leave_out(census->plan->query, UNCOUNTED_NOMINATED,
			                "A nominated pod shares a volume with the replicas.");
			census->attached.len = before;
		}
	}
}

static int by_node_and_handle(const void *left, const void *right)
{
	const struct attached *a = left, *b = right;

	return COMPARE(a->slot, b->slot) ?: strcmp(a->handle, b->handle) ?: COMPARE(b->by_pod, a->by_pod);
}

static void take_census(struct census *census)
{
	const struct nominations *nominations = census->plan->query->nominations;
	const struct cluster *cluster = census->plan->cluster;
	const struct stored *object;

	INTERN_EACH (pod, &cluster->pods) {
		const struct pod_row *row = pod_row(cluster, pod);

		if (row->facets[FACET_VOLUMES] && row->node && census->free[row->node] < INT64_MAX &&
		    !cancelled())
			count_pod(census, row, row->node);
	}
	for (size_t i = 0; nominations && i < nominations->count; i++)
		count_nominee(census, &nominations->items[i]);
	STORE_EACH (object, cluster, KIND_VOLUME_ATTACHMENT) {
		const struct volume_attachment *attachment = object->record;
		uint32_t slot = intern_find(&cluster->nodes, str_of(attachment->node));

		if (census->free[slot] == INT64_MAX)
			continue;
		const struct persistent_volume *volume =
			storage_record(cluster, KIND_PERSISTENT_VOLUME, str_of(attachment->volume));
		if (volume && *volume->driver && !volume->disk)
			count_volume(census, attachment->driver,
			             (struct attached){ slot, false, volume->handle });
	}
	sort_array(census->attached.at, census->attached.len, sizeof(*census->attached.at),
	           by_node_and_handle);
}

/* Leaves in `free` what is left for the replicas' own volumes, and clears `fits` where the first has no room.
 */
static void subtract_attached(struct census *census, uint8_t *fits)
{
	const struct demand *demand = census->demand;
	const size_t slots = census->plan->query->slots;
	/* The scheduler counts a shared volume twice for the first replica if only a VolumeAttachment holds
	 * it. */
	int32_t *in_use = ARENA_NEW(census->plan->arena, int32_t, slots);
	int32_t *lingering = ARENA_NEW(census->plan->arena, int32_t, slots);

	VEC_EACH (at, &census->attached) {
		if (at > census->attached.at && at[-1].slot == at->slot &&
		    strcmp(at[-1].handle, at->handle) == 0)
			continue;
		census->free[at->slot]--;
		if (strings_contain(&demand->shared, at->handle))
			(at->by_pod ? in_use : lingering)[at->slot]++;
	}
	for (size_t slot = 0; slot < slots; slot++) {
		int64_t arriving = (int64_t)demand->shared.count - in_use[slot];

		if (census->free[slot] == INT64_MAX)
			continue;
		fits[slot] &= !(arriving + demand->own) || arriving + demand->own <= census->free[slot];
		census->free[slot] += lingering[slot] - arriving;
	}
}

/* The scheduler counts an unbound claim under its class's driver, and a bound one under its volume's. */
static bool may_change_driver(const struct claim_use *claim, const char *driver)
{
	for (size_t i = 0; i < claim->matches.count; i++)
		if ((strcmp(claim->driver, driver) == 0) !=
		    (strcmp(claim->matches.items[i]->driver, driver) == 0))
			return true;
	return false;
}

static bool is_uncertain(const struct volume_plan *plan, const struct demand *demand)
{
	for (size_t i = 0; i < plan->shared_count; i++)
		if (may_change_driver(&plan->shared[i], demand->driver))
			return true;
	for (size_t i = 0; i < plan->own_count; i++)
		if (may_change_driver(&plan->own[i], demand->driver))
			return true;
	return strings_contain(&plan->odd_drivers, demand->driver);
}

/* False if no node that is open has a limit. */
static bool find_limits(struct census *census, uint8_t *fits)
{
	struct volume_plan *plan = census->plan;
	const struct csi_node **csi_nodes = plan_csi_nodes(plan);
	const struct csi_driver *driver =
		storage_record(plan->cluster, KIND_CSI_DRIVER, str_of(census->demand->driver));
	bool limited = false;

	for (size_t slot = 0; slot < plan->query->slots; slot++)
		census->free[slot] = INT64_MAX;
	NODE_SET_EACH (slot, plan->sets.open) {
		const struct node_driver *installed =
			csi_node_driver(csi_nodes[slot], census->demand->driver);

		fits[slot] = installed || !driver || !driver->required_on_node;
		census->free[slot] = installed ? installed->attach_limit : INT64_MAX;
		limited |= census->free[slot] < INT64_MAX || !fits[slot];
	}
	return limited;
}

static void limit_by_driver(struct volume_plan *plan, const struct demand *demand)
{
	static const enum cluster_kind counted[] = { KIND_VOLUME_CLAIM, KIND_PERSISTENT_VOLUME,
		                                     KIND_STORAGE_CLASS, KIND_VOLUME_ATTACHMENT };
	struct query *query = plan->query;
	struct census census = { plan, demand, ARENA_NEW(plan->arena, int64_t, query->slots) };
	uint8_t *fits = ARENA_NEW(plan->arena, uint8_t, query->slots);
	const struct fit_limit limit = { FIT_VOLUME_LIMIT, NULL, demand->driver };

	if (!find_limits(&census, fits))
		return;
	if (is_uncertain(plan, demand)) {
		plan_doubt(plan, 0, "The replicas differ in how many volumes of driver %s they attach.",
		           demand->driver);
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(counted); i++)
		plan_knows(plan, counted[i], false);
	take_census(&census);
	subtract_attached(&census, fits);
	free(census.attached.at);
	query_narrow(query, fits, query_cause(query, limit.reason, NULL, limit.detail));
	if (demand->own)
		query_need(query,
		           (struct need){ arena_printf(plan->arena, "attachments of %s", demand->driver),
		                          demand->own, census.free, limit });
}

void limit_by_attachments(struct volume_plan *plan)
{
	struct demands demands = find_demands(plan);

	for (size_t i = 0; i < plan->odd_drivers.count; i++)
		demand_for(plan->arena, &demands, plan->odd_drivers.items[i]);
	/* Every kubelet makes a CSINode, but a snapshot that has the drivers was surely asked for those too.
	 */
	if (!demands.count || !plan->sets.open->count ||
	    !plan_knows(plan, KIND_CSI_NODE, !store_count(plan->cluster, KIND_CSI_DRIVER)))
		return;
	plan_knows(plan, KIND_CSI_DRIVER, false);
	for (size_t i = 0; i < demands.count; i++)
		limit_by_driver(plan, &demands.items[i]);
}

void warn_of_missing_drivers(struct volume_plan *plan)
{
	struct demands demands = find_demands(plan);

	for (size_t i = 0; i < demands.count && plan->csi_nodes; i++) {
		size_t lacking = 0, having = 0;

		for (size_t slot = 0; slot < plan->query->slots; slot++) {
			bool installed = csi_node_driver(plan->csi_nodes[slot], demands.items[i].driver);

			having += installed;
			lacking += !installed && plan->query->fitting[slot];
		}
		if (having && lacking)
			query_warn(plan->query, arena_printf(plan->arena,
			                                     "CSI driver %s is missing on %zu of the nodes "
			                                     "that are counted: a replica that "
			                                     "goes there will not start.",
			                                     demands.items[i].driver, lacking));
	}
}
