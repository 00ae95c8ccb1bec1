#include "jobs/topology.h"

#define KUEUE "kueue.x-k8s.io/podset-"

static void doubt_level(struct reading *reading, const char *key)
{
	reading_doubt(reading, "It wants pods together at several levels, and %.100s is not checked.", key);
}

void topology_require(struct reading *reading, const char *key)
{
	struct job *job = reading->job;

	if (key && !job->topology_key)
		job->topology_key = arena_strdup(&job->arena, key);
	else if (key && strcmp(key, job->topology_key) != 0)
		doubt_level(reading, key);
}

static int set_number(struct reading *reading, const char *name)
{
	struct strings *sets = &reading->group_sets;

	for (size_t i = 0; i < sets->count; i++)
		if (strcmp(sets->items[i], name) == 0)
			return (int)i + 1;
	*ARENA_PUSH(&reading->scratch, sets->items, sets->count) = name;
	return (int)sets->count;
}

/* The roles of a set must have as many groups, under one key. */
static bool agrees_with_set(const struct job *job, const struct role *role, int set)
{
	for (const struct role *other = job->roles; other < role; other++)
		if (other->group_set == set &&
		    (strcmp(other->topology_key, role->topology_key) != 0 ||
		     other->pod.wanted / other->group_size != role->pod.wanted / role->group_size))
			return false;
	return true;
}

/* A role has room for one grouping, so the first stands. */
static void group(struct reading *reading, struct role *role, struct grouping grouping)
{
	struct job *job = reading->job;

	if (!grouping.key || !grouping.size || !role->pod.wanted)
		return;
	if (role->topology_key) {
		if (strcmp(role->topology_key, grouping.key) != 0 || role->group_size % grouping.size)
			doubt_level(reading, grouping.key);
		return;
	}
	if (role->pod.wanted % grouping.size) {
		reading_doubt(
			reading,
			"The pods of %.100s do not come to whole groups of %lld, so %.100s is not checked.",
			role->name, (long long)grouping.size, grouping.key);
		return;
	}
	role->topology_key = arena_strdup(&job->arena, grouping.key);
	role->group_size = grouping.size;
	role->exclusive = grouping.exclusive;

	int set = grouping.set ? set_number(reading, grouping.set) : 0;
	if (set && agrees_with_set(job, role, set))
		role->group_set = set;
	else if (set)
		reading_doubt(reading,
		              "The roles of group %.100s differ in their topology, and are checked apart.",
		              grouping.set);
}

void topology_group_role(struct role *role, const struct draft *draft)
{
	struct reading *reading = draft->source.reading;
	json_t *own = json_object_get(json_object_get(role->template, "metadata"), "annotations");

	group(reading, role, draft->grouping);
	if (!json_object_size(own))
		return;

	struct field annotations = reading_view(reading, own, at(draft->source, "metadata.annotations").path);
	struct grouping all = { at_text(at_key(annotations, KUEUE "required-topology"), ""),
		                draft->pod_set_size ?: role->pod.wanted,
		                at_text(at_key(annotations, KUEUE "group-name"), "") };
	struct grouping slices = { at_text(at_key(annotations, KUEUE "slice-required-topology"), ""),
		                   at_count_text(at_key(annotations, KUEUE "slice-size"),
		                                 draft->slice_size) };

	if (slices.key && !slices.size)
		at_fail(annotations, KUEUE "slice-required-topology needs " KUEUE "slice-size");
	if (all.key && slices.key && draft->is_only_role && all.size == role->pod.wanted)
		topology_require(reading, all.key);
	else
		group(reading, role, all);
	group(reading, role, slices);
	if (json_object_get(own, KUEUE "slice-required-topology-constraints"))
		doubt_level(reading, KUEUE "slice-required-topology-constraints");
}

const char *topology_of_volcano(struct field network_topology)
{
	const char *tier = at_text(network_topology, "highestTierName");

	if (!jv_present(network_topology.value) || at_is(network_topology, "mode", "soft"))
		return NULL;
	/* A tier that Volcano discovers from a node label is named after that label. */
	if (tier && strchr(tier, '/'))
		return tier;
	reading_doubt(network_topology.reading,
	              "Its networkTopology names a tier of HyperNodes, which are not read.");
	return NULL;
}

json_t *topology_avoid_others(struct draft *draft, const char *group_key, const char *owner_key,
                              const char *owner)
{
	json_t *term = json_pack("{ss s{s[{ss ss} {ss ss s[s]}]}}", "topologyKey", draft->grouping.key,
	                         "labelSelector", "matchExpressions", "key", group_key, "operator", "Exists",
	                         "key", owner_key, "operator", "NotIn", "values", owner);

	json_array_append(edit_list(edit_mapping(draft_spec(draft), "affinity.podAntiAffinity"),
	                            "requiredDuringSchedulingIgnoredDuringExecution"),
	                  reading_keep(draft->source.reading, term));
	return term;
}
