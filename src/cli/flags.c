#include "cli/flags.h"

#include <stdio.h>

#include "base/timestamp.h"
#include "cli/output.h"

typedef VEC(const struct flag *) flag_set;

static void print_help(const struct usage *usage, const flag_set *flags)
{
	enum {
		COLUMN = 34
	};

	printf("%s\n\nUsage:\n  %s\n\nExamples:\n%s\n\nFlags:\n", usage->description, usage->synopsis,
	       usage->examples);
	VEC_EACH (each, flags) {
		const struct flag *flag = *each;
		int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

		width += printf("--%s", flag->name);
		if (flag->placeholder)
			width += printf(flag->bare ? " [%s]" : " %s", flag->placeholder);
		if (width > COLUMN - 2) {
			putchar('\n');
			width = 0;
		}
		printf("%*s%s\n", COLUMN - width, "", flag->help);
	}
	printf("%-*s%s\n", COLUMN, "  -h, --help", "Show this help");
}

static int unknown_flag(const flag_set *flags, const char *argument, struct err *err)
{
	AUTO_FREE const char **names = xcalloc(flags->len, sizeof(*names));
	int len = (int)strcspn(argument, "=");
	int dashes = (int)strspn(argument, "-");

	for (size_t i = 0; i < flags->len; i++)
		names[i] = flags->at[i]->name;
	const char *meant = str_closest((struct str){ argument + dashes, len - dashes }, names, flags->len);
	if (meant)
		return err_set(err, EINVAL, "unknown flag %.*s; did you mean --%s?", len, argument, meant);
	return err_set(err, EINVAL, "unknown flag %.*s", len, argument);
}

/* Also gives the value that is attached to the argument, or NULL. */
static const struct flag *find(const flag_set *flags, const char *argument, const char **value)
{
	bool is_long = argument[1] == '-';
	const char *end = is_long ? strchrnul(argument, '=') : argument + 2;

	*value = *end ? end + (*end == '=') : NULL;
	VEC_EACH (each, flags) {
		if (is_long ? str_is((struct str){ argument + 2, end - argument - 2 }, (*each)->name)
		            : (*each)->letter == argument[1])
			return *each;
	}
	return NULL;
}

static int store(const struct flag *flag, const char *value, struct err *err)
{
	struct str text = str_of(value);

	if (!flag->placeholder && !str_is(text, "true") && !str_is(text, "false"))
		return err_set(err, EINVAL, "\"%s\" is neither true nor false", value);
	if (flag->on)
		*flag->on = str_is(text, "true");
	if (flag->text)
		*flag->text = value;
	if (flag->list)
		*VEC_PUSH(flag->list) = value;
	if (flag->number && (!str_to_int(text, flag->number) || *flag->number < 0))
		return err_set(err, EINVAL, "\"%s\" is not a whole number of 0 or more", value);
	if (flag->duration_ns && !duration_parse(text, flag->duration_ns))
		return err_set(err, EINVAL, "\"%s\" is not a duration, such as 30s or 5m", value);
	return flag->parse ? flag->parse(value, flag->target, err) : 0;
}

static int parse(const struct usage *usage, const flag_set *flags, int argc, char **argv, struct err *err)
{
	int i = 1;

	for (; i < argc && argv[i][0] == '-' && argv[i][1]; i++) {
		const char *value;

		if (strcmp(argv[i], "--") == 0) {
			i++;
			break;
		}
		if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
			print_help(usage, flags);
			return FLAGS_HELPED;
		}
		const struct flag *flag = find(flags, argv[i], &value);
		if (!flag)
			return unknown_flag(flags, argv[i], err);
		if (!value && flag->bare && (i + 1 == argc || argv[i + 1][0] == '-'))
			value = flag->bare;
		if (!value && flag->placeholder && ++i == argc)
			return err_set(err, EINVAL, "--%s needs a value: %s", flag->name, flag->placeholder);
		if (!value)
			value = flag->placeholder ? argv[i] : "true";
		if (store(flag, value, err) < 0)
			return err_wrap(err, "--%s", flag->name);
	}
	if (i < argc && !usage->takes_command)
		return err_set(err, EINVAL, "unexpected argument \"%s\"", argv[i]);
	return i;
}

int flags_parse(const struct usage *usage, int argc, char **argv)
{
	flag_set flags = { 0 };
	struct err err;

	for (size_t i = 0; i < ARRAY_LEN(usage->flags); i++)
		for (const struct flag *flag = usage->flags[i]; flag && flag->name; flag++)
			*VEC_PUSH(&flags) = flag;
	int r = parse(usage, &flags, argc, argv, &err);
	free(flags.at);
	if (r >= 0)
		return r;
	output_error("%s", err.text);
	fprintf(stderr, "See \"gleaner %s --help\".\n", argv[0]);
	return FLAGS_BAD;
}
