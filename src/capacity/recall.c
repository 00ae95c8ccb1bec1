#include "capacity/recall.h"

#include "capacity/standing.h"
#include "capacity/volumes/volumes.h"

struct pods_by_node recall_pods_by_node(struct arena *arena, const struct cluster *cluster)
{
	const size_t slots = cluster_node_slots(cluster);
	uint32_t *ends = ARENA_NEW(arena, uint32_t, slots + 2);
	uint32_t *pods = ARENA_NEW(arena, uint32_t, cluster_bound_pods(cluster));

	/* Each count stands two places on. Summed, ends[s + 1] is where slot s starts, and filling moves it
	 * to its end, which is where the next starts. */
	INTERN_EACH (pod, &cluster->pods)
		ends[pod_row(cluster, pod)->node + 2]++;
	ends[2] = 0;
	for (size_t i = 1; i < slots + 2; i++)
		ends[i] += ends[i - 1];
	INTERN_EACH (pod, &cluster->pods)
		if (pod_row(cluster, pod)->node)
			pods[ends[pod_row(cluster, pod)->node + 1]++] = pod;
	return (struct pods_by_node){ ends, pods };
}

struct group_traits recall_group(struct arena *arena, const struct cluster *cluster, uint32_t group)
{
	const struct label_index *index = &cluster->group_labels;
	struct str packed = intern_text(&cluster->groups, group);
	const struct label_pair *pairs = (const void *)packed.at;
	struct group_traits traits = { .namespace = "" };

	for (size_t i = 0; i < packed.len / sizeof(*pairs); i++) {
		struct label label = { intern_text(&index->keys, pairs[i].key).at,
			               intern_text(&index->values, pairs[i].value).at };
		struct labels *list = *label.key == ' ' ? &traits.marks : &traits.labels;

		if (list == &traits.marks && strcmp(label.key, GROUP_NAMESPACE) == 0)
			traits.namespace = label.value;
		else
			*ARENA_PUSH(arena, list->items, list->count) = label;
	}
	traits.terminating = labels_get(&traits.marks, GROUP_TERMINATING);
	return traits;
}

struct labels recall_node_labels(struct arena *arena, const struct cluster *cluster, uint32_t slot)
{
	const struct label_index *index = &cluster->node_labels;
	struct labels labels = { 0 };

	INTERN_EACH (key, &index->keys) {
		const struct postings *postings = intern_row(&index->keys, key);

		for (uint32_t i = 0; i < postings->len; i++)
			if (postings->at[i].owner == slot)
				*ARENA_PUSH(arena, labels.items, labels.count) = (struct label){
					intern_text(&index->keys, key).at,
					intern_text(&index->values, postings->at[i].value).at
				};
	}
	return labels;
}

const char **recall_node_values(struct arena *arena, const struct cluster *cluster, const char *key)
{
	struct postings postings = label_index_postings(&cluster->node_labels, key);
	const char **values = ARENA_NEW(arena, const char *, cluster_node_slots(cluster));

	for (uint32_t i = 0; i < postings.len; i++)
		values[postings.at[i].owner] =
			intern_text(&cluster->node_labels.values, postings.at[i].value).at;
	return values;
}

struct taints recall_taints(struct arena *arena, const struct cluster *cluster, uint32_t set)
{
	struct str packed = set ? intern_text(&cluster->taint_sets, set) : STR("");
	struct taints taints = { 0 };

	for (const char *at = packed.at; at < packed.at + packed.len;) {
		struct taint *taint = ARENA_PUSH(arena, taints.items, taints.count);

		taint->key = next_packed(&at);
		taint->value = next_packed(&at);
		taint->effect = next_packed(&at);
	}
	return taints;
}

bool taint_is_transient(const char *key)
{
	struct str text = str_of(key);

	return str_starts(text, "node.kubernetes.io/") ||
	       str_starts(text, "node.cloudprovider.kubernetes.io/") ||
	       str_is(text, "ToBeDeletedByClusterAutoscaler") || str_is(text, "karpenter.sh/disrupted");
}

/* A mark of a host port is as group_port_key() writes it, with the address for its value. */
static json_t *ports_json(const struct labels *marks)
{
	json_t *ports = json_array();

	for (size_t i = 0; i < marks->count; i++) {
		struct str rest = str_of(marks->items[i].key), digits;
		int64_t port;

		if (str_skip(&rest, " port ") && str_next(&rest, '/', &digits) && str_to_int(digits, &port))
			json_array_append_new(ports,
			                      json_pack("{sI sI ss ss}", "containerPort", (json_int_t)port,
			                                "hostPort", (json_int_t)port, "protocol", rest.at,
			                                "hostIP", marks->items[i].value));
	}
	return ports;
}

/* All but its requests and volumes. */
static json_t *bound_pod_json(const struct cluster *cluster, const struct pod_row *row)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct group_traits group = recall_group(&arena, cluster, row->group);
	json_t *spec = standing_outline(cluster, row), *labels = json_object();

	for (size_t i = 0; i < group.labels.count; i++)
		json_object_set_new(labels, group.labels.items[i].key,
		                    json_string(group.labels.items[i].value));
	json_object_set_new(spec, "containers",
	                    json_pack("[{ss so}]", "name", "all", "ports", ports_json(&group.marks)));
	return json_pack("{s{so} so}", "metadata", "labels", labels, "spec", spec);
}

/* A stored pod uses the claims that were made for it, not their templates. */
static void name_claims(json_t *pod, const char *pod_name)
{
	json_t *spec = json_object_get(pod, "spec"), *entry, *status;
	size_t i, j;

	json_array_foreach (json_object_get(spec, "volumes"), i, entry) {
		const char *volume = json_string_value(json_object_get(entry, "name"));
		AUTO_FREE char *claim = xasprintf("%s-%s", pod_name, volume ?: "");

		if (json_object_del(entry, "ephemeral") == 0)
			json_object_set_new(entry, "persistentVolumeClaim",
			                    json_pack("{ss}", "claimName", claim));
	}
	json_array_foreach (json_object_get(spec, "resourceClaims"), i, entry) {
		json_array_foreach (json_object_get(json_object_get(pod, "status"), "resourceClaimStatuses"),
		                    j, status) {
			json_t *claim = json_object_get(status, "resourceClaimName");

			if (claim &&
			    json_equal(json_object_get(entry, "name"), json_object_get(status, "name"))) {
				json_object_del(entry, "resourceClaimTemplateName");
				json_object_set(entry, "resourceClaimName", claim);
			}
		}
	}
}

int recall_workload(const struct cluster *cluster, uint32_t pod, struct workload *ret, struct err *err)
{
	const struct pod_row *row = pod_row(cluster, pod);
	json_auto_t *json = row->node ? bound_pod_json(cluster, row) : standing_outline(cluster, row);
	json_t *metadata = json_object_get(json, "metadata");
	const char *key = recall_pod_key(cluster, pod), *name = *key ? strchr(key, '/') + 1 : "";

	if (!*key)
		return err_set(err, ENOENT, "it is only supposed to be there");
	name_claims(json, name);
	json_object_del(json, "status");
	json_object_del(json, "message");
	json_object_set_new(json, "kind", json_string("Pod"));
	json_object_set_new(metadata, "name", json_string(name));
	json_object_set_new(metadata, "namespace", json_stringn(key, (size_t)(name - 1 - key)));
	if (workload_from_json(json, NULL, ret, err) < 0)
		return -EINVAL;
	ret->stored = true;
	ret->priority = standing_of(cluster, row).priority;
	if (row->node) {
		AUTO_ARENA struct arena arena = { 0 };
		struct resources requests = cluster_amounts(&arena, cluster, row->requests);

		for (size_t i = 0; i < requests.count; i++)
			if (strcmp(requests.items[i].name, "pods") != 0)
				*ARENA_PUSH(&ret->arena, ret->resources.containers[0].requests.items,
				            ret->resources.containers[0].requests.count) =
					(struct resource){ arena_strdup(&ret->arena, requests.items[i].name),
					                   requests.items[i].milli };
		ret->volumes = volumes_of_bound(&ret->arena, cluster, row);
	}
	return 0;
}
