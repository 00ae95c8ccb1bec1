#include "advice/budgets.h"

#include <inttypes.h>

#include "capacity/recall.h"

void budgets_begin(struct budgets *budgets, const struct cluster *cluster)
{
	struct arena *arena = &budgets->arena;
	const struct stored *object;

	*budgets = (struct budgets){ .cluster = cluster };
	budgets->all = ARENA_NEW(arena, struct budget, store_count(cluster, KIND_DISRUPTION_BUDGET));
	STORE_EACH(object, cluster, KIND_DISRUPTION_BUDGET)
	{
		struct budget *budget = &budgets->all[budgets->count++];
		struct budget_list *list = map_get(&budgets->by_namespace, str_of(object->namespace));

		*budget = (struct budget){ object, object->record };
		budget->left = budget->record->allowed;
		if (!list) {
			list = ARENA_NEW(arena, struct budget_list, 1);
			map_put(&budgets->by_namespace, str_of(object->namespace), list);
		}
		/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
		*ARENA_PUSH(arena, list->items, list->count) = budget;
	}
	if (budgets->count)
		budgets->by_group = ARENA_NEW(arena, struct budget_list, intern_bound(&cluster->groups));
}

void budgets_free(struct budgets *budgets)
{
	map_free(&budgets->by_namespace);
	arena_free(&budgets->arena);
	arena_free(&budgets->scratch);
}

const struct budget_list *budgets_of(struct budgets *budgets, uint32_t group)
{
	static const struct budget_list none;

	if (!budgets->count)
		return &none;

	struct budget_list *own = &budgets->by_group[group];
	if (own->known)
		return own;
	own->known = true;
	arena_reset(&budgets->scratch);

	struct group_traits traits = recall_group(&budgets->scratch, budgets->cluster, group);
	own->labelled = traits.labels.count;
	const struct budget_list *near = map_get(&budgets->by_namespace, str_of(traits.namespace)) ?: &none;
	for (size_t i = 0; i < near->count; i++)
		if (selector_matches(&near->items[i]->record->pods, &traits.labels))
			/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
			*ARENA_PUSH(&budgets->arena, own->items, own->count) = near->items[i];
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
