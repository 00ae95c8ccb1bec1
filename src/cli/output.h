/* What commands print: results on stdout; errors and notes on stderr; colour only on a terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/err.h"
#include "base/str.h"

enum output_format {
	OUTPUT_TABLE,
	OUTPUT_JSON,
	OUTPUT_YAML,
};

int output_format_parse(const char *value, void *format, struct err *err);

/* A row for a table of flags; `format` points to an enum output_format. */
#define OUTPUT_FLAG(format)                                                                                  \
	{                                                                                                    \
		"output", 'o', "FORMAT", "table (default), json or yaml", .parse = output_format_parse,      \
									  .target = (format)                 \
	}

/* Prints a report as JSON or YAML. */
int output_document(enum output_format format, const json_t *document, struct err *err);

/* "gleaner: TEXT" on stderr, defused. output_error returns EXIT_ERROR. */
int output_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void output_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A defused line on stdout. */
void output_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

enum colour {
	COLOUR_NONE,
	COLOUR_BOLD,
	COLOUR_DIM,
	COLOUR_RED,
	COLOUR_GREEN,
	COLOUR_YELLOW,
	COLOUR_BLUE,
};

/* The escape sequence that switches stdout to a colour, or "" off a terminal and under NO_COLOR. */
const char *output_colour(enum colour colour);
