#include "model/placement.h"

#include "model/field.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

static int parse_port(struct arena *arena, struct jv object, bool host_network, struct host_ports *ports,
                      struct err *err)
{
	struct host_port parsed;
	int64_t port = 0;

	if (field_int(object, "hostPort", 0, UINT16_MAX, &port, err) < 0 ||
	    (!port && host_network && field_int(object, "containerPort", 0, UINT16_MAX, &port, err) < 0))
		return -EINVAL;
	if (!port)
		return 0;
	if (field_choice(object, "protocol", CHOICES("", "TCP", "UDP", "SCTP"), &parsed.protocol, err) < 0 ||
	    field_text(arena, object, "hostIP", &parsed.ip, err) < 0)
		return -EINVAL;
	*ARENA_PUSH(arena, ports->items, ports->count) = (struct host_port){
		.protocol = *parsed.protocol ? parsed.protocol : "TCP",
		.ip = *parsed.ip ? parsed.ip : HOST_IP_ANY,
		.port = (int)port,
	};
	return 0;
}

static int parse_container_ports(struct arena *arena, struct jv container, bool host_network,
                                 struct host_ports *ports, struct err *err)
{
	struct jv array, item;
	size_t index = 0;

	if (field_objects(container, "ports", &array, err) < 0)
		return -EINVAL;
	JV_EACH (item, array) {
		if (parse_port(arena, item, host_network, ports, err) < 0)
			return field_within(err, "ports[%zu]", index);
		index++;
	}
	return 0;
}

int host_ports_parse(struct arena *arena, struct jv spec, struct host_ports *ret, struct err *err)
{
	static const char *const lists[] = { "initContainers", "containers" };
	bool host_network = false;
	struct jv item;

	*ret = (struct host_ports){ 0 };
	if (field_bool(spec, "hostNetwork", &host_network, err) < 0)
		return -EINVAL;
	for (int list = 0; list < 2; list++) {
		size_t index = 0;

		JV_EACH (item, jv_get(spec, lists[list])) {
			bool lasts = list == 1 || str_is(jv_str(jv_get(item, "restartPolicy")), "Always");

			if (lasts && parse_container_ports(arena, item, host_network, ret, err) < 0)
				return field_within(err, "%s[%zu]", lists[list], index);
			index++;
		}
	}
	return 0;
}

/* Narrows a selector by the pod's own values for the label keys in object.key. */
static int apply_label_keys(struct arena *arena, struct jv object, const char *key, enum selector_op op,
                            const struct labels *labels, struct selector *selector, struct err *err)
{
	struct strings keys;

	if (!labels)
		return 0;
	if (strings_parse(arena, object, key, &keys, err) < 0)
		return -EINVAL;
	for (size_t i = 0; i < keys.count; i++) {
		const char *value = labels_get(labels, keys.items[i]);

		if (value)
			selector_require(arena, selector, keys.items[i], op, value);
	}
	return 0;
}

/* What a term and a spread constraint have in common. */
static int parse_scope(struct arena *arena, struct jv object, const struct labels *labels,
                       const char **topology_key, struct selector *pods, struct err *err)
{
	if (field_text(arena, object, "topologyKey", topology_key, err) < 0 ||
	    selector_parse(arena, object, "labelSelector", pods, err) < 0 ||
	    apply_label_keys(arena, object, "matchLabelKeys", SELECTOR_IN, labels, pods, err) < 0)
		return -EINVAL;
	return **topology_key ? 0 : err_set(err, EINVAL, "topologyKey: missing");
}

static int parse_term(struct arena *arena, struct jv object, const struct labels *labels,
                      struct pod_term *ret, struct err *err)
{
	if (parse_scope(arena, object, labels, &ret->topology_key, &ret->pods, err) < 0 ||
	    apply_label_keys(arena, object, "mismatchLabelKeys", SELECTOR_NOT_IN, labels, &ret->pods, err) <
	            0 ||
	    strings_parse(arena, object, "namespaces", &ret->namespaces, err) < 0)
		return -EINVAL;
	return selector_parse(arena, object, "namespaceSelector", &ret->namespace_selector, err);
}

int pod_terms_parse(struct arena *arena, struct jv spec, const char *key, const struct labels *labels,
                    struct pod_terms *ret, struct err *err)
{
	struct jv affinity, rules, terms, item;

	*ret = (struct pod_terms){ 0 };
	if (field_object(spec, "affinity", &affinity, err) < 0)
		return -EINVAL;
	if (field_object(affinity, key, &rules, err) < 0)
		return field_within(err, "affinity");
	if (field_objects(rules, REQUIRED, &terms, err) < 0)
		return field_within(err, "affinity.%s", key);
	JV_EACH (item, terms)
		if (parse_term(arena, item, labels, ARENA_PUSH(arena, ret->items, ret->count), err) < 0)
			return field_within(err, "affinity.%s." REQUIRED "[%zu]", key, ret->count - 1);
	return 0;
}

bool pod_term_covers(const struct pod_term *term, const char *own_namespace, const char *namespace,
                     const struct labels *namespace_labels)
{
	if (!term->namespaces.count && term->namespace_selector.absent)
		return strcmp(own_namespace, namespace) == 0;
	return strings_contain(&term->namespaces, namespace) ||
	       selector_matches(&term->namespace_selector, namespace_labels);
}

static int parse_spread(struct arena *arena, struct jv object, const struct labels *labels,
                        struct spreads *spreads, struct err *err)
{
	struct spread spread = { .min_domains = 1 };
	const char *when, *affinity, *taints;

	if (field_choice(object, "whenUnsatisfiable", CHOICES("DoNotSchedule", "ScheduleAnyway"), &when,
	                 err) < 0)
		return -EINVAL;
	if (strcmp(when, "DoNotSchedule") != 0)
		return 0;
	if (parse_scope(arena, object, labels, &spread.topology_key, &spread.pods, err) < 0 ||
	    field_int(object, "maxSkew", 1, INT32_MAX, &spread.max_skew, err) < 0 ||
	    field_int(object, "minDomains", 1, INT32_MAX, &spread.min_domains, err) < 0 ||
	    field_choice(object, "nodeAffinityPolicy", CHOICES("", "Honor", "Ignore"), &affinity, err) < 0 ||
	    field_choice(object, "nodeTaintsPolicy", CHOICES("", "Honor", "Ignore"), &taints, err) < 0)
		return -EINVAL;
	if (!spread.max_skew)
		return err_set(err, EINVAL, "maxSkew: missing");
	spread.honor_affinity = strcmp(affinity, "Ignore") != 0;
	spread.honor_taints = strcmp(taints, "Honor") == 0;
	*ARENA_PUSH(arena, spreads->items, spreads->count) = spread;
	return 0;
}

int spreads_parse(struct arena *arena, struct jv spec, const struct labels *labels, struct spreads *ret,
                  struct err *err)
{
	struct jv array, item;
	size_t index = 0;

	*ret = (struct spreads){ 0 };
	if (field_objects(spec, "topologySpreadConstraints", &array, err) < 0)
		return -EINVAL;
	JV_EACH (item, array) {
		if (parse_spread(arena, item, labels, ret, err) < 0)
			return field_within(err, "topologySpreadConstraints[%zu]", index);
		index++;
	}
	return 0;
}
