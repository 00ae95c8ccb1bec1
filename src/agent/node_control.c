#include "agent/node_control.h"

#include <stdio.h>

void control_report_set(struct control_report *report, enum control_standing standing, const char *format,
                        ...)
{
	va_list args;

	report->standing = standing;
	va_start(args, format);
	vsnprintf(report->text, sizeof(report->text), format, args);
	va_end(args);
}
