#include "advice/words.h"

#include <inttypes.h>

#include "base/buf.h"
#include "capacity/summary.h"

enum {
	LINE_MAX_BYTES = 4096
};

__attribute__((format(printf, 3, 0))) static void add_line(struct advice_sheet *sheet, const char *indent,
                                                           const char *format, va_list args)
{
	char text[LINE_MAX_BYTES];

	vsnprintf(text, sizeof(text), format, args);
	*ARENA_PUSH(sheet->arena, sheet->lines->items, sheet->lines->count) =
		arena_printf(sheet->arena, "%s%s", indent, text);
}

void sheet_line(struct advice_sheet *sheet, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_line(sheet, "", format, args);
	va_end(args);
}

void sheet_item(struct advice_sheet *sheet, size_t index, size_t count, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (index < SHEET_LISTED_MAX)
		add_line(sheet, "  ", format, args);
	else if (index == SHEET_LISTED_MAX)
		sheet_line(sheet, "  and %zu more", count - index);
	va_end(args);
}

const char *counted(struct arena *arena, int64_t count, const char *noun)
{
	return arena_printf(arena, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *joined(struct arena *arena, const struct strings *parts)
{
	AUTO_BUF struct buf text = BUF(LINE_MAX_BYTES);

	for (size_t i = 0; i < parts->count; i++)
		buf_printf(&text, "%s%s", i ? ", " : "", parts->items[i]);
	return arena_strdup(arena, buf_cstr(&text));
}

const char *resource_text(struct arena *arena, const char *resource, __int128 amount)
{
	int64_t value = (int64_t)MIN(amount, INT64_MAX);
	bool bytes = summary_quantity(resource, 0).style == QUANTITY_BINARY ||
	             str_ends(str_of(resource), "-memory");
	char text[QUANTITY_TEXT_SIZE];

	if (bytes && value > 0)
		return arena_strdup(arena, bytes_format(value, text));
	if (strcmp(resource, "cpu") == 0)
		return arena_printf(arena, "%.15g", (double)value / 1000);
	return arena_printf(arena, "%" PRId64, value);
}

json_t *amount_json(const char *resource, __int128 amount)
{
	char text[QUANTITY_TEXT_SIZE];

	return json_string(quantity_format(summary_quantity(resource, amount), text));
}

json_t *cause_json(const struct fit_limit *cause)
{
	return json_pack("{ss so so}", "reason", fit_reason_name(cause->reason), "resource",
	                 fit_text_json(cause->resource), "detail", fit_text_json(cause->detail));
}

json_t *pod_json(const char *key)
{
	const char *slash = strchr(key, '/');
	json_t *json = json_object();
	AUTO_FREE char *namespace = slash ? str_dup((struct str){ key, (size_t)(slash - key) }) : NULL;

	json_object_set_new_nocheck(json, "namespace", fit_text_json(namespace));
	json_object_set_new_nocheck(json, "name", fit_text_json(slash ? slash + 1 : NULL));
	return json;
}

const char *pod_text(const char *key)
{
	return *key ? key : "a pod that the what-if put there";
}
