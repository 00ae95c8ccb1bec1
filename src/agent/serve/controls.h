/* Every control's standing, for status and metrics. */
#pragma once

#include "agent/serve/parts.h"

/* [{"name", "state", "text", "writes", "details"}...]. A new reference. */
json_t *controls_status(const struct parts *parts);
void controls_metrics(const struct parts *parts, struct buf *out);
