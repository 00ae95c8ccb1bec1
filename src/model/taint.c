#include "model/taint.h"

#include "model/field.h"

int tolerations_parse(struct arena *arena, struct jv object, struct tolerations *ret, struct err *err)
{
	struct jv array, item;

	*ret = (struct tolerations){ 0 };
	if (field_objects(object, "tolerations", &array, err) < 0)
		return -EINVAL;
	JV_EACH (item, array) {
		struct toleration *toleration = ARENA_PUSH(arena, ret->items, ret->count);

		if (field_text(arena, item, "key", &toleration->key, err) < 0 ||
		    field_choice(item, "operator", CHOICES("", "Equal", "Exists", "Gt", "Lt"),
		                 &toleration->op, err) < 0 ||
		    field_text(arena, item, "value", &toleration->value, err) < 0 ||
		    field_choice(item, "effect", CHOICES("", "NoSchedule", "PreferNoSchedule", "NoExecute"),
		                 &toleration->effect, err) < 0)
			return field_within(err, "tolerations[%zu]", ret->count - 1);
	}
	return 0;
}

static bool empty_or_equal(const char *pattern, const char *text)
{
	return !*pattern || strcmp(pattern, text) == 0;
}

bool taint_tolerated(const struct taint *taint, const struct tolerations *tolerations)
{
	for (size_t i = 0; i < tolerations->count; i++) {
		const struct toleration *toleration = &tolerations->items[i];

		if (!empty_or_equal(toleration->key, taint->key) ||
		    !empty_or_equal(toleration->effect, taint->effect))
			continue;
		if (strcmp(toleration->op, "Exists") == 0 ||
		    (empty_or_equal(toleration->op, "Equal") && strcmp(toleration->value, taint->value) == 0))
			return true;
	}
	return false;
}
