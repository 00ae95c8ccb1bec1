/* Which PodDisruptionBudgets cover a pod, and what each has left as pods are taken away in thought. */
#pragma once

#include "capacity/standing.h"

/* A requirement of a selector, in the numbers that the cluster gives pods' labels. */
struct numbered_requirement {
	uint32_t key; /* 0 if no pod has it */
	enum selector_op op;
	uint32_t *values;
	size_t value_count;
};

struct budget {
	const struct stored *object;
	const struct disruption_budget *record;
	struct numbered_requirement *requirements; /* the first is its namespace */
	int64_t left;                              /* disruptions that it still allows */
	int64_t tried;                             /* for the caller, who sets it back to 0 */
};

struct budget_list {
	struct budget **items;
	size_t count;
	bool known, labelled; /* of a group: whether the list is made, and whether its pods have labels */
};

struct budgets {
	struct arena arena;
	const struct cluster *cluster; /* it must not change */
	struct budget *all;
	size_t count;
	/* For each value of a label of pods, the budgets that match only pods with that value. */
	struct budget_list *by_value;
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
