#include "cel/semver.h"

#include <ctype.h>

#include "base/mem.h"

static bool is_numeric(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isdigit((unsigned char)text.at[i]))
			return false;
	return text.len;
}

static bool has_leading_zero(struct str text)
{
	return is_numeric(text) && text.len > 1 && text.at[0] == '0';
}

/* Cuts what follows the mark off `text`. False unless that is absent, or words with dots between them. */
static bool cut_words(struct str *text, char mark, struct str *ret)
{
	const char *at = memchr(text->at, mark, text->len);

	*ret = STR("");
	if (!at)
		return true;
	*ret = (struct str){ at + 1, (size_t)(text->at + text->len - at - 1) };
	text->len -= ret->len + 1;
	for (size_t i = 0; i < ret->len; i++)
		if (ret->at[i] == '.' ? i == 0 || ret->at[i - 1] == '.'
		                      : ret->at[i] != '-' && !isalnum((unsigned char)ret->at[i]))
			return false;
	return ret->len && !str_ends(*ret, ".");
}

bool semver_parse(struct str text, struct semver *ret)
{
	struct str build, word;

	*ret = (struct semver){ 0 };
	if (!cut_words(&text, '+', &build) || !cut_words(&text, '-', &ret->prerelease) || str_ends(text, "."))
		return false;
	for (struct str rest = ret->prerelease; str_next(&rest, '.', &word);)
		if (has_leading_zero(word))
			return false;
	for (int i = 0; i < 3; i++)
		if (!str_next(&text, '.', &word) || !is_numeric(word) || has_leading_zero(word) ||
		    !str_to_int(word, &ret->numbers[i]))
			return false;
	return !text.len;
}

static int compare_words(struct str left, struct str right)
{
	if (is_numeric(left) != is_numeric(right))
		return is_numeric(left) ? -1 : 1;

	int by_text = str_compare(left, right);
	return (is_numeric(left) ? COMPARE(left.len, right.len) : 0) ?: COMPARE(by_text, 0);
}

int semver_compare(struct str left, struct str right)
{
	struct semver a, b;

	semver_parse(left, &a);
	semver_parse(right, &b);
	for (int i = 0; i < 3; i++)
		if (a.numbers[i] != b.numbers[i])
			return COMPARE(a.numbers[i], b.numbers[i]);
	if (!a.prerelease.len || !b.prerelease.len) /* a release comes after its prereleases */
		return COMPARE(b.prerelease.len, a.prerelease.len);
	while (a.prerelease.len && b.prerelease.len) {
		str_next(&a.prerelease, '.', &left);
		str_next(&b.prerelease, '.', &right);
		if (!str_equal(left, right))
			return compare_words(left, right);
	}
	return COMPARE(a.prerelease.len, b.prerelease.len);
}
