/*
 * A list is the magic number and an envelope, whose field 2 holds the list's metadata and then its items. A
 * watch is frames, each a length of four bytes and an event, whose object has a magic number and an envelope
 * of its own.
 */
#include "kube/wire_split.h"

#include <endian.h>

#include "base/json_text.h"
#include "base/mem.h"
#include "base/protobuf.h"

enum {
	/* Field numbers, and the tags of those whose values are bytes. */
	EVENT_TYPE = 1,
	EVENT_OBJECT = 2,
	EXTENSION_RAW = 1,
	TYPE_KIND = 2,
	TAG_ENVELOPE_TYPE = 1 << 3 | PB_BYTES,
	TAG_ENVELOPE_RAW = 2 << 3 | PB_BYTES,
	TAG_LIST_METADATA = 1 << 3 | PB_BYTES,
	TAG_LIST_ITEM = 2 << 3 | PB_BYTES,

	HEADER_MAX_BYTES = 20, /* of a tag and a length */
};

struct wire_split {
	enum shape shape;
	enum {
		AT_MAGIC,
		IN_ENVELOPE,
		IN_LIST,
		AFTER_LIST,
		IN_WATCH
	} state;
	struct buf input;
	size_t taken;       /* of `input` */
	uint64_t list_left; /* bytes */
	struct buf list;    /* its own fields as JSON, so far */
	struct buf piece;
};

struct wire_split *wire_split_new(enum shape shape, bool watching, size_t max_bytes)
{
	struct wire_split *split = xcalloc(1, sizeof(*split));

	/* The input is bounded by the check on each length. */
	*split = (struct wire_split){ .shape = shape,
		                      .state = watching ? IN_WATCH : AT_MAGIC,
		                      .input = BUF(PTRDIFF_MAX),
		                      .list = BUF(max_bytes),
		                      .piece = BUF(max_bytes) };
	buf_puts(&split->list, "{\"items\":[]");
	return split;
}

void wire_split_free(struct wire_split *split)
{
	if (!split)
		return;
	buf_free(&split->input);
	buf_free(&split->list);
	buf_free(&split->piece);
	free(split);
}

bool wire_starts(char first)
{
	return first == WIRE_MAGIC.at[0] || first == '\0'; /* a frame is shorter than 16 MiB */
}

void wire_split_feed(struct wire_split *split, struct str bytes)
{
	struct buf *input = &split->input;

	if (split->taken) {
		input->len -= split->taken;
		memmove(input->at, input->at + split->taken, input->len);
		split->taken = 0;
	}
	if (split->state != AFTER_LIST)
		buf_add(input, bytes.at, bytes.len);
}

bool wire_split_is_between(const struct wire_split *split)
{
	return split->taken == split->input.len;
}

static struct str unread(const struct wire_split *split)
{
	return (struct str){ buf_cstr(&split->input) + split->taken, split->input.len - split->taken };
}

static int too_large(const struct wire_split *split, struct err *err)
{
	return err_set(err, E2BIG, "an object is larger than the limit of %zu bytes", split->piece.limit);
}

static int yield(struct wire_split *split, struct buf *text, enum json_piece_type type,
                 struct json_piece *ret, struct err *err)
{
	static const char padding[JSON_SPLIT_PADDING];

	if (!buf_add(text, padding, sizeof(padding)))
		return too_large(split, err);
	*ret = (struct json_piece){ type, text->at, text->len - sizeof(padding) };
	return 1;
}

static int next_event(struct wire_split *split, struct json_piece *ret, struct err *err)
{
	struct str rest = unread(split), object;
	uint32_t len;

	if (rest.len < sizeof(len))
		return 0;
	memcpy(&len, rest.at, sizeof(len));
	len = be32toh(len);
	if (len > split->piece.limit)
		return too_large(split, err);
	if (rest.len - sizeof(len) < len)
		return 0;
	split->taken += sizeof(len) + len;

	struct str event = { rest.at + sizeof(len), len }, type = pb_bytes(event, EVENT_TYPE);
	if (!wire_unwrap(pb_bytes(pb_bytes(event, EVENT_OBJECT), EXTENSION_RAW), &object))
		return err_set(err, EBADMSG, "invalid protobuf");
	buf_puts(&split->piece, "{\"type\":");
	json_quote(&split->piece, type);
	buf_puts(&split->piece, ",\"object\":");
	if (wire_to_json(object, str_is(type, "ERROR") ? SHAPE_STATUS : split->shape, &split->piece, err) < 0)
		return -err->code;
	buf_putc(&split->piece, '}');
	return yield(split, &split->piece, JSON_PIECE_OBJECT, ret, err);
}

/* Takes a whole field, or only the tag and length of the one that holds the list. 0 if more input is needed.
 */
static int take_field(struct wire_split *split, struct pb_field *field, struct err *err)
{
	const struct str start = unread(split);
	struct str rest = start;

	*field = (struct pb_field){ 0 };
	if (!pb_take_varint(&rest, &field->tag) || !pb_take_varint(&rest, &field->value))
		return start.len < HEADER_MAX_BYTES ? 0 : err_set(err, EBADMSG, "invalid protobuf");
	if ((field->tag & 7) != PB_BYTES)
		return err_set(err, EBADMSG, "invalid protobuf");
	if (split->state == IN_LIST || field->tag != TAG_ENVELOPE_RAW) {
		if (field->value > split->piece.limit)
			return too_large(split, err);
		if (field->value > rest.len)
			return 0;
		field->bytes = (struct str){ rest.at, field->value };
	}

	size_t len = start.len - rest.len + field->bytes.len;
	if (split->state == IN_LIST && __builtin_sub_overflow(split->list_left, len, &split->list_left))
		return err_set(err, EBADMSG, "invalid protobuf");
	split->taken += len;
	return 1;
}

static int next_of_list(struct wire_split *split, struct json_piece *ret, struct err *err)
{
	struct pb_field field;
	int rc = 0;

	while ((split->state == IN_ENVELOPE || split->list_left) &&
	       (rc = take_field(split, &field, err)) > 0) {
		if (split->state == IN_ENVELOPE && field.tag == TAG_ENVELOPE_TYPE) {
			buf_puts(&split->list, ",\"kind\":");
			json_quote(&split->list, pb_bytes(field.bytes, TYPE_KIND));
		} else if (split->state == IN_ENVELOPE && field.tag == TAG_ENVELOPE_RAW) {
			split->state = IN_LIST;
			split->list_left = field.value;
		} else if (split->state == IN_LIST && field.tag == TAG_LIST_METADATA) {
			buf_puts(&split->list, ",\"metadata\":");
			if (wire_to_json(field.bytes, SHAPE_LIST_METADATA, &split->list, err) < 0)
				return -err->code;
		} else if (split->state == IN_LIST && field.tag == TAG_LIST_ITEM) {
			return wire_to_json(field.bytes, split->shape, &split->piece, err)
			               ?: yield(split, &split->piece, JSON_PIECE_ITEM, ret, err);
		}
	}
	if (rc < 0 || split->state == IN_ENVELOPE || split->list_left)
		return rc;
	split->state = AFTER_LIST;
	buf_putc(&split->list, '}');
	return yield(split, &split->list, JSON_PIECE_LIST, ret, err);
}

int wire_split_next(struct wire_split *split, struct json_piece *ret, struct err *err)
{
	buf_clear(&split->piece);
	if (split->state == AT_MAGIC && unread(split).len >= WIRE_MAGIC.len) {
		if (memcmp(unread(split).at, WIRE_MAGIC.at, WIRE_MAGIC.len) != 0)
			return err_set(err, EBADMSG, "the answer is not a Kubernetes list");
		split->taken += WIRE_MAGIC.len;
		split->state = IN_ENVELOPE;
	}
	if (split->state == IN_WATCH)
		return next_event(split, ret, err);
	return split->state == IN_ENVELOPE || split->state == IN_LIST ? next_of_list(split, ret, err) : 0;
}
