#include "capacity/queues/assignment.h"

#include "base/cancel.h"
#include "model/quantity.h"

enum {
	CYCLES_MAX = 256,
	REASONS_MAX = 6,
};

/* How well a flavor has room. */
struct rating {
	enum {
		NEVER_FITS,
		FITS_IF_FREED, /* once others finish, or are preempted */
		FITS,
	} room;
	size_t lender;
};

struct attempt {
	struct assigner *assigner;
	const struct pick *previous; /* the picks of the cycle before; or NULL */
	struct assignment result;
};

bool pod_set_asks(const struct pod_set *set, const char *resource, __int128 *ret)
{
	const struct resource *request = resources_find(&set->requests, resource);
	bool is_pods = strcmp(resource, "pods") == 0;

	*ret = (__int128)set->count * (is_pods ? 1 : request ? resource_amount(request) : 0);
	return is_pods || request;
}

static bool leader_asks(const struct assigner *assigner, size_t leader, const char *resource, __int128 *ret)
{
	bool asks = false;

	*ret = 0;
	for (size_t i = leader; i < assigner->set_count; i++) {
		__int128 amount;

		if (assigner->sets[i].leader == leader &&
		    pod_set_asks(&assigner->sets[i], resource, &amount)) {
			*ret += amount;
			asks = true;
		}
	}
	return asks;
}

static const char *amount_text(struct arena *arena, const char *resource, __int128 amount)
{
	const int64_t capped = (int64_t)MIN(amount, INT64_MAX);
	char text[QUANTITY_TEXT_SIZE];

	return arena_strdup(arena,
	                    quantity_format(strcmp(resource, "cpu") == 0
	                                            ? quantity_of_milli(capped)
	                                            : quantity_of(capped, capped % 1024 ? QUANTITY_DECIMAL
	                                                                                : QUANTITY_BINARY),
	                                    text));
}

static void add_reason(struct attempt *attempt, const char *reason)
{
	struct strings *why = &attempt->result.why;

	if (why->count < REASONS_MAX && !strings_contain(why, reason))
		*ARENA_PUSH(attempt->assigner->arena, why->items, why->count) = reason;
}

/* Whether the queue's policies allow victims, and anything runs that could be one. */
static bool has_victims(const struct quota_holder *queue, const struct quota_cell *cell)
{
	return (queue->preempts_within && cell->path.levels[0].used > 0) ||
	       (queue->reclaims && cell->path.others_borrow);
}

static struct rating rate_cell(struct attempt *attempt, struct quota_cell *cell, __int128 asked,
                               bool *victims)
{
	const struct assigner *assigner = attempt->assigner;
	const struct quota_holder *queue = assigner->queue;
	const __int128 amount = cell->assumed + asked;

	if (!cell->path.levels)
		cell->path = quota_path_find(&assigner->tree, cell->flavor, cell->resource);

	const struct quota_room room = quota_path_room(&cell->path, cell->earlier);
	const size_t top = cell->path.count - 1,
		     lender = quota_path_lender(&cell->path, cell->earlier, amount);
	if (amount <= room.unused)
		return (struct rating){ FITS, MIN(lender, top) };

	attempt->result.short_of_quota = true;
	if (attempt->result.why.count < REASONS_MAX)
		add_reason(attempt, arena_printf(assigner->arena, "flavor %s has %s %s %s, and it needs %s",
		                                 cell->flavor,
		                                 amount_text(assigner->arena, cell->resource,
		                                             amount > room.most ? room.most : room.unused),
		                                 cell->resource, amount > room.most ? "at most" : "unused",
		                                 amount_text(assigner->arena, cell->resource, amount)));
	bool may_free = amount <= cell->path.levels[0].quota || lender < top || queue->preempts_to_borrow ||
	                (queue->shares_fairly && queue->reclaims);
	if (amount > room.most || !may_free)
		return (struct rating){ NEVER_FITS };
	*victims &= has_victims(queue, cell);
	return (struct rating){ FITS_IF_FREED, MIN(lender, top) };
}

static bool is_better(const struct quota_holder *queue, struct rating a, struct rating b)
{
	int by_room = COMPARE(a.room, b.room), by_lender = COMPARE(b.lender, a.lender);

	if (a.room == NEVER_FITS || b.room == NEVER_FITS)
		return by_room > 0;
	return (queue->shuns_borrowing ? by_lender ?: by_room : by_room ?: by_lender) > 0;
}

/* A flavor is as good as its worst resource, by the queue's preference. `*fits` goes by room alone. */
static struct rating rate_flavor(struct attempt *attempt, size_t leader, const struct flavor_group *group,
                                 const struct group_flavor *flavor, bool *fits, bool *victims)
{
	const struct assigner *assigner = attempt->assigner;
	struct rating worst = { FITS };

	*fits = *victims = true;
	for (size_t i = leader; i < assigner->set_count; i++) {
		const char *refusal = assigner->sets[i].leader == leader
		                              ? flavor_refusal(assigner, &assigner->sets[i], group, flavor)
		                              : NULL;

		if (refusal) {
			add_reason(attempt,
			           arena_printf(assigner->arena, "flavor %s %s", flavor->name, refusal));
			return (struct rating){ NEVER_FITS };
		}
	}
	for (size_t i = 0; i < group->resources->count && worst.room != NEVER_FITS; i++) {
		__int128 asked;

		if (!leader_asks(assigner, leader, group->resources->items[i], &asked))
			continue;
		struct rating rating = rate_cell(attempt, &flavor->cells[i], asked, victims);
		*fits &= rating.room == FITS;
		if (is_better(assigner->queue, worst, rating))
			worst = rating;
	}
	return worst;
}

static struct pick pick_flavor(struct attempt *attempt, size_t leader, const struct flavor_group *group,
                               size_t first)
{
	const struct quota_holder *queue = attempt->assigner->queue;
	struct rating best = { NEVER_FITS };
	const char *preemptible = NULL;
	struct pick pick = { 0 };
	size_t index = first;

	for (bool stop = false; index < group->count && !stop; index++) {
		bool fits, victims;
		struct rating rating =
			rate_flavor(attempt, leader, group, &group->flavors[index], &fits, &victims);

		if (rating.room != NEVER_FITS && !fits && victims)
			preemptible = preemptible ?: group->flavors[index].name;
		stop = rating.room == FITS && !(rating.lender && queue->seeks_own_quota);
		if (stop || is_better(queue, rating, best)) {
			best = rating;
			pick = (struct pick){ &group->flavors[index], rating.lender, fits };
		}
	}
	pick.next = pick.flavor && index < group->count ? index : 0;
	if (preemptible &&
	    (!pick.fits || queue->stops_at_preemption || (queue->shuns_borrowing && pick.lender)))
		attempt->result.may_preempt = preemptible;
	return pick;
}

static bool asks_of_group(const struct assigner *assigner, size_t leader, const struct flavor_group *group)
{
	__int128 asked;

	for (size_t i = 0; i < group->resources->count; i++)
		if (leader_asks(assigner, leader, group->resources->items[i], &asked))
			return true;
	return false;
}

/* False if some group has no flavor for them at all, which ends the attempt. */
static bool assign_leader(struct attempt *attempt, size_t leader)
{
	const struct assigner *assigner = attempt->assigner;
	const size_t groups = assigner->queue->group_count;
	struct pick *picks = &attempt->result.picks[leader * groups];

	for (size_t g = 0; g < groups; g++) {
		const struct flavor_group *group = &assigner->groups[g];
		const size_t reasons = attempt->result.why.count;

		if (!asks_of_group(assigner, leader, group))
			continue;
		picks[g] = pick_flavor(attempt, leader, group,
		                       attempt->previous ? attempt->previous[leader * groups + g].next : 0);
		attempt->result.fits &= picks[g].fits;
		if (!picks[g].flavor) {
			memset(picks, 0, groups * sizeof(*picks));
			return false;
		}
		if (picks[g].fits)
			attempt->result.why.count = reasons;
		for (size_t i = 0; i < group->resources->count; i++) {
			__int128 asked;

			leader_asks(assigner, leader, group->resources->items[i], &asked);
			picks[g].flavor->cells[i].assumed += asked;
		}
	}
	return true;
}

/* Kueue admits pods to a flavor with a topology only if it finds nodes for them. */
static void check_nodes(struct attempt *attempt)
{
	const struct assigner *assigner = attempt->assigner;
	const char *flavor = topology_without_room(assigner, &attempt->result);

	if (!flavor)
		return;
	attempt->result.fits = false;
	attempt->result.short_of_nodes = true;
	if (assigner->queue->preempts_within || assigner->queue->reclaims)
		attempt->result.may_preempt = flavor;
	add_reason(attempt,
	           arena_printf(assigner->arena, "the nodes of flavor %s have no room for it", flavor));
}

static struct assignment attempt_once(struct assigner *assigner, const struct pick *previous)
{
	const size_t groups = assigner->queue->group_count;
	struct attempt attempt = { assigner,
		                   previous,
		                   { ARENA_NEW(assigner->arena, struct pick, assigner->set_count * groups),
		                     .fits = true } };

	for (const struct flavor_group *group = assigner->groups; group < assigner->groups + groups; group++)
		for (size_t flavor = 0; flavor < group->count; flavor++)
			for (size_t i = 0; i < group->resources->count; i++)
				group->flavors[flavor].cells[i].assumed = 0;
	for (size_t i = 0; i < assigner->set_count; i++) {
		if (assigner->sets[i].leader == i && !assign_leader(&attempt, i)) {
			attempt.result.may_preempt = NULL;
			break;
		}
	}
	if (attempt.result.fits && assigner->job)
		check_nodes(&attempt);
	return attempt.result;
}

/* Bisects for the most pods that fit. Where none do, the result is that of all the pods. */
static struct assignment attempt_in_part(struct assigner *assigner, const struct pick *previous,
                                         int64_t least)
{
	struct assignment whole = attempt_once(assigner, previous);
	struct pod_set *set = &assigner->sets[0];
	const int64_t all = set->count;
	int64_t low = 0, high = all - least + 1; /* how many pods to do without */

	if (whole.fits || whole.may_preempt || !least || least >= all)
		return whole;
	while (low < high) {
		int64_t middle = low + (high - low) / 2;

		set->count = all - middle;
		struct assignment part = attempt_once(assigner, previous);
		whole.may_preempt = whole.may_preempt ?: part.may_preempt;
		if (part.fits)
			high = middle;
		else
			low = middle + 1;
	}
	if (whole.may_preempt || all - low < least) {
		set->count = all;
		return whole;
	}
	set->count = all - low;
	return attempt_once(assigner, previous);
}

static bool has_untried_flavors(const struct assigner *assigner, const struct assignment *assignment)
{
	for (size_t i = 0; i < assigner->set_count * assigner->queue->group_count; i++)
		if (assignment->picks[i].next)
			return true;
	return false;
}

/* A workload that does not fit is tried again at once, each pod set from the flavor after the one where it
 * stopped. */
struct assignment assign_flavors(struct assigner *assigner, int64_t least)
{
	const struct assignment first = attempt_in_part(assigner, NULL, least);
	struct assignment latest = first;

	for (int cycle = 1; cycle < CYCLES_MAX && !latest.fits && !latest.may_preempt &&
	                    has_untried_flavors(assigner, &latest) && !cancelled();
	     cycle++)
		latest = attempt_in_part(assigner, latest.picks, least);
	return latest.fits || latest.may_preempt ? latest : first;
}
