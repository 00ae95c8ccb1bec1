#include "advice/options.h"

#include "base/mem.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"

enum {
	VALUE_MAX_BYTES = 16 << 10
};

/* Each of these steps past what it finds, and past the spaces after it. */
static bool take(const char **at, const char *text)
{
	if (strncmp(*at, text, strlen(text)) != 0)
		return false;
	*at += strlen(text);
	*at += strspn(*at, " ");
	return true;
}

static const char *take_word(struct arena *arena, const char **at)
{
	size_t len = strspn(*at, WORD_CHARACTERS);
	const char *word = arena_printf(arena, "%.*s", (int)len, *at);

	take(at, word);
	return word;
}

static bool take_values(struct arena *arena, const char **at, struct strings *values)
{
	if (!take(at, "("))
		return false;
	do
		*ARENA_PUSH(arena, values->items, values->count) = take_word(arena, at);
	while (take(at, ","));
	return take(at, ")");
}

static bool take_requirement(struct arena *arena, const char **at, struct requirement *ret)
{
	bool negated = take(at, "!");

	*ret = (struct requirement){ take_word(arena, at),
		                     negated ? SELECTOR_DOES_NOT_EXIST : SELECTOR_EXISTS };
	if (!*ret->key || negated || !**at || **at == ',')
		return *ret->key;
	if (**at == 'i' || **at == 'n') {
		ret->op = take(at, "in") ? SELECTOR_IN : SELECTOR_NOT_IN;
		return (ret->op == SELECTOR_IN || take(at, "notin")) && take_values(arena, at, &ret->values);
	}
	ret->op = take(at, "!=") ? SELECTOR_NOT_IN : SELECTOR_IN;
	if (ret->op == SELECTOR_IN && !take(at, "==") && !take(at, "="))
		return false;
	*ARENA_PUSH(arena, ret->values.items, ret->values.count) = take_word(arena, at);
	return true;
}

/* As kubectl's -l takes it. */
static int parse_selector(struct arena *arena, const char *text, struct selector *ret, struct err *err)
{
	const char *at = text;
	bool good;

	do
		good = take_requirement(arena, &at, ARENA_PUSH(arena, ret->items, ret->count));
	while (good && take(&at, ","));
	if (!good || *at)
		return err_set(err, EINVAL,
		               "\"%.200s\" is neither names of nodes nor a label selector, such as pool=gpu",
		               text);
	return 0;
}

static int add_change(struct advice_options *options, struct node_change change, struct err *err)
{
	int64_t added = change.count;

	for (size_t i = 0; i < options->change_count; i++)
		added += options->changes[i].count;
	if (added > ADVICE_MAX_NEW_NODES)
		return err_set(err, E2BIG, "more than %d new nodes", ADVICE_MAX_NEW_NODES);
	if (options->change_count == ADVICE_MAX_CHANGES)
		return err_set(err, E2BIG,
		               "more than %d names and selectors; a selector can stand for many nodes",
		               ADVICE_MAX_CHANGES);
	*ARENA_PUSH(&options->arena, options->changes, options->change_count) = change;
	return 0;
}

/* A list of bare words is names, unless one has a slash: no name has, and most keys of labels do. */
static bool are_names(const struct selector *selector)
{
	for (size_t i = 0; i < selector->count; i++) {
		struct str word = str_of(selector->items[i].key);

		str_skip(&word, "node/");
		if (selector->items[i].op != SELECTOR_EXISTS || strchr(word.at, '/'))
			return false;
	}
	return true;
}

static int add_changes(struct advice_options *options, struct str nodes, struct node_change change,
                       struct err *err)
{
	struct selector selector = { 0 };
	const int64_t total = change.count;

	change.text = arena_printf(&options->arena, "%.*s", STR_ARG(str_trim(nodes)));
	if (parse_selector(&options->arena, change.text, &selector, err) < 0)
		return -EINVAL;
	if (!are_names(&selector)) {
		change.selector = selector;
		return add_change(options, change, err);
	}
	for (int64_t i = 0, names = (int64_t)selector.count; i < names; i++) {
		struct str name = str_of(selector.items[i].key);

		str_skip(&name, "node/");
		change.text = name.at;
		change.count = total / names + (i < total % names);
		if (add_change(options, change, err) < 0)
			return -E2BIG;
	}
	return 0;
}

/* The first '@' starts the cluster's name, which may have more. */
static int split_cluster(const char *value, struct advice_options *options, struct str *rest,
                         struct node_change *change, struct err *err)
{
	const char *sign = strchrnul(value, '@');

	*rest = (struct str){ value, (size_t)(sign - value) };
	if (strlen(value) > VALUE_MAX_BYTES)
		return err_set(err, E2BIG, "longer than %d bytes", VALUE_MAX_BYTES);
	if (*sign && !sign[1])
		return err_set(err, EINVAL, "the cluster's name after @ is empty");
	change->cluster = *sign ? arena_strdup(&options->arena, sign + 1) : NULL;
	return 0;
}

int advice_parse_add_nodes(const char *value, struct advice_options *options, struct err *err)
{
	struct node_change change = { 0 };
	struct str rest;

	if (split_cluster(value, options, &rest, &change, err) < 0)
		return -EINVAL;

	size_t start = rest.len;
	while (start && !strchr("=:", rest.at[start - 1]))
		start--;
	if (start < 2 ||
	    !str_to_int(str_trim((struct str){ rest.at + start, rest.len - start }), &change.count) ||
	    change.count < 0)
		return err_set(err, EINVAL, "\"%.200s\" is not NODES=COUNT, such as gpu-1=4 or pool=gpu:4",
		               value);
	change.count = MIN(change.count, ADVICE_MAX_NEW_NODES + 1);
	return add_changes(options, (struct str){ rest.at, start - 1 }, change, err);
}

int advice_parse_drain(const char *value, struct advice_options *options, struct err *err)
{
	struct node_change change = { .drains = true };
	struct str nodes;

	return split_cluster(value, options, &nodes, &change, err)
	               ?: add_changes(options, nodes, change, err);
}

void advice_options_free(struct advice_options *options)
{
	arena_free(&options->arena);
	*options = (struct advice_options){ 0 };
}
