#include "capacity/packing/packing.h"

#include <inttypes.h>
#include <string.h>

#include "capacity/fit_report.h"
#include "capacity/packing/reduction.h"
#include "capacity/packing/search.h"

enum {
	ROLES_NAMED_MAX = 4
};

static const char *role_name(const struct job *job, size_t role)
{
	return job->roles[role].name ?: job->roles[role].pod.name ?: "a role";
}

static void rule_out(struct packing *packing, const char *proof, const char *why)
{
	packing->verdict = VERDICT_NO;
	packing->proof = proof;
	packing->why = why;
	packing->uncounted = packing->uncounted_details = (struct strings){ 0 };
}

static const char *room_text(struct arena *arena, const char *roles, int64_t wanted, int64_t room)
{
	return arena_printf(arena, "%s: %" PRId64 " wanted, room for %" PRId64, roles, wanted, room);
}

static void leave_open(struct packing *packing, const char *why)
{
	packing->why = why;
	strings_add_new(&packing->arena, &packing->uncounted, UNCOUNTED_SEARCH);
}

/* --- Limits that do not depend on the nodes. Each returns false once it has ruled the job out. --- */

/* A line of a quota or a shared need, with what all roles take of it. */
struct total {
	const void *line;
	const char *name;
	milli_t needed, free;
};

struct totals {
	struct total *items;
	size_t count;
};

/* False if it is now overdrawn. */
static bool charge(struct arena *arena, struct totals *totals, struct total more)
{
	struct total *total = totals->items;

	while (total < totals->items + totals->count &&
	       (total->line != more.line || !str_equal(str_of(total->name), str_of(more.name))))
		total++;
	if (total == totals->items + totals->count)
		*(total = ARENA_PUSH(arena, totals->items, totals->count)) =
			(struct total){ more.line, more.name };
	total->free = MAX(total->free, more.free);
	total->needed += more.needed;
	return more.needed <= more.free && total->needed <= total->free;
}

static bool check_admission(struct reduction *reduction, struct packing *packing)
{
	struct arena *arena = &packing->arena;
	struct totals totals = { 0 };

	ROLE_EACH (role, reduction->roles) {
		struct query *query = &reduction->queries[role];
		struct quota_line *lines;
		size_t count = quota_lines(query, &lines);

		if (query->refusal.reason) {
			rule_out(packing, query->refusal.reason == FIT_QUOTA ? "quota" : "admission",
			         arena_printf(arena, "%s: %s", role_name(reduction->job, role),
			                      fit_limit_text(arena, &query->refusal)));
			return false;
		}
		for (const struct quota_line *line = lines; line < lines + count; line++) {
			if (!charge(&reduction->arena, &totals,
			            (struct total){ line->id, NULL, line->charge * query->pod.wanted,
			                            line->remaining })) {
				rule_out(packing, "quota",
				         arena_printf(
						 arena,
						 "ResourceQuota %s has too little %s left for all its pods",
						 line->quota, line->key));
				return false;
			}
		}
	}
	return true;
}

static bool check_shared_needs(struct reduction *reduction, struct packing *packing)
{
	struct totals totals = { 0 };

	ROLE_EACH (role, reduction->roles) {
		const struct query *query = &reduction->queries[role];

		for (size_t i = 0; i < query->shared_need_count; i++) {
			const struct shared_need *need = &query->shared_needs[i];

			if (!charge(&reduction->arena, &totals,
			            (struct total){ limit_adds_up(&need->limit) ? NULL : need, need->name,
			                            (milli_t)need->amount * query->pod.wanted,
			                            need->free })) {
				rule_out(packing, "total",
				         arena_printf(&packing->arena, "for all its pods together: %s",
				                      fit_limit_text(&packing->arena, &need->limit)));
				return false;
			}
		}
	}
	return true;
}

/* The count of a role by itself knows more about its own rules than the search does. */
static bool check_roles(const struct cluster *cluster, const struct job *job, role_set roles, role_set helped,
                        struct packing *packing)
{
	ROLE_EACH (role, roles) {
		const struct workload *pod = &job->roles[role].pod;
		AUTO_FIT struct fit fit = { 0 };

		fit_count_only(cluster, pod, &fit);
		if (fit.replicas < pod->wanted && !(helped & ROLE(role))) {
			rule_out(packing, "role",
			         room_text(&packing->arena, role_name(job, role), pod->wanted, fit.replicas));
			return false;
		}
		for (size_t i = 0; i < fit.uncounted.count; i++)
			if (strcmp(fit.uncounted.items[i], UNCOUNTED_SCHEDULING_ORDER) != 0)
				strings_add_new(&packing->arena, &packing->uncounted, fit.uncounted.items[i]);
		strings_merge(&packing->arena, &packing->uncounted_details, &fit.uncounted_details);
	}
	return true;
}

/* --- From a decision to a packing. --- */

/* Those of the job that stand behind some of the problem's. */
static const char *roles_text(struct arena *arena, const struct reduction *reduction, role_set merged)
{
	const char *text = "";
	role_set roles = 0;
	int named = 0;

	ROLE_EACH (role, reduction->roles)
		roles |= merged & ROLE(reduction->merged_into[role]) ? ROLE(role) : 0;

	const int count = __builtin_popcountll(roles);
	ROLE_EACH (role, roles) {
		if (named == ROLES_NAMED_MAX)
			return arena_printf(arena, "%s and %d more", text, count - named);
		text = arena_printf(arena, "%s%s%s", text,
		                    !named               ? ""
		                    : named + 1 == count ? " and "
		                                         : ", ",
		                    role_name(reduction->job, role));
		named++;
	}
	return text;
}

static void explain_no(const struct reduction *reduction, const struct decision *decision,
                       struct packing *packing)
{
	static const char *const proofs[] = { [PROOF_ROLE] = "role",
		                              [PROOF_TOTAL] = "total",
		                              [PROOF_BOUND] = "bound",
		                              [PROOF_SEARCH] = "search" };
	struct arena *arena = &packing->arena;
	const struct problem *problem = &reduction->problem;
	const char *key = reduction->job->topology_key ?: problem->within ? problem->within->key : NULL;
	const char *roles = roles_text(arena, reduction, decision->roles), *why;

	if (!decision->roles && key && !label_index_postings(&reduction->cluster->node_labels, key).len)
		why = arena_printf(arena, "no node has the label %s", key);
	else if (!decision->roles && key)
		why = arena_printf(arena, "no one %s has room for all its pods", key);
	else if (decision->roles && decision->proof == PROOF_ROLE)
		why = room_text(arena, roles, decision->needed, decision->free);
	else if (decision->roles && decision->proof == PROOF_TOTAL)
		why = arena_printf(arena, "%s together: %s", roles,
		                   fit_limit_text(arena, decision->stock->limit));
	else
		why = arena_printf(arena, "no packing%s has room for all %s%s",
		                   problem->tie_count ? " that keeps its rules" : "",
		                   *roles ? "of " : "its pods", roles);
	rule_out(packing, proofs[decision->proof], why);
}

static const char *node_label(const struct cluster *cluster, uint32_t slot, const char *key)
{
	struct postings postings = label_index_postings(&cluster->node_labels, key);

	for (uint32_t i = 0; i < postings.len; i++)
		if (postings.at[i].owner == slot)
			return intern_text(&cluster->node_labels.values, postings.at[i].value).at;
	return "";
}

/* Takes the pods out of the trial's counts. */
static void record(const struct reduction *reduction, struct trial *trial, struct packing *packing)
{
	const struct job *job = reduction->job;
	struct arena *arena = &packing->arena;

	packing->roles = ARENA_NEW(arena, struct placement, job->role_count);
	ROLE_EACH (role, reduction->roles) {
		struct placement *placement = &packing->roles[role];
		int32_t *counts = trial->counts[reduction->merged_into[role]];
		int32_t left = (int32_t)job->roles[role].pod.wanted;

		for (const uint32_t *slot = reduction->nodes.slots; left; slot++) {
			int32_t pods = MIN(left, counts[*slot]);

			if (!pods)
				continue;
			*ARENA_PUSH(arena, placement->items, placement->count) = (struct placed){
				arena_strdup(arena, cluster_node_name(reduction->cluster, *slot)), *slot, pods
			};
			counts[*slot] -= pods;
			left -= pods;
		}
	}
	if (job->topology_key && trial->bindings.len)
		packing->domain = arena_strdup(
			arena, node_label(reduction->cluster, trial->bindings.at[0].slot, job->topology_key));
}

static void decide(struct reduction *reduction, struct packing *packing)
{
	AUTO_TRIAL struct trial trial;

	trial_begin(&trial, &reduction->problem);

	struct decision decision = search(&trial, reduction->nodes);
	if (decision.outcome == OUTCOME_IMPOSSIBLE)
		explain_no(reduction, &decision, packing);
	else if (decision.outcome == OUTCOME_FOUND)
		record(reduction, &trial, packing);
	else
		leave_open(packing, "the search neither found a packing nor ruled one out");
}

static void add_uncounted(const struct reduction *reduction, struct packing *packing)
{
	ROLE_EACH (role, reduction->roles) {
		const struct query *query = &reduction->queries[role];

		strings_merge(&packing->arena, &packing->uncounted, &query->uncounted);
		strings_merge(&packing->arena, &packing->uncounted_details, &query->uncounted_details);
	}
	if (reduction->job->doubts.count)
		strings_add_new(&packing->arena, &packing->uncounted, UNCOUNTED_DOUBTS);
	strings_merge(&packing->arena, &packing->uncounted_details, &reduction->job->doubts);
}

static void find_packing(const struct cluster *cluster, const struct job *job, struct packing *packing)
{
	AUTO_REDUCTION struct reduction reduction;
	role_set seeking = 0, with_rules = 0;
	size_t rules = 0;

	reduction_begin(&reduction, cluster, job);
	if (!check_admission(&reduction, packing))
		return;
	ROLE_EACH (role, reduction.roles) {
		const struct workload *pod = &job->roles[role].pod;

		seeking |= pod->affinity.count || pod->spreads.count ? ROLE(role) : 0;
		with_rules |= seeking | (pod->anti_affinity.count ? ROLE(role) : 0);
		rules += pod->affinity.count + pod->anti_affinity.count + pod->spreads.count;
	}
	if (job_pods(job) > PROBLEM_MAX_PODS || rules > REDUCTION_MAX_RULES) {
		if (check_roles(cluster, job, reduction.roles, seeking, packing))
			leave_open(packing, "it has too many pods or rules to search for a packing");
		return;
	}
	reduction_finish(&reduction);
	if (check_shared_needs(&reduction, packing) &&
	    check_roles(cluster, job, with_rules, reduction.helped, packing))
		decide(&reduction, packing);
	if (packing->verdict != VERDICT_NO)
		add_uncounted(&reduction, packing);
}

void packing_find(const struct cluster *cluster, const struct job *job, struct packing *ret)
{
	const char *unknown = job->unknown ?: cluster_why_unknown(cluster);

	*ret = (struct packing){ .verdict = VERDICT_UNDETERMINED };
	if (unknown)
		leave_open(ret, arena_strdup(&ret->arena, unknown));
	else
		find_packing(cluster, job, ret);
	if (ret->roles && ret->uncounted.count)
		ret->why = "all its pods have room, as far as can be counted";
	else if (ret->roles)
		ret->verdict = VERDICT_YES;
}

bool packing_has_topology(const struct job *job)
{
	for (size_t i = 0; i < job->role_count; i++)
		if (job->roles[i].topology_key)
			return true;
	return job->topology_key;
}

void packing_free(struct packing *packing)
{
	arena_free(&packing->arena);
	*packing = (struct packing){ 0 };
}

void packing_reserve(struct cluster *cluster, const struct job *job, const struct packing *packing)
{
	for (size_t i = 0; i < job->role_count; i++) {
		const struct placement *placement = &packing->roles[i];
		AUTO_FREE int32_t *counts = xcalloc(cluster_node_slots(cluster) + 1, sizeof(*counts));

		for (size_t j = 0; j < placement->count; j++)
			counts[placement->items[j].slot] = placement->items[j].pods;
		if (placement->count)
			fit_reserve_on(cluster, &job->roles[i].pod, counts);
	}
}
