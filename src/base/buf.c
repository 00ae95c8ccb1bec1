#include "base/buf.h"

#include <stdio.h>

#include "base/mem.h"

bool buf_reserve(struct buf *buf, size_t len)
{
	if (buf->overflowed || len > buf->limit - buf->len) {
		buf->overflowed = true;
		return false;
	}
	if (buf->len + len >= buf->cap) {
		buf->cap = MIN(MAX(buf->len + len, MAX(buf->cap * 2, 63)), buf->limit) + 1;
		buf->at = xrealloc(buf->at, buf->cap, 1);
		buf->at[buf->len] = '\0';
	}
	return true;
}

void buf_commit(struct buf *buf, size_t len)
{
	buf->len += len;
	buf->at[buf->len] = '\0';
}

bool buf_add(struct buf *buf, const void *bytes, size_t len)
{
	if (!buf_reserve(buf, len))
		return false;
	if (len)
		memcpy(buf->at + buf->len, bytes, len);
	buf_commit(buf, len);
	return true;
}

bool buf_puts(struct buf *buf, const char *text)
{
	return buf_add(buf, text, strlen(text));
}

bool buf_putc(struct buf *buf, char c)
{
	return buf_add(buf, &c, 1);
}

bool buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	va_list first;

	if (!buf_reserve(buf, 0))
		return false;
	size_t room = buf->cap - buf->len;
	va_copy(first, args);
	size_t len = (size_t)vsnprintf(buf->at + buf->len, room, format, first);
	va_end(first);
	if (len >= room) {
		buf->at[buf->len] = '\0';
		if (!buf_reserve(buf, len))
			return false;
		vsnprintf(buf->at + buf->len, len + 1, format, args);
	}
	buf_commit(buf, len);
	return true;
}

bool buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	bool added = buf_vprintf(buf, format, args);
	va_end(args);
	return added;
}

void buf_clear(struct buf *buf)
{
	buf->len = 0;
	buf->overflowed = false;
	if (buf->at)
		buf->at[0] = '\0';
}

void buf_free(struct buf *buf)
{
	free(buf->at);
	*buf = BUF(buf->limit);
}
