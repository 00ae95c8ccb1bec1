/* The expected JSON of scalars and merges is what kubectl 1.34 made of the same text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buf.h"
#include "base/err.h"
#include "base/mem.h"
#include "base/yaml.h"

static void assert_reads(struct str text, const char *json)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct err err = { 0 };

	if (yaml_parse(text.at, text.len, "f", &docs, &err) < 0)
		fail_msg("%s: %s", text.at, err.text);
	assert_int_equal(docs.count, 1);
	AUTO_FREE char *got = json_dumps(docs.docs[0].value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
	assert_string_equal(got, json);
}

static void assert_refused(struct str text, const char *start)
{
	struct yaml_docs docs;
	struct err err;

	assert_true(yaml_parse(text.at, text.len, "f", &docs, &err) < 0);
	if (!str_starts(str_of(err.text), start))
		fail_msg("\"%s\" should start with \"%s\"", err.text, start);
}

static void values_are_typed_as_kubectl_types_them(void **state)
{
	static const char *const cases[][2] = {
		{ "[y, No, ON, off, True, tRUE, ~, Null, '', 'yes', y Y]",
		  "[true,false,true,false,true,\"tRUE\",null,null,\"\",\"yes\",\"y Y\"]" },
		{ "[0644, 089, 0o17, 0b11, -0x1F, 1_000, +1, -0, 0x, _1]",
		  "[420,89,15,3,-31,1000,1,0,\"0x\",\"_1\"]" },
		{ "[1e3, 1., .5, -0.0, 1e400, ._5, 1e21, 1.2.3, 1e]",
		  "[1000,1,0.5,0,\"1e400\",\"._5\",1e21,\"1.2.3\",\"1e\"]" },
		{ "[9223372036854775807, -9223372036854775808, 18446744073709551615]",
		  "[9223372036854775807,-9223372036854775808,1.8446744073709552e19]" },
		{ "['1:30', 2001-01-01, 100m, 1Gi, 1E]",
		  "[\"1:30\",\"2001-01-01\",\"100m\",\"1Gi\",\"1E\"]" },
		{ "[!!str 3, ! 3, !!float 3, !!int '3']", "[\"3\",\"3\",3,3]" },
		{ "{y: 1, 0x10: 2, 1.50: 3}", "{\"1.5\":3,\"16\":2,\"true\":1}" },
		{ "a: |\n  \"x\\\n  \ty\nb:", "{\"a\":\"\\\"x\\\\\\n\\ty\\n\",\"b\":null}" },
		{ "[&d {a: 1, b: 1}, {a: 2, <<: *d, b: 2}]", "[{\"a\":1,\"b\":1},{\"a\":1,\"b\":2}]" },
		{ "[!secret x, !!python/unicode 3]", "[\"x\",\"3\"]" },
		{ "a: {x: 1}\nb: 2\n'a': {z: 3}", "{\"a\":{\"z\":3},\"b\":2}" },
		{ "a: 1\n<<: {a: 2}\na: 3", "{\"a\":3}" },
		{ "kind: a\nkind: b", "{\"kind\":\"b\"}" },
		{ "<<: [{a: 1}, {a: 2, c: 3}]", "{\"a\":1,\"c\":3}" },
		{ "[&a 1, *a, &a 2, *a, {'<<': *a}]", "[1,1,2,2,{\"<<\":2}]" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_reads(str_of(cases[i][0]), cases[i][1]);
}

static void encodings_and_line_ends_change_nothing(void **state)
{
	assert_reads(STR("\xef\xbb\xbfk: é\r\n"), "{\"k\":\"é\"}");
	assert_reads(STR("\xff\xfek\0:\0 \0\xe9\0\r\0\n\0"), "{\"k\":\"é\"}");
	assert_reads(STR("\xfe\xff\0k\0:\0 \0\xe9"), "{\"k\":\"é\"}");
	assert_reads(STR("---\n# nothing\n---\n{\n\t\"k\": \"\\u00e9\"\n}\n...\n---\n"), "{\"k\":\"é\"}");
}

static void json_is_read_as_json(void **state)
{
	AUTO_FREE char *long_key = xasprintf("{\"%02000d\":1}", 0);

	assert_reads(STR("{\"a\": \"\\ud83d\\ude80\"}"), "{\"a\":\"🚀\"}");
	assert_reads(STR("# c\n---\n{\"a\"\n:\t\"\xc2\x85 \x7f\\\"\\/\", \"<<\": [1.0, -0, 1E2, null]}"),
	             "{\"<<\":[1,0,100,null],\"a\":\"\xc2\x85 \x7f\\\"/\"}");
	assert_reads(STR("{\"a\": {\"x\": 1}, \"a\": {\"y\": 2}}"), "{\"a\":{\"y\":2}}");
	assert_reads(STR("\xff\xfe[\0\"\0\x3d\xd8\x80\xde\"\0]\0"), "[\"🚀\"]");
	assert_reads(str_of(long_key), long_key);
	assert_refused(STR("\xff\xfe[\0\x3d\xd8]\0"), "f starts like UTF-16");
}

static void joined_files_are_their_documents(void **state)
{
#define BOM "\xef\xbb\xbf"
	static const struct {
		const char *text;
		int second_line;
	} cases[] = {
		{ "{\"k\":1}{\"k\":2}", 1 },
		{ "{\"k\":1}\r\n\r\n{\"k\":2}\r\n", 3 },
		{ BOM "{\"k\":1}\n" BOM "{\"k\":2}", 2 },
		{ BOM "{\"k\":1}" BOM "{\"k\":2}", 1 },
		{ BOM "k: 1\n---\n" BOM "k: 2", 3 },
		{ BOM "---\nk: 1\n" BOM "--- # next\n# more\nk: 2\n...\n", 5 },
		{ "{\"k\":1}\n---\nk: 2", 3 },
		{ "k: 1\n---\n{\"k\":2}\n---\n", 3 },
		{ "%YAML 1.1\n---\nk: 1\n...\n%YAML 1.1\n---\nk: 2", 7 },
		{ "k: 1\r---\rk: 2\r", 3 },
		{ "--- {k: 1}\n--- {k: 2}", 2 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
		struct err err;

		if (yaml_parse(cases[i].text, strlen(cases[i].text), "f", &docs, &err) < 0)
			fail_msg("%s: %s", cases[i].text, err.text);
		assert_int_equal(docs.count, 2);
		assert_int_equal(json_integer_value(json_object_get(docs.docs[0].value, "k")), 1);
		assert_int_equal(json_integer_value(json_object_get(docs.docs[1].value, "k")), 2);
		assert_int_equal(yaml_line(&docs.docs[1], "k"), cases[i].second_line);
	}
}

static void our_own_files_may_not_repeat_a_key_or_use_a_tag(void **state)
{
	static const char *const cases[][2] = {
		{ "a: 1\nb: 2\n'a': 3", "f:3: duplicate key \"a\", first on line 1" },
		{ "{\"a\": {\"b\": 1,\n\"b\": 2}}", "f:2: duplicate key \"b\"" },
		{ "1: a\n'1': b", "f:2: duplicate key \"1\"" },
		{ "a: !secret x", "f:1: the tag !secret" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct yaml_docs docs;
		struct err err;

		assert_true(yaml_parse_strict(cases[i][0], strlen(cases[i][0]), "f", &docs, &err) < 0);
		assert_true(str_starts(str_of(err.text), cases[i][1]));
	}
}

static void errors_name_the_line_and_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "kind: A\nmetadata: {}\nkind: B\nmetadata: {}",
		  "f:4: duplicate key \"metadata\", first on line 2: two objects need" },
		{ "items: [1]\nkind: List\nitems: [2]",
		  "f:3: duplicate key \"items\", first on line 1: two objects need" },
		{ "a:\n  b:\u00a01\n  c: 2", "f:2: found a no-break space (U+00A0)" },
		{ "a: 1\nb:\u00a02\n\n# c\n\nd: 2", "f:2: found a no-break space" },
		{ "a:\n\u00a0\u00a0b: 1", "f:2: a key starts with a no-break space" },
		{ "a:\n-\u2003b\nc: 1", "f:2: found a typographic space (U+2003)" },
		{ "a: 1\n---\n```yaml\nb: 1\n```",
		  "f:3: found the character \"`\", which cannot start a value; remove" },
		{ "a: @x", "f:1: found the character \"@\"" },
		{ "a: 1\nb: \033[0m", "f:2: found the control character U+001B" },
		{ "a: 1\n---\n{\"a\": \"\\ud83d\\ude80\",\n\"b\": 1\n\"c\": 2}",
		  "f:5: invalid JSON: '}' expected" },
		{ "{\"a\":\n\"\\u0000\"}", "f:2: a string may not contain a NUL" },
		{ "a:\n\tb: 1", "f:2: found a tab" },
		{ "a: 1\nb: 'open\nc: 1\n", "f:4: found unexpected end of stream while scanning a quoted "
		                            "scalar that starts on line 2" },
		{ "a: 1\nb: 2\nc: caf\xe9 x\n", "f:3: invalid trailing UTF-8 octet" },
		{ "a: &x [*x]", "f:1: *x names no complete anchor" },
		{ "a: &x 1\n---\nb: *x", "f:3: *x names no" },
		{ "a: {{ .Values.a }}", "f:1: a key must be a string" },
		{ "~: 1", "f:1: a key may not be empty" },
		{ "a: -.inf", "f:1: -.inf is not a finite number" },
		{ "a: !!binary eA==", "f:1: the tag tag:yaml.org,2002:binary" },
		{ "a: !!int x", "f:1: the tag" },
		{ "<<: [1]", "f:1: << needs a mapping" },
		{ "a: \"x\\0y\"", "f:1: a string may not contain a NUL" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_refused(str_of(cases[i][0]), cases[i][1]);
}

static void repeat(struct buf *out, const char *text, size_t times)
{
	while (times--)
		buf_puts(out, text);
}

static void nesting_is_limited_through_aliases_too(void **state)
{
	AUTO_BUF struct buf text = BUF(1 << 20);

	repeat(&text, "[", YAML_MAX_DEPTH);
	repeat(&text, "]", YAML_MAX_DEPTH);
	assert_reads(buf_str(&text), text.at);
	AUTO_FREE char *deeper = xasprintf("[%s]", text.at);
	assert_refused(str_of(deeper), "f:1: nested more than 100");
	buf_clear(&text);
	buf_puts(&text, "- &a0 []\n");
	for (int i = 1; i < 200; i++)
		buf_printf(&text, "- &a%d [*a%d]\n", i, i - 1);
	assert_refused(buf_str(&text), "f:100: nested more than 100");
}

static void size_is_limited_before_anything_expands(void **state)
{
	AUTO_BUF struct buf text = BUF(64 << 20);

	buf_puts(&text, "- &a0 lol\n");
	for (int i = 1; i < 60; i++)
		buf_printf(&text, "- &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
	assert_refused(buf_str(&text), "f:22: aliases expand");
	buf_clear(&text);
	buf_puts(&text, "a: 1\nb: ");
	repeat(&text, "xxxxxxxxxxxxxxxx", YAML_MAX_ITEM_BYTES / 16);
	assert_refused(buf_str(&text), "f:2: this object is too large");
}

static void paths_lead_to_lines(void **state)
{
	static const char text[] = "a: 1\n---\n# c\nspec:\n  list:\n  - x: 1\n  - x: 1\n    z: 2\n  "
				   "labels:\n    app: 1\n    app.io/name: 2\n";
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	struct err err;

	assert_int_equal(yaml_parse(text, strlen(text), "f", &docs, &err), 0);
	assert_int_equal(docs.count, 2);
	const struct yaml_doc *doc = &docs.docs[1];
	assert_int_equal(yaml_line(doc, "spec.list[%d].z", 1), 8);
	assert_int_equal(yaml_line(doc, "spec.list[0].z"), 6);
	assert_int_equal(yaml_line(doc, "spec.list[2]"), 5);
	assert_int_equal(yaml_line(doc, "spec.labels.app"), 10);
	assert_int_equal(yaml_line(doc, "spec.labels.app.io/name"), 11);
	assert_int_equal(yaml_line(doc, "specs"), 4);
}

static int note_item(void *ctx, const struct yaml_item *item, struct err *err)
{
	assert_int_equal(strlen(item->json), item->len);
	if (strcmp(item->json, "\"stop\"") == 0)
		return err_set(err, ECANCELED, "stopped");
	buf_printf(ctx, "%d %s%s %s\n", item->line, item->in_list ? "in " : "doc", item->list_kind,
	           item->json);
	return 0;
}

static int stream(struct str text, struct buf *out)
{
	FILE *in = fmemopen((void *)text.at, text.len, "r");
	struct err err;
	int rc = yaml_stream(in, "f", note_item, out, &err);

	fclose(in);
	return rc;
}

static void lists_stream_item_by_item(void **state)
{
	AUTO_BUF struct buf out = BUF(1 << 20);

	assert_int_equal(stream(STR("items:\n- a: &x {items: [1]}\n- b: 1\n- c: *x\nkind: List\n---\n"
	                            "kind: PodList\nitems: [{}]\n---\nkind: Pod\n---\nitems: [stop, 1]"),
	                        &out),
	                 -ECANCELED);
	assert_string_equal(
		out.at,
		"2 in  {\"a\":{\"items\":[1]}}\n3 in  {\"b\":1}\n4 in  {\"c\":{\"items\":[1]}}\n"
		"1 doc {\"items\":[],\"kind\":\"List\"}\n"
		"8 in PodList {}\n7 doc {\"kind\":\"PodList\",\"items\":[]}\n10 doc {\"kind\":\"Pod\"}\n");
}

static void a_streamed_list_may_pass_the_limit_on_one_object(void **state)
{
	AUTO_BUF struct buf text = BUF(128 << 20);
	AUTO_BUF struct buf out = BUF(128 << 20);

	buf_puts(&text, "x: &x ");
	repeat(&text, "xxxxxxxxxxxxxxxx", 1 << 16);
	buf_puts(&text, "\nitems:\n");
	repeat(&text, "- *x\n", 20);
	assert_int_equal(stream(buf_str(&text), &out), 0);
	assert_true(out.len > 20 << 20);
	assert_refused(buf_str(&text), "f:3: this object is too large");
}

static char *written(const json_t *value)
{
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);
	struct err err;

	assert_int_equal(yaml_write(out, value, &err), 0);
	fclose(out);
	return text;
}

static void what_is_written_reads_back(void **state)
{
	static const char json[] = "{\"\":[\"y\",\"1e3\",\"\",\"null\",\" a\",\"a: "
				   "b\",\"#\",\"x\\n\",\"\\u001B[0m\",\"*a\",\".inf\"],"
				   "\"<<\":{},\"on\":[0.5,1e21,-3,true,null,[]]}";
	json_t *value = json_loads(json, 0, NULL);
	AUTO_FREE char *text = written(value);

	assert_reads(str_of(text), json);
	json_decref(value);
	value = json_pack("{s[{ss ss}] ss}", "z", "name", "é", "at", "2026-01-02", "a", "1Gi");
	AUTO_FREE char *plain = written(value);
	assert_string_equal(plain, "z:\n- name: é\n  at: \"2026-01-02\"\na: 1Gi\n");
	json_decref(value);
}

static void unreadable_files_say_why(void **state)
{
	struct yaml_docs docs;
	struct err err;

	assert_int_equal(yaml_load("tests/absent.yaml", &docs, &err), -ENOENT);
	assert_int_equal(yaml_load("tests", &docs, &err), -EISDIR);
	assert_string_equal(err.text, "read tests: Is a directory");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_typed_as_kubectl_types_them),
		cmocka_unit_test(encodings_and_line_ends_change_nothing),
		cmocka_unit_test(json_is_read_as_json),
		cmocka_unit_test(joined_files_are_their_documents),
		cmocka_unit_test(our_own_files_may_not_repeat_a_key_or_use_a_tag),
		cmocka_unit_test(errors_name_the_line_and_the_cause),
		cmocka_unit_test(nesting_is_limited_through_aliases_too),
		cmocka_unit_test(size_is_limited_before_anything_expands),
		cmocka_unit_test(paths_lead_to_lines),
		cmocka_unit_test(lists_stream_item_by_item),
		cmocka_unit_test(a_streamed_list_may_pass_the_limit_on_one_object),
		cmocka_unit_test(what_is_written_reads_back),
		cmocka_unit_test(unreadable_files_say_why),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
