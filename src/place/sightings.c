#include "place/sightings.h"

#include "place/existing.h"
#include "place/fields.h"
#include "place/revision.h"

enum {
	KEY_SIZE = 1024,
	SAMPLES_MAX = 16, /* pods of different revisions, for one label in one namespace */
};

/* Keys that are cut short match nothing that a cluster could hold. */
__attribute__((format(printf, 2, 3))) static const char *key_of(char key[KEY_SIZE], const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(key, KEY_SIZE, format, args);
	va_end(args);
	return key;
}

static const char *object_key(char key[KEY_SIZE], const char *api_version, const char *kind,
                              const char *namespace, const char *name)
{
	const char *slash = strchr(api_version, '/');

	return key_of(key, "%.*s %s %s/%s", slash ? (int)(slash - api_version) : 0, api_version, kind,
	              namespace, name);
}

/* One label that the object's selector requires, or NULL. */
static const char *label_key(char key[KEY_SIZE], const struct manifest_object *object)
{
	void *first = json_object_iter(member_at(object->json, "spec.selector.matchLabels"));

	if (!first || !(is_native(object, "Deployment") || is_native(object, "StatefulSet")))
		return NULL;
	return key_of(key, "%s=%s", json_object_iter_key(first),
	              json_string_value(json_object_iter_value(first)) ?: "");
}

static json_t *within(json_t *parent, const char *key)
{
	if (!json_object_get(parent, key))
		json_object_set_new_nocheck(parent, key, json_object());
	return json_object_get(parent, key);
}

static bool holds_room(struct jv pod)
{
	struct str phase = jv_str(jv_path(pod, "status.phase"));

	return jv_str(jv_path(pod, "spec.nodeName")).len && !str_is(phase, "Succeeded") &&
	       !str_is(phase, "Failed") && !jv_present(jv_path(pod, "metadata.deletionTimestamp"));
}

/* Keeps one pod of each owner and revision, in case the workload's own object is not in the snapshot. */
static void see_pod(const struct sightings *sightings, json_t *seen, struct jv pod, const char *namespace)
{
	struct jv labels = jv_path(pod, "metadata.labels"), value;
	char key[KEY_SIZE], sample[KEY_SIZE];
	struct str name;

	JV_EACH_MEMBER (name, value, labels) {
		if (!json_object_get(sightings->labels, key_of(key, "%s=%s", name.at, jv_cstr(value))) ||
		    !holds_room(pod))
			continue;

		json_t *samples = within(within(within(seen, "pods"), namespace), key);
		key_of(sample, "%s %s", jv_cstr(jv_get(labels, "pod-template-hash")),
		       jv_cstr(jv_get(labels, "controller-revision-hash")));
		if (!json_object_get(samples, sample) && json_object_size(samples) < SAMPLES_MAX)
			json_object_set_new_nocheck(samples, sample, jv_to_json(pod));
	}
}

static void see_definition(json_t *seen, struct jv definition)
{
	char key[KEY_SIZE];

	key_of(key, "%s %s", jv_cstr(jv_path(definition, "spec.group")),
	       jv_cstr(jv_path(definition, "spec.names.kind")));
	json_object_set_new_nocheck(within(seen, "definitions"), key, json_true());
}

static void on_object(void *ctx, const struct source *source, const char *kind, struct jv object)
{
	struct sightings *sightings = ctx;
	json_t *seen = within(sightings->sources, source->name);
	struct jv metadata = jv_get(object, "metadata");
	const char *name = jv_cstr(jv_get(metadata, "name")),
		   *namespace = jv_cstr(jv_get(metadata, "namespace"));
	const char *api_version = jv_cstr(jv_get(object, "apiVersion"));
	char key[KEY_SIZE];

	namespace = *namespace ? namespace : "default";
	if (strcmp(kind, "Pod") == 0 && json_object_size(sightings->labels))
		see_pod(sightings, seen, object, namespace);
	if (strcmp(kind, "CustomResourceDefinition") == 0)
		see_definition(seen, object);
	if (!json_object_get(sightings->names, name))
		return;

	/* The items of a typed list name neither their kind nor their version. */
	json_t *copy = jv_to_json(object);
	json_object_set_new(copy, "kind", json_string(kind));
	json_object_set_new_nocheck(within(seen, "objects"),
	                            object_key(key, api_version, kind, namespace, name), copy);
}

struct source_observer sightings_begin(struct sightings *sightings, const struct manifest *manifest)
{
	char key[KEY_SIZE];

	*sightings = (struct sightings){ json_object(), json_object(), json_object() };
	for (const struct manifest_object *object = manifest->objects;
	     object < manifest->objects + manifest->count; object++) {
		if (!object->is_job || object->name_is_prefix)
			continue;
		json_object_set_new_nocheck(sightings->names, object->name, json_true());
		if (label_key(key, object))
			json_object_set_new_nocheck(sightings->labels, key, json_true());
	}
	return (struct source_observer){ on_object, sightings };
}

static bool has_labels(const json_t *pod, const json_t *labels)
{
	const char *key;
	const json_t *value;

	json_object_foreach ((json_t *)labels, key, value)
		if (!json_equal(value, json_object_get(member_at(pod, "metadata.labels"), key)))
			return false;
	return true;
}

static json_t *find_outdated_pod(const json_t *seen, const struct manifest_job *workload)
{
	const json_t *file = workload->object->json;
	const json_t *in_namespace = json_object_get(member_at(seen, "pods"), workload->job.namespace);
	char key[KEY_SIZE];
	const char *revision;
	json_t *pod;

	if (!label_key(key, workload->object))
		return NULL;
	json_object_foreach (json_object_get(in_namespace, key), revision, pod)
		if (has_labels(pod, member_at(file, "spec.selector.matchLabels")) &&
		    revision_outdates(member_at(file, "spec.template"), pod))
			return pod;
	return NULL;
}

static void tell(const json_t *seen, const struct plan *plan, const struct plan_item *item,
                 struct holding *holding)
{
	const struct manifest_object *object = item->workload->object;
	const struct job *job = &item->workload->job;
	const char *api_version = text_at(object->json, "apiVersion");
	const json_t *objects = member_at(seen, "objects"), *definitions = member_at(seen, "definitions");
	char key[KEY_SIZE];
	json_t *live = json_object_get(
		objects, object_key(key, api_version, object->kind, job->namespace, object->name));

	if (!live && object->is_workload)
		live = json_object_get(objects,
		                       object_key(key, "", object->kind, job->namespace, object->name));
	if (live && !object->name_is_prefix) {
		existing_take(holding, json_incref(live));
		return;
	}
	holding->outdated_pod = json_incref(find_outdated_pod(seen, item->workload));
	/* A snapshot that has any definitions is taken to have them all. */
	key_of(key, "%.*s %s", (int)strcspn(api_version, "/"), api_version, object->kind);
	if (definitions && !object->is_workload && !json_object_get(definitions, key))
		existing_lacks_kind(plan, item, holding);
}

void sightings_tell(const struct sightings *sightings, struct plan *plan)
{
	for (size_t i = 0; i < plan->sources->count; i++) {
		const json_t *seen = json_object_get(sightings->sources, plan->sources->items[i]->name);

		for (struct plan_item *item = plan->items; seen && item < plan->items + plan->count; item++)
			if (!item->follows)
				tell(seen, plan, item, &item->holdings[i]);
	}
}

void sightings_free(struct sightings *sightings)
{
	json_decref(sightings->names);
	json_decref(sightings->labels);
	json_decref(sightings->sources);
}
