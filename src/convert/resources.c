/* cpu and memory become batch-cpu and batch-memory, each in the place of the other. */
#include <inttypes.h>

#include "convert/steps.h"
#include "model/pod.h"

static const char *name_of(const json_t *container)
{
	return json_cstr(json_object_get(container, "name"));
}

static json_t *to_batch(enum amount which, const json_t *native)
{
	struct quantity amount;

	if (which == AMOUNT_MEMORY || !amount_of(native, &amount))
		return json_deep_copy(native);
	return json_sprintf("%" PRId64, quantity_milli_ceil(amount));
}

static json_t *to_native(enum amount which, const json_t *batch)
{
	char text[QUANTITY_TEXT_SIZE];
	struct quantity amount;

	if (which == AMOUNT_MEMORY || !amount_of(batch, &amount))
		return json_deep_copy(batch);
	return json_string(quantity_format(quantity_of_milli(quantity_ceil(amount)), text));
}

/* The API server respells amounts: "1000" comes back as "1k". */
static bool same_amount(const json_t *a, const json_t *b)
{
	struct quantity first, second;

	if (amount_of(a, &first) && amount_of(b, &second))
		return quantity_milli_ceil(first) == quantity_milli_ceil(second);
	return json_equal(a, b);
}

static void convert_container(json_t *entry, json_t *container, const struct convert_options *options)
{
	for (enum side side = 0; side < SIDES; side++) {
		const char *list_name = side_names[side];
		const char *const *keep =
			side == SIDE_LIMITS ? options->native_limits : options->native_requests;

		for (enum amount which = 0; which < AMOUNTS; which++) {
			const char *name = native_resource_names[which];
			json_t *list = json_at(container, "resources", list_name);
			json_auto_t *native = json_incref(json_object_get(list, name));

			if (native) {
				json_object_set(json_ensure(entry, list_name), name, native);
				json_replace_key(list, name, batch_resource_names[which],
				                 to_batch(which, native));
			}
			if (!keep[which])
				continue;

			json_auto_t *kept = strcmp(keep[which], CONVERT_OWN_AMOUNT) == 0
			                            ? json_deep_copy(native)
			                            : json_string(keep[which]);
			if (!kept)
				continue;
			if (!native) {
				list = record_open(entry, record_open(entry, container, "resources"),
				                   list_name);
				json_object_set(json_ensure(json_ensure(entry, "added"), list_name), name,
				                kept);
			}
			json_object_set(list, name, kept);
		}
	}
}

void resources_convert(json_t *record, json_t *pod, const struct convert_options *options)
{
	json_auto_t *containers = pod_containers(pod);
	json_t *container;
	size_t i;

	json_array_foreach (containers, i, container) {
		json_auto_t *entry = json_object();

		convert_container(entry, container, options);
		if (json_object_size(entry) > 0)
			json_object_set(json_ensure(record, "containers"), name_of(container), entry);
	}
}

/* The batch amount decides, so that an edit since the conversion is not lost. The record gives the spelling.
 * A native amount beside it was kept by the conversion or added by a LimitRange, and goes. */
static void reverse_amount(const json_t *entry, json_t *container, enum side side, enum amount which,
                           struct convert_result *result)
{
	const char *name = native_resource_names[which], *batch_name = batch_resource_names[which];
	json_t *resources = json_object_get(container, "resources");
	json_t *list = json_object_get(resources, side_names[side]);
	const json_t *batch = json_object_get(list, batch_name),
		     *original = json_at(entry, side_names[side], name);

	if (batch) {
		json_auto_t *expected = to_batch(which, original);
		bool edited = !same_amount(expected, batch);

		if (edited && original)
			convert_warn(
				result,
				"container %.63s: %s.%s was edited after conversion; the new amount is kept",
				name_of(container), side_names[side], batch_name);
		json_replace_key(list, batch_name, name,
		                 edited ? to_native(which, batch) : json_deep_copy(original));
	} else if (same_amount(json_object_get(list, name),
	                       json_at(entry, "added", side_names[side], name))) {
		json_object_del(list, name);
		record_close(entry, resources, side_names[side]);
		record_close(entry, container, "resources");
	}
}

void resources_reverse(const json_t *record, json_t *pod, struct convert_result *result)
{
	json_auto_t *containers = pod_containers(pod);
	json_t *container;
	size_t i;

	json_array_foreach (containers, i, container)
		for (enum side side = 0; side < SIDES; side++)
			for (enum amount which = 0; which < AMOUNTS; which++)
				reverse_amount(json_at(record, "containers", name_of(container)), container,
				               side, which, result);
}

/* A container with no limit of its own is bound by the pod's. The scheduler counts the pod's request in place
 * of the containers'; where there is none, the API server takes the containers', or else the pod's limit. */
static void give_pod_amounts(json_t *entry, json_t *container, const json_t *pod_level, bool is_main)
{
	json_t *resources = json_deep_copy(json_object_get(container, "resources"));

	if (!json_is_object(resources))
		resources = json_object();
	for (enum amount which = 0; which < AMOUNTS; which++) {
		const char *name = native_resource_names[which];
		const json_t *request = json_at(pod_level, "requests", name),
			     *limit = json_at(pod_level, "limits", name);
		bool has_request = json_at(resources, "requests", name),
		     has_limit = json_at(resources, "limits", name);

		if (request && (is_main || !(has_request || has_limit)))
			json_object_set_new(json_ensure(resources, "requests"), name,
			                    json_deep_copy(request));
		if (limit && !has_limit)
			json_object_set_new(json_ensure(resources, "limits"), name, json_deep_copy(limit));
	}
	record_set(entry, container, "resources", resources);
}

/* spec.resources takes no batch resources. Only one container runs at a time here, so each can have them. */
void pod_level_convert(json_t *record, json_t *pod)
{
	json_t *spec = json_object_get(pod, "spec"), *container;
	const json_t *pod_level = json_object_get(spec, "resources");
	json_auto_t *containers = pod_containers(pod);
	size_t i;

	if (json_object_size(json_at(pod_level, "requests")) +
	            json_object_size(json_at(pod_level, "limits")) ==
	    0)
		return;
	json_array_foreach (containers, i, container)
		give_pod_amounts(json_ensure(json_ensure(record, "podLevel"), name_of(container)), container,
		                 pod_level, i + 1 == json_array_size(containers));
	record_set(record, spec, "resources", NULL);
}

void pod_level_reverse(const json_t *record, json_t *pod)
{
	json_auto_t *containers = pod_containers(pod);
	json_t *container;
	size_t i;

	if (!json_object_get(record, "podLevel"))
		return;
	record_restore(record, json_object_get(pod, "spec"), "resources");
	json_array_foreach (containers, i, container) {
		const json_t *entry = json_at(record, "podLevel", name_of(container));

		if (entry)
			record_restore(entry, container, "resources");
	}
}
