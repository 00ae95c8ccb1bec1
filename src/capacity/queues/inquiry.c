#include "capacity/queues/inquiry.h"

static void __attribute__((format(printf, 4, 0)))
conclude(struct queue_answer *answer, enum queue_verdict verdict, const char *reason, const char *format,
         va_list args)
{
	AUTO_BUF struct buf sentence = BUF(PTRDIFF_MAX);

	if (answer->verdict <= verdict)
		return;
	buf_vprintf(&sentence, format, args);
	answer->verdict = verdict;
	answer->reason = reason;
	answer->why = arena_strdup(&answer->arena, buf_cstr(&sentence));
}

bool inquiry_hold(struct inquiry *inquiry, const char *reason, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	conclude(inquiry->answer, QUEUE_HOLDS, reason, format, args);
	va_end(args);
	return false;
}

bool inquiry_doubt(struct inquiry *inquiry, const char *reason, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	conclude(inquiry->answer, QUEUE_UNDETERMINED, reason, format, args);
	va_end(args);
	return false;
}
