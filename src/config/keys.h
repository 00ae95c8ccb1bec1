/* The config file's keys, and reading a tree of values into a struct config by them. */
#pragma once

#include "config/config.h"
#include "base/err.h"

#define CONFIG_THRESHOLD_BLOCK "resourceUsedThresholdWithBE"
#define CONFIG_MAX_IGNORED 64

enum key_kind {
	KEY_IGNORED, /* Koordinator has it, and Gleaner does not act on it */
	KEY_BLOCK,
	KEY_BOOL,
	KEY_INT,
	KEY_PERCENT, /* an integer that may be written "60%" */
	KEY_FRACTION,
	KEY_CHOICE,
	KEY_XIDS,
	KEY_FEATURES,
};

struct config_key {
	const char *name; /* NULL ends a table */
	enum key_kind kind;
	size_t offset; /* in struct config */
	int64_t min, max;
	const char *const *choices;
	const struct config_key *keys; /* of a block */
};

/* The top level of the file. */
extern const struct config_key config_keys[];

struct config_reader {
	struct config config;
	/* For a NodeSLO, which a newer Koordinator may have written: an unknown key, or one that
	 * lacks its partner, is ignored rather than refused. */
	bool lenient;
	json_t *ignored; /* an array that collects what was ignored; may be NULL */
	char path[160];  /* of the key being read, and after a failure of the one at fault */
};

/* Lays `document` over reader->config, then checks the settings against each other. */
int config_read(struct config_reader *reader, const json_t *document, struct err *err);

/* config_load(), adding the keys that it ignores to an array. -ENODATA for a file with no document,
 * unless `allow_empty`. */
int config_read_file(const char *path, bool allow_empty, struct config_reader *reader, struct err *err);

/* Reads a NodeSLO's spec over Koordinator's defaults. On failure `ignored` may have grown. */
int config_read_nodeslo(const json_t *spec, struct threshold_settings *out, json_t *ignored, struct err *err);

/* Appends to an array of at most CONFIG_MAX_IGNORED names. */
void config_ignore(json_t *ignored, const char *format, ...) __attribute__((format(printf, 2, 3)));
