/*
 * Topology spread beside nominated pods. They add to their domain's count only while the scheduler looks at
 * their own node. So a node with `ahead` of them takes a replica while its domain holds fewer than
 * level - ahead pods, where the level is the skew plus the least that any other domain holds.
 */
#include "capacity/nominated.h"

#define UNLIMITED (INT64_MAX / 4)
#define STEPS_MAX 20000000

/* NULL if the spread counts none of them. Unlike bound pods, they match an empty selector. */
static const int32_t *count_ahead(struct query *query, const struct spread *spread)
{
	const struct nominations *nominations = query->nominations;
	const uint8_t *groups =
		groups_staying(&query->arena, query->cluster, query->pod.namespace, &spread->pods);
	int32_t *ahead = NULL;

	for (size_t i = 0; i < nominations->count; i++) {
		const struct nominee *nominee = &nominations->items[i];

		if (!nominee->certain || !groups[nominee->group])
			continue;
		if (!ahead)
			ahead = ARENA_NEW(&query->arena, int32_t, query->slots);
		ahead[nominee->slot]++;
	}
	return ahead;
}

/* The two smallest counts, which give each domain the least of the others. */
struct least {
	int64_t first, second;
};

/* With too few domains, the scheduler takes the least to be 0. */
static struct least least_begin(const struct rule *rule)
{
	return rule->at_min ? (struct least){ UNLIMITED, UNLIMITED } : (struct least){ 0, 0 };
}

static void least_add(struct least *least, int64_t pods)
{
	least->second = MIN(least->second, MAX(least->first, pods));
	least->first = MIN(least->first, pods);
}

static int64_t level_for(const struct rule *rule, struct least least, int64_t pods)
{
	return rule->max_skew + (pods == least.first ? least.second : least.first);
}

/* Rules out the nodes that would not take the next replica. */
static void narrow_now(struct query *query, const struct rule *rule, const int32_t *ahead,
                       bool matches_itself)
{
	uint8_t *mask = ARENA_NEW(&query->arena, uint8_t, query->slots);
	struct least least = least_begin(rule);

	for (size_t domain = 0; domain < rule->domain_bound; domain++)
		if (rule->counted[domain])
			least_add(&least, rule->pods[domain]);
	for (size_t slot = 0; slot < query->slots; slot++) {
		int64_t pods = rule->pods[rule->domains[slot]];

		mask[slot] =
			!ahead[slot] || pods + ahead[slot] + matches_itself <= level_for(rule, least, pods);
	}
	query_narrow(query, mask, rule->cause);
}

void nominations_spread(struct query *query, const struct spread *spread, const struct rule *rule,
                        bool counts_replicas)
{
	struct nominations *nominations = query->nominations;
	const int32_t *ahead = nominations ? count_ahead(query, spread) : NULL;

	if (!ahead)
		return;
	if (counts_replicas && !query->surveying)
		*ARENA_PUSH(&query->arena, nominations->ahead, nominations->ahead_count) = ahead;
	else
		narrow_now(query, rule, ahead, selector_matches(&spread->pods, &query->pod.labels));
}

/* A node with nominated pods, or all the other nodes of a domain together. */
struct tier {
	uint32_t slot;
	int64_t ahead, room, taken;
};

struct domain {
	int64_t before, pods;
	struct tier *tiers; /* in the order in which they close */
	size_t tier_count;
};

static int most_ahead_first(const void *left, const void *right)
{
	const struct tier *a = left, *b = right;

	return COMPARE(b->ahead, a->ahead) ?: COMPARE(a->slot, b->slot);
}

static size_t list_domains(struct query *query, const struct rule *rule, const int32_t *ahead,
                           struct domain **ret)
{
	struct arena *arena = &query->arena;
	uint32_t *places = ARENA_NEW(arena, uint32_t, rule->domain_bound);
	struct domain *domains = NULL;
	size_t count = 0;

	for (size_t id = 0; id < rule->domain_bound; id++) {
		if (!rule->counted[id])
			continue;
		places[id] = (uint32_t)count;
		struct domain *domain = ARENA_PUSH(arena, domains, count);
		domain->before = rule->pods[id];
		(void)ARENA_PUSH(arena, domain->tiers, domain->tier_count);
	}
	for (uint32_t slot = 0; domains && slot < query->slots; slot++) {
		struct domain *domain = &domains[places[rule->domains[slot]]];

		if (ahead[slot] && query->fitting[slot])
			*ARENA_PUSH(arena, domain->tiers, domain->tier_count) =
				(struct tier){ slot, ahead[slot], query->fitting[slot] };
		else
			domain->tiers[0].room += query->fitting[slot];
	}
	for (size_t i = 0; i < count; i++)
		sort_array(domains[i].tiers, domains[i].tier_count, sizeof(struct tier), most_ahead_first);
	*ret = domains;
	return count;
}

/* The most that a domain can end with: the nodes that close first are filled first. */
static int64_t fill_most(struct domain *domain, int64_t level)
{
	int64_t pods = domain->before;

	for (struct tier *tier = domain->tiers; tier < domain->tiers + domain->tier_count; tier++) {
		tier->taken = CLAMP(level - tier->ahead - pods, 0, tier->room);
		pods += tier->taken;
	}
	return pods;
}

/* The least: in the end some tiers are closed, and all later ones are full. */
static int64_t fill_least(struct domain *domain, int64_t level)
{
	int64_t pods = domain->before, least = UNLIMITED;

	for (size_t i = domain->tier_count; i-- > 0;) {
		least = MIN(least, MAX(pods, level - domain->tiers[i].ahead));
		pods += domain->tiers[i].room;
	}
	return MIN(least, pods);
}

/* Fills the domains in turns until none grows. The number of replicas, or -1 past the budget. */
static int64_t fill_all(const struct rule *rule, struct domain *domains, size_t count,
                        int64_t (*fill)(struct domain *, int64_t))
{
	int64_t replicas = 0, steps = 0;

	for (size_t i = 0; i < count; i++)
		domains[i].pods = domains[i].before;
	while (steps < STEPS_MAX) {
		struct least least = least_begin(rule);
		int64_t earlier = replicas;

		for (size_t i = 0; i < count; i++)
			least_add(&least, domains[i].pods);
		for (struct domain *domain = domains; domain < domains + count; domain++) {
			int64_t pods = fill(domain, level_for(rule, least, domain->pods));

			replicas += pods - domain->pods;
			domain->pods = pods;
			steps += (int64_t)domain->tier_count;
		}
		if (replicas == earlier)
			return replicas;
	}
	return -1;
}

/* Gives each node with nominated pods no more room than it uses in the best order. The rule, which knows
 * nothing of them, then counts as many replicas as that order places. */
static bool limit_by_only_rule(struct query *query, const int32_t *ahead)
{
	const struct rule *rule = &query->rules[0];
	struct domain *domains;
	size_t count = list_domains(query, rule, ahead, &domains);
	int64_t least = fill_all(rule, domains, count, fill_least),
		most = fill_all(rule, domains, count, fill_most);

	if (least < 0 || most < 0)
		return false;
	int64_t *room = ARENA_NEW(&query->arena, int64_t, query->slots);
	for (size_t slot = 0; slot < query->slots; slot++)
		room[slot] = UNLIMITED;
	for (const struct domain *domain = domains; domain < domains + count; domain++)
		for (size_t i = 0; domain->tiers[i].ahead; i++)
			room[domain->tiers[i].slot] = domain->tiers[i].taken;
	query_need(query,
	           (struct need){ "spread beside nominated pods", 1, room, query->causes[rule->cause] });
	if (least < MIN(most, query->allowed))
		query_leave_out_beyond(query, least, UNCOUNTED_SCHEDULING_ORDER, NULL);
	return true;
}

/* The first node that takes replicas and has pods ahead of them, or 0. */
static size_t contested_node(const struct query *query, const int32_t *ahead)
{
	for (size_t slot = 0; slot < query->slots; slot++)
		if (ahead[slot] && query->fitting[slot])
			return slot;
	return 0;
}

void nominations_finish_spreads(struct query *query)
{
	const struct nominations *nominations = query->nominations;

	for (size_t i = 0; i < nominations->ahead_count; i++) {
		size_t slot = contested_node(query, nominations->ahead[i]);

		if (!slot || (query->alone && query->rule_count == 1 && !query->gathers &&
		              limit_by_only_rule(query, nominations->ahead[i])))
			continue;
		query_leave_out(query, UNCOUNTED_NOMINATED,
		                arena_printf(&query->arena,
		                             "a pod that is nominated to node %s counts for a spread",
		                             cluster_node_name(query->cluster, slot)));
	}
}
