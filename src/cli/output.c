#include "cli/output.h"

#include <stdarg.h>
#include <unistd.h>

#include "base/json_text.h"
#include "base/mem.h"
#include "base/yaml.h"
#include "cli/commands.h"

int output_format_parse(const char *value, void *format, struct err *err)
{
	static const char *const names[] = { "table", "json", "yaml" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (strcmp(value, names[i]) == 0) {
			*(enum output_format *)format = (enum output_format)i;
			return 0;
		}
	}
	return err_set(err, EINVAL, "\"%s\" is not table, json or yaml", value);
}

int output_document(enum output_format format, const json_t *document, struct err *err)
{
	if (format == OUTPUT_YAML)
		return yaml_write(stdout, document, err);

	AUTO_BUF struct buf text = BUF(PTRDIFF_MAX);
	if (!json_print(&text, document, JSON_INDENT(2) | JSON_REAL_PRECISION(15)) || puts(text.at) == EOF)
		return err_sys(err, "write the results");
	return 0;
}

__attribute__((format(printf, 3, 0))) static void print_line(FILE *out, const char *prefix,
                                                             const char *format, va_list args)
{
	char text[4096];

	vsnprintf(text, sizeof(text), format, args);
	str_defuse(text);
	fprintf(out, "%s%s\n", prefix, text);
}

int output_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stderr, "gleaner: ", format, args);
	va_end(args);
	return EXIT_ERROR;
}

void output_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stderr, "gleaner: ", format, args);
	va_end(args);
}

void output_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(stdout, "", format, args);
	va_end(args);
}

const char *output_colour(enum colour colour)
{
	static const char *const codes[] = {
		[COLOUR_NONE] = "\033[0m",  [COLOUR_BOLD] = "\033[1m",   [COLOUR_DIM] = "\033[2m",
		[COLOUR_RED] = "\033[31m",  [COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
		[COLOUR_BLUE] = "\033[34m",
	};

	if (!isatty(STDOUT_FILENO) || str_of(getenv("NO_COLOR")).len ||
	    str_is(str_of(getenv("TERM")), "dumb"))
		return "";
	return codes[colour];
}
