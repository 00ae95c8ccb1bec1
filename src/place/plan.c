#include "place/plan.h"

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "fits", "undetermined", "no-room" };

	return names[verdict];
}

void plan_init(struct plan *plan, struct manifest_workload *workloads, size_t count,
               const struct sources *sources)
{
	*plan = (struct plan){ sources, xcalloc(count, sizeof(*plan->items)), count };
	for (size_t i = 0; i < count; i++) {
		plan->items[i].workload = &workloads[i];
		plan->items[i].shares = xcalloc(sources->count, sizeof(struct plan_share));
	}
}

void plan_free(struct plan *plan)
{
	for (struct plan_item *item = plan->items; item && item < plan->items + plan->count; item++) {
		for (size_t i = 0; i < plan->sources->count; i++) {
			json_decref(item->shares[i].live);
			free(item->shares[i].lookup_error);
			fit_free(&item->shares[i].fit);
		}
		free(item->shares);
		free(item->why);
	}
	free(plan->items);
}
