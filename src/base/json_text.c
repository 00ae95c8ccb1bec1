#include "base/json_text.h"

#include "base/mem.h"
#include "base/unicode.h"

json_t *json_text(const char *text)
{
	json_t *string = json_string(text);

	if (string)
		return string;
	AUTO_FREE char *copy = xstrdup(text);
	for (char *c = copy; *c; c++)
		if ((unsigned char)*c >= 0x80)
			*c = '?';
	return json_string(copy);
}

bool json_print(struct buf *out, const json_t *value, size_t flags)
{
	AUTO_FREE char *text = json_dumps(value, flags);

	return text && buf_add_escaped(out, str_of(text));
}

bool json_quote(struct buf *out, struct str text)
{
	size_t copied = 0;

	buf_putc(out, '"');
	for (size_t at = 0; at < text.len; at++) {
		unsigned char c = (unsigned char)text.at[at];
		char character[5];
		uint32_t code;

		if (c >= ' ' && c < 0x80 && c != '"' && c != '\\')
			continue;
		str_copy(character, sizeof(character), (struct str){ text.at + at, text.len - at });
		size_t len = utf8_next(character, &code);
		if (len > 1) {
			at += len - 1;
			continue;
		}
		buf_add(out, text.at + copied, at - copied);
		copied = at + 1;
		if (c == '"' || c == '\\' || c == '\n')
			buf_add(out, (char[]){ '\\', c == '\n' ? 'n' : (char)c }, 2);
		else
			buf_printf(out, "\\u%04x", len ? c : 0xfffd);
	}
	if (copied < text.len)
		buf_add(out, text.at + copied, text.len - copied);
	return buf_putc(out, '"');
}
