/* The filters that look at one node at a time. */
#include "capacity/devices/devices.h"
#include "capacity/nominated.h"

#define CORDON_TAINT ((struct taint){ "node.kubernetes.io/unschedulable", "", "NoSchedule" })

static uint8_t *new_mask(struct query *query, uint8_t fill)
{
	return memset(ARENA_NEW(&query->arena, uint8_t, query->slots), fill, query->slots);
}

/* The cause that keeps the pod off nodes with these taints, or BLAME_NONE. */
static uint8_t judge_taints(struct query *query, struct str set)
{
	for (const char *at = set.at; at < set.at + set.len;) {
		struct taint taint;

		taint.key = next_packed(&at);
		taint.value = next_packed(&at);
		taint.effect = next_packed(&at);
		/* A pod that names its node meets only the kubelet, which ignores NoSchedule. */
		if (query->pod.node_name && strcmp(taint.effect, "NoExecute") != 0)
			continue;
		if (!taint_tolerated(&taint, &query->pod.tolerations))
			return query_cause(query, FIT_TAINT, NULL, taint.key);
	}
	return BLAME_NONE;
}

static void filter_taints(struct query *query)
{
	const struct cluster *cluster = query->cluster;
	uint8_t *by_set = ARENA_NEW(&query->arena, uint8_t, intern_bound(&cluster->taint_sets));
	uint8_t by_flags[NODE_CORDONED * 2] = { BLAME_NO_NODE };

	INTERN_EACH (set, &cluster->taint_sets)
		by_set[set] = judge_taints(query, intern_text(&cluster->taint_sets, set));
	if (!query->pod.node_name && !taint_tolerated(&CORDON_TAINT, &query->pod.tolerations))
		memset(by_flags + NODE_CORDONED, query_cause(query, FIT_CORDON, NULL, NULL), NODE_CORDONED);

	const uint8_t *flags = cluster->node_flags;
	const uint32_t *taints = cluster->node_taints;
	uint8_t *blame = query->blame, *tolerated = query->tolerated;
	int32_t *fitting = query->fitting;
	for (size_t slot = 0, slots = query->slots; slot < slots; slot++) {
		uint8_t cordon = by_flags[flags[slot]], taint = by_set[taints[slot]];

		tolerated[slot] = !taint;
		blame[slot] = cordon | (taint & -!cordon);
		fitting[slot] = INT32_MAX & -!(cordon | taint);
	}
}

/* The only field is metadata.name, with one value. */
static void require_name(const struct cluster *cluster, const struct requirement *requirement, uint8_t *mask)
{
	bool valid = strcmp(requirement->key, "metadata.name") == 0 && requirement->values.count == 1 &&
	             (requirement->op == SELECTOR_IN || requirement->op == SELECTOR_NOT_IN);
	uint32_t slot = valid ? intern_find(&cluster->nodes, str_of(requirement->values.items[0])) : 0;
	uint8_t kept = mask[slot] && requirement->op == SELECTOR_IN;

	if (!valid || requirement->op == SELECTOR_IN)
		memset(mask, 0, cluster_node_slots(cluster));
	mask[slot] = kept;
}

static void filter_node_name(struct query *query)
{
	struct requirement name = { "metadata.name", SELECTOR_IN, { &query->pod.node_name, 1 } };
	uint8_t *mask = new_mask(query, 1);

	require_name(query->cluster, &name, mask);
	query_narrow(query, mask, query_cause(query, FIT_NODE_NAME, NULL, query->pod.node_name));
}

static void filter_node_selector(struct query *query)
{
	for (size_t i = 0; i < query->pod.node_selector.count; i++) {
		struct label label = query->pod.node_selector.items[i];
		struct requirement equal = { label.key, SELECTOR_IN, { &label.value, 1 } };

		label_index_require(&query->cluster->node_labels, &equal, query->selected, query->slots);
	}
	query_narrow(query, query->selected, query_cause(query, FIT_NODE_SELECTOR, NULL, NULL));
}

void nodes_select(const struct cluster *cluster, const struct node_affinity *affinity, uint8_t *mask)
{
	const size_t slots = cluster_node_slots(cluster);

	if (!affinity->required)
		return;
	AUTO_FREE uint8_t *before = xmemdup(mask, slots, 1);
	AUTO_FREE uint8_t *matching = xcalloc(slots, 1);
	memset(mask, 0, slots);
	for (size_t i = 0; i < affinity->count; i++) {
		const struct node_term *term = &affinity->terms[i];

		if (!term->labels.count && !term->fields.count)
			continue;
		memcpy(matching, before, slots);
		label_index_select(&cluster->node_labels, &term->labels, matching, slots);
		for (size_t j = 0; j < term->fields.count; j++)
			require_name(cluster, &term->fields.items[j], matching);
		for (size_t slot = 0; slot < slots; slot++)
			mask[slot] |= matching[slot];
	}
}

static void filter_node_affinity(struct query *query)
{
	nodes_select(query->cluster, &query->pod.node_affinity, query->selected);
	query_narrow(query, query->selected, query_cause(query, FIT_NODE_AFFINITY, NULL, NULL));
}

/* The scheduler always checks declared features from this version on. Before, it shows that it does by nodes
 * that declare some. */
#define FEATURES_ALWAYS_MINOR 37

static void filter_node_feature(struct query *query, const char *feature)
{
	const struct label_index *labels = &query->cluster->node_labels;
	struct requirement declared = { arena_printf(&query->arena, NODE_FEATURE "%s", feature),
		                        SELECTOR_EXISTS };
	uint8_t *mask = new_mask(query, 1);

	if (!label_index_postings(labels, NODE_FEATURE).len &&
	    cluster_newest_kubelet(query->cluster) < FEATURES_ALWAYS_MINOR) {
		query_leave_out(query, UNCOUNTED_NODE_FEATURES,
		                arena_printf(&query->arena,
		                             "the pod needs %s, and no node declares its features", feature));
		return;
	}
	label_index_require(labels, &declared, mask, query->slots);
	query_narrow(query, mask, query_cause(query, FIT_NODE_FEATURE, NULL, feature));
}

static const char *port_text(struct query *query, const struct host_port *port)
{
	return arena_printf(&query->arena, "%d/%s", port->port, port->protocol);
}

static void filter_host_port(struct query *query, const struct host_port *port)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct cluster *cluster = query->cluster;
	const char *clashing[] = { port->ip, HOST_IP_ANY };
	struct requirement held = { group_port_key(&arena, port), SELECTOR_IN, { clashing, 2 } };

	if (!label_index_postings(&cluster->group_labels, held.key).len)
		return;
	if (strcmp(port->ip, HOST_IP_ANY) == 0)
		held = (struct requirement){ held.key, SELECTOR_EXISTS };

	uint8_t *groups = groups_all(&arena, cluster);
	label_index_require(&cluster->group_labels, &held, groups, intern_bound(&cluster->groups));
	const int32_t *holders = groups_count(&arena, cluster, groups);
	uint8_t *mask = ARENA_NEW(&arena, uint8_t, query->slots);
	for (size_t slot = 0; slot < query->slots; slot++)
		mask[slot] = !holders[slot];
	query_narrow_by_pods(query, mask, query_cause(query, FIT_HOST_PORT, NULL, port_text(query, port)),
	                     groups, NULL);
	nominations_avoid(query, groups, NULL, FIT_HOST_PORT, port_text(query, port));
}

void filter_nodes(struct query *query)
{
	const struct workload *pod = &query->pod;

	query->blame = new_mask(query, BLAME_NONE);
	query->tolerated = new_mask(query, 1);
	query->selected = new_mask(query, 1);
	query->fitting = ARENA_NEW(&query->arena, int32_t, query->slots);
	nominations_find(query);
	filter_taints(query);
	if (pod->node_name)
		filter_node_name(query);
	if (pod->node_selector.count)
		filter_node_selector(query);
	if (pod->node_affinity.required)
		filter_node_affinity(query);
	for (size_t i = 0; i < pod->host_ports.count; i++)
		filter_host_port(query, &pod->host_ports.items[i]);
	for (size_t i = 0; i < pod->node_features.count; i++)
		filter_node_feature(query, pod->node_features.items[i]);
}

static bool is_checked(struct str name)
{
	return str_is(name, "cpu") || str_is(name, "memory") || str_is(name, "ephemeral-storage") ||
	       str_starts(name, "hugepages-") || str_starts(name, "attachable-volumes-") ||
	       strchr(name.at, '/');
}

static void need_resource(struct query *query, const struct resource *request)
{
	const struct cluster_column *column = cluster_column_of(&query->arena, query->cluster, request->name);
	const int64_t *free = column ? column->free : NULL;

	free = pods_held_by_version(&query->arena, query->cluster, request->name, free);
	free = nominations_take(query, request->name, free);
	query_need(query, (struct need){ request->name,
	                                 resource_amount(request),
	                                 devices_stand_in(query, request->name, free),
	                                 { FIT_RESOURCE, request->name } });
}

/* A replica's host ports keep the next one off its node. */
static void need_host_port(struct query *query, const struct host_port *port)
{
	int64_t *one_each = ARENA_NEW(&query->arena, int64_t, query->slots);
	const char *detail = port_text(query, port);

	for (size_t slot = 0; slot < query->slots; slot++)
		one_each[slot] = 1;
	query_need(query, (struct need){ arena_printf(&query->arena, "port %s on %s", detail, port->ip),
	                                 1,
	                                 one_each,
	                                 { FIT_HOST_PORT, NULL, detail } });
}

void limit_by_resources(struct query *query)
{
	if (query->pod.host_ports.count)
		need_host_port(query, &query->pod.host_ports.items[0]);
	need_resource(query, &(struct resource){ "pods", 1000 });
	for (size_t i = 0; i < query->requests.count; i++)
		if (query->requests.items[i].milli && is_checked(str_of(query->requests.items[i].name)))
			need_resource(query, &query->requests.items[i]);
}
