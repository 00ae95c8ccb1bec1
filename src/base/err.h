/* A failure is a negative errno, plus text that each caller extends. */
#pragma once

#include <errno.h>

struct err {
	int code; /* positive errno */
	char text[512];
};

/* All three return the negative errno. err_set and err_sys accept a NULL err. */

/* The text is the whole cause: "line 3: not a number". */
int err_set(struct err *err, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* For a failed system call: takes errno and appends its meaning, "open cpu.idle: Permission denied". */
int err_sys(struct err *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts "context: " before the text. */
int err_wrap(struct err *err, const char *format, ...) __attribute__((format(printf, 2, 3), nonnull(1)));
