/* Fields that several of the kinds have. */
#include "capacity/devices/records.h"
#include "model/field.h"
#include "model/quantity.h"

struct device_id device_id_of(struct arena *arena, const char *driver, const char *pool, const char *device)
{
	const char *text = arena_printf(arena, "%s/%s/%s", driver, pool, device);

	return (struct device_id){ text, (uint32_t)str_hash(str_of(text)) };
}

int quantity_field(struct jv object, const char *key, __int128 *ret, struct err *err)
{
	struct jv value = jv_get(object, key);
	struct quantity quantity = { -1 };

	if (jv_present(value) && quantity_from_jv(value, &quantity, err) < 0)
		return err_wrap(err, "%.100s", key);
	if (jv_present(value) && quantity.nano < 0)
		return err_set(err, EINVAL, "%.100s: negative", key);
	*ret = quantity.nano;
	return 0;
}

int portions_parse(struct arena *arena, struct jv object, const char *key, struct portions *ret,
                   struct err *err)
{
	struct jv mapping, value;
	struct str name;

	if (field_object(object, key, &mapping, err) < 0)
		return -EINVAL;
	if (jv_len(mapping) > CEL_ENTRIES_MAX)
		return err_set(err, EINVAL, "%s: more than %d names", key, CEL_ENTRIES_MAX);
	JV_EACH_MEMBER (name, value, mapping) {
		struct portion *portion = ARENA_PUSH(arena, ret->items, ret->count);

		portion->name = arena_strdup(arena, name.at);
		if (quantity_field(mapping, name.at, &portion->nano, err) < 0)
			return field_within(err, "%s", key);
		portion->nano = MAX(portion->nano, 0);
	}
	return 0;
}

const char *json_text_of(struct arena *arena, struct jv value)
{
	json_auto_t *json = jv_to_json(value);
	AUTO_FREE char *text = json ? json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS) : NULL;

	return arena_strdup(arena, text ?: "{}");
}

/* The one node that the scheduler names in an allocation, or NULL. */
static const char *named_node(const struct node_affinity *selector)
{
	const struct node_term *term = selector->terms;

	if (selector->count != 1 || term->labels.count || term->fields.count != 1)
		return NULL;
	const struct requirement *field = term->fields.items;
	bool names_one = strcmp(field->key, "metadata.name") == 0 && field->op == SELECTOR_IN &&
	                 field->values.count == 1 && is_node_name(field->values.items[0]);
	return names_one ? field->values.items[0] : NULL;
}

int reach_parse(struct arena *arena, struct jv object, const char **ret, struct err *err)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct node_affinity selector;
	bool all = false;
	const char *name;

	if (field_text(arena, object, "nodeName", &name, err) < 0 ||
	    field_bool(object, "allNodes", &all, err) < 0 ||
	    node_affinity_parse(&scratch, object, "nodeSelector", &selector, err) < 0)
		return -EINVAL;
	if (!is_node_name(name))
		return err_set(err, EINVAL, "nodeName: not a name");
	*ret = *name ? name : all ? REACH_ALL : NULL;
	if (*ret || !selector.required)
		return 0;
	name = named_node(&selector);
	*ret = name ? arena_strdup(arena, name) : json_text_of(arena, jv_get(object, "nodeSelector"));
	return 0;
}

int selectors_parse(struct arena *arena, struct jv object, struct strings *ret, struct err *err)
{
	struct jv list, item, cel;

	*ret = (struct strings){ 0 };
	if (field_objects(object, "selectors", &list, err) < 0)
		return -EINVAL;
	JV_EACH (item, list) {
		const char **expression = ARENA_PUSH(arena, ret->items, ret->count);

		if (field_object(item, "cel", &cel, err) < 0)
			return field_within(err, "selectors[%zu]", ret->count - 1);
		if (field_text(arena, cel, "expression", expression, err) < 0)
			return field_within(err, "selectors[%zu].cel", ret->count - 1);
	}
	return 0;
}

int device_taint_parse(struct arena *arena, struct jv object, struct taint *ret, struct err *err)
{
	if (field_text(arena, object, "key", &ret->key, err) < 0 ||
	    field_text(arena, object, "value", &ret->value, err) < 0)
		return -EINVAL;
	return field_text(arena, object, "effect", &ret->effect, err);
}

bool device_taint_blocks(const struct taint *taint)
{
	return strcmp(taint->effect, "NoSchedule") == 0 || strcmp(taint->effect, "NoExecute") == 0;
}

const char *other_field(struct arena *arena, struct jv object, const char *const *known)
{
	struct str key;
	struct jv value;

	JV_EACH_MEMBER (key, value, object) {
		const char *const *name = known;
		bool empty = !jv_present(value) || (jv_type(value) >= JV_ARRAY && !jv_len(value));

		while (*name && !str_is(key, *name))
			name++;
		if (!*name && !empty)
			return arena_printf(arena, "%.64s", key.at);
	}
	return NULL;
}
