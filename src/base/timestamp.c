#include "base/timestamp.h"

#include <time.h>

#include "base/mem.h"

const char *timestamp_format(int64_t unix_s, char text[TIMESTAMP_SIZE])
{
	time_t seconds = unix_s;
	struct tm parts;

	if (!gmtime_r(&seconds, &parts) || !strftime(text, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%SZ", &parts))
		text[0] = '\0';
	return text;
}

bool timestamp_parse(struct str text, int64_t *unix_s)
{
	struct tm parts = { 0 };
	char copy[64];

	if (!str_copy(copy, sizeof(copy), text))
		return false;
	const char *rest = strptime(copy, "%Y-%m-%dT%H:%M:%S", &parts);
	if (rest && *rest == '.')
		rest += 1 + strspn(rest + 1, "0123456789");
	if (!rest || strptime(rest, "%z", &parts) != copy + text.len)
		return false;
	long offset_s = parts.tm_gmtoff;
	*unix_s = timegm(&parts) - offset_s;
	return true;
}

bool duration_parse(struct str text, int64_t *ns)
{
	static const struct {
		const char *name;
		int64_t ns;
	} units[] = {
		{ "ns", 1 },       { "us", NS_PER_US },    { "ms", NS_PER_MS },
		{ "s", NS_PER_S }, { "m", 60 * NS_PER_S }, { "h", 3600 * NS_PER_S },
	};
	double total_ns = 0;

	if (str_is(text, "0"))
		text = STR("0s");
	do {
		struct str digits = { text.at, 0 };
		size_t unit = 0;
		double amount;

		while (digits.len < text.len && (text.at[digits.len] == '.' ||
		                                 (text.at[digits.len] >= '0' && text.at[digits.len] <= '9')))
			digits.len++;
		if (!str_to_double(digits, &amount))
			return false;
		text = (struct str){ text.at + digits.len, text.len - digits.len };
		while (unit < ARRAY_LEN(units) && !str_skip(&text, units[unit].name))
			unit++;
		if (unit == ARRAY_LEN(units))
			return false;
		total_ns += amount * (double)units[unit].ns;
	} while (text.len);
	if (total_ns >= 0x1p63)
		return false;
	*ns = (int64_t)(total_ns + 0.5);
	return true;
}
