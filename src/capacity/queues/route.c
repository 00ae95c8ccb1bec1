/* From a job to its LocalQueue, its ClusterQueue and that one's flavors. */
#include "capacity/policies.h"
#include "capacity/queues/inquiry.h"

#define QUEUE_LABEL "kueue.x-k8s.io/queue-name"

/* The kinds that Kueue manages as it is installed. */
static const struct {
	const char *kind, *group;
	enum admission_unit unit;
} integrations[] = {
	{ "Job", "batch/", UNIT_JOB },
	{ "CronJob", "batch/", UNIT_JOB },
	{ "StatefulSet", "apps/", UNIT_JOB },
	{ "Deployment", "apps/", UNIT_POD },
	{ "JobSet", "jobset.x-k8s.io/", UNIT_JOB },
	{ "LeaderWorkerSet", "leaderworkerset.x-k8s.io/", UNIT_PART },
	{ "PyTorchJob", "kubeflow.org/", UNIT_JOB },
	{ "TFJob", "kubeflow.org/", UNIT_JOB },
	{ "XGBoostJob", "kubeflow.org/", UNIT_JOB },
	{ "PaddleJob", "kubeflow.org/", UNIT_JOB },
	{ "JAXJob", "kubeflow.org/", UNIT_JOB },
	{ "MPIJob", "kubeflow.org/", UNIT_JOB },
	{ "TrainJob", "trainer.kubeflow.org/", UNIT_JOB },
	{ "RayJob", "ray.io/", UNIT_JOB },
	{ "RayCluster", "ray.io/", UNIT_JOB },
	{ "RayService", "ray.io/", UNIT_JOB },
};

const char *job_setting(const struct job *job, const char *part, const char *key)
{
	const json_t *template = json_object_get(json_object_get(job->object, "spec"), "jobTemplate");

	if (str_is(str_of(job->kind), "CronJob"))
		return json_string_value(
			json_object_get(json_object_get(json_object_get(template, "metadata"), part), key));
	return labels_get(strcmp(part, "labels") == 0 ? &job->labels : &job->annotations, key);
}

/* False if Kueue knows only the job's pods, and not its kind. */
static bool find_unit(const struct job *job, enum admission_unit *ret)
{
	*ret = job->role_count == 1 && !job->stage_count ? UNIT_POD : UNIT_PART;
	for (size_t i = 0; i < ARRAY_LEN(integrations); i++) {
		if (str_is(str_of(job->kind), integrations[i].kind) &&
		    (job->native || str_starts(str_of(job->api_version), integrations[i].group))) {
			*ret = integrations[i].unit;
			return true;
		}
	}
	if (job_setting(job, "labels", "kueue.x-k8s.io/pod-group-name"))
		*ret = UNIT_JOB;
	return str_is(str_of(job->kind), "Pod");
}

static const char *queue_of_pods(const struct job *job)
{
	const char *name = NULL;

	for (size_t i = 0; i < job->role_count && !name; i++)
		name = labels_get(&job->roles[i].pod.labels, QUEUE_LABEL);
	return name;
}

static bool runs_kueue(const struct cluster *cluster)
{
	for (enum cluster_kind kind = KIND_CLUSTER_QUEUE; kind <= KIND_TOPOLOGY; kind++)
		if (store_count(cluster, kind) || cluster_incomplete(cluster, kind))
			return true;
	return false;
}

/* For an object that was not found. Returns false. */
static bool missing(struct inquiry *inquiry, enum cluster_kind kind, const char *name, const char *reason)
{
	const struct cluster *cluster = inquiry->cluster;

	if (cluster_incomplete(cluster, kind) || !cluster_has_seen(cluster, kind))
		return inquiry_doubt(inquiry, "unreadable",
		                     "%s %s is not known, and %s may be missing from what was read.",
		                     cluster_kinds[kind].kind, name, cluster_kinds[kind].plural);
	return inquiry_hold(inquiry, reason, "%s %s does not exist.", cluster_kinds[kind].kind, name);
}

static bool find_local_queue(struct inquiry *inquiry, enum admission_unit *ret_unit,
                             const struct local_queue **ret)
{
	const struct job *job = inquiry->job;
	const char *namespace = job->namespace ?: "", *own = job_setting(job, "labels", QUEUE_LABEL);
	bool integrated = find_unit(job, ret_unit);
	const char *name = own && *own                           ? own
	                   : integrated && *ret_unit != UNIT_POD ? NULL
	                                                         : queue_of_pods(job);
	const struct stored *object =
		store_find(inquiry->cluster, KIND_LOCAL_QUEUE, namespace, name ?: "default");

	*ret = object ? object->record : NULL;
	/* While the default queue is stopped, a job that names none runs without Kueue. */
	if ((!name && (!object || (*ret)->stopped)) || strcmp(namespace, "kube-system") == 0 ||
	    strcmp(namespace, "kueue-system") == 0)
		return false;
	name = inquiry->answer->local_queue = name ?: "default";
	if (!runs_kueue(inquiry->cluster)) {
		inquiry->answer->reason = "no-kueue";
		inquiry->answer->why = arena_printf(
			&inquiry->answer->arena,
			"It names queue %s, which is ignored as no object of Kueue's was found.", name);
		return false;
	}
	inquiry->answer->verdict = QUEUE_ADMITS;
	if (!integrated && own && !queue_of_pods(job))
		return inquiry_doubt(inquiry, "configuration",
		                     "Whether Kueue manages a %s depends on its configuration.", job->kind);
	if (!object)
		return missing(inquiry, KIND_LOCAL_QUEUE, name, "no-queue");
	return !(*ret)->stopped || inquiry_hold(inquiry, "inactive", "LocalQueue %s is stopped.", name);
}

static bool takes_namespace(struct inquiry *inquiry, const struct quota_holder *queue)
{
	const char *name = inquiry->job->namespace ?: "";
	const struct policy *namespace = policy_find(inquiry->cluster, KIND_NAMESPACE, name);
	const struct labels only_name = { &(struct label){ NAMESPACE_NAME_LABEL, name }, 1 };

	for (size_t i = 0; i < queue->namespaces.count && !namespace; i++)
		if (strcmp(queue->namespaces.items[i].key, NAMESPACE_NAME_LABEL) != 0)
			return inquiry_doubt(inquiry, "unreadable",
			                     "The labels of namespace %s are not known.", name);
	return selector_matches(&queue->namespaces, namespace ? &namespace->namespace.labels : &only_name) ||
	       inquiry_hold(inquiry, "namespace", "ClusterQueue %s does not select namespace %s.",
	                    queue->name, name);
}

static bool add_flavor(struct inquiry *inquiry, struct flavor_group *group, const char *name)
{
	struct arena *arena = &inquiry->arena;
	struct group_flavor *flavor = ARENA_PUSH(arena, group->flavors, group->count);

	*flavor = (struct group_flavor){ name, queue_record(inquiry->cluster, KIND_RESOURCE_FLAVOR, name),
		                         .cells = ARENA_NEW(arena, struct quota_cell,
		                                            group->resources->count) };
	if (!flavor->record)
		return missing(inquiry, KIND_RESOURCE_FLAVOR, name, "inactive");
	if (*flavor->record->topology &&
	    !(flavor->levels = queue_record(inquiry->cluster, KIND_TOPOLOGY, flavor->record->topology)))
		return missing(inquiry, KIND_TOPOLOGY, flavor->record->topology, "inactive");
	inquiry->assigner.only_topologies &= flavor->levels != NULL;
	for (size_t i = 0; i < group->resources->count; i++)
		flavor->cells[i] = (struct quota_cell){ name, group->resources->items[i] };
	for (size_t i = 0; i < flavor->record->node_labels.count; i++)
		*ARENA_PUSH(arena, group->label_keys.items, group->label_keys.count) =
			flavor->record->node_labels.items[i].key;
	return true;
}

static bool find_flavors(struct inquiry *inquiry, const struct quota_holder *queue)
{
	struct assigner *assigner = &inquiry->assigner;

	assigner->groups = ARENA_NEW(&inquiry->arena, struct flavor_group, queue->group_count);
	assigner->only_topologies = true;
	for (size_t g = 0; g < queue->group_count; g++) {
		assigner->groups[g].resources = &queue->groups[g].resources;
		for (size_t i = 0; i < queue->groups[g].flavors.count; i++)
			if (!add_flavor(inquiry, &assigner->groups[g], queue->groups[g].flavors.items[i]))
				return false;
	}
	return true;
}

bool route_job(struct inquiry *inquiry, enum admission_unit *ret_unit)
{
	const struct cluster *cluster = inquiry->cluster;
	const struct local_queue *local = NULL;

	if (!find_local_queue(inquiry, ret_unit, &local) || !local)
		return false;
	inquiry->answer->cluster_queue = arena_strdup(&inquiry->answer->arena, local->cluster_queue);

	const struct quota_holder *queue = queue_record(cluster, KIND_CLUSTER_QUEUE, local->cluster_queue);
	if (!queue || queue->charged_to)
		return missing(inquiry, KIND_CLUSTER_QUEUE, local->cluster_queue, "no-queue");
	inquiry->assigner = (struct assigner){ &inquiry->arena, cluster, .queue = queue };
	if (queue->inactive)
		return inquiry_hold(inquiry, "inactive", "ClusterQueue %s is inactive: %s.", queue->name,
		                    queue->inactive);
	if (!takes_namespace(inquiry, queue) || !find_flavors(inquiry, queue))
		return false;
	if (*queue->parent &&
	    (cluster_incomplete(cluster, KIND_COHORT) || cluster_incomplete(cluster, KIND_CLUSTER_QUEUE)))
		return inquiry_doubt(inquiry, "unreadable", "Not all of cohort %s could be read.",
		                     queue->parent);
	return quota_tree_find(&inquiry->arena, cluster, queue, &inquiry->assigner.tree) ||
	       inquiry_hold(inquiry, "inactive",
	                    "The cohorts above ClusterQueue %s form a ring, or nest more than %d deep.",
	                    queue->name, COHORT_DEPTH_MAX);
}
