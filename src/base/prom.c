#include "base/prom.h"

#include <math.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/unicode.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* One byte that is not UTF-8 would make Prometheus refuse the whole scrape, and people read metrics in
 * terminals. */
static void add_escaped(struct buf *out, const char *text, bool quoted)
{
	while (*text) {
		const char *start = text;
		while (*text >= ' ' && *text <= '~' && *text != '\\' && (*text != '"' || !quoted))
			text++;
		buf_add(out, start, (size_t)(text - start));
		if (!*text)
			break;

		uint32_t code;
		size_t len = utf8_next(text, &code);
		if (code == '\n' || code == '"' || code == '\\')
			buf_puts(out, code == '\n' ? "\\n" : code == '"' ? "\\\"" : "\\\\");
		else if (!len || unicode_steers(code))
			buf_puts(out, REPLACEMENT_CHARACTER);
		else
			buf_add(out, text, len);
		text += len ?: 1;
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
