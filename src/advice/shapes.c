#include "advice/shapes.h"

#include "capacity/devices/devices.h"
#include "capacity/recall.h"

#define GIB (INT64_C(1) << 30)

static bool names_a_chip(struct str word)
{
	static const char *const whole[] = { "tpu", "npu", "xpu", "ipu", "ppu", "mlu", "dcu", "mig" };
	static const char *const starts[] = { "gpu", "vgpu", "neuron", "gaudi", "ascend", "Ascend", "fpga" };

	for (size_t i = 0; i < ARRAY_LEN(whole); i++)
		if (str_is(word, whole[i]))
			return true;
	for (size_t i = 0; i < ARRAY_LEN(starts); i++)
		if (str_starts(word, starts[i]))
			return true;
	return false;
}

bool is_accelerator(const char *name)
{
	/* Some plugins sell shares of a GPU's memory or time under names of their own. */
	static const char *const shares[] = { "mem", "cores", "-core", "ratio" };

	for (size_t i = 0; i < ARRAY_LEN(shares); i++)
		if (strstr(strchrnul(name, '/'), shares[i]))
			return false;
	for (const char *at = name; *at; at += strspn(at, "./-_")) {
		struct str word = { at, strcspn(at, "./-_") };

		if (names_a_chip(word))
			return true;
		at += word.len;
	}
	return false;
}

/* Batch resources are under kubernetes.io, and change from minute to minute. */
static bool is_extended(const char *resource)
{
	return strchr(resource, '/') && !strstr(resource, "kubernetes.io/");
}

static void pack_resources(struct buf *key, const struct cluster *cluster, size_t slot)
{
	for (size_t i = 0; i < cluster_column_count(cluster); i++) {
		const struct cluster_column *column = cluster_column_at(cluster, i);
		int64_t amount = column->allocatable[slot];

		if (strcmp(column->name, "memory") == 0)
			amount = (amount / (GIB / 2) + 1) / 2;
		if (amount && (is_cpu_or_memory(column->name) || is_extended(column->name)))
			buf_add(key, (int64_t[]){ (int64_t)i, amount }, 2 * sizeof(int64_t));
	}
}

uint32_t *node_shapes(struct arena *arena, const struct cluster *cluster)
{
	AUTO_ARENA struct arena scratch = { 0 };
	AUTO_BUF struct buf key = BUF(PTRDIFF_MAX);
	const char **types = recall_node_values(&scratch, cluster, INSTANCE_TYPE_LABEL);
	const char **architectures = recall_node_values(&scratch, cluster, "kubernetes.io/arch");
	uint32_t *shapes = ARENA_NEW(arena, uint32_t, cluster_node_slots(cluster));
	struct device_tally *drivers;
	size_t driver_count = devices_tally(&scratch, cluster, &drivers);
	struct intern seen = { .row_bytes = 1 };

	for (size_t slot = 0; slot < cluster_node_slots(cluster); slot++) {
		if (!cluster->node_flags[slot])
			continue;
		struct taints taints = recall_taints(&scratch, cluster, cluster->node_taints[slot]);

		buf_clear(&key);
		buf_printf(&key, "%s\n%s\n", types[slot] ?: "", architectures[slot] ?: "");
		for (size_t i = 0; i < taints.count; i++)
			if (!taint_is_transient(taints.items[i].key))
				buf_printf(&key, "%s=%s\n", taints.items[i].key, taints.items[i].value);
		for (size_t i = 0; i < driver_count; i++)
			buf_add(&key, &(int64_t){ drivers[i].allocated[slot] + drivers[i].free[slot] },
			        sizeof(int64_t));
		pack_resources(&key, cluster, slot);
		shapes[slot] = intern_hold(&seen, buf_str(&key));
	}
	intern_free(&seen);
	return shapes;
}

const char *shape_text(struct arena *arena, const struct cluster *cluster, uint32_t slot)
{
	const struct node_row *row = intern_row(&cluster->nodes, slot);
	struct resources has = cluster_amounts(arena, cluster, row->allocatable);
	const char *type = recall_node_values(arena, cluster, INSTANCE_TYPE_LABEL)[slot];
	const char *text = arena_printf(arena, "%s%s%s CPUs, %s", type ?: "", type ? ": " : "",
	                                resource_text(arena, "cpu", resources_amount(&has, "cpu")),
	                                resource_text(arena, "memory", resources_amount(&has, "memory")));

	for (size_t i = 0; i < has.count; i++)
		if (has.items[i].milli && is_accelerator(has.items[i].name))
			text = arena_printf(
				arena, "%s, %s %s", text,
				resource_text(arena, has.items[i].name, resource_amount(&has.items[i])),
				has.items[i].name);
	return text;
}

bool node_precedes(const struct cluster *cluster, size_t slot, size_t other)
{
	return !other || strcmp(cluster_node_name(cluster, slot), cluster_node_name(cluster, other)) < 0;
}

static int by_name(const void *left, const void *right, void *cluster)
{
	return strcmp(cluster_node_name(cluster, *(const uint32_t *)left),
	              cluster_node_name(cluster, *(const uint32_t *)right));
}

void sort_nodes(const struct cluster *cluster, uint32_t *slots, size_t count)
{
	if (count)
		qsort_r(slots, count, sizeof(*slots), by_name, (void *)cluster);
}

size_t one_node_per_domain(struct arena *arena, const struct cluster *cluster, const uint8_t *mask,
                           const char *key, uint32_t **ret)
{
	struct postings postings = label_index_postings(&cluster->node_labels, key ?: "");
	const size_t slots = cluster_node_slots(cluster), bound = intern_bound(&cluster->node_labels.values);
	uint32_t *domains = ARENA_NEW(arena, uint32_t, slots), *first = ARENA_NEW(arena, uint32_t, bound);
	size_t count = 0;

	for (uint32_t i = 0; i < postings.len; i++)
		domains[postings.at[i].owner] = postings.at[i].value;
	for (uint32_t slot = 0; slot < slots; slot++)
		if (mask[slot] && node_precedes(cluster, slot, first[domains[slot]]))
			first[domains[slot]] = slot;
	for (size_t domain = 0; domain < bound; domain++)
		if (first[domain])
			first[count++] = first[domain];
	sort_nodes(cluster, first, count);
	*ret = first;
	return count;
}
