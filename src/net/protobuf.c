#include "net/protobuf.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

enum {
	MAP_KEY = 1,
	MAP_VALUE = 2,
};

struct field {
	uint64_t tag;
	uint64_t value; /* or the length of `bytes` */
	struct str bytes;
};

static uint64_t tag_of(int number, enum wire_type type)
{
	return (uint64_t)number << 3 | type;
}

static bool take_varint(struct str *rest, uint64_t *value)
{
	*value = 0;
	for (int shift = 0; shift < 64 && rest->len; shift += 7) {
		unsigned char byte = *rest->at++;

		rest->len--;
		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

static bool take_field(struct str *rest, struct field *field)
{
	*field = (struct field){ 0 };
	if (!take_varint(rest, &field->tag))
		return false;
	enum wire_type type = field->tag & 7;
	if (type == WIRE_VARINT)
		return take_varint(rest, &field->value);
	if (type == WIRE_FIXED32 || type == WIRE_FIXED64)
		field->value = type == WIRE_FIXED32 ? 4 : 8;
	else if (type != WIRE_BYTES || !take_varint(rest, &field->value))
		return false;
	if (field->value > rest->len)
		return false;
	field->bytes = (struct str){ rest->at, field->value };
	*rest = (struct str){ rest->at + field->value, rest->len - field->value };
	return true;
}

static struct field last_field(struct str message, uint64_t tag)
{
	struct field field, last = { .bytes = STR("") };

	while (take_field(&message, &field))
		if (field.tag == tag)
			last = field;
	return last;
}

struct str pb_bytes(struct str message, int number)
{
	return last_field(message, tag_of(number, WIRE_BYTES)).bytes;
}

uint64_t pb_uint(struct str message, int number)
{
	return last_field(message, tag_of(number, WIRE_VARINT)).value;
}

bool pb_next(struct str *rest, int number, struct str *element)
{
	for (struct field field; take_field(rest, &field);) {
		*element = field.bytes;
		if (field.tag == tag_of(number, WIRE_BYTES))
			return true;
	}
	return false;
}

struct str pb_map_get(struct str message, int number, const char *key)
{
	for (struct str entry; pb_next(&message, number, &entry);)
		if (str_is(pb_bytes(entry, MAP_KEY), key))
			return pb_bytes(entry, MAP_VALUE);
	return STR("");
}

bool pb_is_message(struct str message)
{
	for (struct field field; message.len;)
		if (!take_field(&message, &field))
			return false;
	return true;
}

static void put_varint(struct buf *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buf_putc(out, (char)(value | 0x80));
	buf_putc(out, (char)value);
}

void pb_put_bytes(struct buf *out, int number, struct str bytes)
{
	put_varint(out, tag_of(number, WIRE_BYTES));
	put_varint(out, bytes.len);
	if (bytes.len)
		buf_add(out, bytes.at, bytes.len);
}

void pb_put_uint(struct buf *out, int number, uint64_t value)
{
	put_varint(out, tag_of(number, WIRE_VARINT));
	put_varint(out, value);
}

void pb_put_others(struct buf *out, struct str message, int number)
{
	struct field field;

	for (const char *start = message.at; take_field(&message, &field); start = message.at)
		if (field.tag >> 3 != (uint64_t)number)
			buf_add(out, start, (size_t)(message.at - start));
}

void pb_nest(struct buf *out, size_t start, int number)
{
	AUTO_BUF struct buf inner = BUF(out->limit);

	buf_add(&inner, buf_cstr(out) + start, out->len - start);
	out->len = start;
	pb_put_bytes(out, number, buf_str(&inner));
}
