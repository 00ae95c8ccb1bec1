/* Aligned columns on stdout, as kubectl prints them. All zeros is an empty table. */
#pragma once

#include "base/mem.h"
#include "cli/output.h"

struct table_cell {
	char *text;
	size_t column;
	enum colour colour;
};

struct table {
	VEC(struct table_cell) cells;
	size_t column;
	int indent;
};

/* A whole row in bold, its titles separated by tabs. */
void table_header(struct table *table, const char *titles);
/* The next cell of this row. The text is defused. */
void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Colours the cell just added. */
void table_colour(struct table *table, enum colour colour);
void table_end_row(struct table *table);
void table_print(const struct table *table);

void table_free(struct table *table);
#define AUTO_TABLE __attribute__((cleanup(table_free)))
