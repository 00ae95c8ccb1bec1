/* Units of time, and RFC 3339 timestamps as Kubernetes writes them. Reads no clock. */
#pragma once

#include "base/str.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

enum {
	TIMESTAMP_SIZE = 32
};

/* "2026-01-02T03:04:05Z". Returns `text`. */
const char *timestamp_format(int64_t unix_s, char text[TIMESTAMP_SIZE]);
/* Also takes a fraction, which it drops, and an offset. */
bool timestamp_parse(struct str text, int64_t *unix_s);
/* A duration as Go writes it, "1m30s" or "250ms", not negative. */
bool duration_parse(struct str text, int64_t *ns);
