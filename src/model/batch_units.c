#include "model/batch_units.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/pod.h"

/* A CPU quota is at least 1 ms in every 100 ms, so nobody means less. */
#define LEAST_MEANT_MCPU 10
/* No container starts in less. */
#define LEAST_MEANT_BYTES (1 << 20)

static bool was_converted_from(const char *original, int64_t mcpu)
{
	char as_milli[32], as_cores[32];

	snprintf(as_milli, sizeof(as_milli), "\"%" PRId64 "m\"", mcpu);
	snprintf(as_cores, sizeof(as_cores), "0.%03" PRId64, mcpu);
	return strstr(original, as_milli) || strstr(original, as_cores);
}

bool batch_units_check(const char *container, enum amount which, const char *quantity, const char *original,
                       char warning[BATCH_UNITS_WARNING_SIZE])
{
	struct quantity parsed;

	if (quantity_parse(str_of(quantity), &parsed, NULL) < 0 || parsed.nano <= 0)
		return false;

	int64_t units = quantity_ceil(parsed);
	bool fraction = units != quantity_floor(parsed) || str_ends(str_of(quantity), "m");
	if (which == AMOUNT_CPU) {
		if (!fraction && (units >= LEAST_MEANT_MCPU || was_converted_from(original, units)))
			return false;
		snprintf(warning, BATCH_UNITS_WARNING_SIZE,
		         "container %.63s: " BATCH_CPU_NAME ": %.24s means %" PRId64
		         " millicore%s; for what cpu: %.24s means, write %" PRId64,
		         container, quantity, units, units == 1 ? "" : "s", quantity,
		         quantity_milli_ceil(parsed));
	} else {
		if (units >= LEAST_MEANT_BYTES)
			return false;
		snprintf(warning, BATCH_UNITS_WARNING_SIZE,
		         "container %.63s: " BATCH_MEMORY_NAME ": %.24s means %" PRId64
		         " byte%s; a mebibyte is written 1Mi",
		         container, quantity, units, units == 1 ? "" : "s");
	}
	str_defuse(warning);
	return true;
}

static bool check_container(struct jv container, const char *original, char warning[BATCH_UNITS_WARNING_SIZE])
{
	static const char *const lists[] = { "resources.requests", "resources.limits" };

	for (enum amount which = 0; which < AMOUNTS; which++) {
		for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
			struct jv value = jv_get(jv_path(container, lists[i]), batch_resource_names[which]);
			char number[QUANTITY_TEXT_SIZE];

			snprintf(number, sizeof(number), "%.15g", jv_double(value, 0));
			if (batch_units_check(jv_cstr(jv_get(container, "name")), which,
			                      jv_type(value) == JV_STRING ? jv_cstr(value) : number, original,
			                      warning))
				return true;
		}
	}
	return false;
}

bool batch_units_check_pod(struct jv pod, char warning[BATCH_UNITS_WARNING_SIZE])
{
	static const char *const lists[] = { "spec.containers", "spec.initContainers" };
	const char *original = jv_cstr(jv_get(jv_path(pod, "metadata.annotations"), ORIGINAL_ANNOTATION));
	struct jv container;

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		JV_EACH (container, jv_path(pod, lists[i]))
			if (check_container(container, original, warning))
				return true;
	return false;
}
