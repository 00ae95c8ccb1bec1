/* A config file as a whole: the settings of every node, and those that node selectors add. */
#pragma once

#include "base/mem.h"
#include "config/config.h"
#include "model/selector.h"

#define CONFIG_MAX_NODE_CONFIGS 256

/* One entry of a nodeConfigs list. */
struct node_config {
	const char *name;
	struct selector selector;
	json_t *settings;     /* the entry without its name and selector */
	struct config config; /* those laid over the cluster's */
};

/* In rising order of precedence. */
enum node_config_list {
	NODE_CONFIGS_COLOCATION, /* colocation.nodeConfigs, in Koordinator's shape */
	NODE_CONFIGS_TOP,        /* nodeConfigs, whose entries take all three blocks */
	NODE_CONFIG_LISTS,
};

struct config_file {
	struct config cluster; /* for a node that no entry selects */
	VEC(struct node_config) lists[NODE_CONFIG_LISTS];
	json_t *ignored; /* an array of the keys that have no effect, or NULL */
	struct arena arena;
};

/*
 * Lays the file over `base`, and checks every entry too. *out is untouched on failure. -ENODATA for a file
 * with no document, unless `allow_empty`.
 */
int config_file_read(const char *path, bool allow_empty, const struct config *base, struct config_file *out,
                     struct err *err);
void config_file_clear(struct config_file *file);
#define AUTO_CONFIG_FILE __attribute__((cleanup(config_file_clear)))

/*
 * The settings of a node with these labels: in each list, the first entry that selects it counts. Returns the
 * name of the stronger such entry, which lives as long as `file`, or NULL.
 */
const char *config_file_for_node(const struct config_file *file, const struct labels *labels,
                                 struct config *out);
