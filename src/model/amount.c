#include "model/amount.h"

#include <inttypes.h>
#include <stdio.h>

const char *amount_text(enum amount resource, int64_t amount, char text[QUANTITY_TEXT_SIZE])
{
	if (amount == UNSET)
		return "?";
	if (amount == NO_LIMIT)
		return "unlimited";
	if (resource == AMOUNT_MEMORY)
		return bytes_format(amount, text);
	snprintf(text, QUANTITY_TEXT_SIZE, "%" PRId64 "m", amount);
	return text;
}

int64_t rate_mcpu(int64_t before_ns, int64_t after_ns, int64_t interval_ns)
{
	if (after_ns < before_ns || interval_ns <= 0)
		return UNSET;
	return (int64_t)((double)(after_ns - before_ns) * 1000 / (double)interval_ns + 0.5);
}
