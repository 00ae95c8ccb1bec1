#include "model/quantity.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/mem.h"

#define NANO INT64_C(1000000000)
#define NANO_MAX ((__int128)INT64_MAX * NANO)

enum {
	DIGITS_MAX = 64,   /* in the text of one quantity */
	CARRY_DIGITS = 19, /* that multiplying by 2^60 can add */
	USUAL_DIGITS = 9,  /* which times 2^30 have room in 64 bits */
};

static const char *const decimal_suffixes[] = { "n", "u", "m", "", "k", "M", "G", "T", "P", "E" };
static const char *const binary_suffixes[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei" };

/* digits * 10^exponent * 2^shift; the most significant digit comes first. */
struct number {
	uint8_t digits[CARRY_DIGITS + DIGITS_MAX];
	int len, exponent, shift;
};

static bool take_digits(struct str *text, struct number *n)
{
	bool fraction = false;

	for (; text->len; text->at++, text->len--) {
		char c = text->at[0];
		if (c == '.' && !fraction) {
			fraction = true;
			continue;
		}
		if (c < '0' || c > '9')
			break;
		n->digits[n->len++] = (uint8_t)(c - '0');
		n->exponent -= fraction;
	}
	return n->len > CARRY_DIGITS;
}

static bool take_suffix(struct str suffix, struct number *n, enum quantity_style *style)
{
	int64_t exponent;

	*style = QUANTITY_BINARY;
	for (int i = 1; suffix.len == 2 && i < (int)ARRAY_LEN(binary_suffixes); i++) {
		if (suffix.at[0] == binary_suffixes[i][0] && suffix.at[1] == 'i') {
			n->shift = 10 * i;
			return true;
		}
	}
	*style = QUANTITY_DECIMAL;
	for (int i = 0; suffix.len == 1 && i < (int)ARRAY_LEN(decimal_suffixes); i++) {
		if (suffix.at[0] && suffix.at[0] == decimal_suffixes[i][0]) {
			n->exponent += 3 * i - 9;
			return true;
		}
	}
	if (!suffix.len)
		return true;
	*style = QUANTITY_EXPONENT;
	if (!(str_skip(&suffix, "e") || str_skip(&suffix, "E")) || !str_to_int(suffix, &exponent))
		return false;
	n->exponent += (int)CLAMP(exponent, -1000, 1000);
	return true;
}

static __int128 to_nano(struct number *n)
{
	int whole = n->len + n->exponent + 9; /* digits before the point, counting in nanos */
	int first = CARRY_DIGITS;
	uint64_t carry = 0;
	__int128 nano = 0;

	for (int i = n->len - 1; n->shift && (i >= CARRY_DIGITS || carry); first = i--) {
		carry += (uint64_t)n->digits[i] << n->shift;
		n->digits[i] = carry % 10;
		carry /= 10;
	}
	for (int i = first; i < whole && nano < NANO_MAX; i++)
		nano = nano * 10 + (i < n->len ? n->digits[i] : 0);
	for (int i = MAX(whole, first); i < n->len; i++)
		if (n->digits[i])
			return MIN(nano + 1, NANO_MAX);
	return MIN(nano, NANO_MAX);
}

/* Nearly every quantity in a cluster is a short whole number, bare or in m, Ki, Mi or Gi. */
static bool parse_usual(struct str text, struct quantity *out)
{
	size_t digits = 0;
	int64_t number = 0;

	while (digits < MIN(text.len, (size_t)USUAL_DIGITS) && text.at[digits] >= '0' &&
	       text.at[digits] <= '9')
		number = number * 10 + (text.at[digits++] - '0');

	struct str suffix = { text.at + digits, text.len - digits };
	int shift = str_is(suffix, "Ki") ? 10 : str_is(suffix, "Mi") ? 20 : str_is(suffix, "Gi") ? 30 : 0;
	bool milli = str_is(suffix, "m");
	if (!digits || (suffix.len && !shift && !milli))
		return false;
	*out = (struct quantity){ (__int128)(number << shift) * (milli ? NANO / 1000 : NANO),
		                  shift ? QUANTITY_BINARY : QUANTITY_DECIMAL };
	return true;
}

static int parse_any(struct str text, struct quantity *out, struct err *err)
{
	struct number n = { .len = CARRY_DIGITS };
	struct str rest = str_trim(text);
	enum quantity_style style;

	if (rest.len > DIGITS_MAX)
		return err_set(err, EINVAL, "a quantity has at most %d characters", DIGITS_MAX);
	bool negative = rest.len && rest.at[0] == '-';
	str_skip(&rest, negative ? "-" : "+");
	if (!take_digits(&rest, &n) || !take_suffix(rest, &n, &style))
		return err_set(err, EINVAL, "\"%.*s\" is not a quantity, such as 2, 500m or 1.5Gi",
		               STR_ARG(text));
	__int128 nano = to_nano(&n);
	*out = (struct quantity){ negative ? -nano : nano, style };
	return 0;
}

int quantity_parse(struct str text, struct quantity *out, struct err *err)
{
	return text.len && parse_usual(text, out) ? 0 : parse_any(text, out, err);
}

int quantity_from_jv(struct jv value, struct quantity *out, struct err *err)
{
	char text[QUANTITY_TEXT_SIZE];

	switch (jv_type(value)) {
	case JV_STRING:
		return quantity_parse(jv_str(value), out, err);
	case JV_INT:
		*out = quantity_of(jv_int(value, 0), QUANTITY_DECIMAL);
		return 0;
	case JV_DOUBLE:
		/* Fifteen digits survive a double, so 0.1 stays 100m. */
		snprintf(text, sizeof(text), "%.15g", jv_double(value, 0));
		return quantity_parse(str_of(text), out, err);
	default:
		return err_set(err, EINVAL, "a quantity is a string or a number, such as 2, 500m or 1.5Gi");
	}
}

static int64_t floor_div(__int128 nano, int64_t unit)
{
	__int128 result = nano / unit - (nano < 0 && nano % unit);

	return (int64_t)CLAMP(result, -INT64_MAX, INT64_MAX);
}

int64_t quantity_ceil(struct quantity q)
{
	return -floor_div(-q.nano, NANO);
}

int64_t quantity_floor(struct quantity q)
{
	return floor_div(q.nano, NANO);
}

int64_t quantity_milli_ceil(struct quantity q)
{
	return -floor_div(-q.nano, NANO / 1000);
}

int64_t quantity_milli_floor(struct quantity q)
{
	return floor_div(q.nano, NANO / 1000);
}

struct quantity quantity_of(int64_t units, enum quantity_style style)
{
	return (struct quantity){ (__int128)MAX(units, -INT64_MAX) * NANO, style };
}

struct quantity quantity_of_milli(int64_t milli)
{
	return (struct quantity){ (__int128)milli * (NANO / 1000), QUANTITY_DECIMAL };
}

const char *quantity_format(struct quantity q, char text[QUANTITY_TEXT_SIZE])
{
	const uint64_t chunk = 1000000000000000000U;
	__int128 amount = q.nano < 0 ? -q.nano : q.nano;
	const char *sign = q.nano < 0 ? "-" : "";
	char suffix[16] = "";
	size_t step = 0;

	if (q.style == QUANTITY_BINARY && amount % NANO == 0 && amount >= 1024 * NANO) {
		for (amount /= NANO; amount % 1024 == 0 && step + 1 < ARRAY_LEN(binary_suffixes); step++)
			amount /= 1024;
		str_copy(suffix, sizeof(suffix), str_of(binary_suffixes[step]));
	} else if (amount) {
		for (; amount % 1000 == 0 && step + 1 < ARRAY_LEN(decimal_suffixes); step++)
			amount /= 1000;
		if (q.style == QUANTITY_EXPONENT && *decimal_suffixes[step])
			snprintf(suffix, sizeof(suffix), "e%d", 3 * (int)step - 9);
		else
			str_copy(suffix, sizeof(suffix), str_of(decimal_suffixes[step]));
	}
	if (amount >= chunk)
		snprintf(text, QUANTITY_TEXT_SIZE, "%s%" PRIu64 "%018" PRIu64 "%s", sign,
		         (uint64_t)(amount / chunk), (uint64_t)(amount % chunk), suffix);
	else
		snprintf(text, QUANTITY_TEXT_SIZE, "%s%" PRIu64 "%s", sign, (uint64_t)amount, suffix);
	return text;
}

const char *bytes_format(int64_t bytes, char text[QUANTITY_TEXT_SIZE])
{
	double amount = (double)bytes;
	size_t step = 0;

	for (; fabs(amount) >= 1024 && step + 1 < ARRAY_LEN(binary_suffixes); step++)
		amount /= 1024;
	snprintf(text, QUANTITY_TEXT_SIZE, "%.*f %sB", step ? 1 : 0, amount, binary_suffixes[step]);
	return text;
}
