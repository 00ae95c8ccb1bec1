/* Flags as kubectl takes them: --name VALUE, --name=VALUE, -o VALUE, -oVALUE, -o=VALUE, --switch[=false]. */
#pragma once

#include "base/err.h"
#include "base/mem.h"

typedef VEC(const char *) flag_list;

/* Exactly one of the destinations is set. Text points into argv. */
struct flag {
	const char *name;        /* without the dashes; NULL ends a table */
	char letter;             /* or 0 */
	const char *placeholder; /* "FILE"; NULL for a switch */
	const char *help;

	bool *on;
	const char **text;
	int64_t *number;      /* not negative */
	int64_t *duration_ns; /* "30s" */
	flag_list *list;      /* may be repeated; the caller frees list->at */
	/* Anything else. It gets "true" or "false" if there is no placeholder. */
	int (*parse)(const char *value, void *target, struct err *err);
	void *target;

	const char *
		bare; /* the value of a flag that may stand without one: at the end, or before another flag */
};

struct usage {
	const char *synopsis;        /* "gleaner fit -f FILE [flags]" */
	const char *description;     /* a paragraph, with its own line breaks */
	const char *examples;        /* lines indented by two */
	const struct flag *flags[4]; /* tables, so that commands can share some */
	bool takes_command;          /* the first word that is no flag, or "--", ends the flags */
};

enum {
	FLAGS_HELPED = 0, /* --help was printed */
	FLAGS_BAD = -1,   /* the error was printed */
};

/* Returns FLAGS_HELPED, FLAGS_BAD, or the index of the first argument left, which is argc
 * without a command. */
int flags_parse(const struct usage *usage, int argc, char **argv);

/* The exit status for a result of flags_parse that is not positive. */
static inline int flags_exit(int result)
{
	return result == FLAGS_HELPED ? 0 : 2;
}
