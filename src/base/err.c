#include "base/err.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats aside first, since an argument or the cause may be err's own text. */
__attribute__((format(printf, 4, 0))) static int compose(struct err *err, int code, const char *cause,
                                                         const char *format, va_list args)
{
	struct err next = { .code = code > 0 ? code : EIO };

	if (err) {
		vsnprintf(next.text, sizeof(next.text), format, args);
		size_t len = strlen(next.text);
		if (cause)
			snprintf(next.text + len, sizeof(next.text) - len, ": %s", cause);
		*err = next;
	}
	return -next.code;
}

int err_set(struct err *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int r = compose(err, code, NULL, format, args);
	va_end(args);
	return r;
}

int err_sys(struct err *err, const char *format, ...)
{
	int code = errno;
	va_list args;

	va_start(args, format);
	int r = compose(err, code, err ? strerror(code) : NULL, format, args);
	va_end(args);
	return r;
}

int err_wrap(struct err *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int r = compose(err, err->code, err->text, format, args);
	va_end(args);
	return r;
}
