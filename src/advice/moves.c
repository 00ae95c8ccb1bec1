#include "advice/moves.h"

#include <inttypes.h>

#include "advice/budgets.h"
#include "advice/displaced.h"
#include "advice/stranded.h"
#include "advice/survey.h"
#include "base/cancel.h"
#include "capacity/overlay.h"
#include "capacity/packing/packing.h"

enum {
	STEPS_MAX = 4 * 1000 * 1000, /* a step is a pod or a node in a copy of the cluster */
	STEPS_PER_TRIAL = 20000,     /* at least */
};

struct candidate {
	uint32_t slot;
	const char *name;
	uint32_t *pods; /* those that would move */
	size_t count;
};

/* What the nodes that may take moved pods have free of one resource. */
struct spare {
	__int128 total;
	int64_t most;
};

struct search {
	struct arena arena;
	const struct cluster *cluster;
	const struct workload *workload; /* or NULL */
	int64_t room_before, room_after; /* for it */
	struct budgets budgets;
	struct candidate *candidates;
	size_t count;
	uint8_t *empty; /* nodes that are free already: to fill one of them would gain nothing */
	struct map spares;
	int64_t steps;
	bool fewest;     /* every node with fewer pods was shown not to do */
	const char *why; /* what stands against the node with the fewest */
	json_t *moves;
};

static void search_free(struct search *search)
{
	json_decref(search->moves);
	map_free(&search->spares);
	budgets_free(&search->budgets);
	arena_free(&search->arena);
}

static int fewest_pods_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->count, b->count) ?: strcmp(a->name, b->name);
}

static void find_candidates(struct search *search, const uint8_t *worthwhile)
{
	const struct cluster *cluster = search->cluster;
	struct pods_by_node bound = recall_pods_by_node(&search->arena, cluster);

	search->empty = ARENA_NEW(&search->arena, uint8_t, cluster_node_slots(cluster));
	for (uint32_t slot = 0; slot < cluster_node_slots(cluster); slot++) {
		struct candidate candidate = { slot, cluster_node_name(cluster, slot),
			                       bound.pods + bound.first[slot] };

		if (!worthwhile[slot])
			continue;
		for (uint32_t i = bound.first[slot]; i < bound.first[slot + 1]; i++)
			if (pod_is_displaced(cluster, bound.pods[i]))
				candidate.pods[candidate.count++] = bound.pods[i];
		search->empty[slot] = !candidate.count;
		if (candidate.count)
			*ARENA_PUSH(&search->arena, search->candidates, search->count) = candidate;
	}
	sort_array(search->candidates, search->count, sizeof(*search->candidates), fewest_pods_first);
}

/* Why some pod of the node must stay; NULL if all may go at once. */
static const char *objection(struct search *search, const struct candidate *candidate)
{
	const char *why = NULL;
	size_t tried = 0;

	for (; !why && tried < candidate->count; tried++) {
		uint32_t flags =
			standing_of(search->cluster, pod_row(search->cluster, candidate->pods[tried])).flags;

		why = flags & STANDING_BARE        ? "it has no controller"
		      : flags & STANDING_PROTECTED ? "it asks not to be evicted"
		                                   : budgets_refusal(&search->arena, &search->budgets,
		                                                     candidate->pods[tried], true);
	}
	for (size_t i = 0; i < tried; i++)
		budgets_forget(&search->budgets, candidate->pods[i]);
	return why ? arena_printf(&search->arena, "%s cannot move: %s",
	                          pod_text(recall_pod_key(search->cluster, candidate->pods[tried - 1])), why)
	           : NULL;
}

static const struct spare *spare_of(struct search *search, const struct cluster_column *column)
{
	struct spare *spare = map_get(&search->spares, str_of(column->name));

	if (spare)
		return spare;
	spare = ARENA_NEW(&search->arena, struct spare, 1);
	for (size_t slot = 0; slot < cluster_node_slots(search->cluster); slot++) {
		int64_t free = search->empty[slot] ? 0 : MAX(column->free[slot], 0);

		spare->total += free;
		spare->most = MAX(spare->most, free);
	}
	map_put(&search->spares, str_of(column->name), spare);
	return spare;
}

/* A quick test by sums, which spares a full cluster most trials: the resource that is lacking elsewhere, or
 * NULL. */
static const char *shortage(struct search *search, const struct candidate *candidate)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct resources total = { 0 }, largest = { 0 };

	for (size_t i = 0; i < candidate->count; i++) {
		struct resources requests = cluster_amounts(
			&arena, search->cluster, pod_row(search->cluster, candidate->pods[i])->requests);

		resources_add(&arena, &total, &requests);
		resources_max(&arena, &largest, &requests);
	}
	for (size_t i = 0; i < total.count; i++) {
		const struct cluster_column *column = cluster_column(search->cluster, total.items[i].name);

		/* Devices may stand in for a resource that the node does not advertise. */
		if (!column || !column->allocatable[candidate->slot])
			continue;
		const struct spare *spare = spare_of(search, column);
		if (resource_amount(&total.items[i]) > spare->total - MAX(column->free[candidate->slot], 0) ||
		    resources_amount(&largest, column->name) > spare->most)
			return column->name;
	}
	return NULL;
}

static struct cluster *without_pods(struct search *search, const struct candidate *candidate)
{
	struct cluster *copy = cluster_copy(search->cluster);

	search->steps += (int64_t)MAX(cluster_bound_pods(copy) + cluster_node_slots(copy), STEPS_PER_TRIAL);
	for (size_t i = 0; i < candidate->count; i++)
		overlay_remove_pod(copy, candidate->pods[i]);
	return copy;
}

static int64_t room_in(const struct cluster *cluster, const struct workload *workload)
{
	AUTO_FIT struct fit fit = { 0 };

	fit_count_only(cluster, workload, &fit);
	return fit.replicas;
}

static bool gains_room(struct search *search, const struct candidate *candidate, const struct job *job,
                       const struct packing *packing)
{
	AUTO_CLUSTER struct cluster *after = without_pods(search, candidate);

	packing_reserve(after, job, packing);
	search->room_after = room_in(after, search->workload);
	return search->room_after > search->room_before;
}

static void note_moves(struct search *search, const struct batch *batches, size_t count,
                       const struct packing *packing)
{
	for (size_t i = 0; i < count; i++) {
		const uint32_t *pod = batches[i].pods;

		for (size_t j = 0; j < packing->roles[i].count; j++) {
			for (int32_t n = 0; n < packing->roles[i].items[j].pods; n++) {
				json_t *entry = pod_json(recall_pod_key(search->cluster, *pod++));

				json_object_set_new(entry, "to",
				                    fit_text_json(packing->roles[i].items[j].node));
				json_array_append_new(search->moves, entry);
			}
		}
	}
}

/* The pods make a job, which has to fit in the other nodes. Returns why it does not, or NULL. */
static const char *pack_elsewhere(struct search *search, const struct candidate *candidate, struct job *job,
                                  const struct batch *batches)
{
	AUTO_CLUSTER struct cluster *copy = without_pods(search, candidate);
	AUTO_PACKING struct packing packing = { 0 };

	for (uint32_t slot = 0; slot < cluster_node_slots(copy); slot++)
		if (search->empty[slot] || slot == candidate->slot)
			overlay_close_node(copy, slot);
	packing_find(copy, job, &packing);
	if (packing.verdict == VERDICT_NO)
		return arena_printf(&search->arena, "its pods have no room on other nodes in use: %s",
		                    packing.why);
	if (packing.verdict == VERDICT_YES &&
	    (!search->workload || gains_room(search, candidate, job, &packing))) {
		note_moves(search, batches, job->role_count, &packing);
		return NULL;
	}
	search->fewest = false;
	return packing.verdict == VERDICT_YES ? "its pods would take as much room elsewhere"
	                                      : "it is not certain that its pods have room elsewhere";
}

static const char *try_candidate(struct search *search, const struct candidate *candidate)
{
	const char *why = objection(search, candidate), *lacking = why ? NULL : shortage(search, candidate);
	AUTO_JOB struct job job = { .whole = true, .namespace = "", .kind = "", .name = "" };
	struct batch *batches;
	struct err err;

	if (why || lacking)
		return why
		               ?: arena_printf(&search->arena, "the other nodes in use have too little %s",
		                               lacking);

	size_t count =
		displaced_batches(&job.arena, search->cluster, candidate->pods, candidate->count, &batches);
	job.roles = ARENA_NEW(&job.arena, struct role, count);
	if (count > JOB_MAX_ROLES)
		why = "it has too many unlike pods to try";
	for (; !why && job.role_count < count; job.role_count++) {
		struct role *role = &job.roles[job.role_count];

		role->name = pod_text(recall_pod_key(search->cluster, batches[job.role_count].pods[0]));
		if (batch_workload(search->cluster, &batches[job.role_count], &role->pod, &err) < 0)
			why = arena_printf(&search->arena, "%s: %s", role->name, err.text);
	}
	search->fewest &= !why;
	return why ?: pack_elsewhere(search, candidate, &job, batches);
}

static void report(struct advice_sheet *sheet, struct search *search, const struct candidate *freed)
{
	struct arena *arena = &search->arena;
	const char *why = freed ? NULL : search->why ?: "no node that is worth freeing has pods to move";
	json_t *move;
	size_t i;

	json_object_set_new(
		sheet->keys, "freeNode",
		json_pack("{so sO sb so so}", "node", fit_text_json(freed ? freed->name : NULL), "moves",
	                  search->moves, "proved", search->fewest, "replicasAfter",
	                  freed && search->workload ? json_integer(search->room_after) : json_null(), "why",
	                  fit_text_json(why)));
	if (!freed) {
		if (search->count)
			sheet_line(sheet, "%s; %s.",
			           search->fewest ? "No node can be freed by moving pods"
			                          : "No way was found to free a node",
			           why);
		return;
	}
	sheet_line(sheet, "Moving %s would free %s%s%s:", counted(arena, (int64_t)freed->count, "pod"),
	           freed->name,
	           search->workload ? arena_printf(arena, " and give room for %" PRId64 ", up from %" PRId64,
	                                           search->room_after, search->room_before)
	                            : "",
	           search->fewest ? "" : " (fewer might do)");
	json_array_foreach (search->moves, i, move)
		sheet_item(sheet, i, freed->count, "%s/%s to %s",
		           json_string_value(json_object_get(move, "namespace")),
		           json_string_value(json_object_get(move, "name")),
		           json_string_value(json_object_get(move, "to")));
}

static void advise(struct advice_sheet *sheet, const struct cluster *cluster, const uint8_t *worthwhile,
                   const struct workload *workload)
{
	__attribute__((cleanup(search_free))) struct search search = {
		.cluster = cluster, .workload = workload, .fewest = true, .moves = json_array()
	};
	const struct candidate *freed = NULL;
	size_t doubted_at =
		SIZE_MAX; /* the fewest pods on a node that could be neither freed nor ruled out */

	budgets_begin(&search.budgets, cluster);
	find_candidates(&search, worthwhile);
	search.room_before = workload ? room_in(cluster, workload) : 0;
	if (cluster_incomplete(cluster, KIND_DISRUPTION_BUDGET))
		search.why = "not all disruption budgets could be read";
	for (size_t i = 0; i < search.count && !freed; i++) {
		const struct candidate *candidate = &search.candidates[i];

		if (cluster_incomplete(cluster, KIND_DISRUPTION_BUDGET) || search.steps > STEPS_MAX ||
		    cancelled()) {
			search.fewest = false;
			break;
		}
		const char *why = try_candidate(&search, candidate);
		doubted_at = search.fewest ? doubted_at : MIN(doubted_at, candidate->count);
		freed = why ? NULL : candidate;
		search.why = search.why || !why
		                     ? search.why
		                     : arena_printf(&search.arena, "on %s, which has the fewest, %s",
		                                    candidate->name, why);
	}
	if (freed)
		search.fewest = doubted_at >= freed->count;
	report(sheet, &search, freed);
}

void moves_for_workload(struct advice_sheet *sheet, const struct cluster *cluster,
                        const struct workload *workload)
{
	AUTO_QUERY struct query query;

	survey_begin(&query, cluster, workload);
	uint8_t *worthwhile = survey_suitable(&query);
	for (size_t i = 0; i < query.finding_count; i++)
		for (size_t slot = 0; !query.findings[i].groups && slot < query.slots; slot++)
			worthwhile[slot] &= query.findings[i].passes[slot];
	advise(sheet, cluster, worthwhile, workload);
}

void moves_in_cluster(struct advice_sheet *sheet, const struct cluster *cluster)
{
	AUTO_ARENA struct arena arena = { 0 };
	const size_t slots = cluster_node_slots(cluster);
	uint8_t *worthwhile =
		accelerator_nodes(&arena, cluster) ?: memset(ARENA_NEW(&arena, uint8_t, slots), 1, slots);

	for (size_t slot = 0; slot < slots; slot++)
		worthwhile[slot] &=
			(cluster->node_flags[slot] & (NODE_PRESENT | NODE_CORDONED)) == NODE_PRESENT;
	advise(sheet, cluster, worthwhile, NULL);
}
