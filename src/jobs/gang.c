#include "jobs/gang.h"

#include "base/mem.h"
#include "jobs/beside.h"
#include "jobs/operators.h"
#include "jobs/topology.h"
#include "model/field.h"

/* The ways in which a pod names its gang. */
static const struct mark {
	const char *within[2], *key; /* in the pod template */
	const char *group;           /* of the PodGroup that has the gang's name, or NULL */
	const char *size_key;        /* a label or annotation with the least number of members, or NULL */
} marks[] = {
	{ { "spec", "schedulingGroup" }, "podGroupName", "scheduling.k8s.io" },
	{ { "spec", "workloadRef" }, "podGroup" },
	{ { "metadata", "labels" }, "scheduling.x-k8s.io/pod-group", "scheduling.x-k8s.io" },
	{ { "metadata", "labels" }, "pod-group.scheduling.sigs.k8s.io", "scheduling.sigs.k8s.io" },
	{ { "metadata", "labels" },
	  "pod-group.scheduling.sigs.k8s.io/name",
	  NULL,
	  "pod-group.scheduling.sigs.k8s.io/min-available" },
	{ { "metadata", "labels" },
	  "kueue.x-k8s.io/pod-group-name",
	  NULL,
	  "kueue.x-k8s.io/pod-group-total-count" },
	{ { "metadata", "annotations" }, "scheduling.k8s.io/group-name", "scheduling.volcano.sh" },
	{ { "metadata", "annotations" }, "scheduling.volcano.sh/group-name", "scheduling.volcano.sh" },
	{ { "metadata", "annotations" },
	  "gang.scheduling.koordinator.sh/name",
	  NULL,
	  "gang.scheduling.koordinator.sh/min-available" },
};

struct membership {
	const struct mark *mark; /* NULL outside a gang */
	const char *name;
	json_t *spec; /* of its PodGroup, or its part of a Workload, if the file has that */
};

static json_t *get(const json_t *object, const char *outer, const char *inner)
{
	return json_object_get(json_object_get(object, outer), inner);
}

static json_t *template_of(json_t *object)
{
	json_t *job = get(object, "spec", "jobTemplate") ?: object;

	return get(job, "spec", "template") ?: object;
}

static const char *workload_ref(const json_t *template, const char *key)
{
	return json_string_value(json_object_get(get(template, "spec", "workloadRef"), key)) ?: "";
}

static struct membership membership_of(const json_t *template, const char *namespace, const json_t *beside)
{
	for (const struct mark *mark = marks; mark < marks + ARRAY_LEN(marks); mark++) {
		const char *name = json_string_value(
			json_object_get(get(template, mark->within[0], mark->within[1]), mark->key));
		json_t *spec = NULL;

		if (!name || !*name)
			continue;
		if (mark->group)
			spec = json_object_get(beside_find(beside, mark->group, "PodGroup", namespace, name),
			                       "spec");
		else if (!mark->size_key)
			spec = edit_named(get(beside_find(beside, "scheduling.k8s.io", "Workload", namespace,
			                                  workload_ref(template, "name")),
			                      "spec", "podGroups"),
			                  name);
		/* Kubernetes' own groups are gangs only if their policy says so. */
		if ((get(spec, "schedulingPolicy", "basic") || get(spec, "policy", "basic")) &&
		    !get(spec, "schedulingConstraints", "topology"))
			break;
		return (struct membership){ mark, name, spec };
	}
	return (struct membership){ 0 };
}

char *gang_key(json_t *object, const char *namespace, const json_t *beside)
{
	const json_t *template = template_of(object);
	struct membership gang = membership_of(template, namespace, beside);

	if (!gang.mark)
		return NULL;
	return xasprintf("%s/%s/%s/%s/%s", gang.mark->group ?: gang.mark->key, namespace, gang.name,
	                 workload_ref(template, "name"), workload_ref(template, "podGroupReplicaKey"));
}

/* `spec` is a PodGroup's, or the `scheduling` of a Job. Returns its least number of members. */
static int64_t read_group(struct field spec)
{
	struct field constraint;

	AT_EACH (constraint, at(spec, "schedulingConstraints.topology"))
		topology_require(spec.reading, at_text(constraint, "key"));
	topology_require(spec.reading, topology_of_volcano(at(spec, "networkTopology")));
	if (at_has(spec, "parentCompositePodGroupName") || at_has(spec, "subGroupPolicy"))
		reading_doubt(
			spec.reading,
			"Its PodGroup is part of a larger one or has subgroups, which are not checked.");
	return at_count(spec, "minMember", 0) ?: at_count(spec, "schedulingPolicy.gang.minCount", 0) ?: at_count(spec, "policy.gang.minCount", 0);
}

static int64_t count_in(struct field object, const char *key)
{
	return at_count_text(at_key(at(object, "metadata.annotations"), key), 0)
	               ?: at_count_text(at_key(at(object, "metadata.labels"), key), 0);
}

void gang_read(struct field object, struct field template)
{
	struct reading *reading = object.reading;
	struct job *job = reading->job;
	struct membership gang = membership_of(template_of(job->object), job->namespace, job->beside);
	struct field own = at(object, at_is(object, "kind", "CronJob") ? "spec.jobTemplate.spec.scheduling"
	                                                               : "spec.scheduling");
	int64_t least = read_group(own) ?: count_in(object, "scheduling.volcano.sh/group-min-member");

	if (gang.spec)
		least = read_group(reading_view(reading, gang.spec, "PodGroup.spec"));
	else if (gang.mark && gang.mark->size_key)
		least = count_in(template, gang.mark->size_key);
	job->whole |= gang.mark || least || job->topology_key || at_has(own, "schedulingPolicy.gang");
	if (least > job_pods(job))
		reading_doubt(reading, "Its gang starts only with %lld pods, and the file has %lld.",
		              (long long)least, (long long)job_pods(job));
	else if (least && least < job_pods(job))
		reading_note(reading, "Its gang can start once %lld of its pods have room.",
		             (long long)least);
	if (gang.mark && at_annotation(template, "gang.scheduling.koordinator.sh/network-topology-spec"))
		reading_doubt(reading, "Koordinator's network topology is not checked.");
}

static json_t *required_topology(const json_t *pod)
{
	return json_object_get(get(pod, "metadata", "annotations"),
	                       "kueue.x-k8s.io/podset-required-topology");
}

/* Labels tell roles apart only where rules may select on them, and there are few enough. Kueue keeps together
 * the pods of one shape, whatever their labels. */
static bool labels_matter(json_t *members)
{
	bool has_rules = false;
	json_t *member;
	size_t i;

	json_array_foreach (members, i, member) {
		const json_t *template = template_of(member);

		if (required_topology(template))
			return false;
		has_rules |= get(template, "spec", "affinity") ||
		             get(template, "spec", "topologySpreadConstraints");
	}
	return has_rules && json_array_size(members) <= JOB_MAX_ROLES;
}

/* What tells a Pod from another for the scheduler, as text. Free it. */
static char *shape_of(struct reading *reading, const json_t *pod, bool with_labels)
{
	json_t *spec = reading_copy(reading, json_object_get(pod, "spec")), *container;
	json_auto_t *shape = json_pack("{sO sO* sO*}", "spec", spec, "labels",
	                               with_labels ? get(pod, "metadata", "labels") : NULL, "topology",
	                               required_topology(pod));
	size_t i;

	json_object_del(spec, "hostname");
	for (const char *const *list = CHOICES("containers", "initContainers"); *list; list++)
		json_array_foreach (json_object_get(spec, *list), i, container)
			for (const char *const *key = CHOICES("name", "env", "command", "args"); *key; key++)
				json_object_del(container, *key);
	return json_dumps(shape, JSON_COMPACT | JSON_SORT_KEYS);
}

/* Marks the labels in which the Pod differs from the first of its role. */
static void join(struct draft *draft, const json_t *pod)
{
	json_t *labels = edit_mapping(draft->template, "metadata.labels"),
	       *own = get(pod, "metadata", "labels"), *value;
	const char *key;

	json_object_foreach (labels, key, value)
		if (!json_equal(value, json_object_get(own, key)))
			json_string_set(value, LABEL_PER_POD);
	json_object_foreach (own, key, value)
		if (!json_object_get(labels, key))
			edit_text(labels, key, LABEL_PER_POD);
	draft->count++;
}

/* Pods of one shape make one role. */
static void add_pods(struct reading *reading, json_t *pods, bool with_labels)
{
	json_t *places = reading_keep(reading, json_object()), *pod;
	struct draft *drafts = ARENA_NEW(&reading->scratch, struct draft, json_array_size(pods));
	size_t count = 0, i;

	json_array_foreach (pods, i, pod) {
		AUTO_FREE char *shape = shape_of(reading, pod, with_labels);
		json_t *place = json_object_get(places, shape);

		if (place) {
			join(&drafts[json_integer_value(place)], pod);
			continue;
		}
		json_object_set_new(places, shape, json_integer((json_int_t)count));
		drafts[count] =
			draft_blank(json_string_value(get(pod, "metadata", "name")
		                                              ?: get(pod, "metadata", "generateName")),
		                    (struct field){ reading, .path = "" });
		drafts[count++].template = reading_copy(reading, pod);
	}
	for (i = 0; i < count; i++)
		draft_finish(&drafts[i]);
}

void gang_read_members(struct reading *reading, json_t *members)
{
	struct job *job = reading->job;
	json_t *pods = reading_keep(reading, json_array()), *member;
	size_t i;

	json_array_foreach (members, i, member) {
		if (template_of(member) == member)
			json_array_append(pods, member);
		else if (job->role_count < JOB_MAX_ROLES)
			native_add_role(reading_view(reading, member, ""), true);
		else
			reading_give_up(reading, "It has more than %d roles.", JOB_MAX_ROLES);
	}
	add_pods(reading, pods, labels_matter(members));

	struct field first = reading_view(reading, job->object, "");
	gang_read(first, native_template(first));
	job->api_version = "";
	job->kind = "PodGroup";
	job->name = arena_strdup(&job->arena,
	                         membership_of(template_of(job->object), job->namespace, job->beside).name
	                                 ?: job->name);
}
