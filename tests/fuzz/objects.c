/* Kubernetes objects, whose authors are not trusted. */
#include "capacity/fit_report.h"
#include "capacity/summary.h"
#include "cluster/manifest.h"
#include "cluster/models_file.h"
#include "cluster/snapshot.h"
#include "fuzz.h"
#include "host/kubelet.h"
#include "kube/feed.h"
#include "kube/plugin.h"
#include "model/node.h"

/* Every JSON object that the agent reads. */
void fuzz_objects(struct str input)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct kubelet_cpus checkpoint = { 0 };
	struct kube_credential credential;
	struct kube_status status;
	struct node *node;
	struct pod *pod;
	struct jv object;
	struct err err;

	kube_status_parse(500, input, &status);
	if (jv_parse(parser, input, &object, &err) < 0)
		return;
	if (pod_parse(object, &pod, &err) >= 0)
		pod_free(pod);
	if (node_parse(object, &node, &err) >= 0)
		node_free(node);
	if (kube_credential_parse(input, "v1", &credential, &err) >= 0)
		kube_credential_clear(&credential);
	kubelet_cpus_parse(&checkpoint, input.at, input.len, &err);
	kubelet_cpus_clear(&checkpoint);
}

static void require_object(void *ctx, enum kube_event event, struct jv object)
{
	REQUIRE(jv_type(object) == JV_OBJECT);
}

/* A page, and then a watch if the page ends the list. */
void fuzz_list_and_watch(struct str input)
{
	struct kube_feed feed = { &(struct kube_informer_options){ .on_object = require_object } };
	struct err err;

	kube_feed_open(&feed, false);
	if (kube_feed_take(&feed, fuzz_part(&input), &err) >= 0 && kube_feed_is_whole(&feed)) {
		feed.version = TAKE(feed.page_version);
		REQUIRE(feed.version);
		kube_feed_open(&feed, false);
		kube_feed_take(&feed, input, &err);
	}
	kube_feed_close(&feed);
	kube_feed_rewind(&feed);
}

static void count_replicas(const struct cluster *cluster, const struct manifest_object *object)
{
	AUTO_WORKLOAD struct workload workload = { 0 };
	AUTO_FIT struct fit fit = { 0 };
	struct err err;

	if (!object->is_workload || manifest_to_workload(object, "default", &workload, &err) < 0)
		return;
	fit_count(cluster, &workload, &fit);
	REQUIRE(fit.replicas >= 0);
	fit_explain(&fit.arena, &fit);
	json_t *report = fit_cluster_json("c", &fit);
	REQUIRE(report);
	json_decref(report);
}

static void summarise(const struct cluster *cluster, struct str models_text)
{
	AUTO_MODELS struct models models = { 0 };
	struct err err;

	if (models_read(models_text.len ? fuzz_file("models", models_text) : NULL, &models, &err) >= 0 &&
	    models_for(&models, "c"))
		json_decref(summary_report_json("c", cluster, NULL, models_for(&models, "c")));
}

/* A manifest, a snapshot and a file of models, and the answers that they lead to. */
void fuzz_fit(struct str input)
{
	AUTO_CLUSTER struct cluster *cluster = cluster_new();
	AUTO_MANIFEST struct manifest manifest = { 0 };
	struct str text = fuzz_part(&input);
	FILE *snapshot = fuzz_stream(fuzz_part(&input));
	struct err err;

	snapshot_read_stream(snapshot, "snapshot", cluster, NULL, &err);
	fclose(snapshot);
	summarise(cluster, fuzz_part(&input));
	if (manifest_parse(&manifest, "manifest", text.at, text.len, &err) < 0)
		return;
	manifest_check(&manifest, "default", &err);
	for (size_t i = 0; i < manifest.count; i++)
		count_replicas(cluster, &manifest.objects[i]);
}
