/* The savings report for a terminal. */
#pragma once

#include <jansson.h>

void savings_draw(const json_t *report);
