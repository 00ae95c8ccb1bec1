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

/* What a container takes over from spec.resources, or NULL. One with no limit of its own is bound by the
 * pod's. The scheduler counts the pod's request in place of the containers'. */
static const json_t *pod_amount_for(const json_t *container, bool is_main, const json_t *pod_level,
                                    enum side side, const char *name)
{
	const json_t *from_pod = json_at(pod_level, side_names[side], name);
	const json_t *own_limit = json_at(container, "resources", "limits", name);
	struct quantity request, limit;

	if (!json_present(from_pod))
		return NULL;
	if (side == SIDE_LIMITS)
		return json_present(own_limit) ? NULL : from_pod;
	if (!is_main && (own_limit || json_at(container, "resources", "requests", name)))
		return NULL;
	/* A container may not request more than its limit, though its pod may. */
	return amount_of(from_pod, &request) && amount_of(own_limit, &limit) && limit.nano < request.nano
	               ? own_limit
	               : from_pod;
}

static void give_pod_amounts(json_t *entry, json_t *container, bool is_main, const json_t *pod_level)
{
	for (enum side side = 0; side < SIDES; side++) {
		for (enum amount which = 0; which < AMOUNTS; which++) {
			const char *name = native_resource_names[which];
			json_t *amount =
				json_deep_copy(pod_amount_for(container, is_main, pod_level, side, name));

			if (!amount)
				continue;

			json_t *list = record_open(entry, record_open(entry, container, "resources"),
			                           side_names[side]);
			json_t *notes = json_ensure(entry, side_names[side]);
			json_object_set(notes, name, amount);
			record_set(notes, list, name, amount);
		}
	}
}

/* spec.resources takes no batch resources. Only one container runs at a time here, so each can have them. */
void pod_level_convert(json_t *record, json_t *pod)
{
	json_t *spec = json_object_get(pod, "spec"), *container;
	const json_t *pod_level = json_object_get(spec, "resources");
	json_auto_t *containers = pod_containers(pod);
	size_t i;

	if (!names_resource(spec, "cpu") && !names_resource(spec, "memory"))
		return;
	json_array_foreach (containers, i, container)
		give_pod_amounts(json_ensure(json_ensure(record, "podLevel"), name_of(container)), container,
		                 i + 1 == json_array_size(containers), pod_level);
	record_set(record, spec, "resources", NULL);
}

/* False if one of them has been edited since. */
static bool take_pod_amounts(const json_t *entry, json_t *container)
{
	json_t *resources = json_object_get(container, "resources");

	for (enum side side = 0; side < SIDES; side++) {
		const json_t *notes = json_object_get(entry, side_names[side]);
		json_t *list = json_object_get(resources, side_names[side]);

		for (enum amount which = 0; which < AMOUNTS; which++) {
			const char *name = native_resource_names[which];

			if (!json_object_get(notes, name))
				continue;
			if (!same_amount(json_object_get(notes, name), json_object_get(list, name)))
				return false;
			record_restore(notes, list, name);
			record_close(entry, resources, side_names[side]);
		}
	}
	if (json_object_size(entry) > 0)
		record_close(entry, container, "resources");
	return true;
}

/* After an edit, the old spec.resources might no longer hold the containers, so their amounts stay with them.
 */
void pod_level_reverse(const json_t *record, json_t *pod)
{
	json_auto_t *draft = json_object_get(record, "podLevel") ? json_deep_copy(pod) : NULL;
	json_auto_t *containers = pod_containers(draft);
	json_t *container;
	size_t i;

	if (!draft)
		return;
	json_array_foreach (containers, i, container)
		if (!take_pod_amounts(json_at(record, "podLevel", name_of(container)), container))
			return;
	record_restore(record, json_object_get(draft, "spec"), "resources");
	json_object_set(pod, "spec", json_object_get(draft, "spec"));
}
