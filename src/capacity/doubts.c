/* What is not known of some nodes and their pods. It makes a count an upper bound only if it could change it.
 */
#include "capacity/nominated.h"

#define DOUBTS_MAX 16

struct doubt {
	const char *uncounted, *before, *after, *what; /* the sentence has the node's name in the middle */
	uint32_t slot;
};

struct doubts {
	struct query *query;
	uint8_t *could_hold; /* a mask of nodes; made when it is first needed */
	uint8_t *doubted;
	struct doubt items[DOUBTS_MAX];
	size_t count;
	bool everywhere;
};

/* Whether the node has room for a replica, or would have without its pods. */
static bool could_hold(struct doubts *doubts, uint32_t slot)
{
	struct query *query = doubts->query;

	if (doubts->could_hold)
		return doubts->could_hold[slot];
	doubts->doubted = ARENA_NEW(&query->arena, uint8_t, query->slots);
	uint8_t *mask = doubts->could_hold = ARENA_NEW(&query->arena, uint8_t, query->slots);
	for (size_t each = 0; each < query->slots; each++)
		mask[each] = query->cluster->node_flags[each] & NODE_PRESENT;
	for (size_t i = 0; i < query->requests.count; i++) {
		const struct cluster_column *column =
			cluster_column_of(&query->arena, query->cluster, query->requests.items[i].name);
		int64_t amount = resource_amount(&query->requests.items[i]);

		for (size_t each = 0; amount && each < query->slots; each++)
			mask[each] &= query->fitting[each] || (column && column->allocatable[each] >= amount);
	}
	return mask[slot];
}

static bool is_candidate(struct doubts *doubts, uint32_t slot)
{
	return could_hold(doubts, slot) && !doubts->query->blame[slot];
}

/* One sentence for each field, whichever nodes have it. */
static void add(struct doubts *doubts, struct doubt doubt)
{
	doubts->doubted[doubt.slot] = 1;
	for (size_t i = 0; i < doubts->count; i++)
		if (doubts->items[i].what == doubt.what)
			return;
	if (doubts->count < DOUBTS_MAX)
		doubts->items[doubts->count++] = doubt;
}

#define HAS_UNKNOWN " has a field that Gleaner does not know: "

static void doubt_nodes(struct doubts *doubts)
{
	const struct query *query = doubts->query;
	const struct label_index *index = &query->cluster->node_labels;
	struct postings postings = label_index_postings(index, INDEX_UNKNOWN_FIELD);

	for (uint32_t i = 0; i < postings.len; i++) {
		struct str path = intern_text(&index->values, postings.at[i].value);
		uint32_t slot = postings.at[i].owner;

		/* Something new in a taint might also let the pod in. */
		if (is_candidate(doubts, slot) ||
		    (str_starts(path, "spec.taints") && could_hold(doubts, slot) && query->selected[slot]))
			add(doubts,
			    (struct doubt){ UNCOUNTED_UNKNOWN_FIELDS, "node ", HAS_UNKNOWN, path.at, slot });
	}
}

static bool any_candidate(struct doubts *doubts)
{
	for (uint32_t slot = 0; slot < doubts->query->slots; slot++)
		if (is_candidate(doubts, slot))
			return true;
	return false;
}

static void doubt_group(struct doubts *doubts, uint32_t group, struct str path)
{
	const struct cluster *cluster = doubts->query->cluster;
	const struct nominations *nominations = doubts->query->nominations;
	const struct group_row *row = intern_row(&cluster->groups, group);
	struct doubt doubt = { UNCOUNTED_UNKNOWN_FIELDS, "a pod on node ", HAS_UNKNOWN, path.at };
	/* Affinity is how a pod reaches beyond its own node. */
	bool reaches = str_starts(path, "spec.affinity") && any_candidate(doubts);

	for (uint32_t pod = row->first_pod; pod; pod = pod_row(cluster, pod)->next) {
		doubt.slot = pod_row(cluster, pod)->node;
		if (is_candidate(doubts, doubt.slot) || (reaches && cluster->node_flags[doubt.slot])) {
			add(doubts, doubt);
			doubts->everywhere |= reaches;
		}
	}
	doubt.before = "a pod that is nominated to node ";
	for (size_t i = 0; row->nominees && nominations && i < nominations->count; i++) {
		doubt.slot = nominations->items[i].slot;
		if (nominations->items[i].group == group && is_candidate(doubts, doubt.slot))
			add(doubts, doubt);
	}
}

static void doubt_pods(struct doubts *doubts)
{
	const struct label_index *index = &doubts->query->cluster->group_labels;
	struct postings postings = label_index_postings(index, INDEX_UNKNOWN_FIELD);

	for (uint32_t i = 0; i < postings.len; i++)
		doubt_group(doubts, postings.at[i].owner, intern_text(&index->values, postings.at[i].value));
}

static void doubt_nominees(struct doubts *doubts)
{
	const struct query *query = doubts->query;
	const char *why = query->priority_unknown ? "the workload's priority is not known"
	                                          : "it is gated, being deleted or for another scheduler";

	for (size_t i = 0; query->nominations && i < query->nominations->count; i++) {
		const struct nominee *nominee = &query->nominations->items[i];

		if (!nominee->certain && is_candidate(doubts, nominee->slot) && query->fitting[nominee->slot])
			add(doubts, (struct doubt){ UNCOUNTED_NOMINATED, "a pod that is nominated to node ",
			                            " may take room there: ", why, nominee->slot });
	}
}

/* Whether quotas stop the replicas before the other nodes are full. */
static bool others_suffice(const struct doubts *doubts)
{
	const struct query *query = doubts->query;
	int64_t room = 0;

	if (!query->rule_count && !query->gathers && !doubts->everywhere)
		for (size_t slot = 0; slot < query->slots; slot++)
			room += doubts->doubted[slot] ? 0 : query->fitting[slot];
	return query->alone && room >= query->allowed;
}

void weigh_doubts(struct query *query)
{
	struct doubts doubts = { query };

	nominations_finish(query);
	doubt_nodes(&doubts);
	doubt_pods(&doubts);
	doubt_nominees(&doubts);
	if (!doubts.count || others_suffice(&doubts))
		return;
	for (const struct doubt *doubt = doubts.items; doubt < doubts.items + doubts.count; doubt++)
		query_leave_out(query, doubt->uncounted,
		                arena_printf(&query->arena, "%s%s%s%s", doubt->before,
		                             cluster_node_name(query->cluster, doubt->slot), doubt->after,
		                             doubt->what));
}
