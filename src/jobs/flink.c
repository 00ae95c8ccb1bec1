/* FlinkDeployment: JobManagers, and the TaskManagers that give its job a slot for each parallel task. */
#include <math.h>

#include "base/mem.h"
#include "jobs/operators.h"
#include "jobs/settings.h"
#include "model/field.h"
#include "model/quantity.h"

#define MAIN_CONTAINER "flink-main-container"

struct side {
	const char *name;  /* "jobmanager" or "taskmanager", as in the settings */
	struct field own;  /* its part of the spec */
	struct field conf; /* flinkConfiguration */
};

static int64_t task_slots(struct field conf)
{
	int64_t slots = at_count_text(setting(conf, "taskmanager.numberOfTaskSlots"), 1);

	return MAX(slots, 1);
}

static double amount_of(struct field field)
{
	struct quantity quantity = { 0 };
	struct err err;

	if (quantity_from_jv(field.value, &quantity, &err) < 0)
		at_fail(field, "%s", err.text);
	return (double)quantity.nano / 1e9;
}

/* Flink's own units go first, so that "2G" is 2Gi; then those of Kubernetes, for "1.5Gi". */
static double memory_bytes(struct field field)
{
	int64_t bytes;

	return size_parse(str_of(at_scalar(field)), 1, &bytes) ? (double)bytes : amount_of(field);
}

/* `resources` has taken the place of `resource`, and either wins over the settings. */
static struct field asked(const struct side *side, const char *name)
{
	struct field resources = at(side->own, "resources");

	if (!jv_len(at(resources, "requests").value) && !jv_len(at(resources, "limits").value))
		return at(at(side->own, "resource"), name);
	return first_of(at(at(resources, "requests"), name), at(at(resources, "limits"), name));
}

static double limit_of(const struct side *side, const char *name, double request)
{
	struct field limit = at(at(side->own, "resources.limits"), name);

	if (jv_present(limit.value))
		return strcmp(name, "memory") == 0 ? memory_bytes(limit) : amount_of(limit);
	return request *
	       setting_number(setting(side->conf, "kubernetes.%s.%s.limit-factor", side->name, name), 1);
}

static void size_container(const struct side *side, json_t *container, double default_cpus)
{
	struct reading *reading = side->conf.reading;
	struct field memory =
		first_of(asked(side, "memory"), setting(side->conf, "%s.memory.process.size", side->name));
	struct field older = setting(side->conf, "kubernetes.%s.cpu", side->name);
	struct field cpu =
		first_of(asked(side, "cpu"), setting(side->conf, "kubernetes.%s.cpu.amount", side->name));

	cpu = jv_type(older.value) == JV_OBJECT ? cpu : first_of(cpu, older);
	json_object_update(edit_mapping(container, "resources.requests"),
	                   at_copy(side->own, "resources.requests"));
	json_object_update(edit_mapping(container, "resources.limits"),
	                   at_copy(side->own, "resources.limits"));
	edit_amount(container, "ephemeral-storage", at_text(side->own, "resource.ephemeralStorage"));

	double cpus = jv_present(cpu.value) ? amount_of(cpu) : default_cpus;
	edit_ask(container,
	         (struct asks){ .cpu = reading_text(reading, "%.6f", cpus),
	                        .cpu_limit = reading_text(reading, "%.6f", limit_of(side, "cpu", cpus)) });
	if (!jv_present(memory.value)) {
		reading_doubt(reading,
		              "The memory of its %s is not given as a process size, and is not counted.",
		              side->name);
		return;
	}

	double bytes = memory_bytes(memory);
	edit_ask(container,
	         (struct asks){ .memory = reading_text(reading, "%.0fMi", floor(bytes / (1 << 20))),
	                        .memory_limit =
	                                reading_text(reading, "%.0fMi",
	                                             floor(limit_of(side, "memory", bytes) / (1 << 20))) });
}

/* Adds the pairs of "key:value,key:value" to a mapping. */
static void add_pairs(struct reading *reading, json_t *mapping, struct str pairs)
{
	struct str pair, key;

	while (str_next(&pairs, ',', &pair) && str_next(&pair, ':', &key) && reading_spend(reading, 256))
		edit_text(mapping, reading_text(reading, "%.*s", STR_ARG(str_trim(key))),
		          reading_text(reading, "%.*s", STR_ARG(str_trim(pair))));
}

static void add_mapping(json_t *mapping, struct field field)
{
	if (jv_type(field.value) == JV_OBJECT)
		json_object_update(mapping, at_copy(field, ""));
	else
		add_pairs(field.reading, mapping, str_of(at_scalar(field)));
}

static void apply_settings(const struct side *side, struct draft *draft)
{
	struct reading *reading = side->conf.reading;
	struct str tolerations =
			   str_of(at_scalar(setting(side->conf, "kubernetes.%s.tolerations", side->name))),
		   one;

	add_mapping(edit_mapping(draft_spec(draft), "nodeSelector"),
	            setting(side->conf, "kubernetes.%s.node-selector", side->name));
	add_mapping(edit_mapping(draft->template, "metadata.labels"),
	            setting(side->conf, "kubernetes.%s.labels", side->name));
	while (str_next(&tolerations, ';', &one) && reading_spend(reading, 256)) {
		json_t *toleration = json_object();

		add_pairs(reading, toleration, one);
		json_object_del(toleration, "tolerationSeconds");
		json_array_append_new(edit_list(draft_spec(draft), "tolerations"), toleration);
	}
	if (jv_present(setting(side->conf, "kubernetes.pod-template-file").value) ||
	    jv_present(setting(side->conf, "kubernetes.pod-template-file.default").value) ||
	    jv_present(setting(side->conf, "kubernetes.pod-template-file.%s", side->name).value)) {
		reading_doubt(reading, "Its pod-template-file cannot be read.");
		edit_tolerate_all(draft_spec(draft));
	}
}

static void add_external_resources(struct field conf, json_t *container)
{
	struct str names = str_of(at_scalar(setting(conf, "external-resources"))), name;

	while (str_next(&names, ';', &name) && !conf.reading->failed) {
		const char *key = at_scalar(setting(conf, "external-resource.%.*s.kubernetes.config-key",
		                                    STR_ARG(str_trim(name))));

		if (key)
			edit_amount(container, key,
			            at_scalar(setting(conf, "external-resource.%.*s.amount",
			                              STR_ARG(str_trim(name)))));
	}
}

static struct draft begin_side(struct field object, const char *name, const char *path)
{
	struct side side = { name, at(object, path), at(object, "spec.flinkConfiguration") };
	struct draft draft = draft_blank(name, at(side.own, "podTemplate"));
	bool is_task = strcmp(name, "taskmanager") == 0;
	const char *by_name =
		at_scalar(setting(side.conf, "kubernetes.operator.pod-template.merge-arrays-by-name"));

	draft.template = at_copy(object, "spec.podTemplate");
	edit_merge(object.reading, draft.template, at_copy(side.own, "podTemplate"),
	           str_is(str_of(by_name), "true") ? MERGE_BY_NAME : MERGE_BY_POSITION);

	json_t *container = edit_named(json_object_get(draft_spec(&draft), "containers"), MAIN_CONTAINER)
	                            ?: edit_add_container(draft_spec(&draft), "containers", MAIN_CONTAINER,
	                                                  (struct asks){ 0 });
	size_container(&side, container, is_task ? (double)task_slots(side.conf) : 1);
	if (is_task)
		add_external_resources(side.conf, container);
	apply_settings(&side, &draft);
	draft_owner(&draft, "app", object);
	draft_label(&draft, "component", name);
	draft_label(&draft, "type",
	            at_is(object, "spec.mode", "standalone") ? "flink-standalone-kubernetes"
	                                                     : "flink-native-kubernetes");
	return draft;
}

/* The most that any step of the job runs in parallel. */
static int64_t parallelism(struct field spec)
{
	struct field conf = at(spec, "flinkConfiguration");
	int64_t most = at_count(spec, "job.parallelism", 0)
	                       ?: at_count_text(setting(conf, "parallelism.default"), 1);

	if (jv_present(setting(conf, "pipeline.jobvertex-parallelism-overrides").value))
		reading_doubt(spec.reading, "Its parallelism overrides are not counted.");
	return most;
}

void flink_read(struct field object)
{
	struct field spec = at(object, "spec");
	struct draft managers = begin_side(object, "jobmanager", "spec.jobManager");
	int64_t slots = task_slots(at(spec, "flinkConfiguration"));

	if (!jv_present(spec.value))
		at_fail(spec, "missing");
	managers.count = at_count(spec, "jobManager.replicas", 0) ?: 1;
	draft_finish(&managers);
	object.reading->job->suspended = at_is(spec, "job.state", "suspended");
	reading_makes(object.reading, "deployments.apps", 1);
	if (!at_has(spec, "job") && !at_is(spec, "mode", "standalone")) {
		reading_note(object.reading,
		             "It is a session cluster: TaskManagers start only when a job is submitted.");
		return;
	}

	struct draft workers = begin_side(object, "taskmanager", "spec.taskManager");
	draft_count(&workers, spec, "taskManager.replicas",
	            at_has(spec, "job") ? (parallelism(spec) + slots - 1) / slots : 1);
	draft_finish(&workers);
}
