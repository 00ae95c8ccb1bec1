/* Which PodDisruptionBudgets cover a pod, and what each has left as pods are taken away in thought. */
#pragma once

#include "capacity/standing.h"

struct budget {
	const struct stored *object;
	const struct disruption_budget *record;
	int64_t left;  /* disruptions that it still allows */
	int64_t tried; /* for the caller, who sets it back to 0 */
};

struct budget_list {
	struct budget **items;
	size_t count;
	bool known, labelled; /* of a group: whether the list is made, and whether its pods have labels */
};

struct budgets {
	struct arena arena, scratch;
	const struct cluster *cluster; /* it must not change */
	struct budget *all;
	size_t count;
	struct map by_namespace; /* of struct budget_list */
	struct budget_list *by_group;
};

void budgets_begin(struct budgets *budgets, const struct cluster *cluster);
void budgets_free(struct budgets *budgets);
#define AUTO_BUDGETS __attribute__((cleanup(budgets_free)))

/* Those whose selector matches the pods of a group. */
const struct budget_list *budgets_of(struct budgets *budgets, uint32_t group);
/* Whether the pod's eviction has been granted, so that the budget is not charged for it again. */
bool budget_has_released(const struct budgets *budgets, const struct budget *budget, uint32_t pod);

/* Why the Eviction API would refuse the pod, after `tried` others of its budget; NULL if it would not. With
 * `charge`, an eviction that it would grant is added to `tried`. */
const char *budgets_refusal(struct arena *arena, struct budgets *budgets, uint32_t pod, bool charge);
/* Sets `tried` back for the pod's budgets. */
void budgets_forget(struct budgets *budgets, uint32_t pod);
