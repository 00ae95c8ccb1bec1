/* Where each pod is a workload of its own, the pods fill one flavor and go on to the next. */
#include <inttypes.h>

#include "base/cancel.h"
#include "capacity/queues/inquiry.h"

enum {
	RUNS_MAX = 64
};

/* Counts so many more pods of the only set as admitted, with these flavors. The number may be negative. */
static void add_earlier(const struct assigner *assigner, const struct assignment *assignment, int64_t pods)
{
	struct quota_cell *cell;
	__int128 each;

	for (size_t g = 0; g < assigner->queue->group_count; g++)
		PICKED_CELL_EACH (cell, &assigner->groups[g], &assignment->picks[g])
			if (pod_set_asks(&assigner->sets[0], cell->resource, &each))
				cell->earlier += each * pods;
}

static bool is_alike(const struct assigner *assigner, const struct assignment *a, const struct assignment *b,
                     bool in_lenders)
{
	for (size_t g = 0; g < assigner->queue->group_count; g++)
		if (a->picks[g].flavor != b->picks[g].flavor ||
		    (in_lenders && a->picks[g].lender != b->picks[g].lender))
			return false;
	return a->fits == b->fits && a->may_preempt == b->may_preempt;
}

/* How many pods in a row get this assignment. Its flavors only get worse as they fill, so bisection finds it.
 */
static int64_t length_of_run(struct assigner *assigner, const struct assignment *first)
{
	int64_t low = 1, high = MIN(pods_with_quota(assigner, first), INT32_MAX);

	while (low < high && !cancelled()) {
		int64_t middle = high - (high - low) / 2;

		add_earlier(assigner, first, middle - 1);
		struct assignment last = assign_flavors(assigner, 0);
		add_earlier(assigner, first, 1 - middle);
		if (is_alike(assigner, first, &last, true))
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* False if the flavors bring a doubt about pods that the job does not have. The count then ends before those.
 */
static bool begin_run(struct inquiry *inquiry, const struct assignment *assignment, bool wanted)
{
	struct queue_answer *answer = inquiry->answer;
	const struct queue_answer before = *answer;
	struct workload pod = flavored_pod(inquiry, assignment, 0);

	if (!wanted && answer->verdict != before.verdict) {
		answer->verdict = before.verdict;
		answer->reason = before.reason;
		answer->why = before.why;
		return false;
	}
	ARENA_PUSH(&answer->arena, answer->runs, answer->run_count)->pod = pod;
	inquiry->flavored = true;
	return true;
}

/* Returns how many pods are admitted, or INT64_MAX if it is not known whether the wanted ones are. */
static int64_t find_runs(struct inquiry *inquiry, int64_t wanted, int64_t enough)
{
	struct assigner *assigner = &inquiry->assigner;
	struct queue_answer *answer = inquiry->answer;
	struct assignment previous = { 0 };
	int64_t admitted = 0;

	for (int step = 0; admitted < enough; step++) {
		struct assignment next = assign_flavors(assigner, 0);
		bool known = step < RUNS_MAX && !next.may_preempt;

		if (!known && admitted < wanted) {
			if (!next.may_preempt || check_assignment(inquiry, &next))
				inquiry_doubt(inquiry, "parts",
				              "Its pods would change flavors more than %d times.", RUNS_MAX);
			return INT64_MAX;
		}
		if (!admitted && !check_assignment(inquiry, &next))
			break;
		if (!known || !next.fits ||
		    ((!admitted || !is_alike(assigner, &previous, &next, false)) &&
		     !begin_run(inquiry, &next, admitted < wanted)))
			break;

		const int64_t length = length_of_run(assigner, &next), pods = MIN(length, enough - admitted);
		add_earlier(assigner, &next, pods);
		answer->runs[answer->run_count - 1].pods += pods;
		admitted += pods;
		previous = next;
	}
	return admitted;
}

void admit_one_by_one(struct inquiry *inquiry, int64_t enough)
{
	struct queue_answer *answer = inquiry->answer;
	const int64_t wanted = MAX(inquiry->assigner.sets[0].count, 1);

	inquiry->assigner.sets[0].count = 1;
	const int64_t admitted = answer->most_pods = find_runs(inquiry, wanted, enough);
	inquiry->flavored = admitted && admitted < INT64_MAX && answer->runs[0].pods >= MIN(wanted, admitted);
	if (inquiry->flavored)
		answer->job.roles[0].pod = answer->runs[0].pod;
	if (admitted == INT64_MAX || answer->run_count == 1)
		answer->run_count = 0;

	/* A packing knows nothing of the runs. */
	if (admitted && admitted < wanted) {
		const char *why = arena_printf(&answer->arena,
		                               "Its quota has room for %" PRId64 " of the %" PRId64 " pods.",
		                               admitted, wanted);

		answer->why = answer->why ?: why;
		if (inquiry->job->whole)
			inquiry_hold(inquiry, "quota", "%s", why);
	} else if (inquiry->job->whole && !inquiry->flavored) {
		inquiry_doubt(inquiry, "parts",
		              "Kueue admits its pods one by one, and they would get different flavors.");
	}
}
