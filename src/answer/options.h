/* What may be asked beside the job. Each option is a flag of `fit` and a query parameter of POST /fit. */
#pragma once

#include <stdbool.h>

#include "advice/options.h"

/* Starts as {0}. It points into the values that it was given. */
struct answer_options {
	const char *same_topology; /* a node label of which all of a job's pods must share one value */
	struct advice_options advice;
};

struct answer_option {
	const char *name;
	const char *argument; /* NULL for a switch, whose value is "true" or "false" */
	const char *help;
	/* `options` is a struct answer_options. The error does not name the option. */
	int (*parse)(const char *value, void *options, struct err *err);
};

/* Ends with a row of zeros. */
extern const struct answer_option answer_option_table[];

int answer_parse_same_topology(const char *value, void *options, struct err *err);

/* A row for a table of flags. */
/* clang-format off */
#define SAME_TOPOLOGY_HELP "All pods of a workload must go to nodes that share one value of this label"
#define SAME_TOPOLOGY_FLAG(options) \
	{ "same-topology", 0, "KEY", SAME_TOPOLOGY_HELP, .parse = answer_parse_same_topology, .target = (options) }
/* clang-format on */

void answer_options_free(struct answer_options *options);
#define AUTO_ANSWER_OPTIONS __attribute__((cleanup(answer_options_free)))
