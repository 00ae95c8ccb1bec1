#include "base/unicode.h"

#include <errno.h>
#include <iconv.h>

#include "base/mem.h"

struct decoder {
	iconv_t iconv;
	FILE *rest;
	struct str unread; /* of the start, and later of `raw` */
	char raw[8192];
};

bool is_utf16(struct str start)
{
	return str_starts(start, "\xff\xfe") || str_starts(start, "\xfe\xff");
}

/* False at the end. Half a character is kept. */
static bool refill(struct decoder *decoder)
{
	size_t kept = decoder->unread.len;

	memmove(decoder->raw, decoder->unread.at, kept);
	size_t got =
		decoder->rest ? fread(decoder->raw + kept, 1, sizeof(decoder->raw) - kept, decoder->rest) : 0;
	decoder->unread = (struct str){ decoder->raw, kept + got };
	return got > 0;
}

static ssize_t decode(void *cookie, char *to, size_t size)
{
	struct decoder *decoder = cookie;
	size_t room = size;

	do {
		bool wrong = iconv(decoder->iconv, (char **)&decoder->unread.at, &decoder->unread.len, &to,
		                   &room) == (size_t)-1 &&
		             errno != EINVAL;

		if (room < size)
			return (ssize_t)(size - room);
		if (wrong)
			return -1;
	} while (refill(decoder));
	if (decoder->rest && ferror(decoder->rest))
		return -1;
	errno = EILSEQ;
	return decoder->unread.len ? -1 : 0;
}

static int close_decoder(void *cookie)
{
	struct decoder *decoder = cookie;

	iconv_close(decoder->iconv);
	free(decoder);
	return 0;
}

FILE *utf16_open(struct str start, FILE *rest)
{
	iconv_t opened = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)opened == -1)
		return NULL;
	struct decoder *decoder = xcalloc(1, sizeof(*decoder));
	*decoder = (struct decoder){ opened, rest, start };
	FILE *in =
		fopencookie(decoder, "r", (cookie_io_functions_t){ .read = decode, .close = close_decoder });
	if (!in)
		close_decoder(decoder);
	return in;
}

size_t utf8_next(const char *text, uint32_t *ret_code)
{
	const unsigned char *c = (const unsigned char *)text;

	*ret_code = c[0];
	if (c[0] < 0x80)
		return 1;
	if (c[0] < 0xc2 || c[0] > 0xf4)
		return 0;

	size_t len = c[0] < 0xe0 ? 2 : c[0] < 0xf0 ? 3 : 4;
	unsigned char low = c[0] == 0xe0 ? 0xa0 : c[0] == 0xf0 ? 0x90 : 0x80;
	unsigned char high = c[0] == 0xed ? 0x9f : c[0] == 0xf4 ? 0x8f : 0xbf;
	uint32_t code = c[0] & 0x7f >> len;
	for (size_t i = 1; i < len; i++, low = 0x80, high = 0xbf) {
		if (c[i] < low || c[i] > high)
			return 0;
		code = code << 6 | (c[i] & 0x3f);
	}
	*ret_code = code;
	return len;
}

bool unicode_steers(uint32_t code)
{
	return code < ' ' || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

const char *unicode_odd_space(uint32_t code)
{
	if (code == 0xa0 || code == 0x2007 || code == 0x202f)
		return "a no-break space";
	if ((code >= 0x2000 && code <= 0x200a) || code == 0x205f || code == 0x3000)
		return "a typographic space";
	return code == 0x200b || code == 0x2060 || code == 0xfeff ? "a zero-width space" : NULL;
}

bool buf_add_escaped(struct buf *out, struct str terminated)
{
	const char *copied = terminated.at, *end = terminated.at + terminated.len;

	for (const char *at = copied; at < end;) {
		uint32_t code;
		size_t len = utf8_next(at, &code) ?: 1;

		if (code != '\n' && unicode_steers(code)) {
			buf_add(out, copied, (size_t)(at - copied));
			buf_printf(out, "\\u%04X", code);
			copied = at + len;
		}
		at += len;
	}
	return buf_add(out, copied, (size_t)(end - copied));
}
