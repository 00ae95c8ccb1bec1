/* The results of `gleaner node --probe`, as a table and as a document. */
#pragma once

#include <jansson.h>

#include "host/probe.h"

void probe_print(const struct probe *probe, const char *kernel_release);
/* A new reference. */
json_t *probe_json(const struct probe *probe);
