#include "base/prom.h"

#include <math.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/mem.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The length of the well-formed multi-byte UTF-8 sequence at `c`, or 0. */
static size_t sequence_len(const unsigned char *c)
{
	if (c[0] < 0xc2 || c[0] > 0xf4)
		return 0;
	size_t len = c[0] < 0xe0 ? 2 : c[0] < 0xf0 ? 3 : 4;
	unsigned char low = c[0] == 0xe0 ? 0xa0 : c[0] == 0xf0 ? 0x90 : 0x80;
	unsigned char high = c[0] == 0xed ? 0x9f : c[0] == 0xf4 ? 0x8f : 0xbf;
	for (size_t i = 1; i < len; i++, low = 0x80, high = 0xbf)
		if (c[i] < low || c[i] > high)
			return 0;
	return len;
}

/* One byte that is not UTF-8 would make Prometheus refuse the whole scrape. */
static void add_escaped(struct buf *out, const char *text, bool quoted)
{
	const unsigned char *c = (const unsigned char *)text;
	while (*c) {
		const unsigned char *start = c;
		while (*c && *c < 0x80 && *c != '\\' && *c != '\n' && (*c != '"' || !quoted))
			c++;
		buf_add(out, start, (size_t)(c - start));
		if (*c >= 0x80) {
			size_t len = sequence_len(c);
			if (len)
				buf_add(out, c, len);
			else
				buf_puts(out, REPLACEMENT_CHARACTER);
			c += MAX(len, 1);
		} else if (*c) {
			buf_puts(out, *c == '\n' ? "\\n" : *c == '"' ? "\\\"" : "\\\\");
			c++;
		}
	}
}

void prom_family(struct buf *out, const char *name, enum prom_type type, const char *help)
{
	static const char *const types[] = {
		[PROM_GAUGE] = "gauge", [PROM_COUNTER] = "counter", [PROM_HISTOGRAM] = "histogram"
	};

	buf_printf(out, "# HELP %s ", name);
	add_escaped(out, help, false);
	buf_printf(out, "\n# TYPE %s %s\n", name, types[type]);
}

static void add_label(struct buf *out, bool first, const char *name, const char *value)
{
	buf_putc(out, first ? '{' : ',');
	buf_puts(out, name);
	buf_add(out, "=\"", 2);
	add_escaped(out, value ? value : "", true);
	buf_putc(out, '"');
}

/* A sample's line up to its value. `bound` is a bucket's, or NULL. */
static void add_series(struct buf *out, const char *name, const char *suffix, const char *const *labels,
                       const char *bound)
{
	bool first = true;

	buf_puts(out, name);
	buf_puts(out, suffix);
	for (; labels && *labels; labels += 2, first = false)
		add_label(out, first, labels[0], labels[1]);
	if (bound)
		add_label(out, first, "le", bound);
	buf_puts(out, first && !bound ? " " : "} ");
}

static void add_int(struct buf *out, int64_t value)
{
	char text[24];
	char *at = text + sizeof(text);
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;

	*--at = '\n';
	do
		*--at = (char)('0' + rest % 10);
	while (rest /= 10);
	if (value < 0)
		*--at = '-';
	buf_add(out, at, (size_t)(text + sizeof(text) - at));
}

static void add_real(struct buf *out, double value)
{
	if (isnan(value))
		buf_puts(out, "NaN\n");
	else if (isinf(value))
		buf_puts(out, value > 0 ? "+Inf\n" : "-Inf\n");
	else if (fabs(value) < 0x1p63 && value == (double)(int64_t)value)
		add_int(out, (int64_t)value);
	else
		buf_printf(out, "%.15g\n", value);
}

void prom_int(struct buf *out, const char *name, const char *const *labels, int64_t value)
{
	add_series(out, name, "", labels, NULL);
	add_int(out, value);
}

void prom_real(struct buf *out, const char *name, const char *const *labels, double value)
{
	add_series(out, name, "", labels, NULL);
	add_real(out, value);
}

void prom_stem(struct buf *stem, const char *name, const char *const *labels)
{
	buf_puts(stem, name);
	for (const char *const *label = labels; *label; label += 2)
		add_label(stem, label == labels, label[0], label[1]);
}

void prom_real_from(struct buf *out, const struct buf *stem, const char *const *more_labels, double value)
{
	buf_add(out, stem->at, stem->len);
	for (; *more_labels; more_labels += 2)
		add_label(out, false, more_labels[0], more_labels[1]);
	buf_puts(out, "} ");
	add_real(out, value);
}

void prom_observe(struct prom_histogram *histogram, double value)
{
	int bucket = 0;

	while (bucket < MIN(histogram->bound_count, PROM_MAX_BUCKETS) && value > histogram->bounds[bucket])
		bucket++;
	histogram->counts[bucket]++;
	histogram->sum += value;
}

void prom_histogram(struct buf *out, const char *name, const char *const *labels,
                    const struct prom_histogram *histogram)
{
	int bound_count = MIN(histogram->bound_count, PROM_MAX_BUCKETS);
	int64_t total = 0;

	for (int i = 0; i <= bound_count; i++) {
		char bound[32] = "+Inf";
		if (i < bound_count)
			snprintf(bound, sizeof(bound), "%.15g", histogram->bounds[i]);
		total += histogram->counts[i];
		add_series(out, name, "_bucket", labels, bound);
		add_int(out, total);
	}
	add_series(out, name, "_sum", labels, NULL);
	add_real(out, histogram->sum);
	add_series(out, name, "_count", labels, NULL);
	add_int(out, total);
}
