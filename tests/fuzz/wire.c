/* The API server's protobuf. */
#include "base/jv.h"
#include "fuzz.h"
#include "kube/wire_split.h"

/* Returns how it ended. */
static int split_in_steps(struct str input, enum shape shape, bool watching, size_t step, struct buf *pieces)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct wire_split *split = wire_split_new(shape, watching, 1 << 16);
	struct json_piece piece;
	struct jv value;
	struct err err;
	int rc = 0;

	for (size_t at = 0; at < input.len && rc == 0; at += step) {
		wire_split_feed(split, (struct str){ input.at + at, MIN(step, input.len - at) });
		while ((rc = wire_split_next(split, &piece, &err)) > 0) {
			REQUIRE(jv_parse_padded(parser, (struct str){ piece.text, piece.len }, &value,
			                        &err) == 0);
			buf_add(pieces, piece.text, piece.len);
		}
	}
	wire_split_free(split);
	return rc;
}

/* Every piece is JSON, and none depends on where the network cut the stream. */
FUZZ_TARGET(wire)
{
	const enum shape shapes[] = { SHAPE_POD, SHAPE_NODE };

	for (size_t i = 0; i < 2 * ARRAY_LEN(shapes); i++) {
		AUTO_BUF struct buf at_once = BUF(64 << 20);
		AUTO_BUF struct buf in_steps = BUF(64 << 20);

		REQUIRE(split_in_steps(input, shapes[i / 2], i % 2, input.len, &at_once) ==
		        split_in_steps(input, shapes[i / 2], i % 2, input.len % 70 + 1, &in_steps));
		REQUIRE(str_equal(buf_str(&at_once), buf_str(&in_steps)));
	}
}
