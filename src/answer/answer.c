#include "answer/answer.h"

#include "advice/advice.h"
#include "advice/preemption.h"
#include "base/mem.h"
#include "jobs/jobs.h"

bool answer_needs_packing(const struct job *job)
{
	return job->role_count != 1 || job->stage_count || packing_has_topology(job);
}

struct job answer_job(const struct job *job, const struct answer_options *options)
{
	struct job asked = *job;

	asked.arena = (struct arena){ 0 };
	asked.topology_key = options->same_topology ?: job->topology_key;
	asked.whole |= job->per_cluster || answer_needs_packing(&asked);
	return asked;
}

void answer_begin(struct answer *answer, const struct job *job, const struct answer_options *options)
{
	*answer = (struct answer){ .job = answer_job(job, options),
		                   .options = options,
		                   .wanted = job_pods(job) };
}

static void leave_out(struct fit *fit, const struct strings *names, const struct strings *details)
{
	strings_merge(&fit->arena, &fit->uncounted, names);
	strings_merge(&fit->arena, &fit->uncounted_details, details);
	if (names->count) {
		fit->accuracy = FIT_UPPER_BOUND;
		fit->certain = 0;
	}
}

static enum verdict verdict_of(int64_t certain, int64_t possible, int64_t wanted)
{
	return certain >= wanted ? VERDICT_YES : possible >= wanted ? VERDICT_UNDETERMINED : VERDICT_NO;
}

static struct advice_sheet sheet_of(struct answer *answer, struct cluster_answer *own)
{
	return (struct advice_sheet){ &answer->arena, own->additions, &own->notes };
}

static void pack(struct answer *answer, const struct cluster *cluster, struct cluster_answer *own,
                 const struct job *job, struct packing *ret)
{
	struct advice_sheet sheet = sheet_of(answer, own);

	if (answer->options->advice.preempt)
		preemption_pack(&sheet, cluster, job, ret);
	else
		packing_find(cluster, job, ret);
}

static void count(struct answer *answer, const struct cluster *cluster, struct cluster_answer *own,
                  size_t role, struct fit *ret)
{
	struct advice_sheet sheet = sheet_of(answer, own);

	if (answer->options->advice.preempt)
		preemption_count(&sheet, cluster, &own->job.roles[role].pod, ret);
	else
		fit_count(cluster, &own->job.roles[role].pod, ret);
}

/* Stages run at other times, so each has the whole cluster. The worst of them has the last word. */
static void pack_stages(struct answer *answer, const struct cluster *cluster, struct cluster_answer *own)
{
	struct packing *all = &own->packing;

	for (size_t i = 0; i < own->job.stage_count && all->verdict != VERDICT_NO; i++) {
		struct job stage = answer_job(&own->job.stages[i], answer->options);
		AUTO_PACKING struct packing packing;

		pack(answer, cluster, own, &stage, &packing);
		if (packing.verdict == VERDICT_NO)
			packing_free(all);
		else if (packing.verdict >= all->verdict)
			packing.why = NULL;
		strings_merge(&all->arena, &all->uncounted, &packing.uncounted);
		strings_merge(&all->arena, &all->uncounted_details, &packing.uncounted_details);
		all->verdict = MIN(all->verdict, packing.verdict);
		all->proof = packing.proof;
		if (packing.why)
			all->why = arena_printf(&all->arena, "at another stage, %s", packing.why);
	}
}

static void count_one_role(struct answer *answer, const struct cluster *cluster, struct cluster_answer *own)
{
	const struct job *job = &own->job;
	struct fit *fit = &own->fit;

	count(answer, cluster, own, 0, fit);
	queue_limit(cluster, &own->queue, fit);
	if (job->doubts.count)
		leave_out(fit, &(struct strings){ (const char *[]){ UNCOUNTED_DOUBTS }, 1 }, &job->doubts);
	own->verdict = verdict_of(fit->certain, fit->replicas, job_pods(job));
	if (job->whole && (own->verdict == VERDICT_UNDETERMINED || answer_needs_packing(job)))
		own->verdict = own->packing.verdict;
}

static void count_all_or_none(struct answer *answer, const struct cluster *cluster,
                              struct cluster_answer *own)
{
	const struct job *job = &own->job;
	const int64_t pods = own->packing.verdict == VERDICT_NO ? 0 : job_pods(job);

	own->verdict = own->packing.verdict;
	own->fit = (struct fit){
		.accuracy = FIT_EXACT,
		.replicas = pods,
		.certain = pods,
		.pending_pods = (int64_t)cluster_pending_pods(cluster),
		.pending_known = !cluster_forbidden(cluster, KIND_POD),
	};
	leave_out(&own->fit, &own->packing.uncounted, &own->packing.uncounted_details);
	own->roles = ARENA_NEW(&answer->arena, struct fit, job->role_count);
	for (size_t i = 0; i < job->role_count; i++) {
		count(answer, cluster, own, i, &own->roles[i]);
		strings_merge(&own->fit.arena, &own->fit.warnings, &own->roles[i].warnings);
	}
}

/* Sets the fit, the packing and the verdict of own->job. */
static void count_job(struct answer *answer, const struct cluster *cluster, struct cluster_answer *own)
{
	if (own->queue.verdict == QUEUE_HOLDS) {
		own->packing = (struct packing){ .verdict = VERDICT_NO,
			                         .proof = "queue",
			                         .why = "Kueue would hold it back" };
	} else if (own->job.whole) {
		pack(answer, cluster, own, &own->job, &own->packing);
		pack_stages(answer, cluster, own);
	}
	if (own->job.role_count == 1 && !own->job.stage_count)
		count_one_role(answer, cluster, own);
	else
		count_all_or_none(answer, cluster, own);
}

static void ask_known(struct answer *answer, const struct cluster *cluster, struct cluster_answer *own)
{
	own->job = answer_job(job_in_cluster(&answer->job, cluster, &own->scratch), answer->options);
	own->job.whole |= answer->job.whole;
	if (own->job.unknown) {
		fit_unknown(own->job.unknown, &own->fit);
		return;
	}
	answer->wanted = MAX(answer->wanted, job_pods(&own->job));
	queue_ask(cluster, &own->job, &own->queue);
	own->job = own->queue.job;
	count_job(answer, cluster, own);

	const char *note = queue_answer_text(&answer->arena, &own->queue);
	if (note && own->queue.verdict != QUEUE_UNDETERMINED) /* else it is among the doubts */
		*ARENA_PUSH(&answer->arena, own->notes.items, own->notes.count) = note;

	struct advice_sheet sheet = sheet_of(answer, own);
	if (answer->options->advice.advise && own->queue.verdict != QUEUE_HOLDS &&
	    own->verdict != VERDICT_YES && !own->packing.roles &&
	    (own->job.whole || own->verdict == VERDICT_NO))
		advice_for_job(&sheet, cluster, &own->job);
}

const struct cluster_answer *answer_ask(struct answer *answer, const char *name,
                                        const struct cluster *cluster, const char *error)
{
	struct cluster_answer *own = ARENA_PUSH(&answer->arena, answer->clusters, answer->cluster_count);

	own->name = arena_strdup(&answer->arena, name);
	own->job = answer->job;
	own->verdict = own->packing.verdict = VERDICT_UNDETERMINED;
	own->additions = json_object();
	if (cluster && (error = cluster_why_unknown(cluster)))
		cluster = NULL;

	struct advice_sheet sheet = sheet_of(answer, own);
	AUTO_CLUSTER struct cluster *supposed = NULL;
	struct err err;
	if (what_if_apply(&sheet, name, cluster, &answer->options->advice, &answer->matches, &supposed,
	                  &err) < 0)
		fit_unknown(err.text, &own->fit);
	else if (!cluster)
		fit_unknown(error, &own->fit);
	else
		ask_known(answer, supposed ?: cluster, own);
	return own;
}

int answer_check(const struct answer *answer, struct err *err)
{
	return what_if_check(&answer->options->advice, &answer->matches, err);
}

void answer_free(struct answer *answer)
{
	for (size_t i = 0; i < answer->cluster_count; i++) {
		struct cluster_answer *own = &answer->clusters[i];

		for (size_t role = 0; own->roles && role < own->job.role_count; role++)
			fit_free(&own->roles[role]);
		fit_free(&own->fit);
		packing_free(&own->packing);
		queue_answer_free(&own->queue);
		job_free(&own->scratch);
		json_decref(own->additions);
	}
	arena_free(&answer->arena);
	*answer = (struct answer){ 0 };
}

struct answer_room answer_room(const struct answer *answer)
{
	const bool apart = answer->job.whole && answer->wanted > 1;
	struct answer_room room = { 0 };

	for (size_t i = 0; i < answer->cluster_count; i++) {
		const struct cluster_answer *own = &answer->clusters[i];
		int64_t certain =
			MAX(own->fit.certain, own->verdict == VERDICT_YES ? job_pods(&own->job) : 0);

		room.unknown += own->fit.accuracy == FIT_UNKNOWN;
		room.certain = apart ? MAX(room.certain, certain) : room.certain + certain;
		room.possible =
			apart ? MAX(room.possible, own->fit.replicas) : room.possible + own->fit.replicas;
	}
	return room;
}

enum verdict answer_known_verdict(const struct answer *answer)
{
	struct answer_room room = answer_room(answer);
	enum verdict best = VERDICT_NO;

	if (!answer->job.whole)
		return verdict_of(room.certain, room.possible, answer->wanted);
	for (size_t i = 0; i < answer->cluster_count; i++)
		best = MAX(best, answer->clusters[i].verdict);
	return best;
}

enum verdict answer_verdict(const struct answer *answer)
{
	return answer_room(answer).unknown ? VERDICT_UNDETERMINED : answer_known_verdict(answer);
}
