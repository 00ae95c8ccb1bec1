/*
 * What preempting a pod does for the replicas' volumes. Which attachments it frees depends on the other pods
 * and on VolumeAttachments, so that is tried out on a copy: in each round, every node loses its least
 * important pod with volumes. A volume that several pods use thus goes to the most important, which is the
 * first to be reprieved.
 */
#include "advice/scene.h"
#include "base/cancel.h"
#include "capacity/volumes/volumes.h"

bool finding_counts_volumes(const struct query *query, const struct finding *finding)
{
	enum fit_reason reason = finding_cause(query, finding)->reason;

	return reason == FIT_VOLUME_CONFLICT || reason == FIT_VOLUME_LIMIT;
}

/* A disk is taken only on the nodes of its pods, and slot 0 never has any. */
bool finding_is_exclusive_claim(const struct query *query, const struct finding *finding)
{
	return finding_cause(query, finding)->reason == FIT_VOLUME_CONFLICT && !finding->passes[0];
}

static bool has_volumes(const struct scene *scene, const struct resident *resident)
{
	return pod_row(scene->query.cluster, resident->pod)->facets[FACET_VOLUMES];
}

/* lifted[slot] is the pod of the last round, and NULL once the node has no more. False if none has. */
static bool lift_next(struct scene *scene, struct cluster *copy, struct resident **lifted)
{
	bool any = false;

	for (size_t slot = 0; slot < scene->query.slots; slot++) {
		struct resident *first = scene->residents + scene->first[slot], *at = lifted[slot];

		while (at && at > first && !has_volumes(scene, at - 1))
			at--;
		lifted[slot] = at && at > first ? at - 1 : NULL;
		if (lifted[slot])
			pods_remove(copy, lifted[slot]->pod);
		any |= lifted[slot] != NULL;
	}
	return any;
}

static void credit_need(struct scene *scene, size_t index, const struct query *after,
                        struct resident *const *lifted)
{
	struct query *query = &scene->query;
	const struct need *before = &query->needs[index], *now = after->needs;

	while (now < after->needs + after->need_count && strcmp(now->name, before->name) != 0)
		now++;
	for (size_t slot = 0; now < after->needs + after->need_count && slot < query->slots; slot++) {
		int64_t freed = lifted[slot] ? now->free[slot] - before->free[slot] : 0;

		RESIDENT_EACH(resident, scene, slot)
		freed -= lifted[slot] ? resident->frees[index] : 0;
		if (!freed)
			continue;
		int64_t *frees = ARENA_NEW(&query->arena, int64_t, query->need_count);
		memcpy(frees, lifted[slot]->frees, query->need_count * sizeof(*frees));
		frees[index] = freed;
		lifted[slot]->frees = frees;
	}
}

/* Where a node passes for the first time, all the pods lifted so far get the mark. */
static void mark_lifted(struct scene *scene, const struct finding *before, uint8_t mark,
                        const struct query *after, struct resident *const *lifted)
{
	const char *driver = finding_cause(&scene->query, before)->detail;
	const uint8_t *passes = NULL;

	for (size_t i = 0; i < after->finding_count; i++) {
		const struct fit_limit *cause = finding_cause(after, &after->findings[i]);

		if (cause->reason == FIT_VOLUME_LIMIT && str_equal(str_of(cause->detail), str_of(driver)))
			passes = after->findings[i].passes;
	}
	for (size_t slot = 0; slot < scene->query.slots; slot++) {
		uint8_t earlier = 0;

		if (!lifted[slot] || before->passes[slot] || (passes && !passes[slot]))
			continue;
		RESIDENT_EACH(resident, scene, slot)
		earlier |= resident->marks & mark;
		RESIDENT_EACH(resident, scene, slot)
		if (!earlier && resident >= lifted[slot] && has_volumes(scene, resident))
			resident->marks |= mark;
	}
}

static void try_attach_limits(struct scene *scene, const uint8_t *marks)
{
	struct query *query = &scene->query;
	AUTO_CLUSTER struct cluster *copy = cluster_copy(query->cluster);
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
	struct resident **lifted = ARENA_NEW(&query->arena, struct resident *, query->slots);

	for (size_t slot = 0; slot < query->slots; slot++) {
		scene_sort(scene, slot);
		lifted[slot] = scene->residents + scene->first[slot + 1];
	}
	while (lift_next(scene, copy, lifted) && !cancelled()) {
		AUTO_QUERY struct query after;

		survey_begin(&after, copy, scene->workload);
		for (size_t i = 0; i < query->need_count; i++)
			if (query->needs[i].limit.reason == FIT_VOLUME_LIMIT)
				credit_need(scene, i, &after, lifted);
		for (size_t i = 0; i < query->finding_count; i++)
			if (marks[i] > MARK_CONFLICT)
				mark_lifted(scene, &query->findings[i], marks[i], &after, lifted);
	}
}

uint8_t *scene_weigh_volumes(struct scene *scene)
{
	struct query *query = &scene->query;
	uint8_t *marks = ARENA_NEW(&query->arena, uint8_t, query->finding_count), next = MARK_CONFLICT << 1;
	size_t conflicts = 0;
	bool limited = false, any = false;

	for (size_t i = 0; i < query->finding_count; i++)
		conflicts += finding_cause(query, &query->findings[i])->reason == FIT_VOLUME_CONFLICT;
	for (size_t i = 0; i < query->finding_count; i++) {
		enum fit_reason reason = finding_cause(query, &query->findings[i])->reason;

		/* With several conflicts, it is not known which of them a pod has. */
		marks[i] = reason == FIT_VOLUME_LIMIT                        ? next
		           : reason == FIT_VOLUME_CONFLICT && conflicts == 1 ? MARK_CONFLICT
		                                                             : 0;
		next = (uint8_t)(next << (reason == FIT_VOLUME_LIMIT));
		limited |= reason == FIT_VOLUME_LIMIT;
	}
	for (size_t i = 0; (conflicts || limited) && i < scene->first[query->slots]; i++) {
		struct resident *resident = &scene->residents[i];

		if (has_volumes(scene, resident) &&
		    volumes_conflict(query, pod_row(query->cluster, resident->pod)))
			resident->marks = MARK_CONFLICT;
		any |= has_volumes(scene, resident);
	}
	if (limited && any)
		try_attach_limits(scene, marks);
	return marks;
}

int32_t *scene_count_marked(struct scene *scene, uint8_t mark)
{
	struct query *query = &scene->query;
	const struct cluster *cluster = query->cluster;
	int32_t *counts = ARENA_NEW(&query->arena, int32_t, query->slots);

	if (mark == MARK_CONFLICT) {
		/* Pods that cannot be preempted count too. */
		INTERN_EACH (pod, &cluster->pods) {
			const struct pod_row *row = pod_row(cluster, pod);

			counts[row->node] += cluster->node_flags[row->node] && row->facets[FACET_VOLUMES] &&
			                     volumes_conflict(query, row);
		}
		return counts;
	}
	for (size_t slot = 0; slot < query->slots; slot++)
		RESIDENT_EACH(resident, scene, slot)
	counts[slot] += !!(resident->marks & mark);
	return counts;
}
