/* A growing buffer that has a ceiling from birth. */
#pragma once

#include <stdarg.h>

#include "base/str.h"

struct buf {
	char *at; /* NULL until the first append, then always terminated */
	size_t len, cap, limit;
	bool overflowed; /* an append was refused; later ones are too, so check once, at the end */
};

#define BUF(limit_bytes) ((struct buf){ .limit = (limit_bytes) })

/* Each returns false, and adds nothing, past the limit. */
bool buf_add(struct buf *buf, const void *bytes, size_t len);
bool buf_puts(struct buf *buf, const char *text);
bool buf_putc(struct buf *buf, char c);
bool buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool buf_vprintf(struct buf *buf, const char *format, va_list args) __attribute__((format(printf, 2, 0)));
/* Makes room for `len` more bytes at buf->at + buf->len; buf_commit says how many were written there. */
bool buf_reserve(struct buf *buf, size_t len);
void buf_commit(struct buf *buf, size_t len);

/* Empties it and forgets an overflow; the memory stays. */
void buf_clear(struct buf *buf);
/* Gives the memory back; the limit stays, and it can be used again. */
void buf_free(struct buf *buf);
#define AUTO_BUF __attribute__((cleanup(buf_free)))

static inline const char *buf_cstr(const struct buf *buf)
{
	return buf->at ? buf->at : "";
}

static inline struct str buf_str(const struct buf *buf)
{
	return (struct str){ buf_cstr(buf), buf->len };
}
