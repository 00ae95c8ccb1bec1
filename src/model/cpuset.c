#include "model/cpuset.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"

#define WORD_BITS 64
#define WORDS (CPUSET_MAX_CPUS / WORD_BITS)

struct cursor {
	const char *at;
	const char *end;
};

static void skip_space(struct cursor *c)
{
	while (c->at < c->end && isspace((unsigned char)*c->at))
		c->at++;
}

static bool take_char(struct cursor *c, char wanted)
{
	if (c->at == c->end || *c->at != wanted)
		return false;
	c->at++;
	return true;
}

static int take_id(struct cursor *c, struct err *err)
{
	skip_space(c);
	const char *start = c->at;
	int id = 0;
	for (; c->at < c->end && isdigit((unsigned char)*c->at); c->at++) {
		id = id * 10 + (*c->at - '0');
		if (id >= CPUSET_MAX_CPUS)
			return err_set(err, ERANGE, "a CPU list has an id above %d", CPUSET_MAX_CPUS - 1);
	}
	if (c->at == start)
		return err_set(err, EINVAL, "expected a CPU list such as 0-3,8");
	skip_space(c);
	return id;
}

static void add_range(struct cpuset *set, int first, int last)
{
	for (int word = first / WORD_BITS; word <= last / WORD_BITS; word++) {
		uint64_t bits = UINT64_MAX;
		if (word == first / WORD_BITS)
			bits &= UINT64_MAX << (first % WORD_BITS);
		if (word == last / WORD_BITS)
			bits &= UINT64_MAX >> (WORD_BITS - 1 - last % WORD_BITS);
		set->words[word] |= bits;
	}
}

int cpuset_parse(const char *text, size_t len, struct cpuset *out, struct err *err)
{
	struct cursor c = { text, text + len };
	struct cpuset set = { 0 };

	skip_space(&c);
	for (bool more = c.at < c.end; more; more = take_char(&c, ',')) {
		int first = take_id(&c, err);
		if (first < 0)
			return first;
		int last = take_char(&c, '-') ? take_id(&c, err) : first;
		if (last < 0)
			return last;
		if (last < first)
			return err_set(err, EINVAL, "the CPU range %d-%d runs backwards", first, last);
		add_range(&set, first, last);
	}
	if (c.at < c.end)
		return err_set(err, EINVAL, "expected a CPU list such as 0-3,8");
	*out = set;
	return 0;
}

char *cpuset_format(const struct cpuset *set)
{
	size_t size = (size_t)cpuset_count(set) * strlen("8191,") + 1;
	char *text = xcalloc(size, 1);
	size_t len = 0;

	for (int first = cpuset_next(set, 0), last; first >= 0; first = cpuset_next(set, last + 1)) {
		for (last = first; cpuset_has(set, last + 1);)
			last++;
		len += (size_t)snprintf(text + len, size - len, "%s%d", len ? "," : "", first);
		if (last > first)
			len += (size_t)snprintf(text + len, size - len, "-%d", last);
	}
	return xrealloc(text, len + 1, 1);
}

static bool in_range(int cpu)
{
	return cpu >= 0 && cpu < CPUSET_MAX_CPUS;
}

static uint64_t bit_of(int cpu)
{
	return UINT64_C(1) << (cpu % WORD_BITS);
}

void cpuset_add(struct cpuset *set, int cpu)
{
	if (in_range(cpu))
		set->words[cpu / WORD_BITS] |= bit_of(cpu);
}

bool cpuset_has(const struct cpuset *set, int cpu)
{
	return in_range(cpu) && (set->words[cpu / WORD_BITS] & bit_of(cpu));
}

int cpuset_next(const struct cpuset *set, int from)
{
	if (from < 0)
		from = 0;
	uint64_t wanted = UINT64_MAX << (from % WORD_BITS);
	for (int word = from / WORD_BITS; word < WORDS; word++, wanted = UINT64_MAX)
		if (set->words[word] & wanted)
			return word * WORD_BITS + __builtin_ctzll(set->words[word] & wanted);
	return -1;
}

int cpuset_count(const struct cpuset *set)
{
	int count = 0;
	for (int word = 0; word < WORDS; word++)
		if (set->words[word])
			count += __builtin_popcountll(set->words[word]);
	return count;
}

bool cpuset_is_empty(const struct cpuset *set)
{
	return cpuset_next(set, 0) < 0;
}

bool cpuset_equal(const struct cpuset *a, const struct cpuset *b)
{
	return memcmp(a->words, b->words, sizeof(a->words)) == 0;
}

void cpuset_union(struct cpuset *set, const struct cpuset *other)
{
	for (int word = 0; word < WORDS; word++)
		set->words[word] |= other->words[word];
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
	for (int word = 0; word < WORDS; word++)
		set->words[word] &= other->words[word];
}

void cpuset_subtract(struct cpuset *set, const struct cpuset *other)
{
	for (int word = 0; word < WORDS; word++)
		set->words[word] &= ~other->words[word];
}

struct cpuset cpuset_of(const char *list)
{
	struct cpuset cpus;
	struct err ignored;

	return list && cpuset_parse(list, strlen(list), &cpus, &ignored) == 0 ? cpus : (struct cpuset){ 0 };
}
