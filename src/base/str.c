#include "base/str.h"

#include <ctype.h>
#include <math.h>

#include "base/mem.h"
#include "base/unicode.h"

int str_compare(struct str a, struct str b)
{
	size_t common = MIN(a.len, b.len);
	int order = common ? memcmp(a.at, b.at, common) : 0;

	return order ? order : COMPARE(a.len, b.len);
}

uint64_t str_hash(struct str s)
{
	const uint64_t odd = 0x9e3779b97f4a7c15U;
	uint64_t hash = s.len * odd;

	for (size_t i = 0; i < s.len; i += sizeof(uint64_t)) {
		uint64_t word = 0;
		if (s.len - i >= sizeof(word))
			memcpy(&word, s.at + i, sizeof(word));
		else
			memcpy(&word, s.at + i, s.len - i);
		hash = (hash ^ word) * odd;
		hash ^= hash >> 32;
	}
	hash *= odd;
	return hash ^ (hash >> 29);
}

char *str_dup(struct str s)
{
	char *copy = xrealloc(NULL, s.len + 1, 1);

	str_copy(copy, s.len + 1, s);
	return copy;
}

bool str_copy(char *to, size_t size, struct str s)
{
	size_t len = MIN(s.len, size - 1);

	if (len)
		memmove(to, s.at, len);
	to[len] = '\0';
	return len == s.len;
}

static struct str after(struct str s, size_t count)
{
	return count ? (struct str){ s.at + count, s.len - count } : s;
}

static bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

struct str str_trim(struct str s)
{
	while (s.len && is_space(s.at[0]))
		s = after(s, 1);
	while (s.len && is_space(s.at[s.len - 1]))
		s.len--;
	return s;
}

bool str_starts(struct str s, const char *prefix)
{
	return str_skip(&s, prefix);
}

bool str_ends(struct str s, const char *suffix)
{
	return str_chop(&s, suffix);
}

bool str_skip(struct str *s, const char *prefix)
{
	size_t len = strlen(prefix);

	if (s->len < len || !str_is((struct str){ s->at, len }, prefix))
		return false;
	*s = after(*s, len);
	return true;
}

bool str_chop(struct str *s, const char *suffix)
{
	size_t len = strlen(suffix);

	if (s->len < len || !str_is(after(*s, s->len - len), suffix))
		return false;
	s->len -= len;
	return true;
}

bool str_next(struct str *rest, char separator, struct str *field)
{
	if (!rest->len)
		return false;
	const char *end = memchr(rest->at, separator, rest->len);
	*field = (struct str){ rest->at, end ? (size_t)(end - rest->at) : rest->len };
	*rest = after(*rest, field->len + (end != NULL));
	return true;
}

bool str_word(struct str *rest, struct str *word)
{
	size_t start = 0;

	while (start < rest->len && is_space(rest->at[start]))
		start++;
	size_t end = start;
	while (end < rest->len && !is_space(rest->at[end]))
		end++;
	*word = (struct str){ after(*rest, start).at, end - start };
	*rest = after(*rest, end);
	return word->len > 0;
}

bool str_to_int(struct str s, int64_t *out)
{
	bool negative = s.len && s.at[0] == '-';
	int64_t value = 0;

	if (negative || (s.len && s.at[0] == '+'))
		s = after(s, 1);
	for (size_t i = 0; i < s.len; i++) {
		int digit = s.at[i] - '0';
		if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, negative ? -digit : digit, &value))
			return false;
	}
	if (s.len)
		*out = value;
	return s.len > 0;
}

bool str_to_double(struct str s, double *out)
{
	char text[64];
	char *end;

	if (!s.len || !str_copy(text, sizeof(text), s) || strspn(text, "0123456789+-.eE") != s.len)
		return false;
	double value = strtod(text, &end);
	if (*end || !isfinite(value))
		return false;
	*out = value;
	return true;
}

enum {
	SPELLING_MAX = 64
};

/* Edits that turn a into b, ignoring case; swapping two neighbours is one edit. */
static size_t edit_distance(struct str a, struct str b)
{
	uint8_t cost[SPELLING_MAX + 1][SPELLING_MAX + 1];

	for (size_t i = 0; i <= a.len; i++) {
		for (size_t j = 0; j <= b.len; j++) {
			if (!i || !j) {
				cost[i][j] = (uint8_t)(i + j);
				continue;
			}
			bool differ = tolower((uint8_t)a.at[i - 1]) != tolower((uint8_t)b.at[j - 1]);
			int best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
			if (i > 1 && j > 1 && a.at[i - 1] == b.at[j - 2] && a.at[i - 2] == b.at[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a.len][b.len];
}

const char *str_closest(struct str typed, const char *const *names, size_t count)
{
	const char *closest = NULL;
	size_t fewest = typed.len / 3 + 2;

	for (size_t i = 0; i < count && typed.len <= SPELLING_MAX; i++) {
		struct str name = str_of(names[i]);
		size_t edits = name.len <= SPELLING_MAX ? edit_distance(typed, name) : fewest;
		if (edits < fewest && edits < name.len) {
			closest = names[i];
			fewest = edits;
		}
	}
	return closest;
}

void str_defuse(char *text)
{
	while (*text) {
		uint32_t code;
		size_t len = utf8_next(text, &code);

		/* A stray byte is taken for the character of that number, as some terminals take it. */
		if (unicode_steers(code))
			memset(text, '?', len ?: 1);
		text += len ?: 1;
	}
}
