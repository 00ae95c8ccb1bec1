/* Amounts for people: "1500m" of CPU, "1.5 GiB" of memory, "?" for UNSET. */
#pragma once

#include "model/quantity.h"
#include "policy/settings.h"

const char *amount_text(enum batch_resource resource, int64_t amount, char text[QUANTITY_TEXT_SIZE]);

/* The text lasts until the end of the enclosing block. */
#define AMOUNT_TEXT(resource, amount) amount_text(resource, amount, (char[QUANTITY_TEXT_SIZE]){ 0 })
