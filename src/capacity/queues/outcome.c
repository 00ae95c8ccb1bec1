/* What an assignment of flavors means for the answer. */
#include "capacity/queues/inquiry.h"

bool has_choice(const struct assigner *assigner)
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

struct workload flavored_pod(struct inquiry *inquiry, const struct assignment *assignment, size_t index)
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

int64_t pods_with_quota(const struct assigner *assigner, const struct assignment *assignment)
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

bool check_assignment(struct inquiry *inquiry, const struct assignment *assignment)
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
