/* The config file's keys, and reading a tree of values into a struct config by them. */
#pragma once

#include "base/err.h"
#include "config/config.h"

#define CONFIG_THRESHOLD_BLOCK "resourceUsedThresholdWithBE"
#define CONFIG_NODE_CONFIGS "nodeConfigs"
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
	KEY_NODE_CONFIGS, /* read by file.c, once the settings that its entries lie over are known */
};

struct config_key {
	const char *name; /* NULL ends a table */
	enum key_kind kind;
	size_t offset; /* in struct config */
	int64_t min, max;
	const char *const *choices;
	const struct config_key *keys; /* of a block */
};

/* The top level of the file, and its colocation block. */
extern const struct config_key config_keys[], config_colocation_keys[];

struct config_reader {
	struct config config;
	/* For a NodeSLO, which a newer Koordinator may have written: an unknown key, or one that
	 * lacks its partner, is ignored rather than refused. */
	bool lenient;
	json_t *ignored;  /* an array that collects what was ignored; may be NULL */
	char path[160];   /* of the key being read, and after a failure of the one at fault */
	size_t entry_len; /* how much of `path` names an entry of nodeConfigs */
};

/*
 * Lays `block` over reader->config, then checks the settings against each other. reader->path is empty, or
 * names the entry of nodeConfigs that `block` is.
 */
int config_read(struct config_reader *reader, const struct config_key *keys, const json_t *block,
                struct err *err);

/* Reads a NodeSLO's spec over Koordinator's defaults. On failure `ignored` may have grown. */
int config_read_nodeslo(const json_t *spec, struct threshold_settings *out, json_t *ignored, struct err *err);

/* Appends to an array of at most CONFIG_MAX_IGNORED names. */
void config_ignore(json_t *ignored, const char *format, ...) __attribute__((format(printf, 2, 3)));
