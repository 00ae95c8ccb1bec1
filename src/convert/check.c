/* Reading a pod: its containers and amounts, and whether they are sound enough to edit. */
#include <stdarg.h>
#include <stdio.h>

#include "convert/steps.h"
#include "model/pod.h"

#define WARNINGS_MAX 32
#define CONTAINERS_MAX 1000

const char *const side_names[SIDES] = { "requests", "limits" };
static const char *const container_lists[] = { "initContainers", "containers" };

void convert_warn(struct convert_result *result, const char *format, ...)
{
	char text[BATCH_UNITS_WARNING_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	str_defuse(text);
	VEC_EACH (earlier, &result->warnings)
		if (strcmp(*earlier, text) == 0)
			return;
	if (result->warnings.len < WARNINGS_MAX)
		*VEC_PUSH(&result->warnings) = xstrdup(text);
}

json_t *pod_containers(const json_t *pod)
{
	json_t *all = json_array();

	for (size_t i = 0; i < ARRAY_LEN(container_lists); i++)
		json_array_extend(all, json_at(pod, "spec", container_lists[i]));
	return all;
}

bool names_resource(const json_t *owner, const char *prefix)
{
	const char *name;
	json_t *value;

	for (enum side side = 0; side < SIDES; side++)
		json_object_foreach (json_at(owner, "resources", side_names[side]), name, value)
			if (str_starts(str_of(name), prefix))
				return true;
	return false;
}

/* A quantity is a string, or a number that someone left unquoted. */
static const char *quantity_text(const json_t *value, char number[QUANTITY_TEXT_SIZE])
{
	if (json_is_integer(value))
		snprintf(number, QUANTITY_TEXT_SIZE, "%lld", json_integer_value(value));
	else if (json_is_real(value))
		snprintf(number, QUANTITY_TEXT_SIZE, "%.15g", json_real_value(value));
	else
		return json_cstr(value);
	return number;
}

bool amount_of(const json_t *value, struct quantity *out)
{
	char number[QUANTITY_TEXT_SIZE];

	return quantity_parse(str_trim(str_of(quantity_text(value, number))), out, NULL) == 0 &&
	       out->nano >= 0;
}

static int expect_object(const json_t *parent, const char *key, struct err *err)
{
	const json_t *value = json_object_get(parent, key);

	return json_present(value) && !json_is_object(value) ? err_set(err, EINVAL, "%s is not a map", key)
	                                                     : 0;
}

int metadata_check(const json_t *object, struct err *err)
{
	const json_t *metadata = json_object_get(object, "metadata");

	if (expect_object(object, "metadata", err) < 0 || expect_object(metadata, "labels", err) < 0)
		return -EINVAL;
	return expect_object(metadata, "annotations", err);
}

static int resources_check(const json_t *owner, struct err *err)
{
	const json_t *resources = json_object_get(owner, "resources");

	if (expect_object(owner, "resources", err) < 0)
		return -EINVAL;
	for (enum side side = 0; side < SIDES; side++) {
		if (expect_object(resources, side_names[side], err) < 0)
			return err_wrap(err, "resources");
		for (enum amount which = 0; which < AMOUNTS; which++) {
			const char *name = native_resource_names[which];
			const json_t *value = json_at(resources, side_names[side], name);
			char number[QUANTITY_TEXT_SIZE];
			struct quantity amount;

			if (json_present(value) && !amount_of(value, &amount))
				return err_set(err, EINVAL,
				               "resources.%s.%s: \"%.40s\" is not an amount such as %s",
				               side_names[side], name, quantity_text(value, number),
				               which == AMOUNT_CPU ? "500m or 2" : "512Mi or 2G");
		}
	}
	return 0;
}

int pod_check(const json_t *pod, struct err *err)
{
	json_auto_t *containers = pod_containers(pod), *names = json_object();
	const json_t *init = json_at(pod, "spec", "initContainers");
	json_t *container;
	size_t i;

	if (json_array_size(json_at(pod, "spec", "containers")) == 0)
		return err_set(err, EINVAL, "containers is not a list of containers");
	if (json_present(init) && !json_is_array(init))
		return err_set(err, EINVAL, "initContainers is not a list");
	if (json_array_size(containers) > CONTAINERS_MAX)
		return err_set(err, EINVAL, "more than %d containers", CONTAINERS_MAX);
	if (metadata_check(pod, err) < 0 || resources_check(json_object_get(pod, "spec"), err) < 0)
		return -EINVAL;
	json_array_foreach (containers, i, container) {
		const char *name = json_cstr(json_object_get(container, "name"));

		if (!json_is_object(container))
			return err_set(err, EINVAL, "a container is not a map");
		if (json_object_get(names, name))
			return err_set(err, EINVAL, "two containers are named \"%.63s\"", name);
		json_object_set_new(names, name, json_true());
		if (resources_check(container, err) < 0)
			return err_wrap(err, "container %.63s", name);
	}
	return 0;
}

void pod_warn_of_units(const json_t *pod, struct convert_result *result)
{
	const char *original = json_cstr(json_at(pod, "metadata", "annotations", CONVERT_POD_ANNOTATION));
	json_auto_t *containers = pod_containers(pod);
	json_t *container;
	size_t i;

	json_array_foreach (containers, i, container) {
		for (enum amount which = 0; which < AMOUNTS; which++) {
			for (enum side side = 0; side < SIDES; side++) {
				const json_t *value = json_at(container, "resources", side_names[side],
				                              batch_resource_names[which]);
				char number[QUANTITY_TEXT_SIZE], warning[BATCH_UNITS_WARNING_SIZE];

				if (batch_units_check(json_cstr(json_object_get(container, "name")), which,
				                      quantity_text(value, number), original, warning))
					convert_warn(result, "%s", warning);
			}
		}
	}
}
