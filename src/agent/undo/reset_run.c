#include "agent/undo/reset_run.h"

void reset_say(const struct reset *reset, const char *format, ...)
{
	AUTO_BUF struct buf line = BUF(4096);
	va_list args;

	va_start(args, format);
	buf_vprintf(&line, format, args);
	va_end(args);
	buf_puts(&line, reset->context->options->dry_run ? " (dry run)" : "");
	reset->options->say(buf_cstr(&line));
}

const char *reset_would_be(const struct reset *reset)
{
	return reset->context->options->dry_run ? "would be " : "";
}

void reset_fail(struct reset *reset, const struct err *cause)
{
	if (!reset->failed)
		*reset->err = *cause;
	reset->failed = true;
}
