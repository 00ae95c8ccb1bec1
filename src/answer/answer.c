#include "answer/answer.h"

#include "base/mem.h"

static bool has_topology(const struct job *job)
{
	for (size_t i = 0; i < job->role_count; i++)
		if (job->roles[i].topology_key)
			return true;
	return job->topology_key;
}

struct job answer_job(const struct job *job, const struct answer_options *options)
{
	struct job asked = *job;

	asked.arena = (struct arena){ 0 };
	asked.topology_key = options->same_topology ?: job->topology_key;
	asked.whole |= job->role_count > 1 || has_topology(&asked);
	return asked;
}

void answer_begin(struct answer *answer, const struct job *job, const struct answer_options *options)
{
	*answer = (struct answer){ .job = answer_job(job, options),
		                   .options = options,
		                   .wanted = job_pods(job) };
}

static void add_strings(struct arena *arena, struct strings *list, const struct strings *more)
{
	for (size_t i = 0; i < more->count; i++)
		if (!strings_contain(list, more->items[i]))
			*ARENA_PUSH(arena, list->items, list->count) = arena_strdup(arena, more->items[i]);
}

static void leave_out(struct fit *fit, const struct strings *names, const struct strings *details)
{
	add_strings(&fit->arena, &fit->uncounted, names);
	add_strings(&fit->arena, &fit->uncounted_details, details);
	if (fit->uncounted.count)
		fit->accuracy = FIT_UPPER_BOUND;
}

static void count_all_or_none(struct answer *answer, const struct cluster *cluster,
                              struct cluster_answer *own)
{
	const struct job *job = &answer->job;

	own->fit = (struct fit){
		.accuracy = FIT_EXACT,
		.replicas = own->packing.verdict == VERDICT_NO ? 0 : answer->wanted,
		.pending_pods = (int64_t)cluster_pending_pods(cluster),
		.pending_known = !cluster_forbidden(cluster, KIND_POD),
	};
	leave_out(&own->fit, &own->packing.uncounted, &own->packing.uncounted_details);
	own->roles = ARENA_NEW(&answer->arena, struct fit, job->role_count);
	for (size_t i = 0; i < job->role_count; i++)
		fit_count(cluster, &job->roles[i].pod, &own->roles[i]);
}

static enum verdict verdict_of(int64_t certain, int64_t possible, int64_t wanted)
{
	return certain >= wanted ? VERDICT_YES : possible >= wanted ? VERDICT_UNDETERMINED : VERDICT_NO;
}

static void ask_known(struct answer *answer, const struct cluster *cluster, struct cluster_answer *own)
{
	const struct job *job = &answer->job;
	struct fit *fit = &own->fit;

	if (job->whole)
		packing_find(cluster, job, &own->packing);
	if (job->role_count != 1 || has_topology(job)) {
		count_all_or_none(answer, cluster, own);
	} else {
		fit_count(cluster, &job->roles[0].pod, fit);
		if (job->doubts.count)
			leave_out(fit, &(struct strings){ (const char *[]){ UNCOUNTED_DOUBTS }, 1 },
			          &job->doubts);
	}
	own->verdict =
		verdict_of(fit->accuracy == FIT_EXACT ? fit->replicas : 0, fit->replicas, answer->wanted);
}

const struct cluster_answer *answer_ask(struct answer *answer, const char *name,
                                        const struct cluster *cluster, const char *error)
{
	struct cluster_answer *own = ARENA_PUSH(&answer->arena, answer->clusters, answer->cluster_count);

	own->name = arena_strdup(&answer->arena, name);
	own->verdict = own->packing.verdict = VERDICT_UNDETERMINED;
	own->additions = json_object();
	if (!cluster)
		fit_unknown(error, &own->fit);
	else if (!answer->job.role_count && answer->job.doubts.count)
		fit_unknown(answer->job.doubts.items[0], &own->fit);
	else if (cluster_incomplete(cluster, KIND_NODE))
		fit_count(cluster, &(struct workload){ 0 },
		          &own->fit); /* which says what is wrong with them */
	else
		ask_known(answer, cluster, own);
	return own;
}

void answer_free(struct answer *answer)
{
	for (size_t i = 0; i < answer->cluster_count; i++) {
		struct cluster_answer *own = &answer->clusters[i];

		for (size_t role = 0; own->roles && role < answer->job.role_count; role++)
			fit_free(&own->roles[role]);
		fit_free(&own->fit);
		packing_free(&own->packing);
		json_decref(own->additions);
	}
	arena_free(&answer->arena);
	*answer = (struct answer){ 0 };
}

struct answer_room answer_room(const struct answer *answer)
{
	struct answer_room room = { 0 };

	for (size_t i = 0; i < answer->cluster_count; i++) {
		const struct fit *fit = &answer->clusters[i].fit;
		int64_t certain = fit->accuracy == FIT_EXACT ? fit->replicas : 0;

		room.unknown += fit->accuracy == FIT_UNKNOWN;
		room.certain = answer->job.whole ? MAX(room.certain, certain) : room.certain + certain;
		room.possible =
			answer->job.whole ? MAX(room.possible, fit->replicas) : room.possible + fit->replicas;
	}
	return room;
}

enum verdict answer_verdict(const struct answer *answer)
{
	struct answer_room room = answer_room(answer);

	return room.unknown ? VERDICT_UNDETERMINED : verdict_of(room.certain, room.possible, answer->wanted);
}
