/* What keeps the agent from doing its job. */
#pragma once

#include "agent/serve/parts.h"

/* An array of strings; empty when it is ready. A new reference. */
json_t *parts_missing(const struct parts *parts);
