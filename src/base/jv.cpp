/* simdjson's DOM behind a C interface. Its handles are a document and a position, as struct jv is. */
#include "base/jv.h"

#include <simdjson.h>
#include <type_traits>

namespace dom = simdjson::dom;

struct jv_parser {
	dom::parser parser;
};

static_assert(JV_PADDING >= simdjson::SIMDJSON_PADDING);

template <typename To, typename From> static To recast(const From &from)
{
	static_assert(sizeof(To) == sizeof(From));
	static_assert(std::is_trivially_copyable_v<To> && std::is_trivially_copyable_v<From>);
	To to;

	memcpy(static_cast<void *>(&to), &from, sizeof(to));
	return to;
}

/* Whether the value is there and of the type of `out`. */
template <typename T> static bool as(jv value, T &out)
{
	return value.document && recast<dom::element>(value).get(out) == simdjson::SUCCESS;
}

jv_parser *jv_parser_new(void)
{
	auto *parser = new jv_parser;

	if (parser->parser.allocate(0, JV_DEPTH_MAX) != simdjson::SUCCESS)
		abort();
	return parser;
}

void jv_parser_free(jv_parser *parser)
{
	delete parser;
}

void jv_parser_drop(jv_parser **parser)
{
	jv_parser_free(*parser);
	*parser = nullptr;
}

static int parse(jv_parser *parser, str text, bool copy, jv *out, err *err)
{
	dom::element root;

	if (!text.len)
		return err_set(err, EINVAL, "invalid JSON: no text");
	simdjson::error_code failure = parser->parser.parse(text.at, text.len, copy).get(root);
	if (failure == simdjson::DEPTH_ERROR)
		return err_set(err, EINVAL, "JSON nested deeper than %d levels", JV_DEPTH_MAX);
	if (failure)
		return err_set(err, EINVAL, "invalid JSON: %s", simdjson::error_message(failure));
	*out = recast<jv>(root);
	return 0;
}

int jv_parse(jv_parser *parser, str text, jv *out, err *err)
{
	return parse(parser, text, true, out, err);
}

int jv_parse_padded(jv_parser *parser, str text, jv *out, err *err)
{
	return parse(parser, text, false, out, err);
}

enum jv_type jv_type(jv value)
{
	if (!value.document)
		return JV_MISSING;
	switch (recast<dom::element>(value).type()) {
	case dom::element_type::ARRAY:
		return JV_ARRAY;
	case dom::element_type::OBJECT:
		return JV_OBJECT;
	case dom::element_type::INT64:
		return JV_INT;
	case dom::element_type::UINT64:
	case dom::element_type::DOUBLE:
		return JV_DOUBLE;
	case dom::element_type::STRING:
		return JV_STRING;
	case dom::element_type::BOOL:
		return JV_BOOL;
	default:
		return JV_NULL;
	}
}

bool jv_present(jv value)
{
	return value.document && !recast<dom::element>(value).is_null();
}

/*
 * Stepping through members is much of the cost of reading a cluster, so that reads simdjson's documented tape
 * itself. A word has a type in its top byte. An object's or array's holds the index after its end, a number
 * takes a second word, and a string's holds the place of its length and bytes.
 */
static inline size_t index_after(const uint64_t *tape, size_t index)
{
	uint64_t type = tape[index] >> 56;

	if (type == '"')
		return index + 1;
	if ((type | ('{' ^ '[')) == '{')
		return static_cast<uint32_t>(tape[index]);
	return index + 1 + (type == 'l' || type == 'u' || type == 'd');
}

static inline str string_of(const uint8_t *strings, uint64_t word)
{
	const uint8_t *at = strings + (word & simdjson::internal::JSON_VALUE_MASK);
	uint32_t len;

	memcpy(&len, at, sizeof(len));
	return { reinterpret_cast<const char *>(at) + sizeof(len), len };
}

/* Of two members with one name, the last counts. */
jv jv_member(jv object, str key)
{
	const auto *document = static_cast<const dom::document *>(object.document);
	size_t found = 0;

	if (!document || document->tape[object.index] >> 56 != '{')
		return {};
	const uint64_t *tape = document->tape.get();
	const uint8_t *strings = document->string_buf.get();
	for (size_t at = object.index + 1, end = index_after(tape, object.index) - 1; at < end;
	     at = index_after(tape, at + 1)) {
		str name = string_of(strings, tape[at]);

		if (name.len == key.len &&
		    (!key.len || (name.at[0] == key.at[0] && !memcmp(name.at, key.at, key.len))))
			found = at + 1;
	}
	return { found ? document : nullptr, found };
}

jv jv_path(jv object, const char *path)
{
	str rest = str_of(path);

	for (str key; str_next(&rest, '.', &key);)
		object = jv_member(object, key);
	return object;
}

size_t jv_len(jv value)
{
	dom::array items;
	dom::object members;

	if (as(value, items))
		return items.size();
	return as(value, members) ? members.size() : 0;
}

str jv_str(jv value)
{
	std::string_view text;

	return as(value, text) ? str{ text.data(), text.size() } : str{ "", 0 };
}

int64_t jv_int(jv value, int64_t otherwise)
{
	int64_t number;

	return as(value, number) ? number : otherwise;
}

double jv_double(jv value, double otherwise)
{
	double number;

	return as(value, number) ? number : otherwise;
}

bool jv_true(jv value)
{
	bool truth;

	return as(value, truth) && truth;
}

template <typename Container> static jv_cursor cursor_over(jv value)
{
	Container container;

	if (!as(value, container))
		return {};
	return { recast<jv>(container.begin()), recast<jv>(container.end()) };
}

jv_cursor jv_items(jv array)
{
	return cursor_over<dom::array>(array);
}

jv_cursor jv_members(jv object)
{
	return cursor_over<dom::object>(object);
}

bool jv_next_item(jv_cursor *cursor, jv *item)
{
	if (cursor->at.index == cursor->end.index)
		return false;
	auto at = recast<dom::array::iterator>(cursor->at);
	*item = recast<jv>(*at);
	cursor->at = recast<jv>(++at);
	return true;
}

bool jv_next_member(jv_cursor *cursor, str *key, jv *value)
{
	if (cursor->at.index == cursor->end.index)
		return false;
	const auto *document = static_cast<const dom::document *>(cursor->at.document);
	size_t at = cursor->at.index;

	*key = string_of(document->string_buf.get(), document->tape[at]);
	*value = { document, at + 1 };
	cursor->at.index = index_after(document->tape.get(), at + 1);
	return true;
}

json_t *jv_to_json(jv value)
{
	json_t *copy = nullptr;
	jv child;
	str key;

	switch (jv_type(value)) {
	case JV_MISSING:
		break;
	case JV_NULL:
		return json_null();
	case JV_BOOL:
		return json_boolean(jv_true(value));
	case JV_INT:
		return json_integer(jv_int(value, 0));
	case JV_DOUBLE:
		return json_real(jv_double(value, 0));
	case JV_STRING:
		return json_stringn_nocheck(jv_str(value).at, jv_str(value).len);
	case JV_ARRAY:
		copy = json_array();
		JV_EACH (child, value)
			json_array_append_new(copy, jv_to_json(child));
		break;
	case JV_OBJECT:
		copy = json_object();
		JV_EACH_MEMBER (key, child, value)
			json_object_setn_new_nocheck(copy, key.at, key.len, jv_to_json(child));
		break;
	}
	return copy;
}
