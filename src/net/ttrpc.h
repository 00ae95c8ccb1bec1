/*
 * Unary ttrpc calls, as NRI carries them: two byte streams on one socket, one for each side's calls, cut into
 * numbered pieces. No I/O: bytes go in and come out.
 */
#pragma once

#include "base/buf.h"
#include "base/err.h"

enum {
	TTRPC_MESSAGE_MAX_BYTES = 4 << 20, /* the protocol's own limit */
	TTRPC_UNIMPLEMENTED = 12,          /* a status code of gRPC's */
};

enum ttrpc_channel {
	TTRPC_THEIR_CALLS = 1,
	TTRPC_OUR_CALLS = 2,
};

struct ttrpc_message {
	enum ttrpc_channel channel; /* so it is a call, or a reply */
	uint32_t stream;            /* pairs the two */
	struct str service, method; /* of a call */
	uint64_t status;            /* of a reply: 0 is success */
	struct str status_text;
	struct str payload;
};

/* All zeros is the start. */
struct ttrpc_reader {
	unsigned char header[8]; /* of a piece */
	size_t header_len, piece_left;
	enum ttrpc_channel channel;
	struct buf messages[2]; /* what has come of each channel's next */
	struct buf *whole;      /* the one that was last handed out, or NULL */
};

/*
 * Takes bytes off `input` until a message is whole, and returns 1; or all of them, and returns 0. The message
 * is good until the next call. After a failure the reader can only be cleared.
 */
int ttrpc_read(struct ttrpc_reader *reader, struct str *input, struct ttrpc_message *out, struct err *err);
void ttrpc_reader_clear(struct ttrpc_reader *reader);

/* Appends a call of ours, or our reply to one of theirs. */
void ttrpc_write(struct buf *out, const struct ttrpc_message *message);
