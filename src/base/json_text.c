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
