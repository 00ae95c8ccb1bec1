/* The functions of CEL itself, and of the libraries that Kubernetes adds for strings, quantities and
 * versions. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/mem.h"
#include "cel/pattern.h"
#include "cel/semver.h"
#include "cel/value.h"

#define NANO 1000000000
#define NOT_ASCII UNKNOWN("a string is not ASCII")

/* `in` has the arguments, which are values of the types in the table. */
#define FUNCTION(name)                                                                                       \
	static struct value name(struct evaluation *run __attribute__((unused)),                             \
	                         const struct value *in __attribute__((unused)))

static bool is_ascii(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.at[i] & 0x80)
			return false;
	return true;
}

static struct str part_of(struct str text, size_t start, size_t end)
{
	return (struct str){ text.at + start, end - start };
}

/* -1 if it is not there. */
static int64_t position(struct str text, struct str wanted)
{
	const char *found = memmem(text.at, text.len, wanted.at, wanted.len);

	return found ? found - text.at : -1;
}

FUNCTION(size)
{
	struct value sized = is_map(in[0]) ? cel_keys(run, in[0]) : in[0];
	int64_t characters = 0;

	if (sized.type == VALUE_LIST)
		return INT((int64_t)sized.count);
	if (sized.type != VALUE_STRING)
		return is_value(sized) ? WRONG_TYPES : sized;
	for (size_t i = 0; i < sized.text.len; i++)
		characters += (sized.text.at[i] & 0xc0) != 0x80;
	return INT(characters);
}

FUNCTION(contains)
{
	return BOOL(position(in[0].text, in[1].text) >= 0);
}

FUNCTION(starts_with)
{
	return BOOL(position(in[0].text, in[1].text) == 0);
}

FUNCTION(ends_with)
{
	struct str text = in[0].text, end = in[1].text;

	return BOOL(end.len <= text.len && str_equal(part_of(text, text.len - end.len, text.len), end));
}

FUNCTION(matches)
{
	int64_t budget = CEL_STEPS_MAX - run->steps;

	if (!is_ascii(in[0].text) || !is_ascii(in[1].text))
		return NOT_ASCII;
	int found = pattern_search(in[1].text, in[0].text, &budget);
	run->steps = CEL_STEPS_MAX - budget;
	return found >= 0 ? BOOL(found) : budget < 0 ? TOO_COSTLY : UNKNOWN("a pattern is not supported");
}

static struct value with_case(struct evaluation *run, struct str text, int (*change)(int))
{
	char *changed = ARENA_NEW(&run->arena, char, text.len);

	for (size_t i = 0; i < text.len; i++)
		changed[i] = (char)(text.at[i] & 0x80 ? text.at[i] : change(text.at[i]));
	return STRING(((struct str){ changed, text.len }));
}

FUNCTION(lower_ascii)
{
	return with_case(run, in[0].text, tolower);
}

FUNCTION(upper_ascii)
{
	return with_case(run, in[0].text, toupper);
}

FUNCTION(trim)
{
	return is_ascii(in[0].text) ? STRING(str_trim(in[0].text)) : NOT_ASCII;
}

FUNCTION(index_of)
{
	return is_ascii(in[0].text) ? INT(position(in[0].text, in[1].text)) : NOT_ASCII;
}

FUNCTION(substring)
{
	if (!is_ascii(in[0].text))
		return NOT_ASCII;
	if (in[1].number < 0 || in[1].number > in[2].number || (size_t)in[2].number > in[0].text.len)
		return ERROR("an index is out of range");
	return STRING(part_of(in[0].text, (size_t)in[1].number, (size_t)in[2].number));
}

FUNCTION(substring_to_end)
{
	return substring(run, (struct value[]){ in[0], in[1], INT((int64_t)in[0].text.len) });
}

FUNCTION(split)
{
	struct value parts = { VALUE_LIST };
	struct str rest = in[0].text;

	if (!in[1].text.len)
		return UNKNOWN("a separator is empty");
	for (int64_t at; (at = position(rest, in[1].text)) >= 0;) {
		*ARENA_PUSH(&run->arena, parts.items, parts.count) = STRING(part_of(rest, 0, (size_t)at));
		rest = part_of(rest, (size_t)at + in[1].text.len, rest.len);
	}
	*ARENA_PUSH(&run->arena, parts.items, parts.count) = STRING(rest);
	return parts;
}

FUNCTION(replace)
{
	struct value parts = split(run, in), text = is_value(parts) ? parts.items[0] : parts;

	for (size_t i = 1; is_value(text) && i < parts.count; i++)
		text = cel_operate(run, OPERATOR_ADD, cel_operate(run, OPERATOR_ADD, text, in[2]),
		                   parts.items[i]);
	return text;
}

FUNCTION(to_int)
{
	int64_t number;

	if (in[0].type == VALUE_STRING)
		return str_to_int(in[0].text, &number) ? INT(number) : ERROR("a string is no integer");
	if (in[0].type == VALUE_DOUBLE)
		return fabs(in[0].real) < 0x1p63 ? INT((int64_t)in[0].real) : ERROR("an integer overflows");
	return in[0].type == VALUE_INT ? in[0] : WRONG_TYPES;
}

FUNCTION(to_double)
{
	double real;

	if (in[0].type == VALUE_STRING && str_to_double(in[0].text, &real))
		return DOUBLE(real);
	if (in[0].type == VALUE_INT)
		return DOUBLE((double)in[0].number);
	return in[0].type == VALUE_DOUBLE ? in[0] : UNKNOWN("this call of double() is not supported");
}

FUNCTION(to_string)
{
	if (in[0].type == VALUE_INT)
		return STRING(str_of(arena_printf(&run->arena, "%" PRId64, in[0].number)));
	if (in[0].type == VALUE_BOOL)
		return STRING(str_of(in[0].truth ? "true" : "false"));
	return in[0].type == VALUE_STRING ? in[0] : UNKNOWN("this call of string() is not supported");
}

FUNCTION(itself)
{
	return in[0];
}

FUNCTION(to_quantity)
{
	return cel_quantity(in[0].text);
}

FUNCTION(is_quantity)
{
	return BOOL(cel_quantity(in[0].text).type != VALUE_ERROR);
}

FUNCTION(to_semver)
{
	return cel_semver(in[0].text);
}

FUNCTION(is_semver)
{
	return BOOL(is_value(cel_semver(in[0].text)));
}

FUNCTION(compare_to)
{
	if (in[0].type == VALUE_QUANTITY && in[1].type == VALUE_QUANTITY)
		return INT(COMPARE(in[0].nano, in[1].nano));
	if (in[0].type == VALUE_SEMVER && in[1].type == VALUE_SEMVER)
		return INT(semver_compare(in[0].text, in[1].text));
	return WRONG_TYPES;
}

FUNCTION(is_greater_than)
{
	return cel_operate(run, OPERATOR_GREATER, compare_to(run, in), INT(0));
}

FUNCTION(is_less_than)
{
	return cel_operate(run, OPERATOR_LESS, compare_to(run, in), INT(0));
}

static struct value quantity_plus(struct value quantity, struct value other, int sign)
{
	if (other.type != VALUE_QUANTITY && other.type != VALUE_INT)
		return WRONG_TYPES;

	__int128 nano =
		quantity.nano + sign * (other.type == VALUE_INT ? (__int128)other.number * NANO : other.nano);
	if (nano / NANO > INT64_MAX || nano / NANO < INT64_MIN)
		return UNKNOWN("a quantity is too large");
	return (struct value){ VALUE_QUANTITY, .nano = nano };
}

FUNCTION(add)
{
	return quantity_plus(in[0], in[1], 1);
}

FUNCTION(sub)
{
	return quantity_plus(in[0], in[1], -1);
}

FUNCTION(sign)
{
	return INT(COMPARE(in[0].nano, 0));
}

FUNCTION(as_integer)
{
	if (in[0].nano % NANO)
		return ERROR("a quantity is no integer");
	return in[0].plain ? INT((int64_t)(in[0].nano / NANO))
	                   : UNKNOWN("a quantity may not pass for an integer");
}

FUNCTION(is_integer)
{
	struct value integer = as_integer(run, in);

	return integer.type == VALUE_UNKNOWN ? integer : BOOL(is_value(integer));
}

FUNCTION(as_approximate_float)
{
	return in[0].plain ? DOUBLE((double)as_integer(run, in).number)
	                   : UNKNOWN("a quantity may be rounded");
}

static struct value version_number(struct str text, int index)
{
	struct semver version;

	semver_parse(text, &version);
	return INT(version.numbers[index]);
}

FUNCTION(major_of)
{
	return version_number(in[0].text, 0);
}

FUNCTION(minor_of)
{
	return version_number(in[0].text, 1);
}

FUNCTION(patch_of)
{
	return version_number(in[0].text, 2);
}

FUNCTION(optional_of)
{
	return cel_optional(run, in[0]);
}

FUNCTION(optional_none)
{
	return (struct value){ VALUE_OPTIONAL };
}

FUNCTION(has_value)
{
	return BOOL(in[0].count);
}

FUNCTION(value_of)
{
	return in[0].count ? in[0].items[0] : ERROR("an optional is empty");
}

FUNCTION(or_value)
{
	return in[0].count ? in[0].items[0] : in[1];
}

FUNCTION(or_optional)
{
	return in[0].count ? in[0] : in[1];
}

#define METHOD true
#define GLOBAL false

static const struct function functions[] = {
	{ "size", GLOBAL, "*", size },
	{ "size", METHOD, "*", size },
	{ "contains", METHOD, "ss", contains },
	{ "startsWith", METHOD, "ss", starts_with },
	{ "endsWith", METHOD, "ss", ends_with },
	{ "matches", METHOD, "ss", matches },
	{ "matches", GLOBAL, "ss", matches },
	{ "lowerAscii", METHOD, "s", lower_ascii },
	{ "upperAscii", METHOD, "s", upper_ascii },
	{ "trim", METHOD, "s", trim },
	{ "indexOf", METHOD, "ss", index_of },
	{ "substring", METHOD, "si", substring_to_end },
	{ "substring", METHOD, "sii", substring },
	{ "split", METHOD, "ss", split },
	{ "replace", METHOD, "sss", replace },
	{ "int", GLOBAL, "*", to_int },
	{ "double", GLOBAL, "*", to_double },
	{ "string", GLOBAL, "*", to_string },
	{ "dyn", GLOBAL, "*", itself },
	{ "quantity", GLOBAL, "s", to_quantity },
	{ "isQuantity", GLOBAL, "s", is_quantity },
	{ "semver", GLOBAL, "s", to_semver },
	{ "isSemver", GLOBAL, "s", is_semver },
	{ "compareTo", METHOD, "**", compare_to },
	{ "isGreaterThan", METHOD, "**", is_greater_than },
	{ "isLessThan", METHOD, "**", is_less_than },
	{ "add", METHOD, "q*", add },
	{ "sub", METHOD, "q*", sub },
	{ "sign", GLOBAL, "q", sign },
	{ "asInteger", METHOD, "q", as_integer },
	{ "isInteger", METHOD, "q", is_integer },
	{ "asApproximateFloat", METHOD, "q", as_approximate_float },
	{ "major", METHOD, "v", major_of },
	{ "minor", METHOD, "v", minor_of },
	{ "patch", METHOD, "v", patch_of },
	{ "optional.of", GLOBAL, "*", optional_of },
	{ "optional.none", GLOBAL, "", optional_none },
	{ "hasValue", METHOD, "o", has_value },
	{ "value", METHOD, "o", value_of },
	{ "orValue", METHOD, "o?", or_value },
	{ "or", METHOD, "o?", or_optional },
};

const struct function *cel_function(struct str name, bool is_method, size_t argument_count)
{
	for (const struct function *known = functions; known < functions + ARRAY_LEN(functions); known++)
		if (str_is(name, known->name) && is_method == known->is_method &&
		    argument_count == strlen(known->takes))
			return known;
	return NULL;
}

struct value cel_call(struct evaluation *run, const struct function *function, const struct value *arguments)
{
	static const char letters[VALUE_ENTRIES + 1] = {
		[VALUE_INT] = 'i',    [VALUE_STRING] = 's',   [VALUE_QUANTITY] = 'q',
		[VALUE_SEMVER] = 'v', [VALUE_OPTIONAL] = 'o',
	};
	bool mistyped = false;

	for (size_t i = 0; function->takes[i] && function->takes[i] != '?'; i++) {
		enum value_type type = arguments[i].type;

		if (!is_value(arguments[i]))
			return arguments[i];
		if ((type == VALUE_STRING || type == VALUE_SEMVER) && !spend(run, arguments[i].text.len))
			return TOO_COSTLY;
		mistyped |= function->takes[i] != '*' && function->takes[i] != letters[type];
	}
	if (mistyped && arguments[0].type == VALUE_LIST) /* Kubernetes has more of the same names for lists */
		return UNKNOWN("a function is not supported on lists");
	return mistyped ? WRONG_TYPES : function->call(run, arguments);
}
