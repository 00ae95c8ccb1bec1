/* KubeRay: a cluster of one head and groups of workers, by itself or under a RayJob or RayService. */
#include "base/mem.h"
#include "jobs/operators.h"

enum {
	METRICS_PORT = 8080
};

static const struct asks submitter_asks = { "500m", "200Mi", "1", "1Gi" };

static struct draft begin_node(struct field object, struct field group, const char *type, const char *name)
{
	struct draft draft = draft_of(name, at(group, "template"));
	json_t *labels = edit_mapping(draft.template, "metadata.labels");
	json_auto_t *defaults = json_pack("{ss ss ss ss}", "ray.io/is-ray-node", "yes", "ray.io/identifier",
	                                  LABEL_PER_REVISION, "app.kubernetes.io/name", "kuberay",
	                                  "app.kubernetes.io/created-by", "kuberay-operator");

	refuse_strays(group);
	json_object_update(labels, at_copy(group, "labels"));
	json_object_update_missing(labels, defaults);
	draft_label(&draft, "ray.io/node-type", type);
	draft_label(&draft, "ray.io/group", strcmp(type, "head") == 0 ? "headgroup" : name);
	if (at_is(object, "kind", "RayCluster"))
		draft_owner(&draft, "ray.io/cluster", object);
	else
		draft_label(&draft, "ray.io/cluster", LABEL_PER_REVISION);
	edit_add_port(draft_container(&draft), "metrics", METRICS_PORT);
	return draft;
}

static void read_head(struct field object, struct field cluster, bool submits)
{
	struct draft draft = begin_node(object, at(cluster, "headGroupSpec"), "head", "head");

	if (at_true(cluster, "enableInTreeAutoscaling")) {
		json_t *autoscaler = edit_add_container(draft_spec(&draft), "containers", "autoscaler",
		                                        (struct asks){ "500m", "512Mi", "500m", "512Mi" });

		if (at_has(cluster, "autoscalerOptions.resources"))
			json_object_set(autoscaler, "resources",
			                at_copy(cluster, "autoscalerOptions.resources"));
		reading_note(object.reading, "Its autoscaler may add workers to those that it starts with.");
	}
	if (submits)
		edit_add_container(draft_spec(&draft), "containers", "ray-job-submitter", submitter_asks);
	draft_finish(&draft);
}

/* Returns the number of hosts in each replica. */
static int64_t read_workers(struct field object, struct field group)
{
	struct draft draft = begin_node(object, group, "worker", at_text(group, "groupName") ?: "workers");
	int64_t least = at_count(group, "minReplicas", 0), most = at_count(group, "maxReplicas", INT32_MAX);
	int64_t hosts = at_count(group, "numOfHosts", 1);

	draft_count(&draft, group, "replicas", 0);
	draft.count = at_true(group, "suspend") ? 0 : CLAMP(draft.count, least, most) * hosts;
	edit_add_container(draft_spec(&draft), "initContainers", "wait-gcs-ready",
	                   (struct asks){ "200m", "256Mi", "200m", "256Mi" });
	draft_finish(&draft);
	return hosts;
}

static void read_cluster(struct field object, struct field cluster, bool head_submits)
{
	bool spans_hosts = false;
	struct field group;

	if (!jv_present(cluster.value))
		at_fail(cluster, "missing");
	read_head(object, cluster, head_submits);
	AT_EACH (group, at(cluster, "workerGroupSpecs"))
		spans_hosts |= read_workers(object, group) > 1;
	if (!at_is(object, "kind", "RayCluster"))
		reading_makes(object.reading, "rayclusters.ray.io", 1);
	reading_makes(object.reading, "services", 1 + spans_hosts);
}

void ray_cluster_read(struct field object)
{
	read_cluster(object, at(object, "spec"), false);
}

void ray_service_read(struct field object)
{
	read_cluster(object, at(object, "spec.rayClusterConfig"), false);
	if (!at_is(object, "spec.upgradeStrategy.type", "None"))
		reading_note(object.reading, "An upgrade starts a second Ray cluster beside this one.");
}

static void read_submitter(struct field spec)
{
	struct field template = at(spec, "submitterPodTemplate");
	struct draft draft =
		jv_present(template.value) ? draft_of("submitter", template) : draft_blank("submitter", spec);

	if (!jv_present(template.value))
		edit_add_container(draft_spec(&draft), "containers", "ray-job-submitter", submitter_asks);
	draft_job_labels(&draft, false);
	draft_finish(&draft);
	reading_makes(spec.reading, "jobs.batch", 1);
	reading_makes(spec.reading, "services", 1);
}

void ray_job_read(struct field object)
{
	struct field spec = at(object, at_is(object, "kind", "RayCronJob") ? "spec.jobTemplate" : "spec");
	bool has_submitter = !at_text(spec, "submissionMode") || at_is(spec, "submissionMode", "K8sJobMode");

	if (!jv_len(at(spec, "clusterSelector").value))
		read_cluster(object, at(spec, "rayClusterSpec"),
		             at_is(spec, "submissionMode", "SidecarMode"));
	else
		reading_doubt(object.reading, "It runs on a Ray cluster that must be there already.");
	if (has_submitter)
		read_submitter(spec);
}
