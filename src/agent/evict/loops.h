/* Settings under which the node would offer what it then evicts, again and again. */
#pragma once

#include "base/buf.h"
#include "config/config.h"

/* Appends one line for each such pair of settings. */
void eviction_loop_warnings(const struct config *config, struct buf *lines);
