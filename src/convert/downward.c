/* A resourceFieldRef can name only native resources. Once they are gone, the kubelet answers with the whole
 * node for a limit and with zero for a request. So each is replaced with the answer that it had before. */
#include <inttypes.h>
#include <stdio.h>

#include "convert/steps.h"
#include "model/pod.h"

/* A file in a volume cannot hold a literal, so it reads an annotation that starts with this. */
#define FILE_ANNOTATION_PREFIX "gleaner.dev/downward-"

static const json_t *container_named(const json_t *containers, const char *name)
{
	json_t *container;
	size_t i;

	json_array_foreach (containers, i, container)
		if (strcmp(json_cstr(json_object_get(container, "name")), name) == 0)
			return container;
	return NULL;
}

static int64_t units_of(enum amount which, struct quantity amount)
{
	return which == AMOUNT_CPU ? quantity_milli_ceil(amount) : quantity_ceil(amount);
}

/* What the kubelet would answer, or NULL where conversion makes no difference to that. */
static json_t *answer(const json_t *reference, const json_t *containers, const json_t *own_container)
{
	const char *container_name = json_cstr(json_object_get(reference, "containerName"));
	struct str resource = str_of(json_cstr(json_object_get(reference, "resource")));
	bool is_request = str_skip(&resource, "requests.");

	if (!is_request && !str_skip(&resource, "limits."))
		return NULL;
	if (!str_is(resource, "cpu") && !str_is(resource, "memory"))
		return NULL;

	enum amount which = str_is(resource, "cpu") ? AMOUNT_CPU : AMOUNT_MEMORY;
	const json_t *container =
		*container_name ? container_named(containers, container_name) : own_container;
	const json_t *request = json_at(container, "resources", "requests", native_resource_names[which]);
	const json_t *limit = json_at(container, "resources", "limits", native_resource_names[which]);
	struct quantity amount, divisor;

	/* The API server copies a limit to a request that is missing. */
	if (!amount_of(is_request && request ? request : limit, &amount) || amount.nano == 0)
		return NULL;
	if (!amount_of(json_object_get(reference, "divisor"), &divisor) || divisor.nano == 0)
		divisor = quantity_of(1, QUANTITY_DECIMAL);

	int64_t units = units_of(which, amount), step = units_of(which, divisor);
	return json_sprintf("%" PRId64, units / step + (units % step != 0));
}

static void convert_env(json_t *record, json_t *container, const json_t *containers)
{
	json_auto_t *notes = json_array();
	json_t *variable;
	size_t i;

	json_array_foreach (json_object_get(container, "env"), i, variable) {
		json_t *source = json_object_get(variable, "valueFrom");
		json_auto_t *value =
			answer(json_object_get(source, "resourceFieldRef"), containers, container);

		if (!value || !json_is_string(json_object_get(variable, "name")))
			continue;

		json_t *note = json_pack("{s:I,s:s,s:O,s:O}", "index", (json_int_t)i, "name",
		                         json_cstr(json_object_get(variable, "name")), "value", value,
		                         "valueFrom", source);
		/* An empty value may stand beside valueFrom. */
		record_set(note, variable, "value", NULL);
		json_array_append_new(notes, note);
		json_replace_key(variable, "valueFrom", "value", json_incref(value));
	}
	if (json_array_size(notes) > 0)
		json_object_set(json_ensure(record, "env"), json_cstr(json_object_get(container, "name")),
		                notes);
}

static bool is_noted(const json_t *variable, const json_t *note)
{
	return json_equal(json_object_get(variable, "name"), json_object_get(note, "name")) &&
	       json_equal(json_object_get(variable, "value"), json_object_get(note, "value"));
}

/* A variable whose value was edited since stays as it is. */
static void reverse_env(const json_t *notes, json_t *env)
{
	json_auto_t *by_name = json_object();
	json_t *note, *variable;
	size_t i;

	json_array_foreach (env, i, variable)
		json_object_set(by_name, json_cstr(json_object_get(variable, "name")), variable);
	json_array_foreach (notes, i, note) {
		const json_t *reference = json_at(note, "valueFrom", "resourceFieldRef");

		/* Names may repeat, and webhooks insert variables, so neither the name nor the index is
		 * enough. */
		variable = json_array_get(env, (size_t)json_integer_value(json_object_get(note, "index")));
		if (!is_noted(variable, note))
			variable = json_object_get(by_name, json_cstr(json_object_get(note, "name")));
		if (!reference || !is_noted(variable, note))
			continue;
		json_replace_key(variable, "value", "valueFrom",
		                 json_deep_copy(json_object_get(note, "valueFrom")));
		record_restore(note, variable, "value");
	}
}

/* A new array that shares the files of the downwardAPI volumes, projected ones too, with the pod. */
static json_t *downward_files(const json_t *pod)
{
	json_t *files = json_array(), *volume, *source;
	size_t i, j;

	json_array_foreach (json_at(pod, "spec", "volumes"), i, volume) {
		json_array_extend(files, json_at(volume, "downwardAPI", "items"));
		json_array_foreach (json_at(volume, "projected", "sources"), j, source)
			json_array_extend(files, json_at(source, "downwardAPI", "items"));
	}
	return files;
}

void downward_convert(json_t *record, json_t *pod)
{
	json_auto_t *containers = pod_containers(pod), *files = downward_files(pod);
	json_t *container, *file;
	size_t i, count = 0;

	json_array_foreach (containers, i, container)
		convert_env(record, container, containers);
	json_array_foreach (files, i, file) {
		json_t *reference = json_object_get(file, "resourceFieldRef");
		json_auto_t *value = answer(reference, containers, NULL);
		char name[sizeof(FILE_ANNOTATION_PREFIX) + 20];

		if (!value || json_object_get(file, "fieldRef"))
			continue;

		json_t *annotations = record_open(record, json_object_get(pod, "metadata"), "annotations");
		do
			snprintf(name, sizeof(name), FILE_ANNOTATION_PREFIX "%zu", count++);
		while (json_object_get(annotations, name));
		json_object_set(annotations, name, value);
		json_object_set(json_ensure(record, "files"), name, reference);
		json_replace_key(file, "resourceFieldRef", "fieldRef",
		                 json_pack("{s:s,s:s++}", "apiVersion", "v1", "fieldPath",
		                           "metadata.annotations['", name, "']"));
	}
}

void downward_reverse(const json_t *record, json_t *pod)
{
	json_auto_t *containers = pod_containers(pod), *files = downward_files(pod);
	json_t *metadata = json_object_get(pod, "metadata"), *container, *file, *reference;
	const char *name;
	size_t i;

	json_array_foreach (containers, i, container)
		reverse_env(json_at(record, "env", json_cstr(json_object_get(container, "name"))),
		            json_object_get(container, "env"));
	json_array_foreach (files, i, file) {
		struct str path = str_of(json_cstr(json_at(file, "fieldRef", "fieldPath")));

		if (!str_skip(&path, "metadata.annotations['") || !str_chop(&path, "']"))
			continue;
		reference = json_object_getn(json_object_get(record, "files"), path.at, path.len);
		if (reference)
			json_replace_key(file, "fieldRef", "resourceFieldRef", json_deep_copy(reference));
	}
	json_object_foreach (json_object_get(record, "files"), name, reference)
		if (str_starts(str_of(name), FILE_ANNOTATION_PREFIX))
			json_object_del(json_object_get(metadata, "annotations"), name);
	record_close(record, metadata, "annotations");
}
