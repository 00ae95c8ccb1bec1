/* Scalars as kubectl types them: YAML 1.1 without its dates and base-60 numbers. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/yaml_tree.h"

#define DIGITS "0123456789"
/* Longer runs of digits are text to us; no double needs as many. */
#define MAX_NUMBER_BYTES 400

static const struct {
	const char *spellings;
	enum yaml_type type;
	const char *literal;
} words[] = {
	{ " ~ null Null NULL ", YAML_NULL, "null" },
	{ " true True TRUE y Y yes Yes YES on On ON ", YAML_BOOL, "true" },
	{ " false False FALSE n N no No NO off Off OFF ", YAML_BOOL, "false" },
	{ " .nan .NaN .NAN .inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF ", YAML_NOT_FINITE, "" },
};

static enum yaml_type resolve_word(const char *text, size_t len, char *literal)
{
	char padded[8] = " ";
	if (len > sizeof(padded) - 3 || memchr(text, ' ', len))
		return YAML_STRING;
	memcpy(padded + 1, text, len);
	padded[len + 1] = ' ';
	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (strstr(words[i].spellings, padded)) {
			snprintf(literal, YAML_LITERAL_SIZE, "%s", words[i].literal);
			return words[i].type;
		}
	}
	return YAML_STRING;
}

void yaml_format_real(double value, char literal[YAML_LITERAL_SIZE])
{
	if (fabs(value) < 0x1p63 && value == (double)(int64_t)value) {
		snprintf(literal, YAML_LITERAL_SIZE, "%" PRId64, (int64_t)value);
		return;
	}
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(literal, YAML_LITERAL_SIZE, "%.*e", digits - 1, value);
		if (strtod(literal, NULL) != value)
			continue;
		/* Without an exponent, a huge number would read back as an integer too large. */
		if (fabs(value) < 0x1p63)
			snprintf(literal, YAML_LITERAL_SIZE, "%.*g", digits, value);
		return;
	}
}

static bool resolve_integer(const char *text, char *literal)
{
	bool negative = *text == '-';
	text += *text == '-' || *text == '+';
	int base = *text == '0' ? 8 : 10;
	if (*text == '0' && text[1] && strchr("xXoObB", text[1])) {
		char letter = (char)(text[1] | 0x20);
		base = letter == 'x' ? 16 : letter == 'o' ? 8 : 2;
		text += 2;
	}
	if (!*text || text[strspn(text, DIGITS "abcdefABCDEF")])
		return false;
	char *end;
	errno = 0;
	unsigned long long value = strtoull(text, &end, base);
	if (errno || *end || (negative && value > 1ULL << 63))
		return false;
	if (!negative && value > INT64_MAX)
		yaml_format_real((double)value, literal);
	else
		snprintf(literal, YAML_LITERAL_SIZE, "%s%llu", negative && value ? "-" : "", value);
	return true;
}

static enum yaml_type resolve_number(const char *text, size_t len, char *literal)
{
	char number[MAX_NUMBER_BYTES + 1];
	size_t used = 0;
	if (len > MAX_NUMBER_BYTES)
		return YAML_STRING;
	for (size_t i = 0; i < len; i++)
		if (text[i] != '_' || text[0] == '.')
			number[used++] = text[i];
	number[used] = '\0';
	if (resolve_integer(number, literal))
		return YAML_INT;
	if (number[strspn(number, DIGITS "+-.eE")])
		return YAML_STRING;
	char *end;
	double value = strtod(number, &end);
	if (end == number || *end || !isfinite(value))
		return YAML_STRING;
	yaml_format_real(value, literal);
	return YAML_REAL;
}

enum yaml_type yaml_resolve(const char *text, size_t len, char literal[YAML_LITERAL_SIZE])
{
	if (len == 0)
		return resolve_word("~", 1, literal);
	if (!strchr(DIGITS "+-.~nNtTyYoOfF", text[0]) || memchr(text, '\0', len))
		return YAML_STRING;
	enum yaml_type type = resolve_word(text, len, literal);
	if (type == YAML_STRING && strchr(DIGITS "+-.", text[0]))
		return resolve_number(text, len, literal);
	return type;
}
