#include "model/node.h"

#include "model/cpuset.h"
#include "model/quantity.h"

#define RESERVATION "node.koordinator.sh/reservation"
#define RAW_ALLOCATABLE "node.koordinator.sh/raw-allocatable"
#define SYSTEM_QOS "node.koordinator.sh/system-qos-resource"
#define NORMALIZATION_MAX 5.0 /* koord-manager writes none higher */

/* What a node has rounds down. NODE_ABSENT if it is missing or no quantity. */
static int64_t amount_in(struct jv list, const char *name)
{
	struct quantity q;

	if (quantity_from_jv(jv_get(list, name), &q, NULL) < 0 || q.nano < 0)
		return NODE_ABSENT;
	return strcmp(name, "cpu") == 0 ? quantity_milli_floor(q) : quantity_floor(q);
}

static char *keep_text(struct jv value)
{
	return jv_str(value).len ? str_dup(jv_str(value)) : NULL;
}

static int parse_object(struct jv_parser *parser, const char *text, struct jv *out, struct err *err)
{
	int r = jv_parse(parser, str_of(text), out, err);

	return r < 0 || jv_type(*out) == JV_OBJECT ? r : err_set(err, EINVAL, "not a JSON object");
}

static int read_reservation(struct node *node, struct jv_parser *parser, struct err *err)
{
	struct cpuset cpus;
	struct jv object;

	if (parse_object(parser, node->reservation_text, &object, err) < 0)
		return -err->code;
	for (int i = 0; i < AMOUNTS; i++) {
		struct jv value = jv_get(jv_get(object, "resources"), native_resource_names[i]);
		struct quantity q = { 0 };

		if (jv_present(value) && quantity_from_jv(value, &q, err) < 0)
			return err_wrap(err, "resources.%s", native_resource_names[i]);
		node->reservation[i] = MAX(i == AMOUNT_CPU ? quantity_milli_ceil(q) : quantity_ceil(q), 0);
	}
	struct jv list = jv_get(object, "reservedCPUs");
	if (cpuset_parse(jv_cstr(list), jv_str(list).len, &cpus, err) < 0)
		return err_wrap(err, "reservedCPUs");
	if (!cpuset_is_empty(&cpus)) {
		node->reserved_cpus = keep_text(list);
		node->reservation[AMOUNT_CPU] = INT64_C(1000) * cpuset_count(&cpus);
	}
	return 0;
}

static int read_system_qos(struct node *node, struct jv_parser *parser, struct err *err)
{
	struct cpuset cpus;
	struct jv object;

	if (parse_object(parser, node->system_qos_text, &object, err) < 0)
		return -err->code;
	struct jv list = jv_get(object, "cpuset");
	struct jv exclusive = jv_get(object, "cpusetExclusive");
	if (cpuset_parse(jv_cstr(list), jv_str(list).len, &cpus, err) < 0)
		return err_wrap(err, "cpuset");
	node->system_cpus = keep_text(list);
	if (!jv_present(exclusive) || jv_true(exclusive))
		node->exclusive_system_cpus = keep_text(list);
	return 0;
}

static void read_annotations(struct node *node, struct jv annotations)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct err err;
	double ratio = 1;

	str_to_double(jv_str(jv_get(annotations, "node.koordinator.sh/cpu-normalization-ratio")), &ratio);
	node->cpu_normalization = ratio > 1 && ratio <= NORMALIZATION_MAX ? ratio : 1;
	node->network_bandwidth = MAX(amount_in(annotations, "node.koordinator.sh/network-bandwidth"), 0);
	node->reservation_text = keep_text(jv_get(annotations, RESERVATION));
	node->system_qos_text = keep_text(jv_get(annotations, SYSTEM_QOS));
	if (node->reservation_text && read_reservation(node, parser, &err) < 0) {
		node->problem = xasprintf("annotation %s: %s", RESERVATION, err.text);
		node->reservation_unknown = true;
	}
	if (node->system_qos_text && read_system_qos(node, parser, &err) < 0 && !node->problem)
		node->problem = xasprintf("annotation %s: %s", SYSTEM_QOS, err.text);
}

static void read_manager(char manager[MANAGER_SIZE], struct jv managed_fields, const char *cpu_key,
                         const char *memory_key)
{
	struct jv entry;

	JV_EACH (entry, managed_fields) {
		struct jv keys = jv_path(entry, "fieldsV1.f:status.f:capacity");
		bool owns = jv_present(jv_get(keys, cpu_key)) || jv_present(jv_get(keys, memory_key));

		if (owns && (!manager[0] || strcmp(manager, FIELD_MANAGER) == 0))
			str_copy(manager, MANAGER_SIZE, jv_str(jv_get(entry, "manager")));
	}
}

/* As in koordlet, an annotation that cannot be read counts as none. */
static void read_raw_allocatable(struct node *node, struct jv annotation)
{
	memcpy(node->raw_allocatable, node->allocatable, sizeof(node->allocatable));
	if (!jv_present(annotation))
		return;
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv list;
	struct err err;

	if (jv_parse(parser, jv_str(annotation), &list, &err) < 0)
		return;
	for (int i = 0; i < AMOUNTS; i++) {
		int64_t raw = amount_in(list, native_resource_names[i]);

		if (raw != NODE_ABSENT)
			node->raw_allocatable[i] = raw;
	}
}

static int64_t hugepages_in(struct jv capacity)
{
	int64_t bytes = 0;
	struct str name;
	struct jv size;

	JV_EACH_MEMBER (name, size, capacity)
		if (str_starts(name, "hugepages-"))
			bytes = add_saturating(bytes, MAX(amount_in(capacity, name.at), 0));
	return bytes;
}

static void read_status(struct node *node, struct jv status)
{
	struct jv capacity = jv_get(status, "capacity");
	struct jv allocatable = jv_get(status, "allocatable");
	int64_t port = jv_int(jv_path(status, "daemonEndpoints.kubeletEndpoint.Port"), 0);
	struct jv address;

	for (int i = 0; i < AMOUNTS; i++) {
		node->capacity[i] = MAX(amount_in(capacity, native_resource_names[i]), 0);
		node->allocatable[i] = MAX(amount_in(allocatable, native_resource_names[i]), 0);
		node->batch_capacity[i] = amount_in(capacity, batch_resource_names[i]);
		node->batch_allocatable[i] = amount_in(allocatable, batch_resource_names[i]);
		node->mid_capacity[i] = amount_in(capacity, mid_resource_names[i]);
		node->mid_allocatable[i] = amount_in(allocatable, mid_resource_names[i]);
	}
	node->kubelet_port = port > 0 && port <= UINT16_MAX ? (int)port : 0;
	JV_EACH (address, jv_get(status, "addresses"))
		if (!node->internal_ip[0] && str_is(jv_str(jv_get(address, "type")), "InternalIP"))
			str_copy(node->internal_ip, sizeof(node->internal_ip),
			         jv_str(jv_get(address, "address")));
}

int node_parse(struct jv object, struct node **out, struct err *err)
{
	struct jv metadata = jv_get(object, "metadata");
	struct jv numa = jv_get(jv_get(metadata, "labels"), "node.koordinator.sh/enable-numa-reservation");
	struct str uid = jv_str(jv_get(metadata, "uid"));

	if (!uid.len || uid.len >= POD_UID_SIZE)
		return err_set(err, EINVAL, "the Node has no usable UID");
	struct node *node = xcalloc(1, sizeof(*node));
	str_copy(node->uid, sizeof(node->uid), uid);
	if (labels_parse(&node->arena, metadata, "labels", &node->labels, err) < 0) {
		node_free(node);
		return err_wrap(err, "the Node's metadata");
	}
	node->numa_reservation = str_is(jv_str(numa), "true");
	read_annotations(node, jv_get(metadata, "annotations"));
	read_manager(node->batch_manager, jv_get(metadata, "managedFields"), "f:" BATCH_CPU_NAME,
	             "f:" BATCH_MEMORY_NAME);
	read_manager(node->mid_manager, jv_get(metadata, "managedFields"), "f:" MID_CPU_NAME,
	             "f:" MID_MEMORY_NAME);
	read_status(node, jv_get(object, "status"));
	read_raw_allocatable(node, jv_get(jv_get(metadata, "annotations"), RAW_ALLOCATABLE));
	node->hugepages_bytes = hugepages_in(jv_path(object, "status.capacity"));
	*out = node;
	return 0;
}

void node_free(struct node *node)
{
	if (!node)
		return;
	free(node->reserved_cpus);
	free(node->system_cpus);
	free(node->exclusive_system_cpus);
	free(node->problem);
	free(node->reservation_text);
	free(node->system_qos_text);
	arena_free(&node->arena);
	free(node);
}

int64_t node_reserved(const struct node *node, enum amount amount)
{
	return MAX(node->capacity[amount] - node->allocatable[amount], node->reservation[amount]);
}
