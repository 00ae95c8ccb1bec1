/* Reading a NodeSLO's spec. */
#include <stdio.h>

#include "base/str.h"
#include "config/keys.h"

/* Deep enough to name resourceQOSStrategy.beClass.memoryQOS. */
#define MAX_NAMED_DEPTH 3

/* koord-manager writes every block, most of them switched off. Those ask nothing of us. */
static bool asks_nothing(const json_t *value)
{
	return json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0) ||
	       str_is(str_of(json_string_value(value)), "0") ||
	       json_is_false(json_object_get(value, "enable")) ||
	       str_is(str_of(json_string_value(json_object_get(value, "policy"))), "none");
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_NAMED_DEPTH deep
static void name_ignored(json_t *ignored, const char *path, const json_t *value, int depth)
{
	const char *name;
	json_t *member;

	if (asks_nothing(value))
		return;
	if (!json_is_object(value) || depth == MAX_NAMED_DEPTH || json_object_get(value, "enable") ||
	    json_object_get(value, "policy")) {
		config_ignore(ignored, "%s", path);
		return;
	}
	json_object_foreach ((json_t *)value, name, member) {
		char inner[160];

		snprintf(inner, sizeof(inner), "%s.%s", path, name);
		name_ignored(ignored, inner, member, depth + 1);
	}
}

int config_read_nodeslo(const json_t *spec, struct threshold_settings *out, json_t *ignored, struct err *err)
{
	struct config_reader reader = { .config.threshold = threshold_defaults(),
		                        .lenient = true,
		                        .ignored = ignored };
	json_auto_t *document = json_object();
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)spec, name, value) {
		if (strcmp(name, CONFIG_THRESHOLD_BLOCK) == 0)
			json_object_set(document, name, value);
		else
			name_ignored(ignored, name, value, 1);
	}
	if (config_read(&reader, config_keys, document, err) < 0)
		return err_wrap(err, "NodeSLO");
	*out = reader.config.threshold;
	return 0;
}
