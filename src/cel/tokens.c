#include <ctype.h>

#include "base/mem.h"
#include "cel/syntax.h"

#define BAD(cause) ((struct token){ TOKEN_BAD, .value = UNKNOWN(cause) })

static void advance(struct str *rest, size_t bytes)
{
	*rest = (struct str){ rest->at + bytes, rest->len - bytes };
}

static int peek(struct str text, size_t index)
{
	return index < text.len ? (unsigned char)text.at[index] : 0;
}

static void skip_blanks(struct str *rest)
{
	for (struct str comment; rest->len;) {
		if (str_starts(*rest, "//"))
			str_next(rest, '\n', &comment);
		else if (peek(*rest, 0) && strchr(" \t\n\r\f", peek(*rest, 0)))
			advance(rest, 1);
		else
			break;
	}
}

/* After the backslash. Returns -1 for an escape that is invalid or gives more than ASCII. */
static int take_escape(struct str *rest)
{
	static const char names[] = "abfnrtv\\'\"`?", meanings[] = "\a\b\f\n\r\t\v\\'\"`?";
	int letter = peek(*rest, 0), code = 0;
	const char *name = letter ? strchr(names, letter) : NULL;
	size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : 0;

	if (!name && !digits)
		return -1;
	for (size_t i = 1; i <= digits; i++) {
		int digit = tolower(peek(*rest, i));

		if (!isxdigit(digit))
			return -1;
		code = code * 16 + (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	advance(rest, 1 + digits);
	return name ? meanings[name - names] : code < 128 ? code : -1;
}

static struct token take_string(struct arena *arena, struct str *rest, bool raw)
{
	char quote[4] = { rest->at[0], rest->at[0], rest->at[0] };
	char *text = NULL;
	size_t len = 0;

	if (!str_starts(*rest, quote))
		quote[1] = 0;
	str_skip(rest, quote);
	while (!str_skip(rest, quote)) {
		int byte = peek(*rest, 0);

		if (!byte || byte == '\r' || (byte == '\n' && !quote[1]))
			return BAD("a string has no end");
		advance(rest, 1);
		if (byte == '\\' && !raw && (byte = take_escape(rest)) <= 0)
			return BAD("an escape is not supported");
		*ARENA_PUSH(arena, text, len) = (char)byte;
	}
	return (struct token){ TOKEN_LITERAL, .value = STRING(((struct str){ text ?: "", len })) };
}

static size_t skip_digits(struct str text, size_t index)
{
	while (isdigit(peek(text, index)))
		index++;
	return index;
}

static struct token take_number(struct str *rest)
{
	size_t whole = skip_digits(*rest, 0), len = whole;
	struct token token = { TOKEN_LITERAL };

	if (peek(*rest, len) == '.' && isdigit(peek(*rest, len + 1)))
		len = skip_digits(*rest, len + 1);
	if (tolower(peek(*rest, len)) == 'e')
		len = skip_digits(*rest,
		                  len + 1 + (peek(*rest, len + 1) == '-' || peek(*rest, len + 1) == '+'));

	struct str text = { rest->at, len };
	advance(rest, len);
	token.value.type = len == whole ? VALUE_INT : VALUE_DOUBLE;
	if (isalpha(peek(*rest, 0)) ||
	    !(len == whole ? str_to_int(text, &token.value.number) : str_to_double(text, &token.value.real)))
		return BAD("a number is not supported");
	return token;
}

static struct token take_name(struct str *rest)
{
	struct str name = { rest->at, 0 };

	while (isalnum(peek(*rest, name.len)) || peek(*rest, name.len) == '_')
		name.len++;
	advance(rest, name.len);
	if (str_is(name, "true") || str_is(name, "false"))
		return (struct token){ TOKEN_LITERAL, .value = BOOL(str_is(name, "true")) };
	if (str_is(name, "null"))
		return (struct token){ TOKEN_LITERAL, .value = { VALUE_NULL } };
	return (struct token){ str_is(name, "in") ? TOKEN_SIGN : TOKEN_NAME, name };
}

static bool is_quote(int byte)
{
	return byte == '"' || byte == '\'';
}

struct token cel_token(struct arena *arena, struct str *rest)
{
	static const char *const signs[] = { "==", "!=", "<=", ">=", "&&", "||", "<", ">", "!", "+", "-",
		                             "*",  "/",  "%",  "?",  ":",  ".",  ",", "(", ")", "[", "]" };

	skip_blanks(rest);
	if (!rest->len)
		return (struct token){ TOKEN_END };

	int first = peek(*rest, 0);
	bool raw = tolower(first) == 'r' && is_quote(peek(*rest, 1));
	advance(rest, raw);
	if (raw || is_quote(first))
		return take_string(arena, rest, raw);
	if (isdigit(first))
		return take_number(rest);
	if (isalpha(first) || first == '_')
		return take_name(rest);
	for (size_t i = 0; i < ARRAY_LEN(signs); i++)
		if (str_skip(rest, signs[i]))
			return (struct token){ TOKEN_SIGN, str_of(signs[i]) };
	return BAD(first == '{' ? "a map cannot be written out" : "a character is out of place");
}
