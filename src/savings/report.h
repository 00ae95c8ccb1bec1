/* From a sheet to the report: averages, what could move, and money. docs/savings.md defines each field. */
#pragma once

#include "savings/sheet.h"

#define BYTES_PER_GIB 1073741824.0

/* Of a core and of a GiB, for an hour. NAN if not given. */
struct prices {
	double per_hour[AMOUNTS];
};

/* The sheet's `seconds` is positive. A new reference. */
json_t *savings_report(const struct sheet *sheet, const struct prices *prices);
