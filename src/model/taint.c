#include "model/taint.h"

#include <strings.h>

#include "base/mem.h"
#include "model/field.h"

static const char *const effects[] = { "", "NoSchedule", "PreferNoSchedule", "NoExecute", NULL };
static const char *const operators[] = { "", "Equal", "Exists", "Gt", "Lt", NULL };

static bool is_one_of(const char *text, const char *const *choices)
{
	while (*choices && strcmp(text, *choices) != 0)
		choices++;
	return *choices;
}

bool taint_effect_known(const char *effect)
{
	return is_one_of(effect, effects);
}

bool toleration_op_known(const char *op)
{
	return is_one_of(op, operators);
}

/* Kubernetes' values are words with a capital. A new one does not begin as an old one does, nor nearly spell
 * it. */
static bool looks_new(struct str text, const char *const *choices)
{
	size_t count = 0;

	if (text.at[0] < 'A' || text.at[0] > 'Z')
		return false;
	for (; choices[count]; count++)
		if (*choices[count] &&
		    strncasecmp(text.at, choices[count], MIN(text.len, strlen(choices[count]))) == 0)
			return false;
	return !str_closest(text, choices, count) && !is_one_of(text.at, CHOICES("NotIn", "DoesNotExist"));
}

static int parse_word(struct arena *arena, struct jv object, const char *key, const char *const *choices,
                      const char **ret, struct err *err)
{
	if (field_choice(object, key, choices, ret, err) == 0)
		return 0;
	return looks_new(jv_str(jv_get(object, key)), choices) ? field_text(arena, object, key, ret, err)
	                                                       : -EINVAL;
}

int taint_parse(struct arena *arena, struct jv object, struct taint *ret, struct err *err)
{
	if (field_text(arena, object, "key", &ret->key, err) < 0 ||
	    field_text(arena, object, "value", &ret->value, err) < 0)
		return -EINVAL;
	return parse_word(arena, object, "effect", effects + 1, &ret->effect, err);
}

int tolerations_parse(struct arena *arena, struct jv object, struct tolerations *ret, struct err *err)
{
	struct jv array, item;

	*ret = (struct tolerations){ 0 };
	if (field_objects(object, "tolerations", &array, err) < 0)
		return -EINVAL;
	JV_EACH (item, array) {
		struct toleration *toleration = ARENA_PUSH(arena, ret->items, ret->count);

		if (field_text(arena, item, "key", &toleration->key, err) < 0 ||
		    parse_word(arena, item, "operator", operators, &toleration->op, err) < 0 ||
		    field_text(arena, item, "value", &toleration->value, err) < 0 ||
		    parse_word(arena, item, "effect", effects, &toleration->effect, err) < 0)
			return field_within(err, "tolerations[%zu]", ret->count - 1);
	}
	return 0;
}

static bool empty_or_equal(const char *pattern, const char *text)
{
	return !*pattern || strcmp(pattern, text) == 0;
}

bool toleration_compares(const struct toleration *toleration)
{
	return is_one_of(toleration->op, CHOICES("Gt", "Lt"));
}

/* Only the shortest spelling of a number is one: not +1, 01 or -0. */
static bool parse_number(const char *text, int64_t *ret)
{
	const char *digits = text + (*text == '-');

	if (!digits[0] || digits[strspn(digits, "0123456789")] || (digits[0] == '0' && text[1]))
		return false;
	return str_to_int(str_of(text), ret);
}

static bool accepts(const struct toleration *toleration, const char *value)
{
	int64_t bound, number;

	if (empty_or_equal(toleration->op, "Equal"))
		return strcmp(toleration->value, value) == 0;
	if (!toleration_compares(toleration))
		return true;
	if (!parse_number(toleration->value, &bound) || !parse_number(value, &number))
		return false;
	return strcmp(toleration->op, "Gt") == 0 ? number > bound : number < bound;
}

bool taint_tolerated(const struct taint *taint, const struct tolerations *tolerations)
{
	for (size_t i = 0; i < tolerations->count; i++) {
		const struct toleration *toleration = &tolerations->items[i];

		if (empty_or_equal(toleration->key, taint->key) &&
		    empty_or_equal(toleration->effect, taint->effect) && accepts(toleration, taint->value))
			return true;
	}
	return false;
}
