/* One line to stderr: time, level, text. Control characters are defused and long lines cut. */
#pragma once

enum log_level {
	LEVEL_INFO,
	LEVEL_WARN,
	LEVEL_ERROR,
};

void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_info(...) log_line(LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_line(LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_line(LEVEL_ERROR, __VA_ARGS__)
