#include "model/workload.h"

#include "base/mem.h"
#include "model/field.h"
#include "model/known_fields.h"
#include "model/node_features.h"
#include "model/template_check.h"

enum {
	ADDED_LABELS_MAX = 4
};

/* Labels that a controller puts on its pods. A NULL value stands for the workload's name. */
struct controller {
	const char *kind;
	struct made_object objects[2];
	struct label labels[ADDED_LABELS_MAX];
};

static const struct controller controllers[] = {
	{ "Pod" },
	{ "ReplicaSet", { { "replicasets.apps", 1 } } },
	{ "Deployment",
	  { { "deployments.apps", 1 }, { "replicasets.apps", 1, true } },
	  { { "pod-template-hash", LABEL_PER_REVISION } } },
	{ "StatefulSet",
	  { { "statefulsets.apps", 1 }, { "controllerrevisions.apps", 1, true } },
	  { { "controller-revision-hash", LABEL_PER_REVISION },
	    { "statefulset.kubernetes.io/pod-name", LABEL_PER_POD },
	    { "apps.kubernetes.io/pod-index", LABEL_PER_POD } } },
	{ "Job",
	  { { "jobs.batch", 1 } },
	  { { "job-name", NULL },
	    { "batch.kubernetes.io/job-name", NULL },
	    { "controller-uid", LABEL_PER_REVISION },
	    { "batch.kubernetes.io/controller-uid", LABEL_PER_REVISION } } },
	{ "CronJob",
	  { { "cronjobs.batch", 1 }, { "jobs.batch", 1 } },
	  { { "job-name", LABEL_PER_REVISION },
	    { "batch.kubernetes.io/job-name", LABEL_PER_REVISION },
	    { "controller-uid", LABEL_PER_REVISION },
	    { "batch.kubernetes.io/controller-uid", LABEL_PER_REVISION } } },
};

static bool names_namespaces(struct jv term)
{
	return jv_len(jv_get(term, "namespaces")) || jv_present(jv_get(term, "namespaceSelector"));
}

static bool crosses_namespaces(struct jv rules)
{
	struct jv term;

	JV_EACH (term, jv_get(rules, "requiredDuringSchedulingIgnoredDuringExecution"))
		if (names_namespaces(term))
			return true;
	JV_EACH (term, jv_get(rules, "preferredDuringSchedulingIgnoredDuringExecution"))
		if (names_namespaces(jv_get(term, "podAffinityTerm")))
			return true;
	return false;
}

static int parse_affinity(struct jv spec, struct workload *workload, struct err *err)
{
	struct arena *arena = &workload->arena;
	struct jv affinity = jv_get(spec, "affinity"), nodes;

	if (pod_terms_parse(arena, spec, "podAffinity", &workload->labels, &workload->affinity, err) < 0 ||
	    pod_terms_parse(arena, spec, "podAntiAffinity", &workload->labels, &workload->anti_affinity,
	                    err) < 0)
		return -EINVAL;
	if (field_object(affinity, "nodeAffinity", &nodes, err) < 0)
		return field_within(err, "affinity");
	if (node_affinity_parse(arena, nodes, "requiredDuringSchedulingIgnoredDuringExecution",
	                        &workload->node_affinity, err) < 0)
		return field_within(err, "affinity.nodeAffinity");
	workload->crosses_namespaces = crosses_namespaces(jv_get(affinity, "podAffinity")) ||
	                               crosses_namespaces(jv_get(affinity, "podAntiAffinity"));
	return 0;
}

static int optional_text(struct arena *arena, struct jv object, const char *key, const char **ret,
                         struct err *err)
{
	if (field_text(arena, object, key, ret, err) < 0)
		return -EINVAL;
	if (!**ret)
		*ret = NULL;
	return 0;
}

static int parse_pod_spec(struct jv spec, struct workload *workload, struct err *err)
{
	struct arena *arena = &workload->arena;
	struct jv gates;

	if (labels_parse(arena, spec, "nodeSelector", &workload->node_selector, err) < 0 ||
	    parse_affinity(spec, workload, err) < 0 ||
	    tolerations_parse(arena, spec, &workload->tolerations, err) < 0 ||
	    host_ports_parse(arena, spec, &workload->host_ports, err) < 0 ||
	    spreads_parse(arena, spec, &workload->labels, &workload->spreads, err) < 0 ||
	    optional_text(arena, spec, "nodeName", &workload->node_name, err) < 0 ||
	    optional_text(arena, spec, "schedulerName", &workload->scheduler_name, err) < 0 ||
	    optional_text(arena, spec, "priorityClassName", &workload->priority_class, err) < 0 ||
	    optional_text(arena, spec, "runtimeClassName", &workload->runtime_class, err) < 0 ||
	    pod_volumes_parse(arena, spec, &workload->volumes, err) < 0 ||
	    pod_claims_parse(arena, spec, &workload->claims, err) < 0 ||
	    field_objects(spec, "schedulingGates", &gates, err) < 0)
		return -EINVAL;
	if (workload->affinity.count + workload->anti_affinity.count + workload->spreads.count >
	    WORKLOAD_MAX_RULES)
		return err_set(err, EINVAL,
		               "affinity: more than %d pod affinity terms and spread constraints",
		               WORKLOAD_MAX_RULES);
	workload->has_deadline = jv_present(jv_get(spec, "activeDeadlineSeconds"));
	workload->has_gates = jv_len(gates) > 0;
	workload->in_pod_group =
		jv_present(jv_get(spec, "schedulingGroup")) || jv_present(jv_get(spec, "workloadRef"));
	node_features_needed(arena, spec, &workload->node_features, &workload->unknown_fields);
	return 0;
}

static int parse_labels(struct jv template, const struct label *added, struct workload *workload,
                        struct err *err)
{
	struct labels own;
	struct jv metadata;

	if (field_object(template, "metadata", &metadata, err) < 0)
		return -EINVAL;
	if (labels_parse(&workload->arena, metadata, "labels", &own, err) < 0)
		return field_within(err, "metadata");
	if (own.count > WORKLOAD_MAX_LABELS)
		return err_set(err, EINVAL, "metadata.labels: more than %d labels", WORKLOAD_MAX_LABELS);
	for (size_t i = 0; i < ADDED_LABELS_MAX && added[i].key; i++)
		labels_set(&workload->arena, &workload->labels, added[i].key,
		           added[i].value ?: workload->name);
	for (size_t i = 0; i < own.count; i++)
		labels_set(&workload->arena, &workload->labels, own.items[i].key, own.items[i].value);
	return 0;
}

static int parse_template(struct jv template, const struct label *added, struct workload *workload,
                          struct err *err)
{
	if (parse_labels(template, added, workload, err) < 0 ||
	    pod_resources_parse(&workload->arena, template, &workload->resources, err) < 0 ||
	    template_check(template, err) < 0)
		return -EINVAL;
	if (parse_pod_spec(jv_get(template, "spec"), workload, err) < 0)
		return field_within(err, "spec");
	unknown_in_template(&workload->arena, template, &workload->unknown_fields);
	return 0;
}

static int parse_job_size(struct jv spec, struct workload *workload, struct err *err)
{
	int64_t completions = INT32_MAX;

	if (field_int(spec, "parallelism", 0, INT32_MAX, &workload->wanted, err) < 0 ||
	    field_int(spec, "completions", 0, INT32_MAX, &completions, err) < 0)
		return -EINVAL;
	workload->wanted = MIN(workload->wanted, completions);
	if (str_is(jv_str(jv_get(spec, "completionMode")), "Indexed"))
		labels_set(&workload->arena, &workload->labels, "batch.kubernetes.io/job-completion-index",
		           LABEL_PER_POD);
	return 0;
}

/* `object` has a spec with a template: a Deployment, a Job, or a CronJob's jobTemplate. */
static int parse_controlled(struct jv object, const struct controller *controller, struct workload *workload,
                            struct err *err)
{
	static const struct label none[ADDED_LABELS_MAX];
	bool is_job = str_ends(str_of(controller->kind), "Job");
	struct jv spec, template;

	if (field_object(object, "spec", &spec, err) < 0)
		return -EINVAL;
	if ((is_job ? parse_job_size(spec, workload, err)
	            : field_int(spec, "replicas", 0, INT32_MAX, &workload->wanted, err)) < 0 ||
	    field_object(spec, "template", &template, err) < 0 || template_check_strays(spec, err) < 0 ||
	    pod_volumes_parse_templates(&workload->arena, spec, &workload->volumes, err) < 0)
		return field_within(err, "spec");
	if (!jv_present(template))
		return err_set(err, EINVAL, "spec.template: missing");
	const struct label *added = jv_true(jv_get(spec, "manualSelector")) ? none : controller->labels;
	if (parse_template(template, added, workload, err) < 0)
		return field_within(err, "spec.template");
	return 0;
}

static int parse_identity(struct jv object, const char *namespace, struct workload *workload, struct err *err)
{
	struct arena *arena = &workload->arena;
	struct jv metadata;

	if (field_object(object, "metadata", &metadata, err) < 0)
		return -EINVAL;
	if (field_text(arena, metadata, "name", &workload->name, err) < 0 ||
	    (!*workload->name && field_text(arena, metadata, "generateName", &workload->name, err) < 0) ||
	    field_text(arena, metadata, "namespace", &workload->namespace, err) < 0)
		return field_within(err, "metadata");
	if (!*workload->namespace)
		workload->namespace = arena_strdup(arena, namespace && *namespace ? namespace : "default");
	return 0;
}

static int parse_object(struct jv object, const char *namespace, struct workload *workload, struct err *err)
{
	struct str kind = jv_str(jv_get(object, "kind"));
	const struct controller *controller = controllers;

	while (!str_is(kind, controller->kind))
		if (++controller == controllers + ARRAY_LEN(controllers))
			return err_set(err, EINVAL, "kind: \"%.64s\" is not a workload", kind.at);
	workload->kind = controller->kind;
	for (size_t i = 0; i < ARRAY_LEN(controller->objects) && controller->objects[i].resource; i++)
		*ARENA_PUSH(&workload->arena, workload->objects.items, workload->objects.count) =
			controller->objects[i];
	if (parse_identity(object, namespace, workload, err) < 0)
		return -EINVAL;
	if (str_is(kind, "Pod"))
		return parse_template(object, controller->labels, workload, err);
	if (!str_is(kind, "CronJob"))
		return parse_controlled(object, controller, workload, err);
	if (parse_controlled(jv_path(object, "spec.jobTemplate"), controller, workload, err) < 0)
		return field_within(err, "spec.jobTemplate");
	return 0;
}

int workload_parse(struct jv object, const char *namespace, struct workload *ret, struct err *err)
{
	struct workload workload = { .wanted = 1 };

	if (parse_object(object, namespace, &workload, err) < 0) {
		workload_free(&workload);
		return -EINVAL;
	}
	*ret = workload;
	return 0;
}

int workload_from_json(const json_t *object, const char *namespace, struct workload *ret, struct err *err)
{
	/* Fifteen digits give back the decimal that was typed: 0.1, not 0.10000000000000001. */
	AUTO_FREE char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15));
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv root;

	if (jv_parse(parser, str_of(text), &root, err) < 0)
		return -EINVAL;
	return workload_parse(root, namespace, ret, err);
}

void workload_makes(struct workload *workload, const char *resource, int64_t count)
{
	*ARENA_PUSH(&workload->arena, workload->objects.items, workload->objects.count) =
		(struct made_object){ arena_strdup(&workload->arena, resource), count };
}

void workload_free(struct workload *workload)
{
	arena_free(&workload->arena);
	*workload = (struct workload){ 0 };
}
