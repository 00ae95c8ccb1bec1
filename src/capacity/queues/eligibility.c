/* Which flavors a pod set can have, and what a flavor does to its pods. */
#include "capacity/packing/packing.h"
#include "capacity/queues/assignment.h"

const char *pod_set_annotation(const struct pod_set *set, const char *key)
{
	const json_t *annotations =
		json_object_get(json_object_get(set->role->template, "metadata"), "annotations");

	return json_string_value(json_object_get(annotations, key));
}

static bool requests_from(const struct pod_set *set, const struct flavor_group *group)
{
	for (size_t i = 0; i < group->resources->count; i++)
		if (resources_find(&set->requests, group->resources->items[i]))
			return true;
	return false;
}

static const char *topology_refusal(const struct assigner *assigner, const struct pod_set *set,
                                    const struct flavor_group *group, const struct group_flavor *flavor)
{
	const char *levels[] = { pod_set_annotation(set, TOPOLOGY_ANNOTATION("required-topology"))
		                         ?: pod_set_annotation(set,
		                                               TOPOLOGY_ANNOTATION("preferred-topology")),
		                 pod_set_annotation(set, TOPOLOGY_ANNOTATION("slice-required-topology")) };
	bool asks = levels[0] || levels[1] ||
	            pod_set_annotation(set, TOPOLOGY_ANNOTATION("unconstrained-topology")) ||
	            pod_set_annotation(set, TOPOLOGY_ANNOTATION("slice-required-topology-constraints"));

	if (!asks)
		return flavor->levels && !assigner->only_topologies
		               ? "is only for pods that ask for a topology"
		               : NULL;
	if (!flavor->levels)
		return requests_from(set, group) ? "has no topology" : NULL;
	for (size_t i = 0; i < ARRAY_LEN(levels); i++)
		if (levels[i] && !strings_contain(flavor->levels, levels[i]))
			return arena_printf(assigner->arena, "has no level %s", levels[i]);
	return NULL;
}

/* Only the keys that some flavor of the group has are looked at. */
static bool matches_labels(const struct workload *pod, const struct strings *keys,
                           const struct labels *labels)
{
	for (size_t i = 0; i < pod->node_selector.count; i++) {
		const struct label *wanted = &pod->node_selector.items[i];
		const char *value = labels_get(labels, wanted->key);

		if (strings_contain(keys, wanted->key) && (!value || strcmp(value, wanted->value) != 0))
			return false;
	}
	for (size_t term = 0; term < pod->node_affinity.count; term++) {
		const struct selector *selector = &pod->node_affinity.terms[term].labels;
		bool matches = true;

		for (size_t i = 0; i < selector->count; i++)
			matches &= !strings_contain(keys, selector->items[i].key) ||
			           requirement_matches(&selector->items[i],
			                               labels_get(labels, selector->items[i].key));
		if (matches)
			return true;
	}
	return !pod->node_affinity.count;
}

const char *flavor_refusal(const struct assigner *assigner, const struct pod_set *set,
                           const struct flavor_group *group, const struct group_flavor *flavor)
{
	const struct resource_flavor *record = flavor->record;
	const char *refusal = topology_refusal(assigner, set, group, flavor);

	for (size_t i = 0; i < record->taint_count && !refusal; i++) {
		const struct taint *taint = &record->taints[i];

		if (strcmp(taint->effect, "PreferNoSchedule") != 0 &&
		    !taint_tolerated(taint, &set->role->pod.tolerations) &&
		    !taint_tolerated(taint, &record->tolerations))
			refusal = arena_printf(assigner->arena, "has the untolerated taint %s", taint->key);
	}
	if (!refusal && !matches_labels(&set->role->pod, &group->label_keys, &record->node_labels))
		refusal = "does not match the pods' node selector or affinity";
	return refusal;
}

void tolerations_add(struct arena *arena, struct tolerations *list, const struct tolerations *more)
{
	struct tolerations all = { 0 };

	for (size_t i = 0; i < list->count; i++)
		*ARENA_PUSH(arena, all.items, all.count) = list->items[i];
	for (size_t i = 0; i < more->count; i++) {
		const struct toleration *from = &more->items[i];

		*ARENA_PUSH(arena, all.items, all.count) =
			(struct toleration){ arena_strdup(arena, from->key), arena_strdup(arena, from->op),
			                     arena_strdup(arena, from->value),
			                     arena_strdup(arena, from->effect) };
	}
	*list = all;
}

/* A topology has only the nodes that have a label for each of its levels. */
static void require_levels(struct arena *arena, const struct strings *levels, struct node_affinity *affinity)
{
	struct node_affinity narrowed = { .required = true };

	for (size_t term = 0; term < MAX(affinity->count, !affinity->required); term++) {
		const struct node_term from =
			affinity->required ? affinity->terms[term] : (struct node_term){ 0 };

		if (affinity->required && !from.labels.count && !from.fields.count)
			continue;
		struct node_term *to = ARENA_PUSH(arena, narrowed.terms, narrowed.count);
		to->fields = from.fields;
		for (size_t i = 0; i < from.labels.count; i++)
			*ARENA_PUSH(arena, to->labels.items, to->labels.count) = from.labels.items[i];
		for (size_t i = 0; i < levels->count; i++)
			*ARENA_PUSH(arena, to->labels.items, to->labels.count) =
				(struct requirement){ arena_strdup(arena, levels->items[i]),
				                      SELECTOR_EXISTS };
	}
	*affinity = narrowed;
}

bool flavor_apply(struct arena *arena, const struct group_flavor *flavor, struct workload *pod)
{
	const struct labels *added = &flavor->record->node_labels;
	struct labels selector = { 0 };
	bool agrees = true;

	for (size_t i = 0; i < pod->node_selector.count; i++)
		*ARENA_PUSH(arena, selector.items, selector.count) = pod->node_selector.items[i];
	for (size_t i = 0; i < added->count; i++) {
		const char *had = labels_get(&selector, added->items[i].key);

		agrees &= !had || strcmp(had, added->items[i].value) == 0;
		labels_set(arena, &selector, arena_strdup(arena, added->items[i].key),
		           arena_strdup(arena, added->items[i].value));
	}
	pod->node_selector = selector;
	tolerations_add(arena, &pod->tolerations, &flavor->record->tolerations);
	if (flavor->levels && flavor->levels->count)
		require_levels(arena, flavor->levels, &pod->node_affinity);
	return agrees;
}

const char *topology_without_room(const struct assigner *assigner, const struct assignment *assignment)
{
	struct job job = *assigner->job;
	const char *name = NULL;

	job.roles = ARENA_NEW(assigner->arena, struct role, assigner->set_count);
	for (size_t i = 0; i < assigner->set_count; i++) {
		const struct pod_set *set = &assigner->sets[i];
		const struct pick *picks = picks_of(assigner, assignment, i);
		struct role *role = &job.roles[i];

		*role = *set->role;
		role->pod.wanted = 0; /* unless it is in a topology */
		role->group_size = MIN(role->group_size, set->count);
		for (size_t g = 0; g < assigner->queue->group_count; g++) {
			if (!picks[g].flavor)
				continue;
			flavor_apply(assigner->arena, picks[g].flavor, &role->pod);
			if (picks[g].flavor->levels) {
				name = picks[g].flavor->name;
				role->pod.wanted = set->count;
			}
		}
	}
	if (!name)
		return NULL;

	AUTO_PACKING struct packing packing;
	packing_find(assigner->cluster, &job, &packing);
	return packing.verdict == VERDICT_NO ? name : NULL;
}
