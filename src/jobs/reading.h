/* One object on its way to becoming a job. The first error sticks, and later reads give defaults, so that a
 * reader can follow its operator's rules without a check at each step. */
#pragma once

#include "capacity/cluster.h"
#include "model/job.h"

struct reading {
	struct job *job;
	const struct cluster *cluster; /* or NULL */
	struct arena scratch;
	json_t *kept; /* an array of what reading_keep was given */
	struct jv_parser **parsers;
	size_t parser_count;
	struct strings group_sets; /* their names; a set's number is its place, from 1 */
	struct made_objects objects;
	size_t spent;
	bool failed;
	struct err err;
};

/* A value in the object, which may be missing, and the path that leads to it. */
struct field {
	struct reading *reading;
	struct jv value;
	const char *path; /* "" for the object itself */
	const char *key;  /* the last key of the path, or NULL after an index */
};

struct reading reading_begin(struct job *job, const struct cluster *cluster);
void reading_end(struct reading *reading);
#define AUTO_READING __attribute__((cleanup(reading_end)))

/* Counts work, in about the time that a byte takes to copy, and fails the reading when there has been too
 * much. False if it has failed. */
bool reading_spend(struct reading *reading, size_t work);
/* The operator makes this many objects that a quota can count, such as "jobs.batch". */
void reading_makes(struct reading *reading, const char *resource, int64_t count);

/* Takes `json` over until the reading ends, and returns it. */
json_t *reading_keep(struct reading *reading, json_t *json);
/* A deep copy that lasts as long. */
json_t *reading_copy(struct reading *reading, const json_t *json);
/* A view of other JSON, such as a runtime. Errors in it start with `path`. */
struct field reading_parse(struct reading *reading, const char *text, const char *path);
struct field reading_view(struct reading *reading, const json_t *json, const char *path);

#define PRINTF_2 __attribute__((format(printf, 2, 3)))
/* Text that lasts until the reading ends. */
const char *reading_text(struct reading *reading, const char *format, ...) PRINTF_2;
/* Each gives the job a sentence: see struct job. */
void reading_doubt(struct reading *reading, const char *format, ...) PRINTF_2;
void reading_note(struct reading *reading, const char *format, ...) PRINTF_2;
void reading_give_up(struct reading *reading, const char *format, ...) PRINTF_2;

/* Fails the reading with "path: cause". */
void at_fail(struct field field, const char *format, ...) PRINTF_2;
/* The same for an error that starts with a path inside the field. */
void at_fail_within(struct field field, const struct err *inner);

/* `path` is keys joined by dots, or "" for the field itself. One key may hold dots. */
struct field at(struct field field, const char *path);
struct field at_key(struct field field, const char *key);
bool at_has(struct field field, const char *path);
/* These insist on the type. A count is from 0 to INT32_MAX, and absent text is NULL, as is "". */
int64_t at_count(struct field field, const char *path, int64_t otherwise);
/* The same for text that holds a count, as an annotation does. */
int64_t at_count_text(struct field field, int64_t otherwise);
bool at_true(struct field field, const char *path);
const char *at_text(struct field field, const char *path);
/* Any string, number or boolean as text, for settings that people leave unquoted. */
const char *at_scalar(struct field field);
bool at_is(struct field field, const char *path, const char *text);
/* A mapping's copy that lasts until the reading ends; an empty one if it is absent. */
json_t *at_copy(struct field field, const char *path);
/* The same for a list of mappings. */
json_t *at_copy_list(struct field field, const char *path);
/* Of the object or template. */
const char *at_annotation(struct field object, const char *key);
const char *at_label(struct field object, const char *key);

struct field_cursor {
	struct field within;
	struct jv_cursor rest;
	size_t index;
};

struct field_cursor at_items(struct field list);
struct field_cursor at_members(struct field mapping);
bool at_next(struct field_cursor *cursor, struct field *item);

/* Both set an existing variable, and stop at an error. */
#define AT_EACH(item, list)                                                                                  \
	for (struct field_cursor item##_cursor = at_items(list); at_next(&item##_cursor, &(item));)
#define AT_EACH_MEMBER(item, mapping)                                                                        \
	for (struct field_cursor item##_cursor = at_members(mapping); at_next(&item##_cursor, &(item));)

/* The item of a list whose `name` is this; a missing field if there is none. */
struct field at_named(struct field list, const char *name);
