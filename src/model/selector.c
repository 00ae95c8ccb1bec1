#include "model/selector.h"

#include "base/map.h"
#include "base/mem.h"
#include "model/field.h"

static const char *const op_names[] = {
	[SELECTOR_IN] = "In",
	[SELECTOR_NOT_IN] = "NotIn",
	[SELECTOR_EXISTS] = "Exists",
	[SELECTOR_DOES_NOT_EXIST] = "DoesNotExist",
	[SELECTOR_GT] = "Gt",
	[SELECTOR_LT] = "Lt",
	NULL,
};

int strings_parse(struct arena *arena, struct jv object, const char *key, struct strings *ret,
                  struct err *err)
{
	struct jv array, item;

	*ret = (struct strings){ 0 };
	if (field_array(object, key, &array, err) < 0)
		return -EINVAL;
	JV_EACH (item, array)
		if (field_value_text(arena, item, key, ARENA_PUSH(arena, ret->items, ret->count), err) < 0)
			return -EINVAL;
	return 0;
}

bool strings_contain(const struct strings *strings, const char *text)
{
	for (size_t i = 0; i < strings->count; i++)
		if (strcmp(strings->items[i], text) == 0)
			return true;
	return false;
}

void strings_add_new(struct arena *arena, struct strings *strings, const char *text)
{
	if (!strings_contain(strings, text))
		*ARENA_PUSH(arena, strings->items, strings->count) = arena_strdup(arena, text);
}

void strings_merge(struct arena *arena, struct strings *strings, const struct strings *more)
{
	for (size_t i = 0; i < more->count; i++)
		strings_add_new(arena, strings, more->items[i]);
}

/* Of equal keys the last wins. */
static void drop_repeated_labels(struct labels *labels)
{
	struct map seen = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < labels->count; i++) {
		struct label label = labels->items[i],
			     *place = map_get(&seen, str_of(label.key)) ?: &labels->items[kept++];

		*place = label;
		map_put(&seen, str_of(label.key), place);
	}
	labels->count = kept;
	map_free(&seen);
}

int labels_parse(struct arena *arena, struct jv object, const char *key, struct labels *ret, struct err *err)
{
	struct jv members, value;
	struct str name;
	bool ascending = true; /* as an API server writes them, and then none is repeated */

	*ret = (struct labels){ 0 };
	if (field_object(object, key, &members, err) < 0)
		return -EINVAL;
	JV_EACH_MEMBER (name, value, members) {
		struct label *label = ARENA_PUSH(arena, ret->items, ret->count);

		ascending &= ret->count == 1 || strcmp(label[-1].key, name.at) < 0;
		label->key = arena_strdup(arena, name.at);
		if (field_value_text(arena, value, name.at, &label->value, err) < 0)
			return field_within(err, "%s", key);
	}
	if (!ascending)
		drop_repeated_labels(ret);
	return 0;
}

static struct label *find_label(const struct labels *labels, const char *key)
{
	for (size_t i = 0; i < labels->count; i++)
		if (strcmp(labels->items[i].key, key) == 0)
			return &labels->items[i];
	return NULL;
}

const char *labels_get(const struct labels *labels, const char *key)
{
	const struct label *label = find_label(labels, key);

	return label ? label->value : NULL;
}

void labels_set(struct arena *arena, struct labels *labels, const char *key, const char *value)
{
	struct label *label = find_label(labels, key);

	if (!label)
		label = ARENA_PUSH(arena, labels->items, labels->count);
	*label = (struct label){ key, value };
}

enum selector_op selector_op_from_name(const char *name)
{
	for (enum selector_op op = SELECTOR_IN; op_names[op]; op++)
		if (strcmp(op_names[op], name) == 0)
			return op;
	return SELECTOR_INVALID;
}

bool requirement_valid(const struct requirement *requirement)
{
	const struct strings *values = &requirement->values;
	int64_t number;

	switch (requirement->op) {
	case SELECTOR_IN:
	case SELECTOR_NOT_IN:
		return values->count > 0;
	case SELECTOR_EXISTS:
	case SELECTOR_DOES_NOT_EXIST:
		return values->count == 0;
	case SELECTOR_GT:
	case SELECTOR_LT:
		return values->count == 1 && str_to_int(str_of(values->items[0]), &number);
	default:
		return false;
	}
}

bool requirement_matches(const struct requirement *requirement, const char *value)
{
	int64_t number, bound;

	if (!requirement_valid(requirement))
		return false;
	switch (requirement->op) {
	case SELECTOR_IN:
		return value && strings_contain(&requirement->values, value);
	case SELECTOR_NOT_IN:
		return !value || !strings_contain(&requirement->values, value);
	case SELECTOR_EXISTS:
		return value != NULL;
	case SELECTOR_DOES_NOT_EXIST:
		return value == NULL;
	default:
		return value && str_to_int(str_of(value), &number) &&
		       str_to_int(str_of(requirement->values.items[0]), &bound) &&
		       (requirement->op == SELECTOR_GT ? number > bound : number < bound);
	}
}

static int parse_requirement(struct arena *arena, struct jv object, struct requirement *ret, struct err *err)
{
	const char *op;

	if (field_text(arena, object, "key", &ret->key, err) < 0 ||
	    field_choice(object, "operator", &op_names[SELECTOR_IN], &op, err) < 0 ||
	    strings_parse(arena, object, "values", &ret->values, err) < 0)
		return -EINVAL;
	ret->op = selector_op_from_name(op);
	/* The API server admits a Gt or Lt that is no number; it then matches nothing. */
	if (ret->op < SELECTOR_GT && !requirement_valid(ret))
		return err_set(err, EINVAL, "values: %s takes %s", op,
		               ret->values.count ? "none" : "one or more");
	return 0;
}

static int parse_requirements(struct arena *arena, struct jv object, const char *key,
                              struct selector *selector, struct err *err)
{
	struct jv array, item;
	size_t index = 0;

	if (field_objects(object, key, &array, err) < 0)
		return -EINVAL;
	JV_EACH (item, array) {
		if (parse_requirement(arena, item, ARENA_PUSH(arena, selector->items, selector->count), err) <
		    0)
			return field_within(err, "%s[%zu]", key, index);
		index++;
	}
	return 0;
}

int selector_parse(struct arena *arena, struct jv object, const char *key, struct selector *ret,
                   struct err *err)
{
	struct labels pairs;
	struct jv selector;

	if (field_object(object, key, &selector, err) < 0)
		return -EINVAL;
	*ret = (struct selector){ .absent = !jv_present(selector) };
	if (field_known(selector, CHOICES("matchLabels", "matchExpressions"), err) < 0 ||
	    labels_parse(arena, selector, "matchLabels", &pairs, err) < 0)
		return field_within(err, "%s", key);
	for (size_t i = 0; i < pairs.count; i++)
		selector_require(arena, ret, pairs.items[i].key, SELECTOR_IN, pairs.items[i].value);
	if (parse_requirements(arena, selector, "matchExpressions", ret, err) < 0)
		return field_within(err, "%s", key);
	return 0;
}

void selector_require(struct arena *arena, struct selector *selector, const char *key, enum selector_op op,
                      const char *value)
{
	struct requirement *requirement = ARENA_PUSH(arena, selector->items, selector->count);

	requirement->key = key;
	requirement->op = op;
	*ARENA_PUSH(arena, requirement->values.items, requirement->values.count) = value;
}

bool selector_matches(const struct selector *selector, const struct labels *labels)
{
	for (size_t i = 0; i < selector->count; i++)
		if (!requirement_matches(&selector->items[i], labels_get(labels, selector->items[i].key)))
			return false;
	return !selector->absent;
}

int node_affinity_parse(struct arena *arena, struct jv object, const char *key, struct node_affinity *ret,
                        struct err *err)
{
	struct jv selector, terms, item;

	if (field_object(object, key, &selector, err) < 0)
		return -EINVAL;
	*ret = (struct node_affinity){ .required = jv_present(selector) };
	if (field_objects(selector, "nodeSelectorTerms", &terms, err) < 0)
		return field_within(err, "%s", key);
	JV_EACH (item, terms) {
		struct node_term *term = ARENA_PUSH(arena, ret->terms, ret->count);

		if (parse_requirements(arena, item, "matchExpressions", &term->labels, err) < 0 ||
		    parse_requirements(arena, item, "matchFields", &term->fields, err) < 0)
			return field_within(err, "%s.nodeSelectorTerms[%zu]", key, ret->count - 1);
	}
	return 0;
}
