/* Converts the objects of one YAML or JSON file, and leaves the rest of its text as it is. */
#pragma once

#include "base/buf.h"
#include "convert/convert.h"

/* What happened to the files so far. Starts as { 0 }. */
struct convert_report {
	size_t objects; /* with a kind */
	size_t changed;
	size_t unchanged;  /* converted before */
	size_t skipped;    /* those with a pod template that were left alone */
	VEC(char *) notes; /* "job.yaml:3: Job etl: ..." */
};

void convert_report_free(struct convert_report *report);
#define AUTO_CONVERT_REPORT __attribute__((cleanup(convert_report_free)))

/* convert_object or convert_reverse. */
typedef int (*convert_fn)(const json_t *object, const struct convert_options *options,
                          struct convert_result *result, struct err *err);

/* Appends the new text to `out`. `text` is UTF-8, and `name` stands for the file in messages. */
int convert_file(struct str text, const char *name, convert_fn convert, const struct convert_options *options,
                 struct buf *out, struct convert_report *report, struct err *err);
