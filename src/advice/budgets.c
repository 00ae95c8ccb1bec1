#include "advice/budgets.h"

#include <inttypes.h>

#include "capacity/recall.h"

static struct numbered_requirement number(struct budgets *budgets, const struct requirement *requirement)
{
	const struct label_index *index = &budgets->cluster->group_labels;
	struct numbered_requirement numbered = {
		intern_find(&index->keys, str_of(requirement->key)),
		requirement_valid(requirement) ? requirement->op : SELECTOR_INVALID,
		ARENA_NEW(&budgets->arena, uint32_t, requirement->values.count), requirement->values.count
	};

	for (size_t i = 0; i < numbered.value_count; i++)
		numbered.values[i] = intern_find(&index->values, str_of(requirement->values.items[i]));
	return numbered;
}

static void list_add(struct budgets *budgets, struct budget_list *list, struct budget *budget)
{
	/* A group can have one value under two keys. */
	for (size_t i = 0; list->known && i < list->count; i++)
		if (list->items[i] == budget)
			return;
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
	*ARENA_PUSH(&budgets->arena, list->items, list->count) = budget;
}

static void add_budget(struct budgets *budgets, const struct stored *object)
{
	const struct disruption_budget *record = object->record;
	struct budget *budget = &budgets->all[budgets->count++];
	struct numbered_requirement *own =
		ARENA_NEW(&budgets->arena, struct numbered_requirement, 1 + record->pods.count);
	const char *namespace = object->namespace;

	*budget = (struct budget){ object, record, own, record->allowed };
	own[0] = number(budgets, &(struct requirement){ GROUP_NAMESPACE, SELECTOR_IN, { &namespace, 1 } });

	/* The value that the fewest groups have is the best to find it by. */
	const struct intern *values = &budgets->cluster->group_labels.values;
	uint32_t rarest = own[0].values[0];
	for (size_t i = 1; i <= record->pods.count; i++) {
		own[i] = number(budgets, &record->pods.items[i - 1]);
		if (rarest && own[i].op == SELECTOR_IN && own[i].value_count == 1 &&
		    (!own[i].values[0] ||
		     intern_holders(values, own[i].values[0]) < intern_holders(values, rarest)))
			rarest = own[i].values[0];
	}
	if (rarest && !record->pods.absent)
		list_add(budgets, &budgets->by_value[rarest], budget);
}

void budgets_begin(struct budgets *budgets, const struct cluster *cluster)
{
	const size_t count = store_count(cluster, KIND_DISRUPTION_BUDGET);
	struct arena *arena = &budgets->arena;
	const struct stored *object;

	*budgets = (struct budgets){ .cluster = cluster };
	if (!count)
		return;
	budgets->all = ARENA_NEW(arena, struct budget, count);
	budgets->by_value = ARENA_NEW(arena, struct budget_list, intern_bound(&cluster->group_labels.values));
	budgets->by_group = ARENA_NEW(arena, struct budget_list, intern_bound(&cluster->groups));
	STORE_EACH (object, cluster, KIND_DISRUPTION_BUDGET)
		add_budget(budgets, object);
}

void budgets_free(struct budgets *budgets)
{
	arena_free(&budgets->arena);
}

static bool meets(const struct numbered_requirement *requirement, const struct label_pair *pairs,
                  size_t count)
{
	uint32_t value = 0;
	bool listed = false;

	for (size_t i = 0; i < count; i++)
		value = pairs[i].key == requirement->key ? pairs[i].value : value;
	for (size_t i = 0; value && i < requirement->value_count; i++)
		listed |= requirement->values[i] == value;
	return requirement->op == SELECTOR_IN       ? listed
	       : requirement->op == SELECTOR_NOT_IN ? !listed
	       : requirement->op == SELECTOR_EXISTS ? value
	                                            : requirement->op == SELECTOR_DOES_NOT_EXIST && !value;
}

static bool covers(const struct budget *budget, const struct label_pair *pairs, size_t count)
{
	for (size_t i = 0; i <= budget->record->pods.count; i++)
		if (!meets(&budget->requirements[i], pairs, count))
			return false;
	return true;
}

const struct budget_list *budgets_of(struct budgets *budgets, uint32_t group)
{
	static const struct budget_list none;
	struct budget_list *own = budgets->count ? &budgets->by_group[group] : NULL;

	if (!own || own->known)
		return own ?: &none;

	struct str packed = intern_text(&budgets->cluster->groups, group);
	const struct label_pair *pairs = (const void *)packed.at;
	const size_t count = packed.len / sizeof(*pairs);
	own->known = true;
	for (size_t i = 0; i < count; i++) {
		const struct budget_list *near = &budgets->by_value[pairs[i].value];

		for (size_t j = 0; j < near->count; j++)
			if (covers(near->items[j], pairs, count))
				list_add(budgets, own, near->items[j]);
	}
	for (size_t i = 0; own->count && !own->labelled && i < count; i++)
		own->labelled = *intern_text(&budgets->cluster->group_labels.keys, pairs[i].key).at != ' ';
	return own;
}

bool budget_has_released(const struct budgets *budgets, const struct budget *budget, uint32_t pod)
{
	const char *slash =
		budget->record->disrupted.count ? strchr(recall_pod_key(budgets->cluster, pod), '/') : NULL;

	return slash && strings_contain(&budget->record->disrupted, slash + 1);
}

const char *budgets_refusal(struct arena *arena, struct budgets *budgets, uint32_t pod, bool charge)
{
	const struct pod_row *row = pod_row(budgets->cluster, pod);
	const struct budget_list *list = budgets_of(budgets, row->group);

	if (!list->count)
		return NULL;
	if (list->count > 1)
		return "it has more than one PodDisruptionBudget, which the Eviction API refuses";

	struct budget *budget = list->items[0];
	if (budget_has_released(budgets, budget, pod) ||
	    (budget->record->spares_unready && standing_of(budgets->cluster, row).flags & STANDING_UNREADY))
		return NULL;
	if (budget->tried >= budget->left)
		return arena_printf(arena, "PodDisruptionBudget %s allows %" PRId64 " disruption%s",
		                    budget->object->name, budget->left, budget->left == 1 ? "" : "s");
	budget->tried += charge;
	return NULL;
}

void budgets_forget(struct budgets *budgets, uint32_t pod)
{
	const struct budget_list *list = budgets_of(budgets, pod_row(budgets->cluster, pod)->group);

	for (size_t i = 0; i < list->count; i++)
		list->items[i]->tried = 0;
}
