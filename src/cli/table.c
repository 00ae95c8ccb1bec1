#include "cli/table.h"

#include "base/buf.h"

enum {
	CELL_MAX_BYTES = 1 << 20,
	GAP = 3,
};

void table_header(struct table *table, const char *titles)
{
	struct str rest = str_of(titles);

	for (struct str title; str_next(&rest, '\t', &title);) {
		table_cell(table, "%.*s", STR_ARG(title));
		table_colour(table, COLOUR_BOLD);
	}
	table_end_row(table);
}

void table_cell(struct table *table, const char *format, ...)
{
	AUTO_BUF struct buf text = BUF(CELL_MAX_BYTES);
	struct table_cell *cell = VEC_PUSH(&table->cells);
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	cell->text = xstrdup(text.overflowed ? "..." : buf_cstr(&text));
	cell->column = table->column++;
	str_defuse(cell->text);
}

void table_colour(struct table *table, enum colour colour)
{
	table->cells.at[table->cells.len - 1].colour = colour;
}

void table_end_row(struct table *table)
{
	table->column = 0;
}

/* In characters of UTF-8. */
static int width_of(const char *text)
{
	int width = 0;

	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

void table_print(const struct table *table)
{
	AUTO_FREE int *widths = xcalloc(table->cells.len, sizeof(*widths));
	int padding = 0;

	VEC_EACH (cell, &table->cells)
		widths[cell->column] = MAX(widths[cell->column], width_of(cell->text));
	VEC_EACH (cell, &table->cells) {
		if (cell->column == 0) {
			fputs(cell == table->cells.at ? "" : "\n", stdout);
			padding = table->indent;
		}
		/* Padding waits for the next text, so that no line ends in spaces. */
		if (*cell->text) {
			printf("%*s%s%s%s", padding, "", cell->colour ? output_colour(cell->colour) : "",
			       cell->text, cell->colour ? output_colour(COLOUR_NONE) : "");
			padding = 0;
		}
		padding += widths[cell->column] - width_of(cell->text) + GAP;
	}
	if (table->cells.len)
		putchar('\n');
}

void table_free(struct table *table)
{
	VEC_EACH (cell, &table->cells)
		free(cell->text);
	free(table->cells.at);
	*table = (struct table){ 0 };
}
