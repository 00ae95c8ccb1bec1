/* Amounts of CPU and memory, in millicores and bytes. */
#pragma once

#include <stdint.h>

#include "model/quantity.h"

/* Above every limit, so that the tighter of two is their minimum. */
#define NO_LIMIT INT64_MAX
/* The value of an optional setting that nobody gave, and of an amount that is not known. */
#define UNSET INT64_MIN

/* The index of an array that has one of each. */
enum amount {
	AMOUNT_CPU,
	AMOUNT_MEMORY,
	AMOUNTS,
};

/* For people: "1500m" of CPU, "1.5 GiB" of memory, "?" for UNSET and "unlimited" for NO_LIMIT. */
const char *amount_text(enum amount resource, int64_t amount, char text[QUANTITY_TEXT_SIZE]);

/* The text lasts until the end of the enclosing block. */
#define AMOUNT_TEXT(resource, amount) amount_text(resource, amount, (char[QUANTITY_TEXT_SIZE]){ 0 })

/* CPU use between two readings of a counter of CPU time. UNSET if the counter ran backwards. */
int64_t rate_mcpu(int64_t before_ns, int64_t after_ns, int64_t interval_ns);
