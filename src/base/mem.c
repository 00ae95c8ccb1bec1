#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
	if (!memory) {
		fputs("gleaner: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xrealloc(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *xmemdup(const void *old, size_t count, size_t size)
{
	void *copy = xrealloc(NULL, count, size);

	return count && size ? memcpy(copy, old, count * size) : copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	int len = vasprintf(&text, format, args);
	va_end(args);
	return checked(len < 0 ? NULL : text);
}

void *vec_push(void *at, size_t *len, size_t *cap, size_t size)
{
	char *items;

	memcpy(&items, at, sizeof(items));
	if (*len == *cap) {
		*cap += *cap / 2 + 2;
		items = xrealloc(items, *cap, size);
		memcpy(at, &items, sizeof(items));
	}
	return memset(items + (*len)++ * size, 0, size);
}

void sort_array(void *at, size_t len, size_t size, int (*compare)(const void *, const void *))
{
	if (len > 1)
		qsort(at, len, size, compare);
}
