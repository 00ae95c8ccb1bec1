/* How `gleaner place` shows a plan and what became of it. */
#pragma once

#include "place/apply.h"

void place_print_plan(const struct plan *plan);
/* One line: "member2: Deployment web/api configured (3 replicas)". */
void place_print_step(const struct step *step);

/* `apply` is NULL without --apply. */
json_t *place_report_json(const struct plan *plan, enum divide_strategy strategy, const struct apply *apply);
