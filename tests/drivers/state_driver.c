/* Lists a cluster's nodes and pods in one way, and prints the state that they make:
 * state-driver KUBECONFIG json|protobuf|streamed-json|streamed-protobuf */
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>

#include "base/json_text.h"
#include "capacity/standing.h"
#include "kube/client.h"
#include "kube/informer.h"

struct reading {
	struct cluster *cluster;
	enum cluster_kind kind;
	struct event_base *base;
	json_t *unreadable;
};

static void on_object(void *ctx, enum kube_event event, struct jv object)
{
	struct reading *reading = ctx;
	struct err err;

	(void)event;
	if (cluster_set(reading->cluster, reading->kind, object, &err) < 0)
		json_array_append_new(reading->unreadable, json_text(err.text));
}

static void on_status(void *ctx, const struct kube_informer_status *status)
{
	struct reading *reading = ctx;

	if (!status->listed)
		json_array_append_new(reading->unreadable, json_text(status->last_error));
	event_base_loopbreak(reading->base);
}

/* Returns the bytes that it took. */
static int64_t list(struct kube_client *client, struct reading *reading, struct str way)
{
	enum shape shape = reading->kind == KIND_NODE ? SHAPE_NODE : SHAPE_POD;
	struct kube_informer *informer = kube_informer_start(
		client, &(struct kube_informer_options){
				.path = reading->kind == KIND_NODE ? "/api/v1/nodes" : "/api/v1/pods",
				.excerpt = str_ends(way, "protobuf") ? shape : SHAPE_OPAQUE,
				.streams = str_starts(way, "streamed"),
				.page_size = 3,
				.list_only = true,
				.on_object = on_object,
				.on_status = on_status,
				.ctx = reading,
			});

	event_base_dispatch(reading->base);
	int64_t bytes = kube_informer_status(informer).bytes;
	kube_informer_free(informer);
	return bytes;
}

static json_t *bytes_json(struct str bytes)
{
	AUTO_BUF struct buf text = BUF(PTRDIFF_MAX);

	json_quote(&text, bytes);
	return json_loads(text.at, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static json_t *amounts_json(const struct cluster *cluster, uint32_t amounts)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct resources list = cluster_amounts(&arena, cluster, amounts);
	json_t *json = json_object();

	for (size_t i = 0; i < list.count; i++)
		json_object_set_new(json, list.items[i].name, json_integer(resource_amount(&list.items[i])));
	return json;
}

static json_t *labels_json(const struct label_index *index, uint32_t owner)
{
	json_t *json = json_object();

	INTERN_EACH (key, &index->keys) {
		const char *name = intern_text(&index->keys, key).at;
		struct postings postings = label_index_postings(index, name);

		for (uint32_t i = 0; i < postings.len; i++)
			if (postings.at[i].owner == owner)
				json_object_set_new(
					json, name,
					bytes_json(intern_text(&index->values, postings.at[i].value)));
	}
	return json;
}

static json_t *node_json(const struct cluster *cluster, uint32_t slot)
{
	const struct node_row *row = intern_row(&cluster->nodes, slot);
	uint32_t taints = cluster->node_taints[slot];

	return json_pack("{si so so so}", "flags", cluster->node_flags[slot], "allocatable",
	                 amounts_json(cluster, row->allocatable), "labels",
	                 labels_json(&cluster->node_labels, slot), "taints",
	                 bytes_json(taints ? intern_text(&cluster->taint_sets, taints) : STR("")));
}

static json_t *pod_json(const struct cluster *cluster, const struct pod_row *row)
{
	struct standing standing = standing_of(cluster, row);
	json_t *json = json_pack("{so si si so}", "requests", amounts_json(cluster, row->requests),
	                         "priority", standing.priority, "flags", standing.flags, "outline",
	                         standing_outline(cluster, row));

	if (row->node)
		json_object_update_new(
			json,
			json_pack("{ss sI so so so}", "node", intern_text(&cluster->nodes, row->node).at,
		                  "started", (json_int_t)row->started_s, "labels",
		                  labels_json(&cluster->group_labels, row->group), "volumes",
		                  bytes_json(pod_facet(cluster, row, FACET_VOLUMES)), "devices",
		                  bytes_json(pod_facet(cluster, row, FACET_DEVICES))));
	return json;
}

int main(int argc, char **argv)
{
	struct event_base *base = event_base_new();
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	struct kube_client *client;
	struct err err;

	signal(SIGPIPE, SIG_IGN);
	if (argc != 3 || kube_client_open(base, argv[1], &client, &err) < 0)
		return 2;

	json_t *nodes = json_object(), *pods = json_object(), *unreadable = json_array();
	int64_t bytes =
		list(client, &(struct reading){ cluster, KIND_NODE, base, unreadable }, str_of(argv[2])) +
		list(client, &(struct reading){ cluster, KIND_POD, base, unreadable }, str_of(argv[2]));
	INTERN_EACH (slot, &cluster->nodes)
		if (cluster->node_flags[slot])
			json_object_set_new(nodes, cluster_node_name(cluster, slot),
			                    node_json(cluster, slot));
	INTERN_EACH (pod, &cluster->pods)
		json_object_set_new(pods, intern_text(&cluster->pods, pod).at,
		                    pod_json(cluster, pod_row(cluster, pod)));

	json_auto_t *state = json_pack("{so so so sI}", "nodes", nodes, "pods", pods, "unreadable",
	                               unreadable, "bytes", (json_int_t)bytes);
	json_dumpf(state, stdout, 0);
	kube_client_free(client);
	event_base_free(base);
	return 0;
}
