#include "agent/koordinator/topology.h"

#include "agent/context.h"
#include "config/koordlet.h"
#include "model/quantity.h"

#define NODE_KEY(name) "node.koordinator.sh/" name
#define POLICY_KEY "kubelet.koordinator.sh/cpu-manager-policy"
#define NUMA_RESERVATION_KEY NODE_KEY("enable-numa-reservation")

const struct report_kind topology_kind = { "NodeResourceTopology", "topology.node.k8s.io/v1alpha1",
	                                   "noderesourcetopologies" };

/* Takes `value`. */
static void annotate(json_t *annotations, const char *key, json_t *value)
{
	AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

	json_object_set_new(annotations, key, json_string(text));
	json_decref(value);
}

/* Go writes an empty list as null. */
static json_t *null_if_empty(json_t *array)
{
	if (json_array_size(array))
		return array;
	json_decref(array);
	return json_null();
}

static void set_text(json_t *object, const char *key, const char *text)
{
	if (text[0])
		json_object_set_new(object, key, json_string(text));
}

static void set_cpus(json_t *object, const char *key, const struct cpuset *cpus)
{
	AUTO_FREE char *list = cpuset_format(cpus);
	set_text(object, key, list);
}

static bool pins_are_known(const struct context *context, const struct kubelet_config *kubelet)
{
	return context->view->kubelet_cpus.known || kubelet_is_ignored(context) ||
	       (kubelet && strcmp(kubelet->cpu_policy, "none") == 0);
}

static json_t *describe_pins(const struct context *context)
{
	json_t *allocs = json_array();

	for (size_t i = 0; i < context->view->kubelet_cpus.n_pods; i++) {
		const struct pinned_pod *pinned = &context->view->kubelet_cpus.pods[i];
		const struct node_pod *pod = pods_find(&context->view->pods, pinned->uid);
		const struct pod *spec = pod ? pod->spec : NULL;
		if (stays_pinned(context, pinned))
			json_array_append_new(allocs,
			                      json_pack("{ss*ss*sssssb}", "namespace",
			                                spec ? spec->namespace : NULL, "name",
			                                spec ? spec->name : NULL, "uid", pinned->uid,
			                                "cpuset", pinned->cpus, "managedByKubelet", true));
	}
	return null_if_empty(allocs);
}

bool topology_pools(const struct context *context, const struct kubelet_config *kubelet,
                    struct cpu_pools *out)
{
	return pins_are_known(context, kubelet) && cpu_pools_find(context, out);
}

/* One entry for each NUMA node that has any of the CPUs, by socket and then by node. */
static json_t *describe_pool(const struct topology *topology, const struct cpuset *pool)
{
	json_t *entries = json_array();

	for (int socket = 0; socket < topology->n_sockets; socket++) {
		for (size_t i = 0; i < topology->n_nodes; i++) {
			struct cpuset cpus = topology_cpus_of(topology, TOPOLOGY_NODE, topology->nodes[i].id);
			cpuset_intersect(&cpus, pool);
			const struct topology_cpu *first = topology_cpu(topology, cpuset_next(&cpus, 0));
			if (!first || first->socket != socket)
				continue;
			json_t *entry = json_pack("{sisi}", "socket", socket, "node", first->node);
			set_cpus(entry, "cpuset", &cpus);
			json_array_append_new(entries, entry);
		}
	}
	return null_if_empty(entries);
}

static void annotate_machine(json_t *annotations, const struct topology *topology)
{
	/* As text, which for a large machine is a tenth the size of a tree. */
	AUTO_BUF struct buf detail = BUF(1 << 20);
	buf_puts(&detail, "{\"detail\":[");
	for (size_t i = 0; i < topology->n_cpus; i++) {
		const struct topology_cpu *cpu = &topology->cpus[i];
		buf_printf(&detail, "%s{\"id\":%d,\"core\":%d,\"socket\":%d,\"node\":%d}", i ? "," : "",
		           cpu->id, cpu->core, cpu->socket, cpu->node);
	}
	buf_puts(&detail, "]}");
	set_text(annotations, NODE_KEY("cpu-topology"), buf_cstr(&detail));

	json_t *basics = json_object();
	set_text(basics, "cpuModel", topology->model);
	if (topology->smt)
		json_object_set_new(basics, "hyperThreadEnabled", json_true());
	if (topology->turbo == TURBO_ON)
		json_object_set_new(basics, "turboEnabled", json_true());
	set_text(basics, "catL3CbmMask", topology->l3_mask);
	set_text(basics, "vendorID", topology->vendor);
	annotate(annotations, NODE_KEY("cpu-basic-info"), basics);
}

static void annotate_policy(json_t *annotations, const struct context *context,
                            const struct kubelet_config *kubelet)
{
	if (kubelet_is_ignored(context)) {
		annotate(annotations, POLICY_KEY, json_object());
	} else if (kubelet) {
		json_t *policy =
			json_pack("{sssO*}", "policy", kubelet->cpu_policy, "options", kubelet->cpu_options);
		struct cpuset reserved = reserved_cpus(&context->view->topology, kubelet->reserved_cpus,
		                                       kubelet->reserved_mcpu);
		if (strcmp(kubelet->cpu_policy, "static") == 0)
			set_cpus(policy, "reservedCPUs", &reserved);
		annotate(annotations, POLICY_KEY, policy);
	} else if (context->view->kubelet_cpus.known) {
		/* The checkpoint has the policy's name alone. A fuller report that agrees with it is better.
		 */
		json_t *before = json_loads(report_text(annotations, POLICY_KEY), 0, NULL);
		if (strcmp(report_text(before, "policy"), context->view->kubelet_cpus.policy) != 0)
			annotate(annotations, POLICY_KEY,
			         json_pack("{ss}", "policy", context->view->kubelet_cpus.policy));
		json_decref(before);
	}
}

static json_t *object_in(const char *text)
{
	json_t *value = json_loads(text ?: "", 0, NULL);

	if (json_is_object(value))
		return value;
	json_decref(value);
	return json_object();
}

static void annotate_reservations(json_t *annotations, const struct context *context)
{
	const struct node *node = context->view->node;
	json_t *reservation = object_in(node->reservation_text);
	struct cpuset reserved =
		reserved_cpus(&context->view->topology, node->reserved_cpus, node->reservation[AMOUNT_CPU]);

	set_cpus(reservation, "reservedCPUs", &reserved);
	annotate(annotations, NODE_KEY("reservation"), reservation);
	annotate(annotations, NODE_KEY("system-qos-resource"), object_in(node->system_qos_text));
}

/* The element of that name. A new one is put in its place by name, and the others keep their order. */
static json_t *named_element(json_t *array, const char *name)
{
	json_t *element = report_find(array, "name", name);
	size_t at = 0;

	if (element)
		return element;
	while (at < json_array_size(array) &&
	       strcmp(report_text(json_array_get(array, at), "name"), name) < 0)
		at++;
	element = json_pack("{ss}", "name", name);
	json_array_insert_new(array, at, element);
	return element;
}

static void set_resource(json_t *zone, const char *name, struct quantity capacity,
                         struct quantity allocatable)
{
	char all[QUANTITY_TEXT_SIZE], usable[QUANTITY_TEXT_SIZE];

	quantity_format(capacity, all);
	quantity_format(allocatable, usable);
	json_object_update_new(
		named_element(report_member_array(zone, "resources"), name),
		json_pack("{ssssss}", "capacity", all, "allocatable", usable, "available", usable));
}

static void set_bytes(json_t *zone, const char *name, int64_t bytes, int64_t reserved_bytes)
{
	set_resource(zone, name, quantity_of(MAX(0, bytes), QUANTITY_BINARY),
	             quantity_of(MAX(0, MAX(0, bytes) - reserved_bytes), QUANTITY_BINARY));
}

/* A zone's even share of what the kubelet sets aside, where the Node asks for that. */
static int64_t zone_reserved(const struct context *context, enum amount amount)
{
	const struct node *node = context->view->node;
	int64_t zones = (int64_t)context->view->topology.n_nodes;
	int64_t reserved =
		node->numa_reservation ? MAX(0, node->capacity[amount] - node->allocatable[amount]) : 0;

	return reserved / zones + (reserved % zones != 0);
}

static void describe_zone(json_t *zone, const struct context *context, const struct topology_node *numa)
{
	bool huge_pages = !context->options->koordlet || context->options->koordlet->huge_pages;
	int64_t small_bytes = huge_pages ? numa->hugepages_2mi_bytes : 0;
	int64_t large_bytes = huge_pages ? numa->hugepages_1gi_bytes : 0;
	struct cpuset cpus = topology_cpus_of(&context->view->topology, TOPOLOGY_NODE, numa->id);
	int64_t mcpu = cpuset_count(&cpus) * INT64_C(1000);

	set_text(zone, "type", "Node");
	set_resource(zone, "cpu", quantity_of_milli(mcpu),
	             quantity_of_milli(MAX(0, mcpu - zone_reserved(context, AMOUNT_CPU))));
	set_bytes(zone, "hugepages-1Gi", large_bytes, 0);
	set_bytes(zone, "hugepages-2Mi", small_bytes, 0);
	set_bytes(zone, "memory", numa->memory_bytes - add_saturating(small_bytes, large_bytes),
	          zone_reserved(context, AMOUNT_MEMORY));
}

static bool is_vanished_zone(const json_t *zone, const struct topology *topology)
{
	struct str name = str_of(report_text(zone, "name"));
	int64_t id;

	if (!str_skip(&name, "node-") || !str_to_int(name, &id))
		return false;
	for (size_t i = 0; i < topology->n_nodes; i++)
		if (topology->nodes[i].id == id)
			return false;
	return true;
}

static void describe_zones(json_t *zones, const struct context *context)
{
	const struct topology *topology = &context->view->topology;

	for (size_t i = json_array_size(zones); i-- > 0;)
		if (is_vanished_zone(json_array_get(zones, i), topology))
			json_array_remove(zones, i);
	for (size_t i = 0; i < topology->n_nodes; i++) {
		AUTO_FREE char *name = xasprintf("node-%d", topology->nodes[i].id);
		describe_zone(named_element(zones, name), context, &topology->nodes[i]);
	}
}

void topology_describe(json_t *object, const struct context *context, const struct kubelet_config *kubelet)
{
	json_t *metadata = report_member_object(object, "metadata");
	json_t *labels = report_member_object(metadata, "labels");
	json_t *annotations = report_member_object(metadata, "annotations");
	struct cpu_pools pools;

	if (!json_object_get(labels, "app.kubernetes.io/managed-by"))
		set_text(labels, "app.kubernetes.io/managed-by", "Koordinator");
	json_object_del(labels, NUMA_RESERVATION_KEY);
	set_text(labels, NUMA_RESERVATION_KEY, context->view->node->numa_reservation ? "true" : "");

	annotate_machine(annotations, &context->view->topology);
	annotate_policy(annotations, context, kubelet);
	if (!context->view->node->problem)
		annotate_reservations(annotations, context);
	if (pins_are_known(context, kubelet))
		annotate(annotations, NODE_KEY("pod-cpu-allocs"), describe_pins(context));
	if (topology_pools(context, kubelet, &pools)) {
		annotate(annotations, NODE_KEY("cpu-shared-pools"),
		         describe_pool(&context->view->topology, &pools.shared));
		annotate(annotations, NODE_KEY("be-cpu-shared-pools"),
		         describe_pool(&context->view->topology, &pools.batch));
	}
	if (kubelet || !json_array_size(json_object_get(object, "topologyPolicies")))
		json_object_set_new(object, "topologyPolicies",
		                    json_pack("[s]", kubelet ? kubelet->topology_policy : "None"));
	describe_zones(report_member_array(object, "zones"), context);
}
