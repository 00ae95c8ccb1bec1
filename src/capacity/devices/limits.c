/*
 * Turns a demand into needs. Most requests take a number of devices from a set, and their need is named after
 * that set. Where that is not the whole truth, replicas are allocated one by one, and a further need counts
 * them.
 */
#include <inttypes.h>

#include "capacity/devices/devices.h"
#include "capacity/devices/limiting.h"

/* The free devices that a request could get, or all those of its class. */
struct device_set {
	struct supply supply;
	uint64_t choices; /* those whose own set it is */
};

struct limits {
	struct device_set *sets;
	size_t set_count;
	struct supply *decisive; /* those that a part's count rests on */
	size_t decisive_count;
};

void limiting_narrow(struct limiting *limiting, const uint8_t *mask, struct fit_limit limit)
{
	struct query *query = limiting->query;

	query_narrow(query, mask, query_cause(query, limit.reason, limit.resource, limit.detail));
	for (size_t slot = 0; slot < query->slots; slot++)
		limiting->room[slot] *= mask[slot];
}

static void add_need(struct limiting *limiting, struct need need)
{
	query_need(limiting->query, need);
	for (size_t slot = 0; slot < limiting->query->slots; slot++)
		limiting->room[slot] = (int32_t)MIN(limiting->room[slot], need.free[slot] / need.amount);
}

static void doubt_node(struct limiting *limiting, size_t slot, int32_t sure, const char *sentence)
{
	limiting->sure[slot] = MIN(limiting->sure[slot], sure);
	limiting->node_doubt = limiting->node_doubt ?: sentence;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash + value + 1) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

/* False if some of the set can be shared, so that their number says nothing. */
static bool find_set(struct limiting *limiting, size_t index, bool of_class, struct supply *ret)
{
	const struct inventory *inventory = &limiting->inventory;
	const struct choice *choice = &limiting->demand.choices[index];
	const struct request *request = &limiting->demand.requests[choice->request];
	int64_t *items = ARENA_NEW(inventory->arena, int64_t, inventory->reach_count);
	int64_t *free = ARENA_NEW(inventory->arena, int64_t, inventory->slots);
	uint64_t hash = 0;

	for (size_t i = 0; i < inventory->item_count; i++) {
		const struct item *item = &inventory->items[i];

		if (item->taken || !item->reach || !((of_class ? item->in_class : item->usable) & BIT(index)))
			continue;
		if (item->device->traits.shareable)
			return false;
		items[item->reach]++;
		hash = mix(hash, i);
	}
	for (size_t i = 0; i < inventory->reach_count; i++)
		for (size_t j = 0; items[i] && j < inventory->reaches[i].node_count; j++)
			free[inventory->reaches[i].nodes[j]] += items[i];
	for (size_t slot = 0; request->plugins && slot < inventory->slots; slot++)
		free[slot] = request->plugins[slot] ? INT64_MAX / 4 : free[slot];

	const char *name = arena_printf(inventory->arena, "devices %016" PRIx64 " %s", hash,
	                                request->plugins ? request->resource : "");
	*ret = (struct supply){ { name, choice->count, free, { FIT_DEVICE, choice->class_name } },
		                items,
		                true };
	return true;
}

static void add_set(struct arena *arena, struct limits *limits, struct supply supply, uint64_t choices)
{
	for (size_t i = 0; i < limits->set_count; i++) {
		struct device_set *set = &limits->sets[i];

		if (strcmp(set->supply.need.name, supply.need.name) == 0) {
			set->supply.need.amount += supply.need.amount;
			set->choices |= choices;
			return;
		}
	}
	*ARENA_PUSH(arena, limits->sets, limits->set_count) = (struct device_set){ supply, choices };
}

/* The class's set lets a role that takes any device and one that takes only some see each other. */
static void limit_by_sets(struct limiting *limiting, struct limits *limits)
{
	const struct demand *demand = &limiting->demand;
	struct query *query = limiting->query;

	for (size_t i = 0; i < demand->choice_count; i++) {
		const struct choice *choice = &demand->choices[i];
		const struct request *request = &demand->requests[choice->request];
		struct supply own, class;

		if (request->choice_count > 1 || choice->all || choice->admin || is_shared(demand, request) ||
		    !find_set(limiting, i, false, &own))
			continue;
		add_set(&query->arena, limits, own, BIT(i));
		if (find_set(limiting, i, true, &class) && strcmp(class.need.name, own.need.name) != 0)
			add_set(&query->arena, limits, class, 0);
	}
	for (size_t i = 0; i < limits->set_count; i++) {
		const struct supply *supply = &limits->sets[i].supply;
		struct shared_need shared = { supply->need.name, supply->need.amount, 0, supply->need.limit };
		bool by_plugins = false;

		add_need(limiting, supply->need);
		for (size_t j = 0; j < limiting->inventory.reach_count; j++)
			shared.free += supply->items[j];
		for (size_t slot = 0; slot < query->slots; slot++)
			by_plugins |= supply->need.free[slot] >= ROOM_UNLIMITED;
		if (!by_plugins && supply_spans_nodes(limiting, supply))
			query_need_shared(query, shared);
	}
}

/* The set whose size alone decides for the part, or NULL. */
static const struct supply *deciding_set(const struct limiting *limiting, const struct limits *limits,
                                         const struct part *part)
{
	const struct inventory *inventory = &limiting->inventory;

	BIT_EACH (i, part->choices)
		if (limiting->demand.choices[i].constraints)
			return NULL;
	for (size_t i = 0; inventory->stock_count && i < inventory->item_count; i++)
		if (inventory->items[i].bears_on & part->choices && inventory->items[i].device->draw_count)
			return NULL;
	for (size_t i = 0; i < limits->set_count; i++)
		if ((limits->sets[i].choices & part->choices) == part->choices &&
		    limits->sets[i].supply.need.amount <= CLAIM_DEVICES_MAX)
			return &limits->sets[i].supply;
	return NULL;
}

/* The same for two roles that ask the same of the same devices. */
static const char *part_name(const struct limiting *limiting, const struct part *part)
{
	const struct demand *demand = &limiting->demand;
	uint64_t hash = 0;

	BIT_EACH (i, part->choices) {
		const struct choice *choice = &demand->choices[i];
		const struct request *request = &demand->requests[choice->request];

		hash = mix(mix(hash, (uint64_t)choice->count),
		           choice->all + 2 * choice->admin + 4 * (i - request->first_choice));
		hash = mix(hash, str_hash(str_of(request->resource)));
		for (size_t j = 0; j < choice->capacity.count; j++)
			hash = mix(mix(hash, str_hash(str_of(choice->capacity.items[j].name))),
			           (uint64_t)(choice->capacity.items[j].nano / 1000));
		BIT_EACH (j, choice->constraints)
			hash = mix(hash, str_hash(str_of(demand->constraints[j].attribute)) + 2 * j +
			                         demand->constraints[j].distinct);
		for (size_t j = 0; j < limiting->inventory.item_count; j++)
			hash = limiting->inventory.items[j].usable & BIT(i) ? mix(hash, j) : hash;
	}
	return arena_printf(&limiting->query->arena, "allocations %016" PRIx64, hash);
}

static void limit_by_allocating(struct limiting *limiting, struct limits *limits, const struct part *part)
{
	struct query *query = limiting->query;
	const struct demand *demand = &limiting->demand;
	const struct node_room *rooms = rooms_for(&limiting->inventory, demand, part, demand->lacks_some);
	int64_t *free = ARENA_NEW(&query->arena, int64_t, query->slots);
	int64_t *items = ARENA_NEW(&query->arena, int64_t, limiting->inventory.reach_count);
	struct fit_limit limit = { FIT_DEVICE, demand->choices[__builtin_ctzll(part->choices)].class_name };
	struct supply supply = { { NULL, 1, free, limit }, items };
	bool shares = false;

	for (size_t i = 0; i < limiting->inventory.reach_count; i++)
		items[i] = (int64_t)part->by_reach[i].count;

	bool spans = supply_spans_nodes(limiting, &supply);
	for (size_t slot = 0; slot < query->slots; slot++) {
		struct node_room room = rooms[slot];

		free[slot] = room.most;
		if (!room.doubt && !demand->lacks_some &&
		    room.least < MIN(room.most, spans ? INT32_MAX : limiting->room[slot]))
			room.doubt = "The count depends on the order in which the scheduler tries a node's "
				     "ResourceSlices.";
		if (room.doubt && limiting->before[slot] && (room.spoils || spans))
			doubt(limiting, room.doubt);
		else if (room.doubt && limiting->before[slot])
			doubt_node(limiting, slot, room.least, room.doubt);
	}
	BIT_EACH (i, part->choices)
		shares |= is_shared(demand, &demand->requests[demand->choices[i].request]);
	supply.need.name = shares ? private_name(query) : part_name(limiting, part);
	add_need(limiting, supply.need);
	*ARENA_PUSH(&query->arena, limits->decisive, limits->decisive_count) = supply;
}

static void collect_doubts(struct limiting *limiting)
{
	const struct inventory *inventory = &limiting->inventory;
	uint8_t *visited = ARENA_NEW(inventory->arena, uint8_t, inventory->reach_count);
	bool wants_all = false;

	for (size_t i = 0; i < inventory->reach_count; i++)
		for (size_t j = 0; !visited[i] && j < inventory->reaches[i].node_count; j++)
			visited[i] = limiting->before[inventory->reaches[i].nodes[j]] > 0;
	for (size_t i = 0; i < limiting->demand.choice_count; i++) {
		doubt(limiting, limiting->demand.choices[i].doubt);
		wants_all |= limiting->demand.choices[i].all;
	}
	for (const struct item *item = inventory->items; item < inventory->items + inventory->item_count;
	     item++) {
		const struct reach *reach = &inventory->reaches[item->reach];

		if (!item->doubt || !item->bears_on || !visited[item->reach])
			continue;
		if (item->spoils || reach->node_count > 1)
			doubt(limiting, item->doubt);
		else
			doubt_node(limiting, reach->nodes[0], 0, item->doubt);
	}
	for (size_t i = 0; i < inventory->flaw_count; i++)
		if (visited[inventory->flaws[i].reach] && (wants_all || !inventory->flaws[i].only_for_all))
			doubt(limiting, inventory->flaws[i].doubt);
}

static bool any_pod_has_claims(const struct cluster *cluster)
{
	INTERN_EACH (pod, &cluster->pods)
		if (pod_row(cluster, pod)->facets[FACET_DEVICES] && *intern_text(&cluster->pods, pod).at)
			return true;
	return false;
}

/* Whatever is missing of these can only lower the count. */
static void check_kinds(struct limiting *limiting)
{
	const struct cluster *cluster = limiting->query->cluster;
	struct demand *demand = &limiting->demand;

	demand_knows(&limiting->query->arena, demand, cluster, KIND_RESOURCE_CLAIM);
	demand_knows(&limiting->query->arena, demand, cluster, KIND_DEVICE_TAINT_RULE);
	if (!limiting->inventory.allocated_claims && !store_listed(cluster, KIND_RESOURCE_CLAIM) &&
	    !demand->lacks_some && any_pod_has_claims(cluster)) {
		doubt(limiting, "Running pods have ResourceClaims that the snapshot lacks.");
		demand->lacks_some = true;
	}
}

static void limit_by_requests(struct limiting *limiting)
{
	struct query *query = limiting->query;
	struct limits limits = { 0 };
	struct part *parts;

	inventory_take(&query->arena, query->cluster, limiting->demand.version, &limiting->inventory);
	check_kinds(limiting);
	inventory_match(&limiting->inventory, &limiting->demand);
	collect_doubts(limiting);
	limit_by_sets(limiting, &limits);
	for (size_t i = 0, count = parts_find(&limiting->inventory, &limiting->demand, &parts); i < count;
	     i++) {
		const struct supply *set = deciding_set(limiting, &limits, &parts[i]);

		if (set)
			*ARENA_PUSH(&query->arena, limits.decisive, limits.decisive_count) = *set;
		else
			limit_by_allocating(limiting, &limits, &parts[i]);
	}
	gather_at_shared_claims(limiting);
	for (size_t i = 0; i < limits.decisive_count; i++)
		if (supply_spans_nodes(limiting, &limits.decisive[i]))
			limit_areas(limiting, &limits.decisive[i]);
}

/* The other nodes' replicas are sure, unless something ties the nodes together. */
static int64_t count_sure(const struct limiting *limiting)
{
	const struct query *query = limiting->query;
	int64_t sure = 0;

	if (query->rule_count || query->gathers || query->gathering_count || query->shared_need_count ||
	    query->uncounted.count)
		return 0;
	for (size_t slot = 0; slot < query->slots; slot++)
		sure += MIN(limiting->room[slot], limiting->sure[slot]);
	return sure;
}

/* An upper bound of none is exact. */
static void report_doubts(struct limiting *limiting)
{
	struct query *query = limiting->query;
	bool has_room = false;

	for (size_t slot = 0; slot < query->slots; slot++)
		has_room |= limiting->room[slot] > 0;
	if (!has_room && !limiting->demand.uncountable)
		return;
	if (limiting->node_doubt)
		query_leave_out_beyond(query, count_sure(limiting), UNCOUNTED_CLAIMS, limiting->node_doubt);
	for (size_t i = 0; i < limiting->demand.doubts.count; i++)
		query_leave_out(query, UNCOUNTED_CLAIMS, limiting->demand.doubts.items[i]);
	for (enum cluster_kind kind = KIND_RESOURCE_CLAIM; kind <= KIND_DEVICE_TAINT_RULE; kind++)
		if (limiting->demand.lacks[kind])
			query_lack(query, kind);
}

static int32_t *copy_fitting(struct query *query)
{
	return memcpy(ARENA_NEW(&query->arena, int32_t, query->slots), query->fitting,
	              query->slots * sizeof(int32_t));
}

void limit_by_devices(struct query *query)
{
	struct limiting limiting = { query };

	if (!demand_gather(&query->arena, query->cluster, &query->pod, &query->requests, &limiting.demand))
		return;
	limiting.before = copy_fitting(query);
	limiting.room = copy_fitting(query);
	limiting.sure = copy_fitting(query);
	if (limiting.demand.refusal) {
		limiting_narrow(&limiting, ARENA_NEW(&query->arena, uint8_t, query->slots),
		                (struct fit_limit){ FIT_DEVICE, NULL, limiting.demand.refusal });
		return;
	}
	limit_by_named_claims(&limiting);
	if (limiting.demand.request_count && !limiting.demand.uncountable)
		limit_by_requests(&limiting);
	report_doubts(&limiting);
}
