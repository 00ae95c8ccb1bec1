/* Values, and the two document formats. */
#include "base/buf.h"
#include "base/json_split.h"
#include "base/timestamp.h"
#include "base/yaml.h"
#include "fuzz.h"
#include "model/cpuset.h"
#include "model/quantity.h"

/* And the other small values: times, durations and plain numbers. */
void fuzz_quantity(struct str input)
{
	char text[MAX(QUANTITY_TEXT_SIZE, (int)TIMESTAMP_SIZE)];
	struct quantity value, again;
	struct err err;
	int64_t number;
	double real;

	if (quantity_parse(input, &value, &err) >= 0) {
		REQUIRE(quantity_parse(str_of(quantity_format(value, text)), &again, &err) >= 0);
		REQUIRE(again.nano == value.nano);
		REQUIRE(quantity_floor(value) <= quantity_ceil(value));
		REQUIRE(quantity_milli_floor(value) <= quantity_milli_ceil(value));
		bytes_format(quantity_ceil(value), text);
	}
	if (timestamp_parse(input, &number))
		timestamp_format(number, text);
	REQUIRE(!duration_parse(input, &number) || number >= 0);
	str_to_int(input, &number);
	REQUIRE(!str_to_double(input, &real) || __builtin_isfinite(real));
}

void fuzz_cpu_list(struct str input)
{
	struct cpuset set, again;
	struct err err;

	if (cpuset_parse(input.at, input.len, &set, &err) < 0)
		return;
	AUTO_FREE char *text = cpuset_format(&set);
	REQUIRE(cpuset_parse(text, strlen(text), &again, &err) >= 0 && cpuset_equal(&set, &again));
}

/* Notes the pieces, and returns whether the stream was whole. */
static bool split_in_steps(struct str input, enum json_split_mode mode, size_t step, struct buf *pieces)
{
	AUTO_JSON_SPLIT struct json_split *split = json_split_new(mode, 1024);
	char padding[JSON_SPLIT_PADDING];
	struct json_piece piece;
	struct err err;
	int rc = 0;

	for (size_t at = 0; at < input.len && rc == 0; at += step) {
		json_split_feed(split, input.at + at, MIN(step, input.len - at));
		while ((rc = json_split_next(split, &piece, &err)) > 0) {
			buf_printf(pieces, "\n%d %d ", piece.type, (int)json_split_line(split));
			buf_add(pieces, piece.text, piece.len);
			memcpy(padding, piece.text + piece.len, sizeof(padding));
			__asm__ volatile("" : : "r"(padding) : "memory");
		}
	}
	return rc == 0 && json_split_finish(split, &err) >= 0;
}

/* The pieces do not depend on where the network cut the stream, and no valid object is refused. */
void fuzz_json_split(struct str input)
{
	json_t *valid = input.len <= 1024 ? json_loadb(input.at, input.len, 0, NULL) : NULL;

	for (enum json_split_mode mode = JSON_SPLIT_OBJECTS; mode <= JSON_SPLIT_LISTS; mode++) {
		AUTO_BUF struct buf at_once = BUF(64 << 20);
		AUTO_BUF struct buf in_steps = BUF(64 << 20);
		bool whole = split_in_steps(input, mode, input.len, &at_once);
		REQUIRE(whole == split_in_steps(input, mode, input.len % 70 + 1, &in_steps));
		REQUIRE(str_equal(buf_str(&at_once), buf_str(&in_steps)));
		REQUIRE(whole || mode == JSON_SPLIT_LISTS || !json_is_object(valid));
	}
	json_decref(valid);
}

static int require_json(void *ctx, const struct yaml_item *item, struct err *err)
{
	json_t *value = json_loadb(item->json, item->len,
	                           JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);

	REQUIRE(value || strstr(item->json, "\\u0000")); /* jansson has no NUL in keys */
	json_decref(value);
	return 0;
}

static void require_round_trip(const json_t *value)
{
	AUTO_YAML_DOCS struct yaml_docs again = { 0 };
	AUTO_FREE char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);
	struct err err;

	REQUIRE(out && yaml_write(out, value, &err) == 0 && fclose(out) == 0);
	int rc = yaml_parse(text, len, "again", &again, &err);
	REQUIRE(rc == -EFBIG || (rc == 0 && again.count == 1 && json_equal(value, again.docs[0].value)));
}

void fuzz_yaml(struct str input)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };
	FILE *in = fuzz_stream(input);
	struct err err;

	yaml_stream(in, "input", require_json, NULL, &err);
	fclose(in);
	if (yaml_parse(input.at, input.len, "input", &docs, &err) < 0)
		return;
	for (size_t i = 0; i < docs.count; i++) {
		require_round_trip(docs.docs[i].value);
		REQUIRE(yaml_line(&docs.docs[i], "items[1].a.b") >= 1);
	}
}
