/* The claims that a pod names, which all its replicas share. One that is unbound gets its volume with the
 * first replica, and the others must follow. */
#include "capacity/volumes/plan.h"

/* What the unbound claims together demand. */
struct first_replica {
	const struct node_set *nodes; /* that it can go to */
	uint32_t *cells;              /* by slot: the others can go where the number is the same; or NULL */
	struct fit_limit limit;
	const struct claim_use *unsure; /* one for which it is not known where the others can go */
};

/* Splits the cells so that the nodes of each have one value. */
static void split_cells(struct volume_plan *plan, struct first_replica *first, const uint32_t *values)
{
	struct intern pairs = { 0 };

	if (!first->cells)
		first->cells = ARENA_NEW(plan->arena, uint32_t, plan->query->slots);
	NODE_SET_EACH (slot, plan->sets.open) {
		uint32_t pair[] = { first->cells[slot], values[slot] };

		first->cells[slot] = intern_hold(&pairs, (struct str){ (const char *)pair, sizeof(pair) });
	}
	intern_free(&pairs);
}

static bool is_for_one_pod(const struct volume_plan *plan)
{
	for (size_t i = 0; i < plan->shared_count; i++)
		if (plan->shared[i].spec.terms.access_modes & READ_WRITE_ONCE_POD)
			return true;
	return false;
}

static bool has_free_volume(const struct supply *supply)
{
	for (size_t i = 0; i < supply->pool_count; i++)
		if (supply->pools[i].volumes.count && supply->pools[i].nodes->count)
			return true;
	return false;
}

static bool is_provisioned_somewhere(const struct supply *supply)
{
	for (size_t i = 0; i < supply->pool_count; i++)
		if (supply->pools[i].capacity)
			return true;
	return supply->endless->count;
}

/* True if every node that reaches one free volume takes one that has the same reach. */
static bool follow_free_volumes(struct volume_plan *plan, const struct claim_use *claim,
                                const struct supply *supply, struct first_replica *first)
{
	uint32_t *pools = ARENA_NEW(plan->arena, uint32_t, plan->query->slots);

	for (size_t i = 0; i < claim->matches.count; i++)
		if (volume_reach(plan, claim->matches.items[i], REACH_BOUND) !=
		    volume_reach(plan, claim->matches.items[i], REACH_TO_BIND))
			return false;
	for (size_t i = 0; i < supply->pool_count; i++) {
		NODE_SET_EACH (slot, supply->pools[i].nodes) {
			if (pools[slot])
				return false;
			pools[slot] = (uint32_t)i + 1;
		}
	}
	split_cells(plan, first, pools);
	return true;
}

/* A new volume is taken to be reached by the nodes that share the first one's values of its driver's topology
 * keys. One that many nodes may mount often reaches further. */
static void find_new_reach(struct volume_plan *plan, struct claim_use *claim)
{
	claim->reach_unknown =
		claim_is_provisioned(claim) &&
		(!class_topology_keys(plan, claim->class, &claim->topology_keys) ||
	         (claim->topology_keys.count && !is_for_one_node(claim->spec.terms.access_modes)));
}

static bool follow_new_volume(struct volume_plan *plan, const struct claim_use *claim,
                              struct first_replica *first)
{
	for (size_t i = 0; i < claim->topology_keys.count && !claim->reach_unknown; i++)
		split_cells(plan, first, node_sets_label(&plan->sets, claim->topology_keys.items[i])->values);
	return !claim->reach_unknown;
}

/* The provisioner is at work already, for a node that an earlier pod was given. */
static void follow_selected_node(struct volume_plan *plan, struct claim_use *claim, struct fit_limit limit)
{
	uint32_t selected = intern_find(&plan->cluster->nodes, str_of(claim->record->selected_node));
	struct selector like = { 0 };

	if (!selected || !(plan->cluster->node_flags[selected] & NODE_PRESENT) ||
	    !claim_is_provisioned(claim)) {
		plan_narrow(plan, plan->sets.none, limit);
		return;
	}
	plan_doubt(plan, 0, "The volume of %s is being provisioned for node %s.", claim->title,
	           claim->record->selected_node);
	for (size_t i = 0; i < claim->topology_keys.count && !claim->reach_unknown; i++) {
		const char *key = claim->topology_keys.items[i];
		const char *value =
			node_label_text(plan->cluster, node_sets_label(&plan->sets, key), selected);

		if (value)
			selector_require(plan->arena, &like, key, SELECTOR_IN, value);
	}
	plan_narrow(plan, nodes_by_selector(&plan->sets, &like), limit);
}

/* The controller takes the smallest free volume, wherever it is, or else has one provisioned. */
static void bind_at_once(struct volume_plan *plan, struct claim_use *claim, const struct supply *supply)
{
	if (!claim->matches.count) {
		claim->reach_unknown |= claim->topology_keys.count > 0;
		plan_narrow(plan, supply->nodes, supply->limit);
		if (claim->reach_unknown)
			plan_doubt(plan, 0, "The provisioner chooses which nodes reach the volume of %s.",
			           claim->title);
		return;
	}
	for (size_t i = 0; i < supply->pool_count; i++)
		NODE_SET_EACH (slot, supply->pools[i].nodes)
			node_sets_add(&plan->sets, slot);
	plan_narrow(plan, node_sets_make(&plan->sets), supply->limit);
	if (supply->pool_count > 1)
		plan_doubt(
			plan, 0,
			"The controller may bind %s to any of several volumes, which different nodes reach.",
			claim->title);
}

static bool are_rivals(const struct claim_use *claim, const struct claim_use *other,
                       const struct supply *supply)
{
	if (other == claim || other->state != CLAIM_UNBOUND ||
	    strcmp(claim->spec.terms.class, other->spec.terms.class) != 0)
		return false;
	for (size_t i = 0; i < supply->pool_count; i++)
		if (supply->pools[i].capacity)
			return true;
	for (size_t i = 0; i < claim->matches.count; i++)
		if (claim_matches(other, claim->matches.items[i]))
			return true;
	return false;
}

/* Each claim is judged alone, which holds unless others may take what it needs. */
static void check_rivals(struct volume_plan *plan, const struct claim_use *claim, const struct supply *supply)
{
	int64_t rivals = 0, largest_bytes = 0;
	bool enough = supply->pool_count == 1 && !supply->endless->count;

	for (size_t i = 0; i < plan->shared_count + plan->own_count; i++) {
		const struct claim_use *other =
			i < plan->shared_count ? &plan->shared[i] : &plan->own[i - plan->shared_count];

		if (are_rivals(claim, other, supply)) {
			rivals++;
			largest_bytes = MAX(largest_bytes, other->spec.terms.bytes);
			enough &= i < plan->shared_count;
		}
	}
	enough &= supply->total > rivals &&
	          (!is_provisioned_somewhere(supply) || largest_bytes <= claim->spec.terms.bytes);
	if (rivals && !enough)
		plan_doubt(plan, 0,
		           "Other claims of the pod may take the volumes or the capacity that %s needs.",
		           claim->title);
}

static void limit_by_unbound(struct volume_plan *plan, struct claim_use *claim, struct first_replica *first)
{
	struct claim_use **alone = ARENA_NEW(plan->arena, struct claim_use *, 1);

	*alone = claim;
	struct supply supply = supply_find(plan, alone, 1);

	find_new_reach(plan, claim);
	claim->pools = supply.pools;
	claim->pool_count = supply.pool_count;
	check_rivals(plan, claim, &supply);
	if (!claim_waits(claim)) {
		bind_at_once(plan, claim, &supply);
		return;
	}
	if (claim->record && *claim->record->selected_node) {
		follow_selected_node(plan, claim, supply.limit);
		return;
	}

	bool from_free = has_free_volume(&supply), made = is_provisioned_somewhere(&supply);
	first->nodes = nodes_in_both(&plan->sets, first->nodes, supply.nodes);
	first->limit = supply.limit;
	if (from_free ? made || !follow_free_volumes(plan, claim, &supply, first)
	              : !follow_new_volume(plan, claim, first))
		first->unsure = claim;
	if (!made)
		plan_narrow(plan, supply.nodes, supply.limit);
}

/* Whether any running pod has anti-affinity, which may keep the replicas off its node. */
static bool others_repel(const struct cluster *cluster)
{
	INTERN_EACH (key, &cluster->group_labels.keys)
		if (str_starts(intern_text(&cluster->group_labels.keys, key), GROUP_ANTI_AFFINITY))
			return true;
	return false;
}

/* Keeps the cells in which the first replica has a node with room. Returns false if another filter could
 * still rule that node out and leave others of its cell. */
static bool keep_cells_of_first(struct volume_plan *plan, const struct first_replica *first)
{
	const struct query *query = plan->query;
	const struct workload *pod = &query->pod;
	uint8_t *entered = ARENA_NEW(plan->arena, uint8_t, query->slots + 1);
	bool partly = false;

	NODE_SET_EACH (slot, first->nodes)
		entered[first->cells ? first->cells[slot] : 0] |= query->fitting[slot] > 0;
	NODE_SET_EACH (slot, plan->sets.open) {
		bool is_first = node_set_has(first->nodes, slot);
		bool follows =
			!is_first && !query->surveying && entered[first->cells ? first->cells[slot] : 0];

		if (is_first || follows)
			node_sets_add(&plan->sets, slot);
		partly |= follows && query->fitting[slot];
	}
	plan_narrow(plan, node_sets_make(&plan->sets), first->limit);
	return !partly || !(pod->affinity.count || pod->anti_affinity.count || pod->spreads.count ||
	                    pod->claims.count || plan->ordinal_count || others_repel(plan->cluster));
}

void limit_by_shared_claims(struct volume_plan *plan)
{
	struct first_replica first = { plan->sets.open };

	for (struct claim_use *claim = plan->shared; claim && claim < plan->shared + plan->shared_count;
	     claim++) {
		if (claim->state == CLAIM_STUCK)
			plan_narrow(plan, plan->sets.none,
			            (struct fit_limit){ FIT_VOLUME, NULL, claim->why });
		if (claim->state == CLAIM_BOUND)
			plan_narrow(plan,
			            volume_reach(plan, claim->volume,
			                         claim->ephemeral ? REACH_EPHEMERAL : REACH_BOUND),
			            (struct fit_limit){
					    FIT_VOLUME, NULL,
					    arena_printf(plan->arena, "%s is out of reach", claim->title) });
	}
	for (struct claim_use *claim = plan->shared; claim && claim < plan->shared + plan->shared_count;
	     claim++)
		if (claim->state == CLAIM_UNBOUND)
			limit_by_unbound(plan, claim, &first);
	if (!first.limit.reason)
		return;
	plan->first_nodes = first.nodes;
	if (is_for_one_pod(plan) || !first.nodes->count) {
		plan_narrow(plan, first.nodes, first.limit);
		return;
	}
	if (!keep_cells_of_first(plan, &first))
		plan_doubt(plan, 0,
		           "Only some nodes can take the first replica, which gets the volume for %s.",
		           first.limit.detail);
	if (first.unsure)
		plan_doubt(plan, 1,
		           "It is not known which nodes will reach the volume that the first replica gets "
		           "for %s.",
		           first.unsure->title);
	plan->cells = first.cells;
	if (first.cells)
		query_gather(plan->query, (struct gathering){ first.cells, first.limit });
}
