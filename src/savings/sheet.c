#include "savings/sheet.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/json_text.h"
#include "base/mem.h"

/* More than any cluster's byte-seconds in a century, and small enough that no sum overflows. */
#define AMOUNT_MAX 1e30

enum {
	WARNINGS_MAX = 20
};

static struct sheet_line *line_of(struct sheet *sheet, const char *pool, const char *namespace)
{
	AUTO_FREE char *key = xasprintf("%zu %s%s", strlen(pool), pool, namespace);
	struct sheet_line *line = map_get(&sheet->lines, str_of(key));

	if (!line) {
		line = xcalloc(1, sizeof(*line));
		*line = (struct sheet_line){ TAKE(key), xstrdup(pool), xstrdup(namespace) };
		map_put(&sheet->lines, str_of(line->key), line);
	}
	return line;
}

void sheet_add(struct sheet *sheet, const struct growth *growth)
{
	struct str series = str_of(growth->series);

	if (!(growth->amount > 0 && growth->amount < AMOUNT_MAX))
		return;
	struct sheet_line *line = line_of(sheet, growth->pool, growth->namespace);
	if (str_is(series, SERIES_SECONDS)) {
		line->sums.node_seconds += growth->amount;
		line->sums.dry_run_node_seconds += growth->dry_run ? growth->amount : 0;
	} else if (str_is(series, SERIES_EVICTIONS)) {
		line->sums.evictions += growth->amount;
		line->has_pods = true;
	} else if (str_is(series, SERIES_CPU) || str_is(series, SERIES_MEMORY)) {
		enum amount resource = str_is(series, SERIES_CPU) ? AMOUNT_CPU : AMOUNT_MEMORY;

		for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++) {
			if (strcmp(growth->kind, usage_kind_name(kind)) == 0) {
				line->sums.total[kind][resource] += growth->amount;
				line->has_pods |= kind > KIND_OFFERED;
			}
		}
	}
}

void sheet_sums_add(struct sheet_sums *to, const struct sheet_sums *sums)
{
	for (enum usage_kind kind = 0; kind < USAGE_KINDS; kind++)
		for (enum amount i = 0; i < AMOUNTS; i++)
			to->total[kind][i] += sums->total[kind][i];
	to->evictions += sums->evictions;
	to->node_seconds += sums->node_seconds;
	to->dry_run_node_seconds += sums->dry_run_node_seconds;
}

struct sheet_sums sheet_total(const struct sheet *sheet)
{
	struct sheet_sums total = { 0 };
	const struct sheet_line *line;

	MAP_EACH (line, &sheet->lines)
		sheet_sums_add(&total, &line->sums);
	return total;
}

void sheet_warn(struct sheet *sheet, const char *format, ...)
{
	char text[768];
	va_list args;
	size_t index;
	json_t *said;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	json_auto_t *warning = json_text(text);
	sheet->warnings = sheet->warnings ?: json_array();
	json_array_foreach (sheet->warnings, index, said)
		if (json_equal(said, warning))
			return;
	if (json_array_size(sheet->warnings) < WARNINGS_MAX)
		json_array_append(sheet->warnings, warning);
}

void sheet_clear(struct sheet *sheet)
{
	struct sheet_line *line;

	MAP_EACH (line, &sheet->lines) {
		free(line->key);
		free(line->pool);
		free(line->namespace);
		free(line);
	}
	map_free(&sheet->lines);
	json_decref(sheet->warnings);
	*sheet = (struct sheet){ 0 };
}
