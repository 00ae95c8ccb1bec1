/* SparkApplication: a driver and its executors, sized as spark-submit sizes them and changed as the
 * operator's webhook changes them. A field of the object wins over the same setting in sparkConf. */
#include "base/mem.h"
#include "jobs/operators.h"
#include "jobs/settings.h"
#include "model/field.h"

enum {
	DEFAULT_MEMORY_MIB = 1024,
	LEAST_OVERHEAD_MIB = 384,
	MIB = 1 << 20,
};

struct side {
	const char *name; /* "driver" or "executor" */
	bool is_driver;
	struct field app;  /* the application's spec */
	struct field own;  /* its part for this side */
	struct field conf; /* sparkConf */
};

static int64_t mebibytes(struct field field, int64_t unit_bytes, int64_t otherwise)
{
	const char *text = at_scalar(field);
	int64_t bytes;

	if (text && size_parse(str_of(text), unit_bytes, &bytes))
		return bytes / MIB;
	if (text)
		at_fail(field, "\"%.64s\" is not a size that Spark takes, such as 512m or 2g", text);
	return otherwise;
}

/* The side's field, else its setting, whose key is `prefix`, the side's name and `suffix`. */
static struct field option(const struct side *side, const char *field, const char *prefix, const char *suffix)
{
	return first_of(at(side->own, field), setting(side->conf, "%s.%s.%s", prefix, side->name, suffix));
}

static bool is_on(struct field field)
{
	return strcasecmp(at_scalar(field) ?: "", "true") == 0;
}

static int64_t memory_mib(const struct side *side)
{
	bool is_python = at_is(side->app, "type", "Python");
	struct field factor = first_of(setting(side->conf, "spark.%s.memoryOverheadFactor", side->name),
	                               first_of(setting(side->conf, "spark.kubernetes.memoryOverheadFactor"),
	                                        at(side->app, "memoryOverheadFactor")));
	int64_t heap = mebibytes(option(side, "memory", "spark", "memory"), MIB, DEFAULT_MEMORY_MIB);
	int64_t least = mebibytes(setting(side->conf, "spark.%s.minMemoryOverhead", side->name), MIB,
	                          LEAST_OVERHEAD_MIB);
	double share =
		(double)heap * setting_number(factor, is_python || at_is(side->app, "type", "R") ? 0.4 : 0.1);
	int64_t total = heap + mebibytes(option(side, "memoryOverhead", "spark", "memoryOverhead"), MIB,
	                                 MAX((int64_t)MIN(share, INT32_MAX), least));

	if (!side->is_driver && is_python)
		total += mebibytes(setting(side->conf, "spark.executor.pyspark.memory"), MIB, 0);
	if (!side->is_driver && is_on(setting(side->conf, "spark.memory.offHeap.enabled")))
		total += mebibytes(setting(side->conf, "spark.memory.offHeap.size"), 1, 0);
	return total;
}

static void size_container(const struct side *side, json_t *container)
{
	struct reading *reading = side->app.reading;
	int64_t memory = memory_mib(side), limit = mebibytes(at(side->own, "memoryLimit"), 1, memory);
	struct field cores = first_of(option(side, "coreRequest", "spark.kubernetes", "request.cores"),
	                              option(side, "cores", "spark", "cores"));
	const char *gpu = at_text(side->own, "gpu.name");

	edit_ask(container, (struct asks){
				    at_scalar(cores) ?: "1",
				    reading_text(reading, "%lldMi", (long long)memory),
				    at_scalar(option(side, "coreLimit", "spark.kubernetes", "limit.cores")),
				    reading_text(reading, "%lldMi", (long long)limit),
			    });
	if (gpu && at_count(side->own, "gpu.quantity", 0))
		edit_amount(container, gpu, at_text(side->own, "gpu.quantity"));
}

/* Whether the setting's key is `prefix`, the side's name, `middle` and something more, which `rest` gets. */
static bool is_under(const struct side *side, struct field item, const char *prefix, const char *middle,
                     struct str *rest)
{
	*rest = str_of(item.key);
	return str_skip(rest, prefix) && str_skip(rest, side->name) && str_skip(rest, middle);
}

/* "OnDemand" makes a claim for each pod, as an ephemeral volume does. */
static void add_claim(const struct side *side, json_t *spec, struct str volume, const char *claim)
{
	struct reading *reading = side->app.reading;
	const char *name = reading_text(reading, "%.*s", STR_ARG(volume));
	const char *options = reading_text(
		reading, "spark.kubernetes.%s.volumes.persistentVolumeClaim.%s.options", side->name, name);

	if (!strstr(claim, "OnDemand") && !strstr(claim, "SPARK_EXECUTOR_ID")) {
		edit_add_claim(spec, name, claim);
		return;
	}
	json_array_append_new(
		edit_list(spec, "volumes"),
		json_pack("{ss s{s{s{s[s] ss* s{s{ss}}}}}}", "name", name, "ephemeral", "volumeClaimTemplate",
	                  "spec", "accessModes", "ReadWriteOnce", "storageClassName",
	                  at_scalar(setting(side->conf, "%s.storageClass", options)), "resources", "requests",
	                  "storage", at_scalar(setting(side->conf, "%s.sizeLimit", options)) ?: "1"));
}

static void apply_setting(const struct side *side, struct draft *draft, json_t *container, struct field item)
{
	struct reading *reading = item.reading;
	json_t *spec = draft_spec(draft);
	struct str rest;

	if (is_under(side, item, "spark.kubernetes.", ".label.", &rest)) {
		draft_label(draft, rest.at, at_scalar(item));
	} else if (is_under(side, item, "spark.kubernetes.", ".node.selector.", &rest)) {
		edit_text(edit_mapping(spec, "nodeSelector"), rest.at, at_scalar(item));
	} else if (is_under(side, item, "spark.kubernetes.", ".volumes.persistentVolumeClaim.", &rest)) {
		if (str_chop(&rest, ".options.claimName"))
			add_claim(side, spec, rest, at_scalar(item) ?: "");
	} else if (is_under(side, item, "spark.", ".resource.", &rest) && str_chop(&rest, ".vendor")) {
		edit_amount(container, reading_text(reading, "%s/%.*s", at_scalar(item) ?: "", STR_ARG(rest)),
		            at_scalar(setting(side->conf, "spark.%s.resource.%.*s.amount", side->name,
		                              STR_ARG(rest))));
	} else if (is_under(side, item, "spark.kubernetes.", ".podTemplateFile", &rest)) {
		reading_doubt(reading, "The %s's podTemplateFile cannot be read.", side->name);
		edit_tolerate_all(spec);
	}
}

static void apply_settings(const struct side *side, struct draft *draft, json_t *container)
{
	json_t *selector = edit_mapping(draft_spec(draft), "nodeSelector");
	struct field item;

	AT_EACH_MEMBER (item, side->conf) {
		struct str rest = str_of(item.key);

		if (str_skip(&rest, "spark.kubernetes.node.selector."))
			edit_text(selector, rest.at, at_scalar(item));
	}
	json_object_update(selector, at_copy(side->app, "nodeSelector"));
	AT_EACH_MEMBER (item, side->conf)
		apply_setting(side, draft, container, item);
	edit_text(draft_spec(draft), "schedulerName",
	          at_text(side->app, "batchScheduler")
	                  ?: at_scalar(first_of(
				     option(side, "schedulerName", "spark.kubernetes", "scheduler.name"),
				     setting(side->conf, "spark.kubernetes.scheduler.name"))));
}

static void apply_fields(const struct side *side, struct draft *draft, json_t *container)
{
	json_t *spec = draft_spec(draft);
	struct field mount;

	json_object_update(edit_mapping(draft->template, "metadata.labels"), at_copy(side->own, "labels"));
	json_object_update(edit_mapping(draft->template, "metadata.annotations"),
	                   at_copy(side->own, "annotations"));
	json_object_update(edit_mapping(spec, "nodeSelector"), at_copy(side->own, "nodeSelector"));
	json_array_extend(edit_list(spec, "tolerations"), at_copy_list(side->own, "tolerations"));
	json_array_extend(edit_list(spec, "containers"), at_copy_list(side->own, "sidecars"));
	json_array_extend(edit_list(spec, "initContainers"), at_copy_list(side->own, "initContainers"));
	json_array_extend(edit_list(container, "ports"), at_copy_list(side->own, "ports"));
	for (const char *const *key = CHOICES("affinity", "priorityClassName", "hostNetwork"); *key; key++)
		edit_copy(spec, *key, at(side->own, *key));
	AT_EACH (mount, at(side->own, "volumeMounts")) {
		const char *name = at_text(mount, "name");
		struct field volume = at_named(at(side->app, "volumes"), name);

		if (jv_present(volume.value) && !edit_named(json_object_get(spec, "volumes"), name))
			json_array_append(edit_list(spec, "volumes"), at_copy(volume, ""));
	}
}

static void count_executors(const struct side *side, struct draft *draft)
{
	struct field dynamic = at(side->app, "dynamicAllocation");
	bool is_dynamic =
		at_true(dynamic, "enabled") || is_on(setting(side->conf, "spark.dynamicAllocation.enabled"));

	draft_count(draft, side->own, "instances",
	            at_count_text(setting(side->conf, "spark.executor.instances"), is_dynamic ? 0 : 1));
	if (!is_dynamic)
		return;
	for (const char *const *key = CHOICES("initialExecutors", "minExecutors"); *key; key++) {
		int64_t least = at_count_text(
			first_of(at(dynamic, *key), setting(side->conf, "spark.dynamicAllocation.%s", *key)),
			0);

		draft->count = MAX(draft->count, least);
	}
	/* It may start with none, but does no work without one. */
	draft->count = MAX(draft->count, 1);
	reading_note(side->app.reading, "Dynamic allocation may add executors to those that it starts with.");
}

static void read_side(struct field object, struct field app, const char *name)
{
	struct side side = { name, strcmp(name, "driver") == 0, app, at(app, name), at(app, "sparkConf") };
	struct draft draft = draft_blank(name, side.own);
	const char *main = side.is_driver ? "spark-kubernetes-driver" : "spark-kubernetes-executor";

	draft.template = at_copy(side.own, "template");
	json_t *container = edit_named(json_object_get(draft_spec(&draft), "containers"), main) ?: draft_container(&draft)
	                    ?: edit_add_container(draft_spec(&draft), "containers", main, (struct asks){ 0 });
	json_object_update(edit_mapping(draft.template, "metadata.labels"),
	                   at_copy(object, "metadata.labels"));
	apply_settings(&side, &draft, container);
	size_container(&side, container);
	apply_fields(&side, &draft, container);

	edit_add_port(container, "blockmanager", 7079);
	if (side.is_driver) {
		edit_add_port(container, "driver-rpc-port", 7078);
		edit_add_port(container, "spark-ui", 4040);
	} else {
		count_executors(&side, &draft);
	}
	if (at_is(object, "kind", "SparkApplication"))
		draft_owner(&draft, "sparkoperator.k8s.io/app-name", object);
	else
		draft_label(&draft, "sparkoperator.k8s.io/app-name", LABEL_PER_REVISION);
	draft_label(&draft, "sparkoperator.k8s.io/launched-by-spark-operator", "true");
	draft_label(&draft, "spark-app-selector", LABEL_PER_REVISION);
	draft_label(&draft, "spark-role", name);
	draft_finish(&draft);
}

void spark_read(struct field object)
{
	struct field app = at(object, at_is(object, "kind", "SparkApplication") ? "spec" : "spec.template");

	if (!at_has(app, "driver") && !at_has(app, "executor"))
		at_fail(at(app, "driver"), "missing");
	if (!at_is(app, "mode", "client"))
		read_side(object, app, "driver");
	read_side(object, app, "executor");
	if (at_text(app, "sparkConfigMap"))
		reading_doubt(object.reading, "The settings in its sparkConfigMap cannot be read.");
	reading_makes(object.reading, "services", 1);
}
