/*
 * The text is so short that a set of places in it fits one integer. Each part of the pattern is read where it
 * stands, and turns the places where it may start into those where it may end. Nothing backtracks.
 */
#include "cel/pattern.h"

#include <ctype.h>

/* A bit for each place in the text, or for each character of ASCII. */
typedef unsigned __int128 bits;
#define BIT(index) ((bits)1 << (index))

enum {
	GROUP_DEPTH_MAX = 16,
	REPEAT_MAX = 1000,
};

struct search {
	struct str rest, text;
	int64_t *budget;
	int depth;
	size_t counted; /* how many {n,m} were read */
	bool ignores_case, failed;
};

static bits alternatives(struct search *search, bits starts);

static bits give_up(struct search *search)
{
	search->failed = true;
	return 0;
}

/* 0 at the end, and after a failure. */
static int peek(const struct search *search)
{
	return search->rest.len && !search->failed ? search->rest.at[0] & 0x7f : 0;
}

static int take(struct search *search)
{
	int next = peek(search);

	if (!next || --*search->budget < 0)
		return (int)give_up(search);
	search->rest = (struct str){ search->rest.at + 1, search->rest.len - 1 };
	return next;
}

static bits range(int first, int last)
{
	return (BIT(last) - BIT(first)) | BIT(last);
}

static bits word_characters(void)
{
	return range('0', '9') | range('A', 'Z') | range('a', 'z') | BIT('_');
}

static bits folded(const struct search *search, bits set)
{
	return search->ignores_case ? set | (set & range('A', 'Z')) << 32 | (set & range('a', 'z')) >> 32
	                            : set;
}

/* The class that \d, \s, \w or one of their capitals stands for; else 0. */
static bits take_named_class(struct search *search)
{
	int letter = peek(search) == '\\' && search->rest.len > 1 ? search->rest.at[1] & 0x7f : 0;
	bits set = tolower(letter) == 'd'   ? range('0', '9')
	           : tolower(letter) == 's' ? BIT(' ') | BIT('\t') | BIT('\n') | BIT('\f') | BIT('\r')
	           : tolower(letter) == 'w' ? word_characters()
	                                    : 0;

	if (!set)
		return 0;
	take(search);
	return isupper(take(search)) ? ~set : set;
}

static int take_character(struct search *search)
{
	int next = take(search);

	if (next != '\\')
		return next;
	next = take(search);
	if (next == 'n' || next == 't')
		return next == 'n' ? '\n' : '\t';
	return ispunct(next) || next == ' ' ? next : (int)give_up(search);
}

/* After the opening bracket. */
static bits take_class(struct search *search)
{
	bool negated = str_skip(&search->rest, "^");
	bits set = 0;

	do {
		bits named = take_named_class(search);

		if (named) {
			set |= named;
			continue;
		}
		if (str_starts(search->rest, "[:"))
			return give_up(search);
		int first = take_character(search), last = first;
		if (!str_starts(search->rest, "-]") && str_skip(&search->rest, "-"))
			last = take_character(search);
		set |= last >= first ? range(first, last) : give_up(search);
	} while (!search->failed && !str_skip(&search->rest, "]"));
	return negated ? ~folded(search, set) : folded(search, set);
}

/* The places before a character of the set. */
static bits places_before(struct search *search, bits set)
{
	bits places = 0;

	*search->budget -= (int64_t)search->text.len / 8;
	for (size_t i = 0; i < search->text.len; i++)
		places |= (set >> (search->text.at[i] & 0x7f) & 1) << i;
	return places;
}

static bits word_edges(struct search *search)
{
	bits words = places_before(search, word_characters());

	return words ^ words << 1;
}

/* After the opening parenthesis. */
static bits group(struct search *search, bits starts)
{
	bool ignored_case = search->ignores_case;

	if (str_skip(&search->rest, "?i:"))
		search->ignores_case = true;
	else
		str_skip(&search->rest, "?:");
	bits ends = ++search->depth > GROUP_DEPTH_MAX ? give_up(search) : alternatives(search, starts);
	search->depth--;
	search->ignores_case = ignored_case;
	return take(search) == ')' ? ends : give_up(search);
}

static bits atom(struct search *search, bits starts)
{
	struct str *rest = &search->rest;

	if (--*search->budget < 0 || !peek(search) || strchr("*+?{", peek(search)))
		return give_up(search);
	if (str_skip(rest, "("))
		return group(search, starts);
	if (str_skip(rest, "^") || str_skip(rest, "\\A"))
		return starts & 1;
	if (str_skip(rest, "$") || str_skip(rest, "\\z"))
		return starts & BIT(search->text.len);
	if (str_skip(rest, "\\b"))
		return starts & word_edges(search);
	if (str_skip(rest, "\\B"))
		return starts & ~word_edges(search);

	bits set = str_skip(rest, ".")   ? ~BIT('\n')
	           : str_skip(rest, "[") ? take_class(search)
	                                 : take_named_class(search) ?: folded(search, BIT(take_character(search)));
	return (starts & places_before(search, set)) << 1;
}

static int take_count(struct search *search)
{
	int count = 0;

	if (!isdigit(peek(search)))
		give_up(search);
	for (bool first = true; isdigit(peek(search)); first = false) {
		bool leading_zero = !first && !count;

		count = count * 10 + take(search) - '0';
		if (leading_zero || count > REPEAT_MAX)
			give_up(search);
	}
	return count;
}

struct repeat {
	int least, most;
};

static struct repeat take_repeat(struct search *search)
{
	struct repeat repeat = { 0, INT32_MAX };

	if (str_skip(&search->rest, "+")) {
		repeat.least = 1;
	} else if (str_skip(&search->rest, "?")) {
		repeat.most = 1;
	} else if (str_skip(&search->rest, "{")) {
		search->counted++;
		repeat.least = take_count(search);
		if (!str_skip(&search->rest, ","))
			repeat.most = repeat.least;
		else if (peek(search) != '}')
			repeat.most = take_count(search);
		if (take(search) != '}' || repeat.most < repeat.least)
			give_up(search);
	} else if (!str_skip(&search->rest, "*")) {
		return (struct repeat){ 1, 1 };
	}
	str_skip(&search->rest, "?"); /* being lazy does not change whether it matches */
	return repeat;
}

static bits repeated(struct search *search, bits starts)
{
	struct str from = search->rest;
	size_t counted_before = search->counted;
	bits latest = atom(search, starts);

	/* RE2 refuses counts within counts if their product is large. */
	if (peek(search) == '{' && search->counted > counted_before)
		return give_up(search);

	struct repeat repeat = take_repeat(search);
	struct str after = search->rest;
	bits ends = repeat.least ? 0 : starts;
	for (int times = 1; times <= repeat.most && latest && !search->failed; times++) {
		if (times >= repeat.least) {
			latest &= ~ends; /* what can follow from those is known */
			ends |= latest;
		}
		search->rest = from;
		if (times < repeat.most && latest)
			latest = atom(search, latest);
	}
	search->rest = after;
	return ends;
}

static bits alternatives(struct search *search, bits starts)
{
	bits ends = 0;

	do {
		bits places = starts;

		while (peek(search) && peek(search) != '|' && peek(search) != ')')
			places = repeated(search, places);
		ends |= places;
	} while (peek(search) == '|' && take(search));
	return ends;
}

int pattern_search(struct str pattern, struct str text, int64_t *budget)
{
	struct search search = { pattern, text, budget };

	if (text.len > PATTERN_TEXT_MAX)
		return -1;
	search.ignores_case = str_skip(&search.rest, "(?i)");
	bits ends = alternatives(&search, range(0, (int)text.len));
	return search.failed || search.rest.len || *budget < 0 ? -1 : ends != 0;
}
