#include "advice/stranded.h"

#include <inttypes.h>

#include "advice/shapes.h"
#include "advice/survey.h"
#include "capacity/devices/devices.h"
#include "capacity/recall.h"
#include "capacity/summary.h"

enum {
	CAUSES_MAX = 64 /* further ones lose their detail */
};

/* One resource, or the devices of one DRA driver. */
struct stock {
	const char *name;
	bool is_driver;
	int64_t *total, *free; /* for each slot */
};

struct strand {
	struct fit_limit cause; /* no reason stands for fragments that are too small */
	int64_t amount;
};

struct strands {
	struct strand *items;
	size_t count;
};

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct stock *)left)->name, ((const struct stock *)right)->name);
}

/* Those that some node has. */
static size_t find_stocks(struct arena *arena, const struct cluster *cluster, struct stock **ret)
{
	const size_t slots = cluster_node_slots(cluster), columns = cluster_column_count(cluster);
	struct device_tally *drivers;
	size_t driver_count = devices_tally(arena, cluster, &drivers), count = 0;

	*ret = NULL;
	for (size_t i = 0; i < columns + driver_count; i++) {
		const struct cluster_column *column = i < columns ? cluster_column_at(cluster, i) : NULL;
		const struct device_tally *driver = column ? NULL : &drivers[i - columns];
		struct stock stock = { column ? column->name : driver->driver, driver };
		bool any = false;

		if (!is_accelerator(stock.name))
			continue;
		stock.total = ARENA_NEW(arena, int64_t, slots);
		stock.free = ARENA_NEW(arena, int64_t, slots);
		for (size_t slot = 0; slot < slots; slot++) {
			if (!cluster->node_flags[slot])
				continue;
			stock.total[slot] = column ? column->allocatable[slot]
			                           : driver->allocated[slot] + driver->free[slot];
			stock.free[slot] = MAX(column ? column->free[slot] : driver->free[slot], 0);
			any |= stock.total[slot] > 0;
		}
		if (any)
			*ARENA_PUSH(arena, *ret, count) = stock;
	}
	sort_array(*ret, count, sizeof(**ret), by_name);
	return count;
}

uint8_t *accelerator_nodes(struct arena *arena, const struct cluster *cluster)
{
	uint8_t *mask = ARENA_NEW(arena, uint8_t, cluster_node_slots(cluster));
	struct stock *stocks;
	size_t count = find_stocks(arena, cluster, &stocks);

	for (size_t i = 0; i < count; i++)
		for (size_t slot = 0; slot < cluster_node_slots(cluster); slot++)
			mask[slot] |= stocks[i].total[slot] > 0;
	return count ? mask : NULL;
}

static void strand(struct arena *arena, struct strands *strands, struct fit_limit cause, int64_t amount)
{
	size_t i = 0;

	if (!amount)
		return;
	if (strands->count >= CAUSES_MAX)
		cause.detail = NULL;
	while (i < strands->count &&
	       (strands->items[i].cause.reason != cause.reason ||
	        !str_equal(str_of(strands->items[i].cause.resource), str_of(cause.resource)) ||
	        !str_equal(str_of(strands->items[i].cause.detail), str_of(cause.detail))))
		i++;
	if (i == strands->count)
		ARENA_PUSH(arena, strands->items, strands->count)->cause =
			(struct fit_limit){ cause.reason, cause.resource, cause.detail };
	strands->items[i].cause.nodes++;
	strands->items[i].amount = add_saturating(strands->items[i].amount, amount);
}

static int most_first(const void *left, const void *right)
{
	const struct strand *a = left, *b = right;

	return COMPARE(b->amount, a->amount) ?: COMPARE(a->cause.reason, b->cause.reason)
	       ?: str_compare(str_of(a->cause.resource), str_of(b->cause.resource)) ?: str_compare(str_of(a->cause.detail), str_of(b->cause.detail));
}

static void report(struct advice_sheet *sheet, const struct cluster *cluster, const struct stock *stock,
                   struct strands *strands, const char *whom)
{
	AUTO_ARENA struct arena arena = { 0 };
	int64_t free = 0, stranded = 0, whole_nodes = 0;
	json_t *causes = json_array();

	for (size_t slot = 0; slot < cluster_node_slots(cluster); slot++) {
		free = add_saturating(free, stock->free[slot]);
		whole_nodes += stock->total[slot] && stock->free[slot] == stock->total[slot];
	}
	sort_array(strands->items, strands->count, sizeof(*strands->items), most_first);
	for (size_t i = 0; i < strands->count; i++)
		stranded = add_saturating(stranded, strands->items[i].amount);
	sheet_line(sheet, "%s: %" PRId64 " free, %" PRId64 " of them stranded%s%s", stock->name, free,
	           stranded, whom, stranded ? ":" : ".");
	for (size_t i = 0; i < strands->count; i++) {
		const struct strand *own = &strands->items[i];
		json_t *entry = own->cause.reason
		                        ? cause_json(&own->cause)
		                        : json_pack("{ss sn sn}", "reason", "fragment", "resource", "detail");

		json_object_update_new(entry, json_pack("{sI sI}", "amount", (json_int_t)own->amount, "nodes",
		                                        (json_int_t)own->cause.nodes));
		json_array_append_new(causes, entry);
		sheet_item(sheet, i, strands->count, "%" PRId64 " on %s: %s", own->amount,
		           counted(&arena, own->cause.nodes, "node"),
		           own->cause.reason ? fit_limit_text(&arena, &own->cause)
		                             : "too few together for one pod");
	}
	json_array_append_new(json_object_get(sheet->keys, "accelerators"),
	                      json_pack("{so ss sI sI sI so}", "name", fit_text_json(stock->name), "source",
	                                stock->is_driver ? "dra" : "resource", "free", (json_int_t)free,
	                                "stranded", (json_int_t)stranded, "unusedNodes",
	                                (json_int_t)whole_nodes, "causes", causes));
}

/* --- For one workload. --- */

/* What keeps one replica more than `room` off a node, other than the need `own`. */
static const struct fit_limit *other_limit(const struct query *query, const struct need *own, size_t slot,
                                           int64_t room)
{
	for (size_t i = 0; i < query->finding_count; i++)
		if (!query->findings[i].passes[slot])
			return finding_cause(query, &query->findings[i]);
	for (const struct need *need = query->needs; need < query->needs + query->need_count; need++)
		if (need != own && need_free(need, slot) / need->amount <= room)
			return &need->limit;
	return NULL;
}

/* Anti-affinity among the replicas lets a node take one at most. A spread only makes it wait for the others.
 */
static const struct fit_limit *own_anti_affinity(const struct query *query, size_t slot)
{
	for (const struct rule *rule = query->rules; rule && rule < query->rules + query->rule_count; rule++)
		if (query->causes[rule->cause].reason == FIT_POD_ANTI_AFFINITY &&
		    rule->pods[rule->domains[slot]] >= 0)
			return &query->causes[rule->cause];
	return NULL;
}

static void strand_for_pods(struct query *query, const struct stock *stock, const struct need *need,
                            struct strands *strands)
{
	for (size_t slot = 0; slot < query->slots; slot++) {
		int64_t free = stock->free[slot], room = survey_room(query, slot);
		int64_t by_stock = need_free(need, slot) / need->amount;
		const struct fit_limit *cause = other_limit(query, need, slot, room),
				       *apart = own_anti_affinity(query, slot);

		if (apart && room > 1) {
			room = 1;
			cause = apart;
		}
		/* A need that is not in devices of this driver shows only how many pods they would serve. */
		bool in_devices = !stock->is_driver || need_free(need, slot) == free;
		int64_t each = in_devices ? need->amount : by_stock ? MAX(free / by_stock, 1) : free + 1;
		int64_t whole = free / each;
		if (cause && whole > room)
			strand(&query->arena, strands, *cause, (whole - room) * each);
		strand(&query->arena, strands, (struct fit_limit){ 0 }, free % each);
	}
}

static const struct need *need_for(const struct query *query, const struct stock *stock)
{
	for (const struct need *need = query->needs; need && need < query->needs + query->need_count; need++)
		if (stock->is_driver ? need->limit.reason == FIT_DEVICE
		                     : strcmp(need->name, stock->name) == 0)
			return need;
	return NULL;
}

void stranded_for_workload(struct advice_sheet *sheet, const struct cluster *cluster,
                           const struct workload *workload)
{
	AUTO_QUERY struct query query;
	struct stock *stocks;

	json_object_set_new(sheet->keys, "accelerators", json_array());
	survey_begin(&query, cluster, workload);
	size_t count = find_stocks(&query.arena, cluster, &stocks);
	for (size_t i = 0; i < count; i++) {
		const struct need *need = need_for(&query, &stocks[i]);
		struct strands strands = { 0 };

		if (!need)
			continue;
		strand_for_pods(&query, &stocks[i], need, &strands);
		report(sheet, cluster, &stocks[i], &strands, " for its pods");
	}
}

/* --- For any pod. --- */

/* Nodes with accelerators mostly have a taint that their pods tolerate. So a lasting taint counts only if it
 * is not named after an accelerator, and none is in use behind it. */
static const char *barring_taint(struct arena *arena, const struct cluster *cluster, uint32_t set,
                                 const struct map *passed)
{
	struct taints taints = recall_taints(arena, cluster, set);

	for (size_t i = 0; i < taints.count; i++) {
		const char *key = taints.items[i].key;

		if (taint_is_transient(key) || (!is_accelerator(key) && !map_get(passed, str_of(key))))
			return key;
	}
	return NULL;
}

static struct fit_limit shortage_of(const struct cluster *cluster, size_t slot)
{
	static const struct {
		const char *resource;
		int64_t least;
	} needed[] = { { "pods", 1 }, { "cpu", SUMMARY_USABLE_MCPU }, { "memory", SUMMARY_USABLE_BYTES } };

	for (size_t i = 0; i < ARRAY_LEN(needed); i++) {
		const struct cluster_column *column = cluster_column(cluster, needed[i].resource);

		if (!column || column->free[slot] < needed[i].least)
			return (struct fit_limit){ FIT_RESOURCE, needed[i].resource };
	}
	return (struct fit_limit){ 0 };
}

static void strand_for_all(struct arena *arena, const struct cluster *cluster, const struct stock *stock,
                           struct strands *strands)
{
	const size_t slots = cluster_node_slots(cluster);
	struct map passed = { 0 };

	for (size_t slot = 0; slot < slots; slot++) {
		struct taints taints = recall_taints(
			arena, cluster,
			stock->free[slot] < stock->total[slot] ? cluster->node_taints[slot] : 0);

		for (size_t i = 0; i < taints.count; i++)
			map_put(&passed, str_of(taints.items[i].key), &taints.items[i]);
	}
	for (size_t slot = 0; slot < slots; slot++) {
		if (!stock->free[slot])
			continue;
		const char *taint = barring_taint(arena, cluster, cluster->node_taints[slot], &passed);
		struct fit_limit cause = cluster->node_flags[slot] & NODE_CORDONED
		                                 ? (struct fit_limit){ FIT_CORDON }
		                         : taint ? (struct fit_limit){ FIT_TAINT, NULL, taint }
		                                 : shortage_of(cluster, slot);

		if (cause.reason)
			strand(arena, strands, cause, stock->free[slot]);
	}
	map_free(&passed);
}

size_t stranded_in_cluster(struct advice_sheet *sheet, const struct cluster *cluster)
{
	size_t causes = 0;
	AUTO_ARENA struct arena arena = { 0 };
	struct stock *stocks;
	size_t count = find_stocks(&arena, cluster, &stocks);

	json_object_set_new(sheet->keys, "accelerators", json_array());
	for (size_t i = 0; i < count; i++) {
		struct strands strands = { 0 };

		strand_for_all(&arena, cluster, &stocks[i], &strands);
		report(sheet, cluster, &stocks[i], &strands, "");
		causes += strands.count;
	}
	return causes;
}
