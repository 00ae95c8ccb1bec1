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

int amounts_check(const struct cluster *cluster, const struct resources *list, struct err *err)
{
	size_t count = cluster->columns.len;

	if (count + list->count <= CLUSTER_MAX_RESOURCES)
		return 0;
	for (size_t i = 0; i < list->count; i++)
		count += !cluster_column(cluster, list->items[i].name);
	if (count > CLUSTER_MAX_RESOURCES)
		return err_set(err, E2BIG, "more than %d resource names in one cluster",
		               CLUSTER_MAX_RESOURCES);
	return 0;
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

static struct column *column_for(struct cluster *cluster, const char *name)
{
	struct str key = str_of(name);
	struct column *column = map_get(&cluster->columns_by_name, key);

	if (column)
		return column;
	column = xcalloc(1, sizeof(*column) + key.len + 1);
	column->public.name = memcpy(column->name, name, key.len);
	column->index = cluster->columns.len;
	extend_column(&column->public, 0, cluster->slot_cap);
	*VEC_PUSH(&cluster->columns) = column;
	map_put(&cluster->columns_by_name, str_of(column->name), column);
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
	__int128 left = column->public.allocatable[slot] - column->public.requested[slot];

	column->public.free[slot] = (int64_t)MAX(left, -INT64_MAX);
	column->users += sign;
	if (!column->users)
		column_remove(cluster, column);
}

void columns_add_allocatable(struct cluster *cluster, uint32_t slot, uint32_t amounts, int sign)
{
	struct str packed = intern_text(&cluster->amounts, amounts);

	for (struct amount amount; next_amount(&packed, &amount);) {
		struct column *column = column_for(cluster, amount.name);

		column->public.allocatable[slot] += sign * amount.value;
		column->public.advertisers += sign;
		settle(cluster, column, slot, sign);
	}
}

void columns_add_requested(struct cluster *cluster, uint32_t slot, uint32_t amounts, int sign)
{
	struct str packed = intern_text(&cluster->amounts, amounts);

	for (struct amount amount; next_amount(&packed, &amount);) {
		struct column *column = column_for(cluster, amount.name);

		column->public.requested[slot] += (__int128)sign * amount.value;
		settle(cluster, column, slot, sign);
	}
}

void columns_unshare(struct cluster *cluster)
{
	const size_t slots = cluster->slot_cap;

	cluster->node_flags = xmemdup(cluster->node_flags, slots, sizeof(*cluster->node_flags));
	cluster->node_taints = xmemdup(cluster->node_taints, slots, sizeof(*cluster->node_taints));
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

struct resources cluster_pending_requests(struct arena *arena, const struct cluster *cluster)
{
	struct resources total = { 0 };

	INTERN_EACH (id, &cluster->amounts) {
		const struct amounts_row *row = intern_row(&cluster->amounts, id);
		struct str packed = intern_text(&cluster->amounts, id);

		for (struct amount amount; row->pending_pods && next_amount(&packed, &amount);) {
			milli_t each = (milli_t)amount.value * (strcmp(amount.name, "cpu") == 0 ? 1 : 1000);

			if (total.count < CLUSTER_MAX_RESOURCES || resources_find(&total, amount.name))
				resources_entry(arena, &total, amount.name)->milli +=
					each * row->pending_pods;
		}
	}
	return total;
}
