#include "kube/wire.h"

#include <inttypes.h>

#include "base/json_text.h"
#include "base/protobuf.h"
#include "base/timestamp.h"

enum {
	SHORT_VALUE_BYTES = 256,

	/* Field numbers. */
	ENVELOPE_RAW = 2,
	MAP_KEY = 1,
	MAP_VALUE = 2,
	TIME_SECONDS = 1,
	QUANTITY_TEXT = 1,
	VOLUME_NAME = 1,
	VOLUME_SOURCE = 2,
};

static bool put_object(struct str message, enum shape shape, struct buf *out);

static const struct known_field *field_numbered(enum shape shape, uint64_t number)
{
	for (const struct known_field *field = known_fields[shape]; number && field->name; field++)
		if (field->number == number)
			return field;
	return NULL;
}

/* A comma, unless a bracket has just been opened. */
static void put_separator(struct buf *out)
{
	if (!out->overflowed && out->at[out->len - 1] != '{' && out->at[out->len - 1] != '[')
		buf_putc(out, ',');
}

static void put_key(struct str key, struct buf *out)
{
	put_separator(out);
	json_quote(out, key);
	buf_putc(out, ':');
}

static void put_entry(struct str entry, enum wire wire, struct buf *out)
{
	struct str value = pb_bytes(entry, MAP_VALUE);

	if (wire == WIRE_SHORT_MAP && value.len > SHORT_VALUE_BYTES)
		return;
	put_key(pb_bytes(entry, MAP_KEY), out);
	json_quote(out, wire == WIRE_QUANTITIES ? pb_bytes(value, QUANTITY_TEXT) : value);
}

static bool put_value(const struct known_field *known, const struct pb_field *field, struct buf *out)
{
	char stamp[TIMESTAMP_SIZE];

	switch (known->wire) {
	case WIRE_INT:
	case WIRE_OPTIONAL_INT:
		return buf_printf(out, "%" PRId64, (int64_t)field->value);
	case WIRE_BOOL:
	case WIRE_OPTIONAL_BOOL:
		return buf_puts(out, field->value ? "true" : "false");
	case WIRE_TIME:
		return json_quote(
			out, str_of(timestamp_format((int64_t)pb_uint(field->bytes, TIME_SECONDS), stamp)));
	case WIRE_QUANTITY:
		return json_quote(out, pb_bytes(field->bytes, QUANTITY_TEXT));
	case WIRE_OBJECT:
	case WIRE_OBJECTS:
		return put_object(field->bytes, known->inner, out);
	default:
		return json_quote(out, field->bytes);
	}
}

static bool has_its_type(const struct known_field *known, const struct pb_field *field)
{
	return (field->tag & 7) ==
	       (known->wire >= WIRE_INT && known->wire <= WIRE_OPTIONAL_BOOL ? PB_VARINT : PB_BYTES);
}

/* Takes the elements that follow the first off `rest`: Kubernetes writes them in a row. */
static bool put_repeated(const struct known_field *known, struct pb_field field, struct str *rest,
                         struct buf *out)
{
	const bool is_map = known->wire >= WIRE_MAP;
	const uint64_t tag = field.tag;
	struct str after = *rest;

	buf_putc(out, is_map ? '{' : '[');
	do {
		*rest = after;
		if (is_map) {
			put_entry(field.bytes, known->wire, out);
			continue;
		}
		put_separator(out);
		if (!put_value(known, &field, out))
			return false;
	} while (pb_take_field(&after, &field) && field.tag == tag);
	return buf_putc(out, is_map ? '}' : ']');
}

static bool is_left_out(const struct known_field *known, const struct pb_field *field)
{
	enum wire wire = known->wire;

	return wire == WIRE_SKIPPED || (!field->value && (wire == WIRE_TEXT || wire == WIRE_INT ||
	                                                  wire == WIRE_BOOL || wire == WIRE_TIME));
}

static bool put_members(struct str message, enum shape shape, struct buf *out)
{
	uint64_t previous = 0;

	for (struct pb_field field; message.len;) {
		if (!pb_take_field(&message, &field))
			return false;

		const uint64_t number = field.tag >> 3;
		const struct known_field *known = field_numbered(shape, number);
		if (!known && field.value && number != previous && shape_is_whole(shape)) {
			put_separator(out);
			buf_printf(out, "\"field %" PRIu64 "\":true", number);
			previous = number;
		}
		if (!known || is_left_out(known, &field))
			continue;
		if (!has_its_type(known, &field) || number <= previous)
			return false;
		previous = number;
		put_key(str_of(known->name), out);
		if (!(known->wire >= WIRE_TEXTS ? put_repeated(known, field, &message, out)
		                                : put_value(known, &field, out)))
			return false;
	}
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no shape contains itself. */
static bool put_object(struct str message, enum shape shape, struct buf *out)
{
	buf_putc(out, '{');
	if (shape == SHAPE_VOLUME) {
		put_key(STR("name"), out);
		json_quote(out, pb_bytes(message, VOLUME_NAME));
		message = pb_bytes(message, VOLUME_SOURCE);
	}
	return (shape == SHAPE_OPAQUE || put_members(message, shape, out)) && buf_putc(out, '}');
}

int wire_to_json(struct str message, enum shape shape, struct buf *out, struct err *err)
{
	if (put_object(message, shape, out))
		return 0;
	return out->overflowed
	               ? err_set(err, E2BIG, "an object is larger than the limit of %zu bytes", out->limit)
	               : err_set(err, EBADMSG, "invalid protobuf");
}

bool wire_unwrap(struct str bytes, struct str *ret_message)
{
	if (bytes.len < WIRE_MAGIC.len || memcmp(bytes.at, WIRE_MAGIC.at, WIRE_MAGIC.len) != 0)
		return false;

	struct str envelope = { bytes.at + WIRE_MAGIC.len, bytes.len - WIRE_MAGIC.len };
	*ret_message = pb_bytes(envelope, ENVELOPE_RAW);
	return pb_is_message(envelope);
}
