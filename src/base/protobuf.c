#include "base/protobuf.h"

enum {
	MAP_KEY = 1,
	MAP_VALUE = 2,
};

static uint64_t tag_of(int number, enum pb_type type)
{
	return (uint64_t)number << 3 | type;
}

bool pb_take_varint(struct str *rest, uint64_t *value)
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

bool pb_take_field(struct str *rest, struct pb_field *field)
{
	*field = (struct pb_field){ 0 };
	if (!pb_take_varint(rest, &field->tag))
		return false;
	enum pb_type type = field->tag & 7;
	if (type == PB_VARINT)
		return pb_take_varint(rest, &field->value);
	if (type == PB_FIXED32 || type == PB_FIXED64)
		field->value = type == PB_FIXED32 ? 4 : 8;
	else if (type != PB_BYTES || !pb_take_varint(rest, &field->value))
		return false;
	if (field->value > rest->len)
		return false;
	field->bytes = (struct str){ rest->at, field->value };
	*rest = (struct str){ rest->at + field->value, rest->len - field->value };
	return true;
}

static struct pb_field last_field(struct str message, uint64_t tag)
{
	struct pb_field field, last = { .bytes = STR("") };

	while (pb_take_field(&message, &field))
		if (field.tag == tag)
			last = field;
	return last;
}

struct str pb_bytes(struct str message, int number)
{
	return last_field(message, tag_of(number, PB_BYTES)).bytes;
}

uint64_t pb_uint(struct str message, int number)
{
	return last_field(message, tag_of(number, PB_VARINT)).value;
}

bool pb_next(struct str *rest, int number, struct str *element)
{
	for (struct pb_field field; pb_take_field(rest, &field);) {
		*element = field.bytes;
		if (field.tag == tag_of(number, PB_BYTES))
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
	for (struct pb_field field; message.len;)
		if (!pb_take_field(&message, &field))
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
	put_varint(out, tag_of(number, PB_BYTES));
	put_varint(out, bytes.len);
	if (bytes.len)
		buf_add(out, bytes.at, bytes.len);
}

void pb_put_uint(struct buf *out, int number, uint64_t value)
{
	put_varint(out, tag_of(number, PB_VARINT));
	put_varint(out, value);
}

void pb_put_others(struct buf *out, struct str message, int number)
{
	struct pb_field field;

	for (const char *start = message.at; pb_take_field(&message, &field); start = message.at)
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
