#include "jobs/settings.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/mem.h"
#include "model/field.h"

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the key has dots */
static struct field find(struct field settings, const char *key)
{
	struct field found = at_key(settings, key);

	for (const char *dot = strchr(key, '.'); dot && !jv_present(found.value);
	     dot = strchr(dot + 1, '.')) {
		struct field outer =
			at_key(settings, reading_text(settings.reading, "%.*s", (int)(dot - key), key));

		if (jv_type(outer.value) == JV_OBJECT)
			found = first_of(find(outer, dot + 1), found);
	}
	return found;
}

struct field setting(struct field settings, const char *format, ...)
{
	char key[256];
	va_list args;

	va_start(args, format);
	vsnprintf(key, sizeof(key), format, args);
	va_end(args);
	return find(settings, arena_strdup(&settings.reading->scratch, key));
}

struct field first_of(struct field one, struct field other)
{
	return jv_present(one.value) ? one : other;
}

static bool is_any_case(struct str text, const char *word)
{
	return text.len == strlen(word) && strncasecmp(text.at, word, text.len) == 0;
}

/* 0 if it is no unit. */
static int64_t unit_of(struct str unit)
{
	static const char letters[] = "kmgtp";
	const char *letter = unit.at[0] ? strchr(letters, tolower((unsigned char)unit.at[0])) : NULL;
	struct str rest = { unit.at + 1, unit.len - 1 };

	if (is_any_case(unit, "b") || is_any_case(unit, "bytes"))
		return 1;
	for (const char *const *ending = CHOICES("", "b", "i", "ib", "ibibytes", "ebibytes");
	     letter && *ending; ending++)
		if (is_any_case(rest, *ending))
			return 1LL << (10 * (letter - letters + 1));
	return 0;
}

bool size_parse(struct str text, int64_t unit_bytes, int64_t *ret_bytes)
{
	struct str number = { (text = str_trim(text)).at, 0 };
	int64_t count;

	while (number.len < text.len && isdigit((unsigned char)text.at[number.len]))
		number.len++;

	struct str unit = str_trim((struct str){ text.at + number.len, text.len - number.len });
	if (unit.len)
		unit_bytes = unit_of(unit);
	return unit_bytes && str_to_int(number, &count) &&
	       !__builtin_mul_overflow(count, unit_bytes, ret_bytes);
}

double setting_number(struct field field, double otherwise)
{
	const char *text = at_scalar(field);
	double number;

	if (text && str_to_double(str_trim(str_of(text)), &number) && number >= 0 && number <= INT32_MAX)
		return number;
	if (text)
		at_fail(field, "\"%.64s\" is not a number from 0 to %d", text, INT32_MAX);
	return otherwise;
}
