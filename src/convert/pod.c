/* One pod or pod template: the order of the steps, its label and its priority. */
#include "model/pod.h"
#include "convert/steps.h"

#define QOS_LABEL "koordinator.sh/qosClass"

bool convert_is_converted(const json_t *pod)
{
	return json_at(pod, "metadata", "annotations", CONVERT_POD_ANNOTATION);
}

/* The Priority plugin refuses a pod whose priority or preemptionPolicy is not that of its class. */
static void priority_convert(json_t *record, json_t *spec, const json_t *received,
                             const struct convert_options *options)
{
	const char *class = options->priority_class ? options->priority_class : CONVERT_PRIORITY_CLASS;
	json_t *priority = NULL, *policy = NULL;

	if (strcmp(json_cstr(json_object_get(received, "priorityClassName")), class) == 0) {
		/* The plugin has filled these in for our class, and may not run again. */
		priority = json_incref(json_object_get(received, "priority"));
		policy = json_incref(json_object_get(received, "preemptionPolicy"));
	} else if (options->priority && json_object_get(spec, "priority")) {
		priority = json_integer(*options->priority);
		policy = json_string("Never");
	}
	record_set(record, spec, "priorityClassName", json_string(class));
	record_set(record, spec, "priority", priority);
	record_set(record, spec, "preemptionPolicy", policy);
}

static void priority_reverse(const json_t *record, json_t *spec)
{
	record_restore(record, spec, "preemptionPolicy");
	record_restore(record, spec, "priority");
	record_restore(record, spec, "priorityClassName");
}

static void warn_of_effects(const json_t *pod, struct convert_result *result)
{
	json_auto_t *containers = pod_containers(pod);
	bool asks = false;
	json_t *container;
	size_t i;

	json_array_foreach (containers, i, container) {
		for (enum side side = 0; side < SIDES; side++)
			for (enum amount which = 0; which < AMOUNTS; which++)
				asks |= json_present(json_at(container, "resources", side_names[side],
				                             batch_resource_names[which]));
		if (json_array_size(json_object_get(container, "resizePolicy")) > 0)
			convert_warn(result,
			             "container %.63s has a resizePolicy, but batch resources cannot be "
			             "resized in place",
			             json_cstr(json_object_get(container, "name")));
	}
	if (!asks)
		convert_warn(result, "it requests no cpu or memory, so it is scheduled whether or not a node "
		                     "has idle room");
	else if (*json_cstr(json_at(pod, "spec", "nodeName")))
		convert_warn(
			result,
			"it has a nodeName, so it fails instead of waiting if that node has no idle room");
}

int pod_convert(json_t *pod, const json_t *received, const struct convert_options *options,
                struct convert_result *result, struct err *err)
{
	json_auto_t *record = record_new();
	json_t *metadata = record_open(record, pod, "metadata");

	json_object_set_new(record_open(record, metadata, "labels"), QOS_LABEL, json_string("BE"));
	pod_level_convert(record, pod);
	downward_convert(record, pod);
	resources_convert(record, pod, options);
	priority_convert(record, json_object_get(pod, "spec"), json_object_get(received, "spec"), options);
	if (record_store(record, metadata, CONVERT_POD_ANNOTATION) > RECORD_MAX_BYTES)
		return err_set(err, EINVAL, "its original values do not fit in an annotation of %d KiB",
		               RECORD_MAX_BYTES >> 10);
	pod_warn_of_units(pod, result);
	warn_of_effects(pod, result);
	return 0;
}

int pod_reverse(json_t *pod, struct convert_result *result, struct err *err)
{
	json_t *metadata = json_object_get(pod, "metadata");
	json_auto_t *record = NULL;

	if (record_take(metadata, CONVERT_POD_ANNOTATION, &record, err) < 0)
		return -EINVAL;
	if (!record)
		return 0;
	priority_reverse(record, json_object_get(pod, "spec"));
	resources_reverse(record, pod, result);
	downward_reverse(record, pod);
	pod_level_reverse(record, pod);
	if (strcmp(json_cstr(json_at(metadata, "labels", QOS_LABEL)), "BE") == 0)
		json_object_del(json_object_get(metadata, "labels"), QOS_LABEL);
	record_close(record, metadata, "labels");
	record_close(record, pod, "metadata");
	return pod_check(pod, err) < 0 ? err_wrap(err, "after undoing " CONVERT_POD_ANNOTATION) : 1;
}
