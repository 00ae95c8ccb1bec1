#include "model/pod.h"

#include "base/timestamp.h"
#include "model/batch_units.h"
#include "model/pod_demand.h"

#define SYSTEM_CRITICAL_PRIORITY 2000000000

enum {
	ANNOTATION_MAX_BYTES = 8192, /* of one that we keep */
	STATIC_UID_LEN = 32,
};

const char *const native_resource_names[AMOUNTS] = { "cpu", "memory" };
const char *const batch_resource_names[AMOUNTS] = { BATCH_CPU_NAME, BATCH_MEMORY_NAME };
const char *const mid_resource_names[AMOUNTS] = { MID_CPU_NAME, MID_MEMORY_NAME };

const char *const pod_wish_keys[POD_WISHES] = {
	[WISH_DEVICE_ALLOCATED] = "scheduling.koordinator.sh/device-allocated",
	[WISH_CPU_BURST] = "koordinator.sh/cpuBurst",
	[WISH_MEMORY_QOS] = "koordinator.sh/memoryQOS",
	[WISH_BLKIO_QOS] = "koordinator.sh/blkioQOS",
	[WISH_NETWORK_QOS] = "koordinator.sh/networkQOS",
	[WISH_OOM_SCORE] = "koordinator.sh/oom-score-adj",
	[WISH_OOM_SCORE_SPEC] = "koordinator.sh/oom-score-adj-spec",
	[WISH_RESCTRL] = "node.koordinator.sh/resctrl",
	[WISH_CORE_SCHED_GROUP] = "koordinator.sh/core-sched-group-id",
	[WISH_CORE_SCHED_POLICY] = "koordinator.sh/core-sched-policy",
};

static const char *const qos_names[] = {
	[KOORD_QOS_NONE] = "", [KOORD_QOS_LSE] = "LSE", [KOORD_QOS_LSR] = "LSR",
	[KOORD_QOS_LS] = "LS", [KOORD_QOS_BE] = "BE",   [KOORD_QOS_SYSTEM] = "SYSTEM",
};

/* Each class spans a thousand priorities, and the middle one stands in for a pod that has none. */
static const struct {
	const char *name;
	int64_t lowest;
} classes[] = {
	[KOORD_CLASS_NONE] = { "" },
	[KOORD_CLASS_PROD] = { "koord-prod", 9000 },
	[KOORD_CLASS_MID] = { "koord-mid", 7000 },
	[KOORD_CLASS_BATCH] = { "koord-batch", 5000 },
	[KOORD_CLASS_FREE] = { "koord-free", 3000 },
};

const char *koord_qos_name(enum koord_qos qos)
{
	return qos_names[qos];
}

const char *koord_class_name(enum koord_class class)
{
	return classes[class].name;
}

static void classify(struct pod *pod, struct jv labels)
{
	static const enum koord_qos by_kube_qos[] = { KOORD_QOS_LSR, KOORD_QOS_LS, KOORD_QOS_BE };
	struct str qos = jv_str(jv_get(labels, "koordinator.sh/qosClass"));
	struct jv class = jv_get(labels, "koordinator.sh/priority-class");

	for (size_t i = 0; i < ARRAY_LEN(qos_names); i++)
		if (str_is(qos, qos_names[i]))
			pod->raw_qos = (enum koord_qos)i;
	pod->qos = pod->raw_qos ? pod->raw_qos : by_kube_qos[pod->kube_qos];

	pod->class = pod->qos == KOORD_QOS_BE ? KOORD_CLASS_BATCH : KOORD_CLASS_PROD;
	for (size_t i = KOORD_CLASS_PROD; i < ARRAY_LEN(classes); i++) {
		bool in_range =
			pod->priority >= classes[i].lowest && pod->priority < classes[i].lowest + 1000;
		if (jv_present(class) ? str_is(jv_str(class), classes[i].name) : in_range)
			pod->class = (enum koord_class)i;
	}
	pod->priority_value = pod->priority ? pod->priority : classes[pod->class].lowest + 500;
	if (!str_to_int(jv_str(jv_get(labels, "koordinator.sh/priority")), &pod->sub_priority))
		pod->sub_priority = pod->priority_value;
}

/* An oversized one is kept as "", which is as malformed to its readers. */
static char *keep_annotation(struct jv annotations, const char *key)
{
	struct jv value = jv_get(annotations, key);

	if (!jv_present(value))
		return NULL;
	return str_dup(jv_str(value).len <= ANNOTATION_MAX_BYTES ? jv_str(value) : STR(""));
}

static void read_annotations(struct pod *pod, struct jv annotations)
{
	struct jv mirror = jv_get(annotations, "kubernetes.io/config.mirror");
	int64_t priority = 0;

	/* Anyone may write this annotation, so it is believed only where it cannot name an ordinary pod. */
	pod->mirror = jv_present(mirror);
	bool is_hash = jv_str(mirror).len == STATIC_UID_LEN &&
	               strspn(jv_cstr(mirror), "0123456789abcdef") == STATIC_UID_LEN;
	str_copy(pod->cgroup_uid, sizeof(pod->cgroup_uid), is_hash ? jv_str(mirror) : str_of(pod->uid));

	str_to_int(jv_str(jv_get(annotations, "koordinator.sh/eviction-priority")), &priority);
	pod->eviction_priority = priority >= INT32_MIN && priority <= INT32_MAX ? priority : 0;
	pod->eviction_policy = keep_annotation(annotations, "koordinator.sh/eviction-policy");
}

static void read_status(struct pod *pod, struct jv status)
{
	struct str phase = jv_str(jv_get(status, "phase"));
	struct str qos = jv_str(jv_get(status, "qosClass"));

	/* Any other phase may still hold resources. */
	pod->phase = str_is(phase, "Running") ? POD_RUNNING : POD_PENDING;
	if (str_is(phase, "Succeeded") || str_is(phase, "Failed"))
		pod->phase = POD_FINISHED;
	pod->kube_qos = str_is(qos, "Guaranteed") ? QOS_GUARANTEED : QOS_BURSTABLE;
	if (str_is(qos, "BestEffort"))
		pod->kube_qos = QOS_BEST_EFFORT;
	timestamp_parse(jv_str(jv_get(status, "startTime")), &pod->started_unix_s);
}

static void read_owner(struct pod *pod, struct jv references)
{
	struct jv reference;

	JV_EACH (reference, references)
		if (jv_true(jv_get(reference, "controller")))
			str_copy(pod->owner_uid, sizeof(pod->owner_uid), jv_str(jv_get(reference, "uid")));
}

int pod_parse(struct jv object, struct pod **out, struct err *err)
{
	struct jv metadata = jv_get(object, "metadata");
	struct jv labels = jv_get(metadata, "labels");
	struct jv deletion = jv_get(metadata, "deletionTimestamp");
	struct str uid = jv_str(jv_get(metadata, "uid"));
	struct str name = jv_str(jv_get(metadata, "name"));
	char slip[BATCH_UNITS_WARNING_SIZE];
	struct str restart = jv_str(jv_path(object, "spec.restartPolicy"));
	struct err problem;

	if (!name.len || !uid.len || uid.len >= POD_UID_SIZE || strlen(uid.at) != uid.len)
		return err_set(err, EINVAL, "pod \"%.*s\" has no usable name or UID", STR_ARG(name));
	struct pod *pod = xcalloc(1, sizeof(*pod));
	str_copy(pod->uid, sizeof(pod->uid), uid);
	pod->name = str_dup(name);
	pod->namespace = str_dup(jv_str(jv_get(metadata, "namespace")));
	pod->terminating = jv_present(deletion);
	timestamp_parse(jv_str(deletion), &pod->deletion_unix_s);
	pod->runs_to_completion = str_is(restart, "Never") || str_is(restart, "OnFailure");
	pod->priority = jv_int(jv_path(object, "spec.priority"), 0);
	pod->eviction_enabled = str_is(jv_str(jv_get(labels, "koordinator.sh/eviction-enabled")), "true");
	read_owner(pod, jv_get(metadata, "ownerReferences"));
	read_annotations(pod, jv_get(metadata, "annotations"));
	read_status(pod, jv_get(object, "status"));
	classify(pod, labels);
	for (enum pod_wish wish = 0; wish < POD_WISHES; wish++)
		pod->wishes[wish] = keep_annotation(
			wish < WISH_CORE_SCHED_GROUP ? jv_get(metadata, "annotations") : labels,
			pod_wish_keys[wish]);
	pod_devices_parse(object, &pod->devices);
	pod_network_parse(object, &pod->network);
	pod_storage_parse(object, &pod->storage);
	if (pod_demand_parse(object, pod, &problem) < 0)
		pod->problem = xstrdup(problem.text);

	pod->critical = pod->mirror || pod->priority >= SYSTEM_CRITICAL_PRIORITY;
	pod->batch = !pod->mirror && (pod->raw_qos == KOORD_QOS_BE || demand_is_batch(&pod->demand));
	AUTO_FREE char *placement = keep_annotation(jv_get(metadata, "annotations"), RESOURCE_STATUS_KEY);
	if (placement)
		pod->cpus =
			pod_cpus_parse(str_of(placement), pod->batch ? 0 : pod->demand.request[AMOUNT_CPU]);
	if (pod->batch && batch_units_check_pod(object, slip))
		pod->unit_slip = xstrdup(slip);
	*out = pod;
	return 0;
}

void pod_free(struct pod *pod)
{
	if (!pod)
		return;
	VEC_EACH (container, &pod->containers)
		free(container->name);
	free(pod->containers.at);
	free(pod->namespace);
	free(pod->name);
	free(pod->eviction_policy);
	pod_cpus_clear(&pod->cpus);
	for (enum pod_wish wish = 0; wish < POD_WISHES; wish++)
		free(pod->wishes[wish]);
	pod_network_clear(&pod->network);
	pod_storage_clear(&pod->storage);
	free(pod->oom_kills.at);
	free(pod->unit_slip);
	free(pod->problem);
	free(pod);
}

const struct container *pod_container_by_id(const struct pod *pod, const char *id)
{
	VEC_EACH (container, &pod->containers)
		if (id[0] && strcmp(container->id, id) == 0)
			return container;
	return NULL;
}
