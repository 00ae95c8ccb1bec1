#include "admit/excerpt.h"

#include "convert/convert.h"
#include "model/field.h"

static bool is_among(struct str key, const char *const *names)
{
	while (*names && !str_is(key, *names))
		names++;
	return *names;
}

static json_t *copy_without(struct jv object, const char *const *left_out)
{
	json_t *copy = json_object();
	struct str key;
	struct jv value;

	JV_EACH_MEMBER (key, value, object)
		if (!is_among(key, left_out))
			json_object_setn_new_nocheck(copy, key.at, key.len, jv_to_json(value));
	return copy;
}

static bool any_reads_resources(struct jv items, const char *path)
{
	struct jv item;

	JV_EACH (item, items)
		if (jv_present(jv_path(item, path)))
			return true;
	return false;
}

/* Conversion changes the variables that read the container's resources, and its reverse finds them by name.
 */
static json_t *excerpt_of_container(struct jv container, bool converted)
{
	json_t *copy = json_object();
	struct str key;
	struct jv value;

	JV_EACH_MEMBER (key, value, container)
		if (is_among(key, CHOICES("name", "resources", "restartPolicy", "resizePolicy", "ports")) ||
		    (str_is(key, "env") &&
		     (converted || any_reads_resources(value, "valueFrom.resourceFieldRef"))))
			json_object_setn_new_nocheck(copy, key.at, key.len, jv_to_json(value));
	return copy;
}

/* Such as the volume that the API server adds for the service account. Only a projected one is large. */
static bool is_plain_projection(struct jv volume)
{
	struct jv source;

	JV_EACH (source, jv_path(volume, "projected.sources"))
		if (any_reads_resources(jv_path(source, "downwardAPI.items"), "resourceFieldRef"))
			return false;
	return jv_present(jv_get(volume, "projected"));
}

static json_t *excerpt_of_volume(struct jv volume, bool converted)
{
	return !converted && is_plain_projection(volume) ? json_object() : jv_to_json(volume);
}

/* Every item keeps its place, as a patch names it by its index. */
static void copy_list(json_t *spec, struct jv from, const char *key,
                      json_t *(*excerpt)(struct jv item, bool converted), bool converted)
{
	struct jv item, items = jv_get(from, key);

	if (jv_type(items) != JV_ARRAY)
		return;
	json_t *list = json_array();
	JV_EACH (item, items)
		json_array_append_new(list, excerpt(item, converted));
	json_object_set_new(spec, key, list);
}

static json_t *with_metadata(json_t *copy, struct jv object)
{
	struct jv metadata = jv_get(object, "metadata");

	if (jv_type(metadata) == JV_OBJECT)
		json_object_set_new(copy, "metadata", copy_without(metadata, CHOICES("managedFields")));
	return copy;
}

json_t *excerpt_of_pod(struct jv pod)
{
	bool converted = jv_present(jv_get(jv_path(pod, "metadata.annotations"), CONVERT_POD_ANNOTATION));
	struct jv from = jv_get(pod, "spec");
	json_t *copy = copy_without(pod, CHOICES("metadata", "spec", "status"));
	json_t *spec = copy_without(from, CHOICES("initContainers", "containers", "volumes"));

	copy_list(spec, from, "initContainers", excerpt_of_container, converted);
	copy_list(spec, from, "containers", excerpt_of_container, converted);
	copy_list(spec, from, "volumes", excerpt_of_volume, converted);
	json_object_set_new(copy, "spec", spec);
	return with_metadata(copy, pod);
}

json_t *excerpt_of_workload(struct jv workload)
{
	return with_metadata(copy_without(workload, CHOICES("metadata", "status")), workload);
}
