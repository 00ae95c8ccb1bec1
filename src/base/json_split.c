#include "base/json_split.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/buf.h"
#include "base/mem.h"
#include "base/unicode.h"

enum {
	BLOCK = 64, /* bytes examined at once: one for each bit of a mask */
	LANES = 16,
};

enum state {
	AT_TOP,
	IN_OBJECT,    /* a top-level object, outside its "items" */
	AT_FIRST,     /* after the [ of a list */
	AT_ITEM,      /* after a comma */
	AT_SEPARATOR, /* after an item */
	IN_ITEM,
};

struct json_split {
	enum json_split_mode mode;
	size_t max_bytes;

	char *data; /* cap bytes, and padding */
	size_t len, cap;
	size_t start;   /* of the current piece; what precedes it may be dropped */
	size_t at;      /* how far the scan has come */
	size_t counted; /* how far lines have been counted */
	uint64_t lines;

	enum state state;
	size_t depth;
	bool in_string, escaped;
	bool bare_array;
	struct buf fields; /* the list's own text so far; empty outside a list */
};

/* Bit i is about byte i of a block. */
struct masks {
	uint64_t quotes, backslashes, opens, closes;
};

typedef unsigned char lanes __attribute__((vector_size(LANES)));

static inline lanes load_lanes(const char *bytes)
{
	lanes loaded;

	memcpy(&loaded, bytes, sizeof(loaded));
	return loaded;
}

static inline uint64_t lanes_equal(lanes bytes, unsigned char wanted)
{
#ifdef __SSE2__
	return (uint32_t)_mm_movemask_epi8((__m128i)(bytes == wanted));
#else
	/* Each lane keeps a bit of its own, and the product sums eight lanes in its top byte. */
	const lanes bits = { 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128 };
	const uint64_t ones = 0x0101010101010101;
	lanes hits = (lanes)(bytes == wanted) & bits;
	uint64_t halves[2];

	memcpy(halves, &hits, sizeof(halves));
	return (halves[0] * ones >> 56) | (halves[1] * ones >> 56 << 8);
#endif
}

static inline struct masks classify(const char *block)
{
	struct masks masks = { 0 };

#pragma GCC unroll 4
	for (int i = 0; i < BLOCK; i += LANES) {
		lanes bytes = load_lanes(block + i);
		lanes folded = bytes | ('[' ^ '{'); /* square and curly brackets differ in one bit */

		masks.quotes |= lanes_equal(bytes, '"') << i;
		masks.backslashes |= lanes_equal(bytes, '\\') << i;
		masks.opens |= lanes_equal(folded, '{') << i;
		masks.closes |= lanes_equal(folded, '}') << i;
	}
	return masks;
}

/* The bytes that a backslash escapes. `carry` says whether the first one is, and then the
 * one after `last`. */
static inline uint64_t escaped_bytes(uint64_t backslashes, uint64_t last, bool *carry)
{
	uint64_t escaped = *carry;

	*carry = false;
	for (backslashes &= ~escaped; backslashes;) {
		uint64_t first = backslashes & -backslashes;

		*carry = first == last;
		escaped |= first << 1;
		backslashes &= ~(first | first << 1);
	}
	return escaped;
}

/* Sets each bit that has an odd number of set bits at or below it. */
static inline uint64_t running_parity(uint64_t bits)
{
#pragma GCC unroll 6
	for (int shift = 1; shift < BLOCK; shift *= 2)
		bits ^= bits << shift;
	return bits;
}

/* Goes past the first bracket that closes the piece or, if `fields`, that opens or closes one of its own
 * fields. False if the input ran out first. */
static bool scan(struct json_split *split, bool fields)
{
	const size_t floor = fields ? 2 : 0;
	size_t depth = split->depth;

	for (size_t at = split->at; at < split->len; at += BLOCK) {
		uint64_t last = UINT64_C(1) << (MIN(split->len - at, BLOCK) - 1);
		uint64_t valid = last | (last - 1);
		struct masks masks = classify(split->data + at);
		uint64_t escaped = escaped_bytes(masks.backslashes & valid, last, &split->escaped);
		uint64_t strings = running_parity(masks.quotes & ~escaped) ^ -(uint64_t)split->in_string;

		for (uint64_t left = (masks.opens | masks.closes) & ~strings & valid; left;
		     left &= left - 1) {
			int bit = __builtin_ctzll(left);

			depth += (masks.opens >> bit & 1) * 2 - 1;
			if (depth <= floor) {
				split->at = at + bit + 1;
				split->depth = depth;
				split->in_string = split->escaped = false;
				return true;
			}
		}
		split->in_string = strings & last;
	}
	split->at = split->len;
	split->depth = depth;
	return false;
}

static uint64_t count_lines(const char *text, size_t len)
{
	uint64_t lines = 0;
	size_t at = 0;

	while (len - at >= LANES) {
		size_t run = MIN((len - at) / LANES, UINT8_MAX); /* so that no lane overflows */
		lanes counts = { 0 };

#pragma GCC unroll 8
		for (size_t i = 0; i < run; i++, at += LANES)
			counts -= (lanes)(load_lanes(text + at) == '\n');
		for (int i = 0; i < LANES; i++)
			lines += counts[i];
	}
	for (; at < len; at++)
		lines += text[at] == '\n';
	return lines;
}

static bool is_space(char c)
{
	return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static bool chop_token(struct str *text, const char *token)
{
	while (text->len && is_space(text->at[text->len - 1]))
		text->len--;
	return str_chop(text, token);
}

static bool opens_items(struct str text)
{
	return chop_token(&text, "[") && chop_token(&text, ":") && chop_token(&text, "\"items\"") &&
	       (chop_token(&text, ",") || chop_token(&text, "{"));
}

static struct str scanned(const struct json_split *split)
{
	return (struct str){ split->data + split->start, split->at - split->start };
}

static int yield(struct json_piece *ret, enum json_piece_type type, struct str text)
{
	*ret = (struct json_piece){ type, text.at, text.len };
	return 1;
}

/* Adds to the list's own fields, and yields them with an `ending` that is not kept. */
static int yield_fields(struct json_split *split, enum json_piece_type type, struct str text,
                        const char *ending, struct json_piece *ret)
{
	static const char padding[JSON_SPLIT_PADDING];
	struct buf *fields = &split->fields;

	buf_add(fields, text.at, text.len);
	size_t kept = fields->len;
	buf_puts(fields, ending);
	buf_add(fields, padding, sizeof(padding));
	yield(ret, type, (struct str){ fields->at, fields->len - sizeof(padding) });
	fields->len = type == JSON_PIECE_HEAD ? kept : 0;
	split->state = type == JSON_PIECE_HEAD ? AT_FIRST : AT_TOP;
	return 1;
}

static int check_size(const struct json_split *split, struct err *err)
{
	size_t bytes = scanned(split).len + (split->state == IN_OBJECT ? split->fields.len : 0);

	if (bytes > split->max_bytes)
		return err_set(err, E2BIG, "an object is larger than the limit of %zu bytes",
		               split->max_bytes);
	return 0;
}

/* The steps return what json_split_next does, with 0 also for "go on". */
static int step_item(struct json_split *split, struct json_piece *ret, struct err *err)
{
	bool whole = scan(split, false);

	if (check_size(split, err) < 0)
		return -E2BIG;
	if (!whole)
		return 0;
	split->state = AT_SEPARATOR;
	return yield(ret, JSON_PIECE_ITEM, scanned(split));
}

static int step_object(struct json_split *split, struct json_piece *ret, struct err *err)
{
	bool stopped = scan(split, split->mode == JSON_SPLIT_LISTS);

	if (check_size(split, err) < 0)
		return -E2BIG;
	if (!stopped)
		return 0;
	if (split->depth == 0 && split->fields.len)
		return yield_fields(split, JSON_PIECE_LIST, scanned(split), "", ret);
	if (split->depth == 0) {
		split->state = AT_TOP;
		return yield(ret, JSON_PIECE_OBJECT, scanned(split));
	}
	if (split->depth != 2 || !opens_items(scanned(split)))
		return 0;
	if (split->fields.len)
		return err_set(err, EINVAL, "invalid JSON: a list has \"items\" twice");
	return yield_fields(split, JSON_PIECE_HEAD, scanned(split), "]}", ret);
}

static int enter(struct json_split *split, enum state state)
{
	split->state = state;
	split->depth = 1;
	return 0;
}

static int step_between(struct json_split *split, struct json_piece *ret, struct err *err)
{
	enum state state = split->state;

	split->start = split->at;
	char c = split->data[split->at++];
	/* Files that were joined have byte order marks, or lines of "---", between them. */
	if (is_space(c) ||
	    (state == AT_TOP && split->mode == JSON_SPLIT_LISTS && c && strchr(BYTE_ORDER_MARK "-", c)))
		return 0;
	if (c == '{' && state != AT_SEPARATOR)
		return enter(split, state == AT_TOP ? IN_OBJECT : IN_ITEM);
	if (c == ',' && state == AT_SEPARATOR)
		return enter(split, AT_ITEM);
	if (c == '[' && state == AT_TOP && split->mode == JSON_SPLIT_LISTS) {
		split->bare_array = true;
		return yield_fields(split, JSON_PIECE_HEAD, STR("{\"items\":["), "]}", ret);
	}
	if (c == ']' && (state == AT_FIRST || state == AT_SEPARATOR)) {
		if (!split->bare_array)
			return enter(split, IN_OBJECT);
		split->bare_array = false;
		return yield_fields(split, JSON_PIECE_LIST, STR("]"), "}", ret);
	}
	split->at--; /* so that asking again fails again */
	return err_set(err, EINVAL, "invalid JSON: expected %s",
	               state == AT_SEPARATOR ? "',' or ']' after an item" : "an object");
}

int json_split_next(struct json_split *split, struct json_piece *ret, struct err *err)
{
	int rc = 0;

	while (rc == 0 && split->at < split->len) {
		if (split->state == IN_ITEM)
			rc = step_item(split, ret, err);
		else if (split->state == IN_OBJECT)
			rc = step_object(split, ret, err);
		else
			rc = step_between(split, ret, err);
	}
	return rc;
}

int json_split_finish(const struct json_split *split, struct err *err)
{
	if (split->state == AT_TOP)
		return 0;
	return err_set(err, EINVAL, "truncated: the JSON ends inside %s",
	               split->fields.len ? "a list" : "an object");
}

char *json_split_space(struct json_split *split, size_t len)
{
	if (split->start) {
		json_split_line(split);
		split->len -= split->start;
		split->at -= split->start;
		memmove(split->data, split->data + split->start, split->len);
		split->start = split->counted = 0;
	}
	if (!split->data || split->cap - split->len < len) {
		split->cap = split->len * 2 + len;
		split->data = xrealloc(split->data, split->cap + MAX(BLOCK, JSON_SPLIT_PADDING), 1);
	}
	return split->data + split->len;
}

void json_split_commit(struct json_split *split, size_t len)
{
	split->len += len;
	memset(split->data + split->len, 0, MAX(BLOCK, JSON_SPLIT_PADDING));
}

void json_split_feed(struct json_split *split, const void *data, size_t len)
{
	if (!len)
		return;
	memcpy(json_split_space(split, len), data, len);
	json_split_commit(split, len);
}

uint64_t json_split_line(struct json_split *split)
{
	if (split->start > split->counted)
		split->lines += count_lines(split->data + split->counted, split->start - split->counted);
	split->counted = split->start;
	return split->lines + 1;
}

struct json_split *json_split_new(enum json_split_mode mode, size_t max_bytes)
{
	struct json_split *split = xcalloc(1, sizeof(*split));

	split->mode = mode;
	split->max_bytes = max_bytes;
	split->fields = BUF(PTRDIFF_MAX); /* check_size bounds it */
	return split;
}

void json_split_free(struct json_split *split)
{
	if (!split)
		return;
	free(split->data);
	buf_free(&split->fields);
	free(split);
}
