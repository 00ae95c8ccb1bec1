/* Deciding where one workload goes, once those before it have taken their room. */
#pragma once

#include "place/site.h"

struct round {
	const struct plan *plan;
	struct site *sites; /* one for each source */
	enum divide_strategy strategy;
	const int32_t *weights; /* one for each source, or NULL */
	struct plan_item *item;
	bool is_last; /* no workload after it needs to see its room as taken */
};

/* counted.c: divides the replicas of a workload of one role. */
int counted_decide(const struct round *round, struct err *err);

/* packed.c: finds a cluster in which all the pods of a job have room at once. */
int packed_decide(const struct round *round, struct err *err);

/* round.c */

/* Sets the share's answer, for its job as it stands. */
void round_ask(const struct round *round, size_t source);
/* Whether the cluster may get replicas, or give up those that it has. */
bool round_includes(const struct round *round, size_t source);
/* Lets each cluster move the pods of earlier workloads to make room. As site_make_room, for the best of them.
 */
enum verdict round_make_room(const struct round *round);
/* Fails if several clusters have what only one may have. */
int round_check_one_holder(const struct round *round, struct err *err);
/* There is no room, and `lack` says how much is missing. `search` is what round_make_room gave. */
void round_refuse(const struct round *round, const char *lack, enum verdict search);

static inline const char *round_name(const struct round *round, size_t source)
{
	return round->plan->sources->items[source]->name;
}

/* What picks the direction in which ties break. */
const char *round_uid(const struct round *round);
