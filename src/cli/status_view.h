/* Draws an agent's /status document on stdout. */
#pragma once

#include <jansson.h>

/* Any JSON is safe to draw: what is missing or of the wrong type shows as unknown. */
void status_draw(const json_t *status);
