/* Reads what a claim asks for. */
#include "capacity/devices/demand.h"
#include "model/field.h"

enum {
	LIST_MAX = 32 /* requests, constraints or selectors in one list, as in Kubernetes */
};

static int short_list(struct jv object, const char *key, struct jv *ret, struct err *err)
{
	if (field_objects(object, key, ret, err) < 0)
		return -EINVAL;
	return jv_len(*ret) > LIST_MAX ? err_set(err, EINVAL, "%s: more than %d", key, LIST_MAX) : 0;
}

static int parse_choice(struct arena *arena, struct jv object, const char *name, struct demand *demand,
                        struct err *err)
{
	struct choice *choice = ARENA_PUSH(arena, demand->choices, demand->choice_count);
	const char *mode,
		*other = other_field(arena, object,
	                             CHOICES("name", "deviceClassName", "selectors", "allocationMode",
	                                     "count", "adminAccess", "tolerations", "capacity"));
	struct jv list;

	*choice = (struct choice){ name, .request = demand->request_count - 1 };
	demand->requests[choice->request].choice_count++;
	if (field_text(arena, object, "deviceClassName", &choice->class_name, err) < 0 ||
	    short_list(object, "selectors", &list, err) < 0 ||
	    short_list(object, "tolerations", &list, err) < 0 ||
	    selectors_parse(arena, object, &choice->selectors, err) < 0 ||
	    field_choice(object, "allocationMode", CHOICES("", "ExactCount", "All"), &mode, err) < 0 ||
	    field_int(object, "count", 0, INT64_MAX, &choice->count, err) < 0 ||
	    field_bool(object, "adminAccess", &choice->admin, err) < 0 ||
	    tolerations_parse(arena, object, &choice->tolerations, err) < 0)
		return -EINVAL;
	if (portions_parse(arena, jv_get(object, "capacity"), "requests", &choice->capacity, err) < 0)
		return field_within(err, "capacity");
	if (!*choice->class_name)
		return err_set(err, EINVAL, "deviceClassName: missing");
	choice->all = strcmp(mode, "All") == 0;
	choice->count = choice->all ? 1 : CLAMP(choice->count, 1, INT32_MAX);
	if (other)
		choice->doubt =
			arena_printf(arena, "The field %s of request %s is not counted.", other, name);
	return 0;
}

static int parse_request(struct arena *arena, struct jv object, struct demand *demand, struct err *err)
{
	struct jv exactly, list, item;
	const char *name, *entry;
	size_t index = 0;

	*ARENA_PUSH(arena, demand->requests, demand->request_count) =
		(struct request){ demand->choice_count, .claim = demand->claim_count - 1 };
	if (field_text(arena, object, "name", &name, err) < 0 ||
	    field_object(object, "exactly", &exactly, err) < 0 ||
	    short_list(object, "firstAvailable", &list, err) < 0)
		return -EINVAL;
	if (jv_present(exactly))
		return parse_choice(arena, exactly, name, demand, err) < 0 ? field_within(err, "exactly") : 0;
	if (!jv_len(list)) /* v1beta1 */
		return parse_choice(arena, object, name, demand, err);
	JV_EACH (item, list) {
		if (field_text(arena, item, "name", &entry, err) < 0 ||
		    parse_choice(arena, item, arena_printf(arena, "%s/%s", name, entry), demand, err) < 0)
			return field_within(err, "firstAvailable[%zu]", index);
		index++;
	}
	return 0;
}

static bool is_named(const struct choice *choice, const struct strings *names)
{
	struct str request = { choice->name, strcspn(choice->name, "/") };

	for (size_t i = 0; i < names->count; i++)
		if (str_is(request, names->items[i]))
			return true;
	return !names->count || strings_contain(names, choice->name);
}

static int parse_constraint(struct arena *arena, struct jv object, size_t first_choice, struct demand *demand,
                            struct err *err)
{
	size_t index = demand->constraint_count;
	const char *match, *distinct;
	struct strings names;

	if (field_text(arena, object, "matchAttribute", &match, err) < 0 ||
	    field_text(arena, object, "distinctAttribute", &distinct, err) < 0 ||
	    strings_parse(arena, object, "requests", &names, err) < 0)
		return -EINVAL;
	if (names.count > LIST_MAX)
		return err_set(err, EINVAL, "requests: more than %d", LIST_MAX);
	*ARENA_PUSH(arena, demand->constraints, demand->constraint_count) =
		(struct constraint){ *match ? match : distinct, !*match };
	for (size_t i = first_choice; i < demand->choice_count && index < CONSTRAINTS_MAX; i++) {
		if (!is_named(&demand->choices[i], &names))
			continue;
		if (*match || *distinct)
			demand->choices[i].constraints |= BIT(index);
		else
			demand->choices[i].doubt =
				"A constraint on devices is of a kind that is not counted.";
	}
	return 0;
}

int demand_parse_claim(struct arena *arena, struct jv devices, struct demand *demand, struct err *err)
{
	const char *other = other_field(arena, devices, CHOICES("requests", "constraints", "config"));
	size_t first_choice = demand->choice_count, index = 0;
	struct jv requests, constraints, item;

	ARENA_PUSH(arena, demand->claims, demand->claim_count)->doubt =
		other ? arena_printf(arena, "The field %s of a claim is not counted.", other) : NULL;
	if (short_list(devices, "requests", &requests, err) < 0 ||
	    short_list(devices, "constraints", &constraints, err) < 0)
		return -EINVAL;
	JV_EACH (item, requests) {
		if (parse_request(arena, item, demand, err) < 0)
			return field_within(err, "requests[%zu]", index);
		index++;
	}
	index = 0;
	JV_EACH (item, constraints) {
		if (parse_constraint(arena, item, first_choice, demand, err) < 0)
			return field_within(err, "constraints[%zu]", index);
		index++;
	}
	return 0;
}
