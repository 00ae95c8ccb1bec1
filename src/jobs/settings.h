/* The settings of Spark and Flink: keys with dots, and sizes as Java programs spell them. */
#pragma once

#include "jobs/reading.h"

/* The setting whose key the format makes. A mapping may hold the key whole, or nest its parts. */
struct field setting(struct field settings, const char *format, ...) PRINTF_2;
/* The first of the two that is present, else the second. */
struct field first_of(struct field one, struct field other);

/* "512m", "2 GB", "1Gi": a whole number and a unit, which is always a power of 1,024. `unit_bytes` is that of
 * a bare number. */
bool size_parse(struct str text, int64_t unit_bytes, int64_t *ret_bytes);
/* A number that is not negative. */
double setting_number(struct field field, double otherwise);
