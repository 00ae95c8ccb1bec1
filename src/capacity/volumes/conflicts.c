/* Volumes that one pod, or one node, has to itself. */
#include "capacity/nominated.h"
#include "capacity/volumes/plan.h"

static bool share_a_monitor(const struct disk *a, const struct disk *b)
{
	for (size_t i = 0; i < a->monitors.count; i++)
		if (strings_contain(&b->monitors, a->monitors.items[i]))
			return true;
	return false;
}

/* Whether two pods with these disks must not share a node. */
static bool disks_conflict(const struct disk *a, const struct disk *b)
{
	bool written = !a->read_only || !b->read_only;

	if (a->kind != b->kind || strcmp(a->id, b->id) != 0)
		return false;
	return a->kind == DISK_AWS || ((a->kind == DISK_GCE || a->kind == DISK_ISCSI) && written) ||
	       (a->kind == DISK_RBD && written && share_a_monitor(a, b));
}

static bool is_exclusive(const struct claim_use *claim)
{
	return !claim->ephemeral && claim->spec.terms.access_modes & READ_WRITE_ONCE_POD;
}

/* Whether the pod uses the claim of the query's namespace with this name, or a disk in conflict with this
 * one. */
static bool holds(const struct query *query, const struct pod_row *row, const char *claim,
                  const struct disk *disk)
{
	struct str facet = pod_facet(query->cluster, row, FACET_VOLUMES);
	AUTO_ARENA struct arena arena = { 0 };
	struct held held;

	while (held_next(&arena, &facet, &held)) {
		struct str key = str_of(held.name);

		if (claim ? held.kind == HELD_CLAIM && str_skip(&key, query->pod.namespace) &&
		                    str_skip(&key, "/") && str_is(key, claim)
		          : held.kind == HELD_DISK && disks_conflict(disk, &held.disk))
			return true;
	}
	return false;
}

bool volumes_conflict(const struct query *query, const struct pod_row *row)
{
	const struct volume_plan *plan = query->volumes;

	for (size_t i = 0; plan && i < plan->shared_count; i++)
		if (is_exclusive(&plan->shared[i]) && holds(query, row, plan->shared[i].name, NULL))
			return true;
	for (size_t i = 0; i < query->pod.volumes.disk_count; i++)
		if (holds(query, row, NULL, &query->pod.volumes.disks[i]))
			return true;
	return false;
}

/* Returns the node of one pod that holds it, or 0. Clears vacant[slot], if that is given, for all of them. */
static uint32_t find_holders(const struct query *query, const char *claim, const struct disk *disk,
                             uint8_t *vacant)
{
	const struct cluster *cluster = query->cluster;
	uint32_t found = 0;

	INTERN_EACH (pod, &cluster->pods) {
		const struct pod_row *row = pod_row(cluster, pod);

		if (!row->node || !row->facets[FACET_VOLUMES] ||
		    !(cluster->node_flags[row->node] & NODE_PRESENT) || !holds(query, row, claim, disk))
			continue;
		found = row->node;
		if (!vacant)
			break;
		vacant[found] = 0;
	}
	return found;
}

/* A nominated pod keeps the replicas only off its own node, even by a ReadWriteOncePod claim. */
static void avoid_nominees(struct query *query)
{
	uint8_t *vacant = memset(ARENA_NEW(&query->arena, uint8_t, query->slots), 1, query->slots);

	for (size_t i = 0; i < query->nominations->count; i++) {
		const struct nominee *nominee = &query->nominations->items[i];

		vacant[nominee->slot] &= !nominee->certain || !volumes_conflict(query, nominee->row);
	}
	query_narrow(query, vacant, query_cause(query, FIT_VOLUME_CONFLICT, NULL, "by a nominated pod"));
}

static void limit_by_disk(struct volume_plan *plan, const struct disk *disk)
{
	struct query *query = plan->query;
	const struct fit_limit limit = { FIT_VOLUME_CONFLICT, NULL,
		                         arena_printf(plan->arena, "disk %s", disk->id) };
	uint8_t *vacant = memset(ARENA_NEW(plan->arena, uint8_t, query->slots), 1, query->slots);

	if (find_holders(query, NULL, disk, vacant))
		query_narrow(query, vacant, query_cause(query, limit.reason, NULL, limit.detail));
	if (!disks_conflict(disk, disk))
		return;
	int64_t *one_each = ARENA_NEW(plan->arena, int64_t, query->slots);
	for (size_t slot = 0; slot < query->slots; slot++)
		one_each[slot] = 1;
	query_need(query, (struct need){ limit.detail, 1, one_each, limit });
}

void limit_by_conflicts(struct volume_plan *plan)
{
	struct query *query = plan->query;

	if (query->nominations)
		avoid_nominees(query);
	for (size_t i = 0; i < query->pod.volumes.disk_count; i++)
		limit_by_disk(plan, &query->pod.volumes.disks[i]);
	for (size_t i = 0; i < plan->shared_count; i++) {
		const struct claim_use *claim = &plan->shared[i];

		if (!is_exclusive(claim))
			continue;
		const struct fit_limit limit = { FIT_VOLUME_CONFLICT, NULL,
			                         arena_printf(plan->arena, "%s is ReadWriteOncePod",
			                                      claim->title) };
		if (find_holders(query, claim->name, NULL, NULL))
			plan_narrow(plan, plan->sets.none, limit);
		else
			query_need_shared(query, (struct shared_need){ limit.detail, 1, 1, limit });
	}
}

static bool attaches_to_one_node(const struct volume_plan *plan, const struct claim_use *claim)
{
	const struct csi_driver *driver =
		storage_record(plan->cluster, KIND_CSI_DRIVER, str_of(claim->driver));
	const struct storage_terms *terms = claim->volume ? &claim->volume->terms : &claim->spec.terms;

	return *claim->driver && (!driver || driver->attaches) && is_for_one_node(terms->access_modes) &&
	       !is_exclusive(claim) && !claim->ephemeral;
}

/* The most nodes with room that the replicas may be spread over. */
static size_t count_nodes_at_once(struct volume_plan *plan)
{
	size_t *in_cell = ARENA_NEW(plan->arena, size_t, plan->query->slots + 1), most = 0;

	NODE_SET_EACH (slot, plan->sets.open) {
		size_t *nodes = &in_cell[plan->cells ? plan->cells[slot] : 0];

		*nodes += plan->query->fitting[slot] > 0;
		most = MAX(most, *nodes);
	}
	return most;
}

void warn_of_multi_attach(struct volume_plan *plan)
{
	struct query *query = plan->query;
	const size_t nodes = count_nodes_at_once(plan);

	for (size_t i = 0; i < plan->shared_count && nodes; i++) {
		const struct claim_use *claim = &plan->shared[i];

		if (!attaches_to_one_node(plan, claim))
			continue;
		uint32_t holder = find_holders(query, claim->name, NULL, NULL);
		if (holder && (nodes > 1 || !query->fitting[holder]))
			query_warn(query,
			           arena_printf(plan->arena,
			                        "The volume of %s attaches to one node, and is in use on %s: "
			                        "a replica "
			                        "that is bound to another will not start.",
			                        claim->title, cluster_node_name(plan->cluster, holder)));
		else if (!holder && nodes > 1 && query->pod.wanted > 1)
			query_warn(query, arena_printf(plan->arena,
			                               "The volume of %s attaches to one node: the scheduler "
			                               "may bind replicas "
			                               "to several, and only those on one will start.",
			                               claim->title));
	}
}
