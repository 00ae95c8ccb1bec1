#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/str.h"

void log_line(enum log_level level, const char *format, ...)
{
	static const char *const names[] = { "info ", "warn ", "error" };
	int64_t now_ns = clock_wall_ns();
	char stamp[TIMESTAMP_SIZE];
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	str_defuse(text);
	timestamp_format(now_ns / NS_PER_S, stamp);
	fprintf(stderr, "%.19s.%03dZ %s %s\n", stamp, (int)(now_ns / NS_PER_MS % 1000), names[level], text);
}
