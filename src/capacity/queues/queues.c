#include <inttypes.h>

#include "base/cancel.h"
#include "capacity/queues/inquiry.h"

enum {
	RUNS_MAX = 64
};

/* Sets `cell`, an existing variable, to each cell of the flavor that a pick has. */
#define PICKED_CELL_EACH(cell, group, pick)                                                                  \
	for ((cell) = (pick)->flavor ? (pick)->flavor->cells : NULL;                                         \
	     (cell) && (cell) < (pick)->flavor->cells + (group)->resources->count; (cell)++)

static bool has_choice(const struct assigner *assigner)
{
	for (size_t g = 0; g < assigner->queue->group_count; g++)
		if (assigner->groups[g].count > 1)
			return true;
	return false;
}

/* What may still keep the pods waiting, once the flavor's quota is theirs. */
static void check_flavor(struct inquiry *inquiry, const struct pod_set *set,
                         const struct group_flavor *flavor)
{
	const struct quota_holder *queue = inquiry->assigner.queue;

	for (size_t i = 0; i < queue->check_count; i++)
		if (!queue->checks[i].flavors.count ||
		    strings_contain(&queue->checks[i].flavors, flavor->name))
			inquiry_doubt(inquiry, "admission-check",
			              "Its quota would be reserved, and then admission check %s decides.",
			              queue->checks[i].name);
	if (flavor->levels && (inquiry->assigner.set_count > 1 ||
	                       pod_set_annotation(set, TOPOLOGY_ANNOTATION("slice-required-topology"))))
		inquiry_doubt(inquiry, "topology",
		              "Kueue chooses the nodes of flavor %s itself, role by role, and may miss a "
		              "packing that exists.",
		              flavor->name);
	if (flavor->levels && !inquiry->assigner.job && has_choice(&inquiry->assigner))
		inquiry_doubt(inquiry, "topology", "Pods that find no node in flavor %s may get another.",
		              flavor->name);
}

static void note_cell(struct inquiry *inquiry, const struct pod_set *set, const struct quota_cell *cell)
{
	struct queue_answer *answer = inquiry->answer;
	__int128 asked;

	if (!pod_set_asks(set, cell->resource, &asked))
		return;
	if (cell->path.blocked_queue && cell->assumed > quota_path_room(&cell->path, cell->earlier).own)
		inquiry_doubt(inquiry, "waiting",
		              "ClusterQueue %s of its cohort has workloads waiting in strict order, and may "
		              "get the quota first.",
		              cell->path.blocked_queue);
	/* Of pods that are admitted one by one, the first stands for all. */
	if (!inquiry->flavored)
		*ARENA_PUSH(&answer->arena, answer->flavors, answer->flavor_count) =
			(struct flavor_choice){ set->role->name, arena_strdup(&answer->arena, cell->resource),
			                        arena_strdup(&answer->arena, cell->flavor),
			                        asked && quota_path_lender(&cell->path, cell->earlier,
			                                                   cell->assumed) };
}

/* The pod of a set, with its flavors. */
static struct workload flavored_pod(struct inquiry *inquiry, const struct assignment *assignment,
                                    size_t index)
{
	const struct assigner *assigner = &inquiry->assigner;
	const struct pod_set *set = &assigner->sets[index];
	const struct pick *picks = picks_of(assigner, assignment, index);
	struct workload pod = set->role->pod;
	const struct quota_cell *cell;

	for (size_t g = 0; g < assigner->queue->group_count; g++) {
		bool asks = false;
		__int128 asked;

		PICKED_CELL_EACH (cell, &assigner->groups[g], &picks[g]) {
			asks |= pod_set_asks(set, cell->resource, &asked);
			note_cell(inquiry, set, cell);
		}
		if (!asks)
			continue;
		check_flavor(inquiry, set, picks[g].flavor);
		if (!flavor_apply(&inquiry->answer->arena, picks[g].flavor, &pod))
			inquiry_doubt(inquiry, "flavor", "Flavor %s contradicts another in a node label.",
			              picks[g].flavor->name);
	}
	return pod;
}

/* How many pods of the only set the picked flavors have quota for. */
static int64_t pods_with_quota(const struct assigner *assigner, const struct assignment *assignment)
{
	struct pod_set one = assigner->sets[0];
	const struct quota_cell *cell;
	__int128 most = INT64_MAX, each;

	one.count = 1;
	for (size_t g = 0; g < assigner->queue->group_count; g++)
		PICKED_CELL_EACH (cell, &assigner->groups[g], &assignment->picks[g])
			if (pod_set_asks(&one, cell->resource, &each) && each)
				most = MIN(most, quota_path_room(&cell->path, cell->earlier).unused / each);
	return (int64_t)most;
}

/* False, and the verdict says why, unless the assignment is what Kueue would come to. */
static bool check_assignment(struct inquiry *inquiry, const struct assignment *assignment)
{
	const struct quota_holder *queue = inquiry->assigner.queue;
	AUTO_BUF struct buf why = BUF(PTRDIFF_MAX);

	if (assignment->may_preempt)
		return inquiry_doubt(inquiry, "preemption",
		                     "Flavor %s has too little room, but Kueue may preempt other "
		                     "workloads for it.",
		                     assignment->may_preempt);
	if (assignment->fits)
		return true;
	for (size_t i = 0; i < assignment->why.count; i++)
		buf_printf(&why, "%s%s", i ? "; " : "", assignment->why.items[i]);
	return inquiry_hold(inquiry,
	                    assignment->short_of_nodes   ? "topology"
	                    : assignment->short_of_quota ? "quota"
	                                                 : "flavor",
	                    "In ClusterQueue %s, %s.", queue->name,
	                    why.len ? buf_cstr(&why) : "a resource has no flavor");
}

static int64_t least_pods(const struct job *job)
{
	const char *least = job_setting(job, "annotations", "kueue.x-k8s.io/job-min-parallelism");
	int64_t pods;

	return job->native && str_ends(str_of(job->kind), "Job") && str_to_int(str_of(least), &pods) &&
	                       pods > 0
	               ? pods
	               : 0;
}

static void admit_whole(struct inquiry *inquiry, enum admission_unit unit)
{
	struct assigner *assigner = &inquiry->assigner;
	struct queue_answer *answer = inquiry->answer;

	assigner->job = inquiry->job;
	const struct assignment assignment = assign_flavors(assigner, least_pods(inquiry->job));
	if (unit == UNIT_PART &&
	    (inquiry->job->stage_count || (assignment.short_of_quota && has_choice(assigner)))) {
		inquiry_doubt(inquiry, "parts",
		              "Kueue admits a %s in parts, which may get different flavors.",
		              inquiry->job->kind);
		return;
	}
	if (!check_assignment(inquiry, &assignment))
		return;
	for (size_t i = 0; i < assigner->set_count; i++) {
		struct role *role = &answer->job.roles[i];

		role->pod = flavored_pod(inquiry, &assignment, i);
		if (assigner->sets[i].count < role->pod.wanted) {
			answer->why = answer->why
			                      ?: arena_printf(&answer->arena,
			                                      "It would run with %" PRId64 " of its %" PRId64
			                                      " pods.",
			                                      assigner->sets[i].count, role->pod.wanted);
			role->pod.wanted = assigner->sets[i].count;
			role->group_size = MIN(role->group_size, role->pod.wanted);
			answer->job.whole = true;
		}
	}
	inquiry->flavored = true;
	if (assigner->set_count == 1)
		answer->most_pods = pods_with_quota(assigner, &assignment);
}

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

/* Each pod is a workload of its own, so the pods fill one flavor and go on to the next. Stops after `enough`.
 */
static void admit_one_by_one(struct inquiry *inquiry, int64_t enough)
{
	struct assigner *assigner = &inquiry->assigner;
	struct queue_answer *answer = inquiry->answer;
	const int64_t wanted = assigner->sets[0].count;
	struct assignment previous = { 0 };
	int64_t admitted = 0;

	assigner->sets[0].count = 1;
	for (int step = 0; admitted < enough; step++) {
		struct assignment next = assign_flavors(assigner, 0);

		if (step == RUNS_MAX || next.may_preempt) {
			if (admitted < wanted && check_assignment(inquiry, &next))
				inquiry_doubt(inquiry, "parts",
				              "Its pods would change flavors more than %d times.", RUNS_MAX);
			if (admitted < wanted)
				admitted = INT64_MAX;
			break;
		}
		if (!next.fits) {
			if (!admitted)
				check_assignment(inquiry, &next);
			break;
		}
		if (!previous.picks || !is_alike(assigner, &previous, &next, false)) {
			const struct queue_answer before = *answer;
			struct workload pod = flavored_pod(inquiry, &next, 0);

			/* Doubts about pods that the workload does not have leave its verdict alone. */
			if (admitted >= wanted && answer->verdict != before.verdict) {
				answer->verdict = before.verdict;
				answer->reason = before.reason;
				answer->why = before.why;
				break;
			}
			ARENA_PUSH(&answer->arena, answer->runs, answer->run_count)->pod = pod;
			inquiry->flavored = true;
		}
		int64_t pods = MIN(length_of_run(assigner, &next), enough - admitted);
		add_earlier(assigner, &next, pods);
		answer->runs[answer->run_count - 1].pods += pods;
		admitted += pods;
		previous = next;
	}
	answer->most_pods = admitted;
	if (admitted == INT64_MAX)
		answer->run_count = 0;
	if (answer->run_count && answer->runs[0].pods >= MIN(wanted, admitted))
		answer->job.roles[0].pod = answer->runs[0].pod;
	else
		inquiry->flavored = false;
	if (admitted && admitted < wanted)
		answer->why =
			answer->why
				?: arena_printf(&answer->arena,
		                                "Its quota has room for %" PRId64 " of the %" PRId64 " pods.",
		                                admitted, wanted);
	if (answer->run_count == 1)
		answer->run_count = 0;
}

/* Whichever flavor the pods get, they can go nowhere that they cannot with the tolerations of all. */
static void tolerate_all_flavors(struct inquiry *inquiry)
{
	const struct tolerations everything = { &(struct toleration){ "", "Exists", "", "" }, 1 };
	struct queue_answer *answer = inquiry->answer;
	struct tolerations all = { 0 };
	const struct stored *object;

	STORE_EACH(object, inquiry->cluster, KIND_RESOURCE_FLAVOR)
	{
		const struct tolerations *own =
			&((const struct resource_flavor *)object->record)->tolerations;

		for (size_t i = 0; i < own->count; i++)
			*ARENA_PUSH(&inquiry->arena, all.items, all.count) = own->items[i];
	}
	for (size_t i = 0; i < answer->job.role_count; i++)
		tolerations_add(&answer->arena, &answer->job.roles[i].pod.tolerations,
		                cluster_incomplete(inquiry->cluster, KIND_RESOURCE_FLAVOR) ? &everything
		                                                                           : &all);
}

static void inquire(struct inquiry *inquiry, bool for_count)
{
	struct queue_answer *answer = inquiry->answer;
	const struct job *job = inquiry->job;
	enum admission_unit unit;

	*answer = (struct queue_answer){ .job = *job, .most_pods = INT64_MAX };
	answer->job.arena = (struct arena){ 0 };
	bool routed = job->role_count && route_job(inquiry, &unit);
	if (answer->verdict == QUEUE_NONE)
		return;
	answer->job.roles = memcpy(ARENA_NEW(&answer->arena, struct role, job->role_count), job->roles,
	                           job->role_count * sizeof(*job->roles));
	if (routed && find_pod_sets(inquiry)) {
		if (unit == UNIT_POD && job->role_count == 1)
			admit_one_by_one(inquiry, for_count ? INT32_MAX : job->roles[0].pod.wanted);
		else
			admit_whole(inquiry, unit);
	}
	if (!inquiry->flavored)
		tolerate_all_flavors(inquiry);
	if (answer->verdict == QUEUE_UNDETERMINED) {
		answer->job.doubts = (struct strings){ 0 };
		strings_merge(&answer->arena, &answer->job.doubts, &job->doubts);
		strings_merge(&answer->arena, &answer->job.doubts, &(struct strings){ &answer->why, 1 });
	}
}

void queue_ask(const struct cluster *cluster, const struct job *job, struct queue_answer *ret)
{
	struct inquiry inquiry = { .cluster = cluster, .job = job, .answer = ret };

	inquire(&inquiry, true);
	arena_free(&inquiry.arena);
}

void queue_answer_free(struct queue_answer *answer)
{
	arena_free(&answer->arena);
	*answer = (struct queue_answer){ 0 };
}

/* The usage goes into a record of its own, as a ClusterQueue's never changes. */
static void put_charge(struct cluster *cluster, const struct assigner *assigner, bool one_by_one)
{
	AUTO_FREE char *name = xasprintf("(reserved %zu)", store_count(cluster, KIND_CLUSTER_QUEUE));
	struct stored *into = store_put(cluster, KIND_CLUSTER_QUEUE, "", name);
	struct quota_holder *charge = ARENA_NEW(&into->arena, struct quota_holder, 1);

	into->record = charge;
	*charge = (struct quota_holder){ into->name, "",
		                         .charged_to = arena_strdup(&into->arena, assigner->queue->name) };
	for (const struct flavor_group *group = assigner->groups;
	     group < assigner->groups + assigner->queue->group_count; group++) {
		for (size_t i = 0; i < group->count * group->resources->count; i++) {
			const struct quota_cell *cell = &group->flavors[i / group->resources->count]
			                                         .cells[i % group->resources->count];
			__int128 used = one_by_one ? cell->earlier : cell->assumed;

			if (used)
				*ARENA_PUSH(&into->arena, charge->quotas, charge->quota_count) =
					(struct flavor_quota){ arena_strdup(&into->arena, cell->flavor),
					                       arena_strdup(&into->arena, cell->resource),
					                       .used = (int64_t)MIN(used, INT64_MAX) };
		}
	}
	holder_sort_quotas(charge);
}

void queue_reserve(struct cluster *cluster, const struct job *job)
{
	AUTO_QUEUE_ANSWER struct queue_answer answer;
	struct inquiry inquiry = { .cluster = cluster, .job = job, .answer = &answer };

	inquire(&inquiry, false);
	if (answer.flavor_count)
		put_charge(cluster, &inquiry.assigner, answer.runs);
	arena_free(&inquiry.arena);
}
