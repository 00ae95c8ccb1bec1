/* The config file's keys, and reading a tree of values into a struct config by them. */
#pragma once

#include "base/err.h"
#include "config/config.h"

#define CONFIG_THRESHOLD_BLOCK "resourceUsedThresholdWithBE"
#define CONFIG_NODE_CONFIGS "nodeConfigs"
#define CONFIG_MAX_IGNORED 64
#define DAY_S 86400
#define MAX_OVERCOMMIT_PCT 10000

enum key_kind {
	KEY_IGNORED, /* Koordinator has it, and Gleaner does not act on it */
	KEY_BLOCK,
	KEY_BOOL,
	KEY_INT,
	KEY_PERCENT, /* an integer that may be written "60%" */
	KEY_FRACTION,
	KEY_CHOICE,
	KEY_TEXT,      /* of at most `max` bytes */
	KEY_QUANTITY,  /* such as 10Mi, in whole units */
	KEY_BANDWIDTH, /* a struct bandwidth */
	KEY_LIST,      /* of at most `max` blocks: a size_t, and then the items, which start as zeros */
	KEY_XIDS,
	KEY_FEATURES,
	KEY_NODE_CONFIGS, /* read by file.c, once the settings that its entries lie over are known */
};

struct config_key {
	const char *name; /* NULL ends a table */
	enum key_kind kind;
	size_t offset; /* from the start of the block or item that it is in */
	int64_t min, max;
	const char *const *choices;
	const struct config_key *keys; /* of a block, or of a list's items */
	size_t item_size;
	bool forgiving; /* an earlier release took any value, so a bad one is ignored rather than refused */
};

/* The top level of the file, and its colocation block. */
extern const struct config_key config_keys[], config_colocation_keys[];
/* Blocks within it, each for a struct of its own. */
extern const struct config_key config_resource_qos_keys[], config_memory_qos_keys[], config_blkio_keys[],
	config_burst_keys[], config_system_keys[], config_host_app_keys[], config_disk_keys[],
	config_network_keys[], config_prediction_keys[];

/* NULL if the table has none. */
const struct config_key *config_key_named(const struct config_key *keys, const char *name);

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

/* Lays `block` over the struct that `keys` describe, passing over unknown keys. It may fail half-way. */
int config_read_into(void *settings, const struct config_key *keys, const json_t *block, struct err *err);

/* Reads a NodeSLO's thresholds over Koordinator's defaults. On failure `ignored` may have grown. */
int config_read_nodeslo(const json_t *spec, struct threshold_settings *out, json_t *ignored, struct err *err);
/* Likewise its other blocks, each by itself: one that is refused leaves its part of *settings as it was. */
int config_read_nodeslo_qos(const json_t *spec, struct qos_settings *settings, json_t *ignored,
                            struct err *err);

/* Appends to an array of at most CONFIG_MAX_IGNORED names. */
void config_ignore(json_t *ignored, const char *format, ...) __attribute__((format(printf, 2, 3)));
