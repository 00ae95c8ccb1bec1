/* libyaml says what it expected. People need to hear what it found, above all where that is invisible. */
#include <errno.h>
#include <limits.h>

#include "base/err.h"
#include "base/unicode.h"
#include "base/yaml_events.h"

/* The scanner notices a missing ":" only on a later line. */
#define LINES_LOOKED_BACK 2

static int line_of(yaml_mark_t mark, size_t lines)
{
	return (int)MIN(lines + mark.line + 1, INT_MAX);
}

/* The decoder runs ahead of the scanner, and stopped at the end of what it has buffered. */
static yaml_mark_t undecodable_mark(const yaml_parser_t *parser)
{
	yaml_mark_t mark = parser->mark;

	for (const yaml_char_t *c = parser->buffer.pointer; c < parser->buffer.last; c++)
		mark.line += *c == '\n';
	return mark;
}

/* Only near the fault, and where YAML needs a real space: in the indentation, or behind a ":" or "-". */
static bool blame_odd_space(const yaml_parser_t *parser, const struct yaml_input *input, struct err *err)
{
	const size_t last = parser->problem_mark.line;
	size_t first = last - MIN(last, LINES_LOOKED_BACK);
	AUTO_FREE char *text = str_dup(input->recent);
	yaml_mark_t mark = { .line = input->lines_before_recent };
	uint32_t code, before = '\n';

	if (parser->context && parser->error == YAML_SCANNER_ERROR)
		first = MIN(first, parser->context_mark.line);
	for (const char *at = text; *at && mark.line <= last;) {
		at += utf8_next(at, &code) ?: 1;
		mark.line += code == '\n';
		if (mark.line >= first && unicode_odd_space(code) &&
		    (before == '\n' || before == ':' || before == '-')) {
			err_set(err, EINVAL, "%s:%d: found %s (U+%04X); YAML needs ordinary spaces",
			        input->name, line_of(mark, input->lines_before), unicode_odd_space(code),
			        code);
			return true;
		}
		if (code != ' ')
			before = code;
	}
	return false;
}

int yaml_explain(const yaml_parser_t *parser, const struct yaml_input *input, struct err *err)
{
	const char *name = input->name;
	const size_t lines = input->lines_before;
	int line = line_of(parser->problem_mark, lines);
	int found = parser->error == YAML_SCANNER_ERROR && parser->unread ? *parser->buffer.pointer : 0;

	if (!parser->problem)
		return err_set(err, ENOMEM, "read %s: out of memory", name);
	if (parser->error == YAML_READER_ERROR && strstr(parser->problem, "control characters") &&
	    parser->problem_value > 0)
		return err_set(err, EINVAL,
		               "%s:%d: found the control character U+%04X, which YAML does not allow", name,
		               line_of(undecodable_mark(parser), lines), (unsigned)parser->problem_value);
	if (parser->error == YAML_READER_ERROR)
		return err_set(err, EINVAL, "%s:%d: %s; the file must be UTF-8 or UTF-16 text", name,
		               line_of(undecodable_mark(parser), lines), parser->problem);
	if (found == '\t')
		return err_set(err, EINVAL, "%s:%d: found a tab; YAML is indented with spaces", name, line);
	if (found && strstr(parser->problem, "cannot start any token"))
		return err_set(err, EINVAL,
		               "%s:%d: found the character \"%c\", which cannot start a value; %s", name,
		               line, found,
		               found == '`' ? "remove the backticks of a Markdown code fence"
		                            : "put the value in quotes");
	if (blame_odd_space(parser, input, err))
		return -EINVAL;
	if (parser->context && line_of(parser->context_mark, lines) != line)
		return err_set(err, EINVAL, "%s:%d: %s %s that starts on line %d", name, line,
		               parser->problem, parser->context, line_of(parser->context_mark, lines));
	return err_set(err, EINVAL, "%s:%d: %s", name, line, parser->problem);
}
