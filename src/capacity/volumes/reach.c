/* Which nodes can use a volume, whether it exists or is yet to be provisioned. */
#include "capacity/volumes/plan.h"

/* Each older name stands two places after the newer. */
static const char *const zone_labels[] = { ZONE_LABEL, REGION_LABEL, BETA_ZONE_LABEL, BETA_REGION_LABEL };
enum {
	NEWER_ZONE_LABELS = 2
};

/* A volume in several zones lists them with "__" between. An empty one makes the label void. */
static struct strings split_zones(struct arena *arena, const char *label)
{
	struct strings zones = { 0 };

	for (const char *at = label; at;) {
		const char *end = strstr(at, "__");
		struct str zone = str_trim((struct str){ at, end ? (size_t)(end - at) : strlen(at) });

		if (!zone.len)
			return (struct strings){ 0 };
		*ARENA_PUSH(arena, zones.items, zones.count) = arena_printf(arena, "%.*s", STR_ARG(zone));
		at = end ? end + 2 : NULL;
	}
	return zones;
}

/* A node that has none of the labels is in every zone. */
static const struct node_set *within_zones(struct volume_plan *plan, const struct node_set *nodes,
                                           const struct labels *labels)
{
	const struct node_label *of_nodes[ARRAY_LEN(zone_labels)];
	struct strings zones[ARRAY_LEN(zone_labels)];
	size_t listed = 0;

	for (size_t i = 0; i < ARRAY_LEN(zone_labels); i++) {
		zones[i] = split_zones(plan->arena, labels_get(labels, zone_labels[i]));
		listed += zones[i].count;
	}
	if (!listed)
		return nodes;
	for (size_t i = 0; i < ARRAY_LEN(zone_labels); i++)
		of_nodes[i] = node_sets_label(&plan->sets, zone_labels[i]);
	NODE_SET_EACH (slot, nodes) {
		bool labelled = false, inside = true;

		for (size_t i = 0; i < ARRAY_LEN(zone_labels); i++) {
			const char *zone = node_label_text(plan->cluster, of_nodes[i], slot)
			                           ?: node_label_text(plan->cluster,
			                                              of_nodes[i % NEWER_ZONE_LABELS], slot);

			labelled |= zone != NULL;
			inside &= !zones[i].count || (zone && strings_contain(&zones[i], zone));
		}
		if (inside || !labelled)
			node_sets_add(&plan->sets, slot);
	}
	return node_sets_make(&plan->sets);
}

static bool mentions(const struct node_affinity *affinity, const char *key)
{
	for (size_t term = 0; term < affinity->count; term++)
		for (size_t i = 0; i < affinity->terms[term].labels.count; i++)
			if (strcmp(affinity->terms[term].labels.items[i].key, key) == 0)
				return true;
	return false;
}

/* The node affinity that a volume with a built-in source has for its CSI driver: the zone, from the affinity
 * or else from the labels, goes under the driver's own key. */
static struct node_affinity migrated_affinity(struct arena *arena, const struct persistent_volume *volume)
{
	const struct node_affinity *own = &volume->affinity;
	const char *driver_key = migrations[volume->disk].zone_key;
	bool beta = !mentions(own, ZONE_LABEL) &&
	            (mentions(own, BETA_ZONE_LABEL) || (!labels_get(&volume->labels, ZONE_LABEL) &&
	                                                labels_get(&volume->labels, BETA_ZONE_LABEL)));
	const char *zone_key = beta ? BETA_ZONE_LABEL : ZONE_LABEL;
	struct strings zones =
		split_zones(arena, mentions(own, zone_key) ? NULL : labels_get(&volume->labels, zone_key));
	struct node_affinity affinity = { .required = own->required || zones.count };

	for (size_t term = 0; term < MAX(own->count, zones.count ? 1 : 0); term++) {
		const struct node_term from = own->count ? own->terms[term] : (struct node_term){ 0 };
		struct node_term *to = ARENA_PUSH(arena, affinity.terms, affinity.count);

		to->fields = from.fields;
		for (size_t i = 0; i < from.labels.count; i++) {
			struct requirement requirement = from.labels.items[i];

			if (strcmp(requirement.key, zone_key) == 0)
				requirement.key = driver_key;
			else if (beta && strcmp(requirement.key, BETA_REGION_LABEL) == 0)
				requirement.key = REGION_LABEL;
			*ARENA_PUSH(arena, to->labels.items, to->labels.count) = requirement;
		}
		if (zones.count)
			*ARENA_PUSH(arena, to->labels.items, to->labels.count) =
				(struct requirement){ driver_key, SELECTOR_IN, zones };
	}
	return affinity;
}

/* `nodes` are those that its own affinity allows. It holds only where the node has not migrated. */
static const struct node_set *after_migration(struct volume_plan *plan, const struct node_set *nodes,
                                              const struct persistent_volume *volume)
{
	struct node_affinity affinity = migrated_affinity(plan->arena, volume);
	const struct node_set *by_driver = nodes_by_affinity(&plan->sets, &affinity);

	if (by_driver == nodes)
		return nodes;
	if (!plan_knows(plan, KIND_CSI_NODE, true))
		return plan->sets.open;
	const struct csi_node **csi_nodes = plan_csi_nodes(plan);
	NODE_SET_EACH (slot, plan->sets.open) {
		bool migrated = csi_nodes[slot] && csi_nodes[slot]->migrated & 1U << volume->disk;

		if (node_set_has(migrated ? by_driver : nodes, slot))
			node_sets_add(&plan->sets, slot);
	}
	return node_sets_make(&plan->sets);
}

/* The same text for volumes that the same nodes reach for the same reason. */
static void describe(struct buf *text, const struct persistent_volume *volume, enum reach_check check)
{
	buf_printf(text, "%d %d %d", check, volume->disk, volume->affinity.required);
	for (size_t i = 0; i < ARRAY_LEN(zone_labels); i++)
		buf_printf(text, "\n%s", labels_get(&volume->labels, zone_labels[i]) ?: "\t");
	for (size_t term = 0; term < volume->affinity.count; term++) {
		const struct selector *labels = &volume->affinity.terms[term].labels;

		buf_printf(text, "\n%zu", volume->affinity.terms[term].fields.count);
		for (size_t i = 0; i < labels->count; i++) {
			buf_printf(text, "\t%s %d", labels->items[i].key, labels->items[i].op);
			for (size_t value = 0; value < labels->items[i].values.count; value++)
				buf_printf(text, " %s", labels->items[i].values.items[value]);
		}
	}
}

const struct node_set *volume_reach(struct volume_plan *plan, const struct persistent_volume *volume,
                                    enum reach_check check)
{
	AUTO_BUF struct buf text = BUF(PTRDIFF_MAX);

	describe(&text, volume, check);
	const struct node_set *nodes = map_get(&plan->reaches, buf_str(&text));
	if (nodes)
		return nodes;
	nodes = nodes_by_affinity(&plan->sets, &volume->affinity);
	if (check != REACH_TO_BIND && migrations[volume->disk].zone_key)
		nodes = after_migration(plan, nodes, volume);
	if (check == REACH_BOUND)
		nodes = within_zones(plan, nodes, &volume->labels);
	map_put(&plan->reaches, str_of(arena_strdup(plan->arena, buf_cstr(&text))), (void *)nodes);
	return nodes;
}

static bool same_keys(const struct strings *a, const struct strings *b)
{
	for (size_t i = 0; i < a->count; i++)
		if (!strings_contain(b, a->items[i]))
			return false;
	return a->count == b->count;
}

bool class_topology_keys(struct volume_plan *plan, const struct storage_class *class, struct strings *ret)
{
	const struct csi_node **csi_nodes = plan_csi_nodes(plan);
	const struct node_driver *first = NULL;

	*ret = (struct strings){ 0 };
	for (size_t slot = 0; slot < plan->query->slots; slot++) {
		const struct node_driver *driver = csi_node_driver(csi_nodes[slot], class->driver);

		if (driver && first && !same_keys(&first->topology_keys, &driver->topology_keys))
			return false;
		first = first ?: driver;
	}
	if (first)
		*ret = first->topology_keys;
	return first;
}

const struct node_set *provisioning_nodes(struct volume_plan *plan, const struct claim_use *claim)
{
	struct strings keys;

	if (!claim_is_provisioned(claim))
		return plan->sets.none;
	if (!claim->spec.selector.absent)
		plan_doubt(plan, 0, "Most provisioners refuse a claim with a selector, such as %s.",
		           claim->title);
	if (claim->spec.has_source)
		plan_doubt(plan, 0, "The data source of %s may tie it to some nodes.", claim->title);
	/* Only the provisioner reads the allowed topologies of such a class, and this one has no use for
	 * them. */
	if (!claim_waits(claim) && class_topology_keys(plan, claim->class, &keys) && !keys.count)
		return plan->sets.open;
	return nodes_by_affinity(&plan->sets, &claim->class->allowed_topologies);
}
