#include "base/timestamp.h"

#include <time.h>

#include "base/mem.h"

#define DAYS_TO_2000 10957

const char *timestamp_format(int64_t unix_s, char text[TIMESTAMP_SIZE])
{
	time_t seconds = unix_s;
	struct tm parts;

	if (!gmtime_r(&seconds, &parts) || !strftime(text, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%SZ", &parts))
		text[0] = '\0';
	return text;
}

static int two_digits(const char *at)
{
	return (at[0] - '0') * 10 + (at[1] - '0');
}

/* The form that Kubernetes writes, for every pod: strptime() and timegm() take ten times as long. */
static bool parse_utc(struct str text, int64_t *unix_s)
{
	static const char form[] = "2000-00-00T00:00:00Z";
	static const int days_before[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334 };

	if (text.len != strlen(form) || text.at[1] != '0')
		return false;
	for (size_t i = 0; i < strlen(form); i++)
		if (form[i] == '0' ? text.at[i] < '0' || text.at[i] > '9' : text.at[i] != form[i])
			return false;

	int year = two_digits(text.at + 2), month = two_digits(text.at + 5), day = two_digits(text.at + 8);
	int hour = two_digits(text.at + 11), minute = two_digits(text.at + 14),
	    second = two_digits(text.at + 17);
	if (month < 1 || month > 12 || day < 1 || day > 31 || hour > 23 || minute > 59 || second > 59)
		return false;
	/* In this century every fourth year has a leap day. */
	int64_t days =
		DAYS_TO_2000 + year * 365 + (year + 3 + (month > 2)) / 4 + days_before[month - 1] + day - 1;
	*unix_s = ((days * 24 + hour) * 60 + minute) * 60 + second;
	return true;
}

bool timestamp_parse(struct str text, int64_t *unix_s)
{
	struct tm parts = { 0 };
	char copy[64];

	if (parse_utc(text, unix_s))
		return true;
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
