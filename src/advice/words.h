/* What every kind of advice is written with. */
#pragma once

#include "capacity/fit_report.h"

/* Where advice about one cluster goes: keys for its JSON, and lines for people. */
struct advice_sheet {
	struct arena *arena; /* holds the lines */
	json_t *keys;
	struct strings *lines;
};

/* The most of one list that the lines show. The JSON has them all. */
#define SHEET_LISTED_MAX 10

void sheet_line(struct advice_sheet *sheet, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The line for the `index`th of `count` things, indented. Past SHEET_LISTED_MAX it says how many are left. */
void sheet_item(struct advice_sheet *sheet, size_t index, size_t count, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

/* "1 pod", "2 pods". */
const char *counted(struct arena *arena, int64_t count, const char *noun);
/* "a, b, c". */
const char *joined(struct arena *arena, const struct strings *parts);

/* For reading, not for parsing: cores rather than millicores, and GiB rather than 49179180Ki. */
const char *resource_text(struct arena *arena, const char *resource, __int128 amount);
/* As a Kubernetes quantity. */
json_t *amount_json(const char *resource, __int128 amount);

/* {"reason", "resource", "detail"} */
json_t *cause_json(const struct fit_limit *cause);

/* From a key of recall_pod_key(). {"namespace", "name"} are null for a pod that a what-if has put there. */
json_t *pod_json(const char *key);
const char *pod_text(const char *key);
