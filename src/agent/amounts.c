#include "agent/amounts.h"

#include <inttypes.h>
#include <stdio.h>

const char *amount_text(enum batch_resource resource, int64_t amount, char text[QUANTITY_TEXT_SIZE])
{
	if (amount == UNSET)
		return "?";
	if (resource == BATCH_MEMORY)
		return bytes_format(amount, text);
	snprintf(text, QUANTITY_TEXT_SIZE, "%" PRId64 "m", amount);
	return text;
}
