/* The chart's values.schema.json against the tables in src/config/keys.c. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <inttypes.h>
#include <regex.h>

#include "base/str.h"
#include "config/keys.h"
#include "json_text.h"

static json_t *definitions;

/* The definition that `schema` refers to, directly or as the first of allOf. */
static json_t *resolved(json_t *schema)
{
	json_t *referring = json_array_get(json_object_get(schema, "allOf"), 0) ?: schema;
	struct str name = str_of(json_string_value(json_object_get(referring, "$ref")));

	return str_skip(&name, "#/definitions/") ? json_object_get(definitions, name.at) : schema;
}

static void assert_pattern_says(const json_t *schema, const char *text, bool expected)
{
	const char *pattern = json_string_value(json_object_get(schema, "pattern"));
	regex_t compiled;

	assert_int_equal(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB), 0);
	bool matches = regexec(&compiled, text, 0, NULL, 0) == 0;
	regfree(&compiled);
	if (matches != expected)
		fail_msg("%s %s \"%s\"", pattern, matches ? "admits" : "refuses", text);
}

static void check_range(const struct config_key *key, const json_t *schema)
{
	const int64_t numbers[] = {
		key->min - 1, key->min, key->max / 3, key->max - 1, key->max, key->max + 1
	};

	if (json_integer_value(json_object_get(schema, "minimum")) != key->min ||
	    json_integer_value(json_object_get(schema, "maximum")) != key->max)
		fail_msg("%s has another range in the schema", key->name);
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
		AUTO_FREE char *quoted = xasprintf("%" PRId64, numbers[i]);

		/* For text, the schema leaves the ends of int32 to the agent. */
		if (numbers[i] >= INT32_MIN && numbers[i] <= INT32_MAX)
			assert_pattern_says(schema, quoted, numbers[i] >= key->min && numbers[i] <= key->max);
	}
	assert_pattern_says(schema, "50.0", true);
	assert_pattern_says(schema, "50%", key->kind == KEY_PERCENT);
	assert_pattern_says(schema, "50s", false);
}

static void check_choices(const struct config_key *key, const json_t *schema)
{
	json_auto_t *expected = json_array();

	for (size_t i = 0; key->choices[i]; i++)
		if (key->choices[i][0])
			json_array_append_new(expected, json_string(key->choices[i]));
	json_array_append_new(expected, json_string(""));
	json_array_append_new(expected, json_null());
	if (!json_equal(expected, json_object_get(schema, "enum")))
		fail_msg("%s has other choices in the schema", key->name);
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the key tables
static void check_block(const struct config_key *keys, json_t *block)
{
	json_t *properties = json_object_get(block, "properties");
	/* The colocation block shares its definition with the entries of its nodeConfigs. */
	size_t count = keys == config_colocation_keys ? 2 : 0;

	assert_true(json_is_false(json_object_get(block, "additionalProperties")));
	for (const struct config_key *key = keys; key->name; key++, count++) {
		json_t *schema = resolved(json_object_get(properties, key->name));
		struct config_key features[FEATURE_COUNT + 1] = { 0 };

		if (!schema)
			fail_msg("the schema lacks %s", key->name);
		switch (key->forgiving ? KEY_IGNORED : key->kind) {
		case KEY_FEATURES:
			for (int i = 0; i < FEATURE_COUNT; i++)
				features[i] = (struct config_key){ key->choices[i], KEY_BOOL };
			check_block(features, schema);
			break;
		case KEY_BLOCK:
			check_block(key->keys, schema);
			break;
		case KEY_BOOL:
			assert_json_is(schema, "{'enum': [true, false, 'true', 'false', null]}");
			break;
		case KEY_XIDS:
			check_range(key, resolved(json_object_get(schema, "items")));
			break;
		case KEY_INT:
		case KEY_PERCENT:
			check_range(key, schema);
			break;
		case KEY_CHOICE:
			check_choices(key, schema);
			break;
		case KEY_FRACTION:
			assert_ptr_equal(schema, json_object_get(definitions, "fraction"));
			break;
		case KEY_NODE_CONFIGS:
			assert_non_null(json_object_get(schema, "items"));
			break;
		case KEY_TEXT:
			assert_int_equal(json_integer_value(json_object_get(schema, "maxLength")), key->max);
			break;
		case KEY_QUANTITY:
			assert_pattern_says(schema, "1.5Gi", true);
			assert_pattern_says(schema, "10MB", false);
			break;
		case KEY_BANDWIDTH:
			assert_ptr_equal(schema, json_object_get(definitions, "bandwidth"));
			break;
		case KEY_LIST:
			assert_int_equal(json_integer_value(json_object_get(schema, "maxItems")), key->max);
			check_block(key->keys, json_object_get(schema, "items"));
			break;
		case KEY_IGNORED:
			assert_json_is(schema, "{}");
		}
	}
	if (json_object_size(properties) != count)
		fail_msg("the schema has a key beside %s that the agent refuses", keys->name);
}

static void the_schema_has_every_key_and_no_other(void **state)
{
	json_auto_t *schema = json_load_file("deploy/chart/values.schema.json", JSON_REJECT_DUPLICATES, NULL);

	definitions = json_object_get(schema, "definitions");
	check_block(config_keys, json_object_get(definitions, "config"));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_schema_has_every_key_and_no_other) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
