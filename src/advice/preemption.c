#include "advice/preemption.h"

#include <inttypes.h>

#include "advice/victims.h"

#include "capacity/overlay.h"
#include "capacity/recall.h"
#include "capacity/standing.h"

enum {
	LEVELS_MAX = 4 /* of priority, that are tried one by one before all lower pods are taken away */
};

/* What preempting for the wanted pods comes to. */
struct outcome {
	struct arena arena;
	struct victims victims;
	int64_t placed;
	const char *unable; /* why nothing is preempted; or NULL */
	bool unknown;       /* the victims cannot be told */
};

static void outcome_free(struct outcome *outcome)
{
	arena_free(&outcome->arena);
}
#define AUTO_OUTCOME __attribute__((cleanup(outcome_free)))

/* --- The report. --- */

static const struct {
	enum open_choice choice;
	const char *name, *words;
} open_choices[] = {
	{ OPEN_TIE, "tie", "it ranks some nodes or pods alike" },
	{ OPEN_SAMPLE, "sample", "it compares only a sample of so many nodes" },
	{ OPEN_ORDER, "order", "the order in which the pods land matters" },
	{ OPEN_BUDGETS, "budgets", "it may or may not see disruption budgets shrink in time" },
	{ OPEN_VOLUMES, "volumes", "what its volumes demand is estimated" },
};

static void write_victims(struct advice_sheet *sheet, const struct cluster *cluster,
                          const struct victims *victims, json_t *list)
{
	for (size_t i = 0; i < victims->count; i++) {
		const struct victim *victim = &victims->items[i];
		const char *key = recall_pod_key(cluster, victim->pod),
			   *node = cluster_node_name(cluster, victim->slot);
		json_t *entry = pod_json(key);

		json_object_set_new_nocheck(entry, "node", fit_text_json(node));
		json_object_set_new_nocheck(entry, "priority", json_integer(victim->priority));
		json_object_set_new_nocheck(entry, "violatesBudget", json_boolean(victim->violates_budget));
		json_array_append_new(list, entry);
		sheet_item(sheet, i, victims->count, "%s on %s, priority %" PRId32 "%s", pod_text(key), node,
		           victim->priority,
		           victim->violates_budget ? ", against its disruption budget" : "");
	}
}

static void report(struct advice_sheet *sheet, const struct cluster *cluster, const struct outcome *outcome)
{
	const struct victims *victims = &outcome->victims;
	bool known = !outcome->unknown && !victims->gave_up;
	json_t *list = known ? json_array() : json_null(), *open = json_array();
	struct strings reasons = { 0 };

	for (size_t i = 0; known && victims->count && i < ARRAY_LEN(open_choices); i++) {
		if (victims->open & open_choices[i].choice) {
			json_array_append_new(open, json_string(open_choices[i].name));
			*ARENA_PUSH(sheet->arena, reasons.items, reasons.count) = open_choices[i].words;
		}
	}
	if (known && victims->count && cluster_incomplete(cluster, KIND_DISRUPTION_BUDGET)) {
		json_array_append_new(open, json_string(cluster_kinds[KIND_DISRUPTION_BUDGET].plural));
		*ARENA_PUSH(sheet->arena, reasons.items, reasons.count) =
			"not all disruption budgets could be read";
	}
	json_object_set_new(sheet->keys, "preemption",
	                    json_pack("{so so so so}", "pods",
	                              known ? json_integer(outcome->placed) : json_null(), "victims", list,
	                              "open", open, "unable", fit_text_json(outcome->unable)));
	if (outcome->unable)
		sheet_line(sheet, "It preempts nothing: %s.", outcome->unable);
	else if (!known)
		sheet_line(sheet, "Whom it would preempt cannot be told.");
	else if (!victims->count)
		sheet_line(sheet, "It would preempt no pod.");
	else
		sheet_line(sheet, "To place %s, the scheduler would preempt %zu:",
		           counted(sheet->arena, outcome->placed, "pod"), victims->count);
	if (known)
		write_victims(sheet, cluster, victims, list);
	if (reasons.count)
		sheet_line(sheet, "It may choose others: %s.", joined(sheet->arena, &reasons));
}

/* --- One workload. --- */

static void note_scene(struct outcome *outcome, const struct scene *scene)
{
	outcome->unknown |=
		query_lacks(&scene->query, KIND_PRIORITY_CLASS) || query_lacks(&scene->query, KIND_POD);
}

void preemption_count(struct advice_sheet *sheet, const struct cluster *cluster,
                      const struct workload *workload, struct fit *ret)
{
	AUTO_OUTCOME struct outcome outcome = { 0 };
	AUTO_SCENE struct scene scene;

	scene_begin(&scene, cluster, workload);
	scene_count(&scene, ret);
	if (json_object_get(sheet->keys, "preemption"))
		return;
	outcome.unable = scene.unable;
	note_scene(&outcome, &scene);
	outcome.placed =
		victims_simulate(&outcome.arena, &scene, MIN(workload->wanted, ret->replicas), NULL,
	                         ARENA_NEW(&outcome.arena, int32_t, scene.query.slots), &outcome.victims);
	report(sheet, cluster, &outcome);
}

/* --- A whole job. --- */

/* What its roles may take away. */
struct reach {
	size_t order[JOB_MAX_ROLES]; /* the scheduler's queue puts higher priorities first */
	int32_t *below;  /* for each slot, the highest priority of a role that could preempt there */
	bool tangled;    /* taking pods away could cost room as well */
	uint8_t *groups; /* those whose pods keep a role off some node, or draw it there */
};

static int highest_first(const void *left, const void *right, void *priorities)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;

	return COMPARE(((const int64_t *)priorities)[b], ((const int64_t *)priorities)[a]) ?: COMPARE(a, b);
}

static void order_roles(const struct cluster *cluster, const struct job *job, struct reach *reach)
{
	int64_t priorities[JOB_MAX_ROLES];

	for (size_t i = 0; i < job->role_count; i++) {
		AUTO_QUERY struct query query;

		query_begin(&query, cluster, &job->roles[i].pod);
		priorities[i] = query.priority.value;
		reach->order[i] = i;
	}
	qsort_r(reach->order, job->role_count, sizeof(*reach->order), highest_first, priorities);
}

static void find_reach(struct outcome *outcome, const struct cluster *cluster, const struct job *job,
                       struct reach *reach)
{
	const size_t slots = cluster_node_slots(cluster), groups = intern_bound(&cluster->groups);

	reach->groups = ARENA_NEW(&outcome->arena, uint8_t, groups);
	reach->below = ARENA_NEW(&outcome->arena, int32_t, slots);
	for (size_t slot = 0; slot < slots; slot++)
		reach->below[slot] = INT32_MIN;
	for (size_t i = 0; i < job->role_count; i++) {
		AUTO_SCENE struct scene scene;

		scene_survey(&scene, cluster, &job->roles[i].pod);
		note_scene(outcome, &scene);
		outcome->unable = i && !outcome->unable ? NULL : scene.unable;
		reach->tangled |= scene_counts_on_pods(&scene);
		for (const struct finding *finding = scene.query.findings;
		     finding && finding < scene.query.findings + scene.query.finding_count; finding++)
			for (size_t group = 0; finding->groups && group < groups; group++)
				reach->groups[group] |= finding->groups[group];
		for (size_t slot = 0; slot < slots && !scene.unable; slot++)
			if (scene.open[slot])
				reach->below[slot] = MAX(reach->below[slot], scene.priority);
	}
}

static int32_t *counts_of(struct arena *arena, const struct placement *placement, size_t slots)
{
	int32_t *counts = ARENA_NEW(arena, int32_t, slots);

	for (size_t i = 0; i < placement->count; i++)
		counts[placement->items[i].slot] += placement->items[i].pods;
	return counts;
}

/* Lets the roles in one after another, to any node or to those of a packing. False if some pod finds none. */
static bool simulate(struct outcome *outcome, const struct cluster *cluster, const struct job *job,
                     const struct reach *reach, const struct packing *guide)
{
	AUTO_CLUSTER struct cluster *copy = job->role_count > 1 ? cluster_copy(cluster) : NULL;
	const size_t slots = cluster_node_slots(cluster);
	struct victims *victims = &outcome->victims;

	*victims = (struct victims){ .steps = victims->steps,
		                     .open = job->role_count > 1 || guide ? OPEN_ORDER : 0 };
	for (size_t i = 0; i < job->role_count; i++) {
		const struct workload *pod = &job->roles[reach->order[i]].pod;
		int32_t *counts = ARENA_NEW(&outcome->arena, int32_t, slots);
		size_t earlier = victims->count;
		AUTO_FIT struct fit plain = { 0 };
		AUTO_SCENE struct scene scene;

		fit_count_only(copy ?: cluster, pod, &plain);
		if (guide || plain.certain < pod->wanted) {
			scene_begin(&scene, copy ?: cluster, pod);
		} else {
			scene_survey(&scene, copy ?: cluster, pod);
			scene_settle(&scene);
		}
		note_scene(outcome, &scene);
		if (victims_simulate(&outcome->arena, &scene, pod->wanted,
		                     guide ? counts_of(&outcome->arena, &guide->roles[reach->order[i]], slots)
		                           : NULL,
		                     counts, victims) < pod->wanted)
			return false;
		if (i + 1 == job->role_count)
			break;
		for (size_t j = earlier; j < victims->count; j++)
			overlay_remove_pod(copy, victims->items[j].pod);
		fit_reserve_on(copy, pod, counts);
	}
	return true;
}

/* Replaces `packing` if the job has one once the simulation's victims are gone. */
static bool try_simulation(struct outcome *outcome, const struct cluster *cluster, const struct job *job,
                           const struct reach *reach, const struct packing *guide, struct packing *packing)
{
	if (!simulate(outcome, cluster, job, reach, guide))
		return false;

	AUTO_CLUSTER struct cluster *after = cluster_copy(cluster);
	AUTO_PACKING struct packing found = { 0 };
	for (size_t i = 0; i < outcome->victims.count; i++)
		overlay_remove_pod(after, outcome->victims.items[i].pod);
	packing_find(after, job, &found);
	if (!found.roles)
		return false;
	packing_free(packing);
	*packing = found;
	found = (struct packing){ 0 };
	outcome->placed = job_pods(job);
	return true;
}

/* Takes away the pods within reach whose priority is above `done` and at most `level`. Returns the lowest
 * priority of those left, or INT64_MAX. Most only need to give back their requests, which is far quicker than
 * removing them. */
static int64_t vacate(struct outcome *outcome, struct cluster *copy, const struct reach *reach, int64_t done,
                      int64_t level)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct priorities priorities = priorities_begin(&arena, copy);
	uint32_t *plain = ARENA_NEW(&arena, uint32_t, cluster_bound_pods(copy));
	int64_t next = INT64_MAX;
	size_t count = 0;

	INTERN_EACH (pod, &copy->pods) {
		const struct pod_row *row = pod_row(copy, pod);
		int32_t priority =
			reach->below[row->node] > INT32_MIN ? priorities_of(&priorities, row) : INT32_MAX;

		if (priority >= reach->below[row->node] || priority <= done)
			continue;
		if (priority > level)
			next = MIN(next, priority);
		else if (reach->groups[row->group] || row->facets[FACET_VOLUMES] ||
		         row->facets[FACET_DEVICES])
			overlay_remove_pod(copy, pod);
		else
			plain[count++] = pod;
	}
	overlay_waive_requests(copy, plain, count);
	outcome->unknown |= priorities.guessed;
	return next;
}

/* Packs the job with ever more important pods taken away, until it fits. False if there are none to take. */
static bool pack_emptied(struct outcome *outcome, const struct cluster *cluster, const struct job *job,
                         const struct reach *reach, struct packing *ret)
{
	AUTO_CLUSTER struct cluster *copy = cluster_copy(cluster);
	int64_t done = INT64_MIN, next = vacate(outcome, copy, reach, done, done);
	int round = 0;

	for (; next != INT64_MAX && !ret->roles; round++) {
		int64_t level = round < LEVELS_MAX ? next : INT32_MAX;

		next = vacate(outcome, copy, reach, done, level);
		done = level;
		packing_free(ret);
		packing_find(copy, job, ret);
	}
	return round;
}

static void leave_undetermined(struct packing *packing, const char *name, const char *why)
{
	if (!strings_contain(&packing->uncounted, name))
		*ARENA_PUSH(&packing->arena, packing->uncounted.items, packing->uncounted.count) = name;
	packing->verdict = VERDICT_UNDETERMINED;
	packing->proof = NULL;
	packing->why = why;
}

/* The scheduler's own way has failed, so it takes a search to find the nodes, or to show that there are none.
 */
static void search(struct outcome *outcome, const struct cluster *cluster, const struct job *job,
                   struct reach *reach, struct packing *packing)
{
	AUTO_PACKING struct packing emptied = { 0 };

	find_reach(outcome, cluster, job, reach);
	bool any = pack_emptied(outcome, cluster, job, reach, &emptied);
	if (emptied.roles && try_simulation(outcome, cluster, job, reach, &emptied, packing))
		return;
	outcome->victims = (struct victims){ 0 };
	if (!any)
		return;
	packing_free(packing);
	*packing = emptied;
	emptied = (struct packing){ 0 };
	if (packing->roles)
		leave_undetermined(packing, UNCOUNTED_SCHEDULING_ORDER,
		                   "it has room without the pods of lower priority, but no way was found to "
		                   "preempt them");
	else if (packing->verdict == VERDICT_NO && reach->tangled)
		leave_undetermined(packing, UNCOUNTED_SCHEDULING_ORDER,
		                   "its affinity or spread counts pods that could be preempted");
	packing->roles = NULL;
	outcome->unknown = packing->verdict != VERDICT_NO;
}

void preemption_pack(struct advice_sheet *sheet, const struct cluster *cluster, const struct job *job,
                     struct packing *ret)
{
	AUTO_OUTCOME struct outcome outcome = { 0 };
	struct reach reach = { 0 };

	packing_find(cluster, job, ret);
	if (ret->roles) {
		outcome.placed = job_pods(job);
	} else {
		order_roles(cluster, job, &reach);
		if (packing_has_topology(job) || !try_simulation(&outcome, cluster, job, &reach, NULL, ret))
			search(&outcome, cluster, job, &reach, ret);
		if (outcome.unknown && ret->roles)
			leave_undetermined(ret, cluster_kinds[KIND_PRIORITY_CLASS].plural,
			                   "some priorities are not known");
	}
	if (!json_object_get(sheet->keys, "preemption"))
		report(sheet, cluster, &outcome);
}
