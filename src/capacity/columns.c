/* One array of each resource over all nodes, so that a query streams through only those that it asks for. */
#include "base/buf.h"
#include "capacity/state.h"

struct column {
	struct cluster_column public;
	size_t users; /* nodes and bound pods that name it */
	size_t index;
	char name[];
};

struct amount {
	const char *name;
	int64_t value;
};

uint32_t amounts_hold(struct cluster *cluster, const struct resources *list)
{
	AUTO_BUF struct buf packed = BUF(PTRDIFF_MAX);

	for (size_t i = 0; i < list->count; i++) {
		int64_t value = resource_amount(&list->items[i]);

		buf_add(&packed, list->items[i].name, strlen(list->items[i].name) + 1);
		buf_add(&packed, &value, sizeof(value));
	}
	return intern_hold(&cluster->amounts, buf_str(&packed));
}

static bool next_amount(struct str *packed, struct amount *ret)
{
	const char *at = packed->at;

	if (!packed->len)
		return false;
	ret->name = next_packed(&at);
	memcpy(&ret->value, at, sizeof(ret->value));
	at += sizeof(ret->value);
	*packed = (struct str){ at, packed->len - (size_t)(at - packed->at) };
	return true;
}

static void *extend(void *array, size_t from, size_t to, size_t size)
{
	char *bytes = xrealloc(array, to, size);

	memset(bytes + from * size, 0, (to - from) * size);
	return bytes;
}

static void extend_column(struct cluster_column *column, size_t from, size_t to)
{
	column->allocatable = extend(column->allocatable, from, to, sizeof(*column->allocatable));
	column->requested = extend(column->requested, from, to, sizeof(*column->requested));
	column->free = extend(column->free, from, to, sizeof(*column->free));
}

void columns_grow(struct cluster *cluster)
{
	size_t from = cluster->slot_cap, to = from + from / 8 + 32;

	cluster->node_flags = extend(cluster->node_flags, from, to, sizeof(*cluster->node_flags));
	cluster->node_taints = extend(cluster->node_taints, from, to, sizeof(*cluster->node_taints));
	VEC_EACH (column, &cluster->columns)
		extend_column(&(*column)->public, from, to);
	cluster->slot_cap = to;
}

int64_t amounts_find(const struct cluster *cluster, uint32_t amounts, const char *name)
{
	struct str packed = intern_text(&cluster->amounts, amounts);

	for (struct amount amount; next_amount(&packed, &amount);)
		if (strcmp(amount.name, name) == 0)
			return amount.value;
	return -1;
}

static void set_free(struct cluster_column *column, size_t slot)
{
	column->free[slot] = (int64_t)MAX(column->allocatable[slot] - column->requested[slot], -INT64_MAX);
}

/* Fills an empty column from every bound pod, and from every node but the one in slot `except`. */
static void fill_column(const struct cluster *cluster, struct cluster_column *column, uint32_t except)
{
	AUTO_FREE int64_t *by_list = xcalloc(intern_bound(&cluster->amounts), sizeof(*by_list));

	INTERN_EACH (id, &cluster->amounts)
		by_list[id] = amounts_find(cluster, id, column->name);
	INTERN_EACH (pod, &cluster->pods) {
		const struct pod_row *row = pod_row(cluster, pod);

		if (row->node)
			column->requested[row->node] += MAX(by_list[row->requests], 0);
	}
	INTERN_EACH (slot, &cluster->nodes) {
		const struct node_row *row = intern_row(&cluster->nodes, slot);

		if (cluster->node_flags[slot] && slot != except && by_list[row->allocatable] >= 0) {
			column->allocatable[slot] = by_list[row->allocatable];
			column->advertisers++;
		}
		set_free(column, slot);
	}
}

static struct column *column_new(struct cluster *cluster, struct str name)
{
	struct column *column = xcalloc(1, sizeof(*column) + name.len + 1);

	column->public.name = memcpy(column->name, name.at, name.len);
	column->index = cluster->columns.len;
	extend_column(&column->public, 0, cluster->slot_cap);
	*VEC_PUSH(&cluster->columns) = column;
	map_put(&cluster->columns_by_name, str_of(column->name), column);
	return column;
}

/*
 * The column that one more, or one fewer, node or pod names; NULL if the name is only counted among the rare
 * ones. `advertiser` is the node's slot, and 0 for a pod. Pods' authors cannot crowd out what nodes have.
 */
static struct column *column_for(struct cluster *cluster, const char *name, uint32_t advertiser, int sign)
{
	struct str key = str_of(name);
	struct column *column = map_get(&cluster->columns_by_name, key);

	if (column)
		return column;

	uint32_t rare = intern_find(&cluster->rare_names, key);
	if (sign < 0) {
		intern_release(&cluster->rare_names, rare);
		return NULL;
	}
	if (advertiser ? cluster->columns.len >= (size_t)2 * CLUSTER_COLUMNS
	               : rare || cluster->columns.len >= CLUSTER_COLUMNS) {
		intern_hold(&cluster->rare_names, key);
		return NULL;
	}
	column = column_new(cluster, key);
	if (rare)
		fill_column(cluster, &column->public, advertiser);
	for (; intern_holders(&cluster->rare_names, rare); column->users++)
		intern_release(&cluster->rare_names, rare);
	return column;
}

static void column_remove(struct cluster *cluster, struct column *column)
{
	struct column *last = cluster->columns.at[--cluster->columns.len];

	last->index = column->index;
	cluster->columns.at[last->index] = last;
	map_remove(&cluster->columns_by_name, str_of(column->name));
	free(column->public.allocatable);
	free(column->public.requested);
	free(column->public.free);
	free(column);
}

static void settle(struct cluster *cluster, struct column *column, uint32_t slot, int sign)
{
	set_free(&column->public, slot);
	column->users += sign;
	if (!column->users)
		column_remove(cluster, column);
}

void columns_add_allocatable(struct cluster *cluster, uint32_t slot, uint32_t amounts, int sign)
{
	struct str packed = intern_text(&cluster->amounts, amounts);

	for (struct amount amount; next_amount(&packed, &amount);) {
		struct column *column = column_for(cluster, amount.name, slot, sign);

		if (!column)
			continue;
		column->public.allocatable[slot] += sign * amount.value;
		column->public.advertisers += sign;
		settle(cluster, column, slot, sign);
	}
}

void columns_add_requested(struct cluster *cluster, uint32_t slot, uint32_t amounts, int sign)
{
	struct str packed = intern_text(&cluster->amounts, amounts);

	for (struct amount amount; next_amount(&packed, &amount);) {
		struct column *column = column_for(cluster, amount.name, 0, sign);

		if (!column)
			continue;
		column->public.requested[slot] += (__int128)sign * amount.value;
		settle(cluster, column, slot, sign);
	}
}

void columns_unshare(struct cluster *cluster)
{
	const size_t slots = cluster->slot_cap;

	cluster->node_flags = xmemdup(cluster->node_flags, slots, sizeof(*cluster->node_flags));
	cluster->node_taints = xmemdup(cluster->node_taints, slots, sizeof(*cluster->node_taints));
	intern_unshare(&cluster->rare_names);
	cluster->columns_by_name = (struct map){ 0 };
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
	VEC_UNSHARE(&cluster->columns);
	VEC_EACH (entry, &cluster->columns) {
		struct column *column = *entry =
			xmemdup(*entry, 1, sizeof(**entry) + strlen((*entry)->name) + 1);
		struct cluster_column *own = &column->public;

		own->name = column->name;
		own->allocatable = xmemdup(own->allocatable, slots, sizeof(*own->allocatable));
		own->requested = xmemdup(own->requested, slots, sizeof(*own->requested));
		own->free = xmemdup(own->free, slots, sizeof(*own->free));
		map_put(&cluster->columns_by_name, str_of(column->name), column);
	}
}

void columns_free(struct cluster *cluster)
{
	while (cluster->columns.len)
		column_remove(cluster, cluster->columns.at[0]);
	free(cluster->columns.at);
	map_free(&cluster->columns_by_name);
	intern_free(&cluster->rare_names);
	free(cluster->node_flags);
	free(cluster->node_taints);
}

size_t cluster_column_count(const struct cluster *cluster)
{
	return cluster->columns.len;
}

const struct cluster_column *cluster_column_at(const struct cluster *cluster, size_t index)
{
	return &cluster->columns.at[index]->public;
}

const struct cluster_column *cluster_column(const struct cluster *cluster, const char *name)
{
	const struct column *column = map_get(&cluster->columns_by_name, str_of(name));

	return column ? &column->public : NULL;
}

const struct cluster_column *cluster_column_of(struct arena *arena, const struct cluster *cluster,
                                               const char *name)
{
	if (!intern_find(&cluster->rare_names, str_of(name)))
		return cluster_column(cluster, name);

	struct cluster_column *column = ARENA_NEW(arena, struct cluster_column, 1);
	*column = (struct cluster_column){
		.name = arena_strdup(arena, name),
		.allocatable = ARENA_NEW(arena, int64_t, cluster->slot_cap),
		.requested = ARENA_NEW(arena, __int128, cluster->slot_cap),
		.free = ARENA_NEW(arena, int64_t, cluster->slot_cap),
	};
	fill_column(cluster, column, 0);
	return column;
}

static milli_t milli_of(struct amount amount)
{
	return (milli_t)amount.value * (strcmp(amount.name, "cpu") == 0 ? 1 : 1000);
}

struct resources cluster_amounts(struct arena *arena, const struct cluster *cluster, uint32_t amounts)
{
	struct str packed = intern_text(&cluster->amounts, amounts);
	struct resources list = { 0 };

	for (struct amount amount; next_amount(&packed, &amount);)
		*ARENA_PUSH(arena, list.items, list.count) =
			(struct resource){ amount.name, milli_of(amount) };
	return list;
}

struct resources cluster_pending_requests(struct arena *arena, const struct cluster *cluster)
{
	struct resources total = { 0 };

	INTERN_EACH (id, &cluster->amounts) {
		const struct amounts_row *row = intern_row(&cluster->amounts, id);
		struct str packed = intern_text(&cluster->amounts, id);

		for (struct amount amount; row->pending_pods && next_amount(&packed, &amount);) {
			if (total.count < CLUSTER_COLUMNS || resources_find(&total, amount.name))
				resources_entry(arena, &total, amount.name)->milli +=
					milli_of(amount) * row->pending_pods;
		}
	}
	return total;
}
