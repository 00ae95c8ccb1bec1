#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/yaml.h"
#include "base/yaml_patch.h"

static int patch(const char *text, const char *wanted, struct buf *out, struct err *err)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	json_auto_t *values = json_array();

	assert_int_equal(yaml_parse(wanted, strlen(wanted), "wanted", &docs, err), 0);
	for (size_t i = 0; i < docs.count; i++)
		json_array_append(values, docs.docs[i].value);
	return yaml_patch(str_of(text), "test", values, out, err);
}

static void assert_becomes(const char *text, const char *expected)
{
	AUTO_BUF struct buf out = BUF(1 << 20);
	struct err err;

	if (patch(text, expected, &out, &err) < 0)
		fail_msg("%s\n%s\nto\n%s", err.text, text, expected);
	assert_string_equal(out.at, expected);
}

static void these_edits_go_both_ways(void **state)
{
	static const char *const cases[][2] = {
		{ "# é✓\na: 500m # half\nb: 010\n", "# é✓\nx/a: '500' # half\nb: 010\n" },
		{ "a: \"500m\"\nb: 1\nc: 'x'\n", "a: \"500\"\nb: '1000'\nc: 'y1'\n" },
		{ "a:\n    b: 1\n# end\n", "a:\n    b: 1\nc:\n    d:\n      - e: 1\n        f: []\n# end\n" },
		{ "a:\r\n- 1\r\n", "a:\r\n- 0\r\n- 1\r\nb:\r\n- \"yes\"\r\n" },
		{ "- b: 1\n  c: 2\n", "- a: 0\n  b: 1\n  c: 2\n" },
		{ "a: |+\n  text\n\n", "a: |+\n  text\n\nb: 1\n" },
		{ "a:\nb: {}\n", "a:\n  c: 1\nb:\n  d: 1\n" },
		{ "a: {b: 1, c: [2]} # flow\n", "a: {z: 0, b: 1, c: [1, 2], d: {e: f}} # flow\n" },
		{ "{\n\t\"a\": 1e3,\n\t\"b\": {}\n}\n",
		  "{\n\t\"a\": 1e3,\n\t\"b\": {\n\t\t\"c\": [\n\t\t\t\"d\"\n\t\t]\n\t}\n}\n" },
		{ "{\"a\":1}\n", "{\"a\":1,\"b\":{\"c\":\"\\u0085\",\"d\":null}}\n" },
		{ "a: 1\n---\n# none\n---\nb: 1\n", "a: 1\n---\n# none\n---\nb: 2\n" },
		{ "a: &x {b: &y 1}\nc: *x\nd: *y\n", "a: &x {e: &y 2}\nc: *x\nd: *y\n" },
		{ "a: &x {b: 1}\nc: *x\nd: {e: *x}\n",
		  "a: &x {b: 1}\nc:\n  <<: *x\n  f: 2\nd: {e: {<<: *x, g: 3}}\n" },
		{ "a: &x {b: 1}\nc:\n  <<: *x\n  d: 2\n", "a: &x {e: 1}\nc:\n  <<: *x\n  d: 2\n" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_becomes(cases[i][0], cases[i][1]);
		assert_becomes(cases[i][1], cases[i][0]);
	}
}

static void an_alias_that_parts_from_its_anchor_keeps_its_spelling(void **state)
{
	assert_becomes(
		"a: &x {b: 1, y: [0644, yes, \"010\", 123456789012345678901234567890]}\nc: *x\n",
		"a: &x {b: 2, y: [0644, yes, \"010\", 123456789012345678901234567890]}\nc:\n  b: 1\n  y:\n  "
		"  - 0644\n"
		"    - yes\n    - \"010\"\n    - 123456789012345678901234567890\n");
	assert_becomes("a: &x {b: 1, c: 0x10}\nd:\n  <<: *x\n  e: 2 # stays\n",
	               "a: &x {b: 1, c: 0x10}\nd:\n  c: 0x10\n  e: 2 # stays\n");
	assert_becomes("a: &x 1\nb: *x\n", "b: 1\n");
}

static void a_layout_that_cannot_be_edited_is_refused(void **state)
{
	AUTO_BUF struct buf out = BUF(1 << 20);
	struct err err;

	assert_int_equal(patch("? a\n: 1\n", "{a: 1, b: 2}", &out, &err), -ENOTSUP);
	assert_int_equal(out.len, 0);
}

/* Few keys and values, so that two documents have much in common. */
static json_t *random_value(unsigned *seed, int depth)
{
	static const char *const words[] = { "a",   "b", "c",      "yes",        "010",
		                             "1e3", "",  "é: #\n", "it's \"x\"", "-" };
	int kind = depth == 0 ? 0 : rand_r(seed) % (depth < 4 ? 7 : 3) + (depth < 4 ? 0 : 4);
	json_t *value = kind < 3 ? json_object() : kind == 3 ? json_array() : NULL;

	if (kind == 4)
		return rand_r(seed) % 3 ? json_integer(rand_r(seed) % 3) : json_null();
	if (!value)
		return json_string(words[rand_r(seed) % ARRAY_LEN(words)]);
	for (int count = rand_r(seed) % 5 + (depth == 0); count > 0; count--) {
		json_t *member = random_value(seed, depth + 1);

		if (kind == 3)
			json_array_append_new(value, member);
		else
			json_object_set_new(value, words[rand_r(seed) % 4], member);
	}
	return value;
}

static void any_document_can_be_made_into_any_other(void **state)
{
	for (unsigned i = 0; i < 3000; i++) {
		unsigned seed = i;
		json_auto_t *old = random_value(&seed, 0), *values = json_pack("[o]", random_value(&seed, 0));
		AUTO_BUF struct buf out = BUF(1 << 20);
		AUTO_FREE char *text = NULL;
		size_t len;
		FILE *file = open_memstream(&text, &len);
		struct err err;

		if (i % 2)
			assert_int_equal(yaml_write(file, old, &err), 0);
		else
			assert_true(json_dumpf(old, file, JSON_INDENT(i % 6)) == 0 && fputc('\n', file) > 0);
		fclose(file);
		/* It reads its result back, and fails unless that has the new value. */
		if (yaml_patch(str_of(text), "test", values, &out, &err) < 0)
			fail_msg("seed %u: %s\n%s\nto %s", i, err.text, text, json_dumps(values, 0));

		json_auto_t *json = i % 2 ? NULL : json_loads(out.at, 0, NULL);
		assert_true(i % 2 || json_equal(json, json_array_get(values, 0)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(these_edits_go_both_ways),
		cmocka_unit_test(an_alias_that_parts_from_its_anchor_keeps_its_spelling),
		cmocka_unit_test(a_layout_that_cannot_be_edited_is_refused),
		cmocka_unit_test(any_document_can_be_made_into_any_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
