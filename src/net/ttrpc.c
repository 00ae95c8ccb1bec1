#include "net/ttrpc.h"

#include <arpa/inet.h>

#include "base/mem.h"
#include "base/protobuf.h"

enum {
	HEADER_BYTES = 10,      /* of a message: length, stream, type and flags */
	PIECE_MAX_BYTES = 4096, /* of ours: the runtime fails on one that is larger than its read buffer */
	TYPE_CALL = 1,
	TYPE_REPLY = 2,
};

/* The numbers of the fields. */
enum {
	CALL_SERVICE = 1,
	CALL_METHOD = 2,
	CALL_PAYLOAD = 3,
	REPLY_STATUS = 1,
	REPLY_PAYLOAD = 2,
	STATUS_CODE = 1,
	STATUS_TEXT = 2,
};

static uint32_t word_at(const void *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return ntohl(word);
}

static struct str take(struct str *input, size_t most)
{
	struct str taken = { input->at, MIN(most, input->len) };

	*input = (struct str){ input->at + taken.len, input->len - taken.len };
	return taken;
}

static int read_piece_header(struct ttrpc_reader *reader, struct str *input, struct err *err)
{
	struct str part = take(input, sizeof(reader->header) - reader->header_len);

	memcpy(reader->header + reader->header_len, part.at, part.len);
	reader->header_len = (reader->header_len + part.len) % sizeof(reader->header);
	if (reader->header_len)
		return 0;
	uint32_t channel = word_at(reader->header);
	if (channel != TTRPC_THEIR_CALLS && channel != TTRPC_OUR_CALLS)
		return err_set(err, EPROTO, "data for connection %u, which NRI does not have", channel);
	reader->channel = channel;
	reader->piece_left = word_at(reader->header + 4);
	return 0;
}

static int decode(enum ttrpc_channel channel, struct str frame, struct ttrpc_message *out, struct err *err)
{
	struct str header = take(&frame, HEADER_BYTES);
	bool is_call = channel == TTRPC_THEIR_CALLS;

	if (header.at[8] != (is_call ? TYPE_CALL : TYPE_REPLY))
		return err_set(err, EPROTO, "a message of type %d on connection %d", header.at[8], channel);
	if (!pb_is_message(frame))
		return err_set(err, EPROTO, "a message that is not protobuf");
	*out = (struct ttrpc_message){ channel, word_at(header.at + 4) };
	out->payload = pb_bytes(frame, is_call ? CALL_PAYLOAD : REPLY_PAYLOAD);
	if (is_call) {
		out->service = pb_bytes(frame, CALL_SERVICE);
		out->method = pb_bytes(frame, CALL_METHOD);
	} else {
		out->status = pb_uint(pb_bytes(frame, REPLY_STATUS), STATUS_CODE);
		out->status_text = pb_bytes(pb_bytes(frame, REPLY_STATUS), STATUS_TEXT);
	}
	return 1;
}

/* As far as that is known yet. */
static size_t bytes_missing(const struct buf *message)
{
	return HEADER_BYTES + (message->len < HEADER_BYTES ? 0 : (size_t)word_at(message->at)) - message->len;
}

int ttrpc_read(struct ttrpc_reader *reader, struct str *input, struct ttrpc_message *out, struct err *err)
{
	if (reader->whole)
		buf_free(TAKE(reader->whole));
	while (input->len) {
		if (!reader->piece_left) {
			if (read_piece_header(reader, input, err) < 0)
				return -EPROTO;
			continue;
		}
		struct buf *message = &reader->messages[reader->channel - 1];
		struct str part = take(input, MIN(reader->piece_left, bytes_missing(message)));

		message->limit = HEADER_BYTES + TTRPC_MESSAGE_MAX_BYTES;
		reader->piece_left -= part.len;
		buf_add(message, part.at, part.len);
		if (message->len == HEADER_BYTES && !buf_reserve(message, bytes_missing(message)))
			return err_set(err, EMSGSIZE, "a message of %zu bytes, where ttrpc allows %d",
			               bytes_missing(message), TTRPC_MESSAGE_MAX_BYTES);
		if (!bytes_missing(message)) {
			reader->whole = message;
			return decode(reader->channel, buf_str(message), out, err);
		}
	}
	return 0;
}

void ttrpc_reader_clear(struct ttrpc_reader *reader)
{
	for (size_t i = 0; i < ARRAY_LEN(reader->messages); i++)
		buf_free(&reader->messages[i]);
	*reader = (struct ttrpc_reader){ 0 };
}

static void put_words(struct buf *out, uint32_t first, uint32_t second)
{
	const uint32_t words[] = { htonl(first), htonl(second) };

	buf_add(out, words, sizeof(words));
}

void ttrpc_write(struct buf *out, const struct ttrpc_message *message)
{
	AUTO_BUF struct buf body = BUF(TTRPC_MESSAGE_MAX_BYTES);
	AUTO_BUF struct buf frame = BUF(HEADER_BYTES + TTRPC_MESSAGE_MAX_BYTES);
	bool is_call = message->channel == TTRPC_OUR_CALLS;

	if (is_call) {
		pb_put_bytes(&body, CALL_SERVICE, message->service);
		pb_put_bytes(&body, CALL_METHOD, message->method);
	} else {
		pb_put_uint(&body, STATUS_CODE, message->status);
		pb_nest(&body, 0, REPLY_STATUS);
	}
	pb_put_bytes(&body, is_call ? CALL_PAYLOAD : REPLY_PAYLOAD, message->payload);
	put_words(&frame, body.len, message->stream);
	buf_add(&frame, (const char[]){ is_call ? TYPE_CALL : TYPE_REPLY, 0 }, 2);
	buf_add(&frame, body.at, body.len);
	out->overflowed |= body.overflowed;
	for (struct str rest = buf_str(&frame); rest.len;) {
		struct str piece = take(&rest, PIECE_MAX_BYTES);

		put_words(out, message->channel, piece.len);
		buf_add(out, piece.at, piece.len);
	}
}
