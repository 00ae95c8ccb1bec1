/* Groups of bound pods that no selector can tell apart. */
#include "base/buf.h"
#include "capacity/state.h"

/* A packed term is lines, each of which starts with one of these, or with the digit of a selector_op. */
enum tag {
	TAG_TOPOLOGY_KEY = 'T',
	TAG_NAMESPACE = 'N',
	TAG_NAMESPACE_SELECTOR = 'S', /* the requirements from here on are about namespaces */
	TAG_VALUE = 'V',
};

static void pack_line(struct buf *packed, int tag, const char *text)
{
	buf_putc(packed, (char)tag);
	size_t start = packed->len;
	buf_puts(packed, text);
	str_defuse(packed->at + start); /* no valid key or value has a newline */
	buf_putc(packed, '\n');
}

static void pack_selector(struct buf *packed, const struct selector *selector)
{
	for (size_t i = 0; i < selector->count; i++) {
		const struct requirement *requirement = &selector->items[i];

		pack_line(packed, '0' + (int)requirement->op, requirement->key);
		for (size_t j = 0; j < requirement->values.count; j++)
			pack_line(packed, TAG_VALUE, requirement->values.items[j]);
	}
}

static const char *pack_term(struct arena *arena, const struct pod_term *term, const char *own_namespace)
{
	AUTO_BUF struct buf packed = BUF(PTRDIFF_MAX);

	pack_line(&packed, TAG_TOPOLOGY_KEY, term->topology_key);
	pack_selector(&packed, &term->pods);
	for (size_t i = 0; i < term->namespaces.count; i++)
		pack_line(&packed, TAG_NAMESPACE, term->namespaces.items[i]);
	if (!term->namespace_selector.absent) {
		pack_line(&packed, TAG_NAMESPACE_SELECTOR, "");
		pack_selector(&packed, &term->namespace_selector);
	} else if (!term->namespaces.count) {
		pack_line(&packed, TAG_NAMESPACE, own_namespace);
	}
	return arena_strdup(arena, buf_cstr(&packed));
}

struct pod_term group_unpack_term(struct arena *arena, const char *value)
{
	struct pod_term term = { .topology_key = "", .namespace_selector.absent = true };
	struct selector *selector = &term.pods;
	struct requirement *requirement = NULL;
	char *rest = arena_strdup(arena, value);

	for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
		if (*line == TAG_TOPOLOGY_KEY) {
			term.topology_key = line + 1;
		} else if (*line == TAG_NAMESPACE) {
			*ARENA_PUSH(arena, term.namespaces.items, term.namespaces.count) = line + 1;
		} else if (*line == TAG_NAMESPACE_SELECTOR) {
			selector = &term.namespace_selector;
			selector->absent = false;
		} else if (*line == TAG_VALUE && requirement) {
			*ARENA_PUSH(arena, requirement->values.items, requirement->values.count) = line + 1;
		} else {
			requirement = ARENA_PUSH(arena, selector->items, selector->count);
			*requirement = (struct requirement){ .key = line + 1, .op = *line - '0' };
		}
	}
	return term;
}

const char *group_port_key(struct arena *arena, const struct host_port *port)
{
	return arena_printf(arena, " port %d/%s", port->port, port->protocol);
}

const char *group_anti_affinity_key(struct arena *arena, struct label label)
{
	return arena_printf(arena, GROUP_ANTI_AFFINITY " %s=%s", label.key, label.value);
}

static const char *term_key(struct arena *arena, const struct pod_term *term)
{
	for (size_t i = 0; i < term->pods.count; i++) {
		const struct requirement *requirement = &term->pods.items[i];

		if (requirement->op == SELECTOR_IN && requirement->values.count == 1)
			return group_anti_affinity_key(
				arena, (struct label){ requirement->key, requirement->values.items[0] });
	}
	return GROUP_ANTI_AFFINITY;
}

void index_label(struct arena *arena, struct labels *labels, const char *key, const char *value)
{
	*ARENA_PUSH(arena, labels->items, labels->count) = (struct label){ key, value };
}

void index_unknown_fields(struct arena *arena, struct labels *labels, const struct strings *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		index_label(arena, labels, INDEX_UNKNOWN_FIELD, paths->items[i]);
}

static void append_traits(struct arena *arena, struct pod_traits *traits)
{
	struct labels *labels = &traits->labels;

	index_label(arena, labels, GROUP_NAMESPACE, traits->namespace);
	if (traits->terminating)
		index_label(arena, labels, GROUP_TERMINATING, "");
	for (size_t i = 0; i < traits->host_ports.count; i++) {
		const struct host_port *port = &traits->host_ports.items[i];

		index_label(arena, labels, group_port_key(arena, port), port->ip);
	}
	for (size_t i = 0; i < traits->anti_affinity.count; i++) {
		const struct pod_term *term = &traits->anti_affinity.items[i];

		if (!term->pods.absent)
			index_label(arena, labels, term_key(arena, term),
			            pack_term(arena, term, traits->namespace));
	}
}

uint32_t group_hold(struct cluster *cluster, struct pod_traits *traits)
{
	append_traits(&cluster->scratch, traits);

	size_t count = traits->labels.count;
	const struct label_pair *pairs =
		label_index_hold(&cluster->scratch, &cluster->group_labels, &traits->labels);
	uint32_t group =
		intern_hold(&cluster->groups, (struct str){ (const char *)pairs, count * sizeof(*pairs) });
	if (intern_holders(&cluster->groups, group) == 1)
		label_index_set(&cluster->group_labels, group, pairs, count);
	else
		label_index_release(&cluster->group_labels, pairs, count);
	return group;
}

void group_release(struct cluster *cluster, uint32_t group)
{
	if (intern_holders(&cluster->groups, group) == 1)
		label_index_set(&cluster->group_labels, group, NULL, 0);
	intern_release(&cluster->groups, group);
}

uint8_t *groups_all(struct arena *arena, const struct cluster *cluster)
{
	size_t count = intern_bound(&cluster->groups);
	uint8_t *mask = ARENA_NEW(arena, uint8_t, count);

	/* A free id keeps its row, which lists no pod. Id 0 never had one. */
	memset(mask + 1, 1, count - 1);
	return mask;
}

uint8_t *groups_staying(struct arena *arena, const struct cluster *cluster, const char *namespace,
                        const struct selector *selector)
{
	struct requirement scope[] = {
		{ GROUP_NAMESPACE, SELECTOR_IN, { &namespace, 1 } },
		{ GROUP_TERMINATING, SELECTOR_DOES_NOT_EXIST },
	};
	size_t count = intern_bound(&cluster->groups);
	uint8_t *mask = groups_all(arena, cluster);

	label_index_select(&cluster->group_labels, &(struct selector){ scope, ARRAY_LEN(scope) }, mask,
	                   count);
	label_index_select(&cluster->group_labels, selector, mask, count);
	return mask;
}

int32_t *groups_count(struct arena *arena, const struct cluster *cluster, const uint8_t *mask)
{
	int32_t *counts = ARENA_NEW(arena, int32_t, cluster_node_slots(cluster));
	const uint8_t *end = mask + intern_bound(&cluster->groups);

	for (const uint8_t *at = mask; (at = memchr(at, 1, (size_t)(end - at))); at++) {
		const struct group_row *group = intern_row(&cluster->groups, (uint32_t)(at - mask));

		for (uint32_t id = group->first_pod; id;) {
			const struct pod_row *pod = intern_row(&cluster->pods, id);

			counts[pod->node]++;
			id = pod->next;
		}
	}
	return counts;
}

size_t cluster_count_pods(const struct cluster *cluster, const char *namespace,
                          const struct selector *selector)
{
	AUTO_ARENA struct arena arena = { 0 };
	const uint8_t *mask = groups_staying(&arena, cluster, namespace, selector);
	size_t pods = 0;

	INTERN_EACH (group, &cluster->groups) {
		const struct group_row *row = intern_row(&cluster->groups, group);

		pods += mask[group] ? intern_holders(&cluster->groups, group) - row->nominees : 0;
	}
	return pods;
}
