/* What Kueue's answer does to a count, and the answer as JSON and as words. */
#include "base/buf.h"
#include "capacity/fit_report.h"
#include "capacity/queues/queues.h"

#define UNCOUNTED_FLAVORS "queue-flavors"

/* Whether no node can have both pods, and neither limits where the other goes. */
static bool are_independent(const struct workload *a, const struct workload *b)
{
	if (a->affinity.count || a->anti_affinity.count || a->spreads.count || a->volumes.any ||
	    a->claims.count)
		return false;
	for (size_t i = 0; i < a->node_selector.count; i++) {
		const char *other = labels_get(&b->node_selector, a->node_selector.items[i].key);

		if (other && strcmp(other, a->node_selector.items[i].value) != 0)
			return true;
	}
	return false;
}

/* Counts the pods in the order in which they are admitted, up to the first that has no node. */
static void count_runs(const struct cluster *cluster, const struct queue_answer *answer, struct fit *fit)
{
	int64_t before = 0;

	for (size_t i = 0; i < answer->run_count; i++) {
		const struct queue_run *run = &answer->runs[i];
		AUTO_FIT struct fit own;

		for (size_t earlier = 0; earlier < i; earlier++) {
			if (!are_independent(&run->pod, &answer->runs[earlier].pod)) {
				*ARENA_PUSH(&fit->arena, fit->uncounted.items, fit->uncounted.count) =
					UNCOUNTED_FLAVORS;
				fit->accuracy = FIT_UPPER_BOUND;
				fit->replicas = answer->most_pods;
				return;
			}
		}
		fit_count(cluster, &run->pod, &own);
		strings_merge(&fit->arena, &fit->uncounted, &own.uncounted);
		strings_merge(&fit->arena, &fit->uncounted_details, &own.uncounted_details);
		fit->accuracy = MIN(fit->accuracy, own.accuracy);
		if (!i || fit->certain == before)
			fit->certain = before + MIN(own.certain, run->pods);
		fit->replicas = before += MIN(own.replicas, run->pods);
		if (own.replicas < run->pods)
			return;
	}
}

static void blame_queue(const struct cluster *cluster, const struct queue_answer *answer, struct fit *fit)
{
	const bool by_quota = answer->verdict != QUEUE_HOLDS || strcmp(answer->reason, "quota") == 0;

	fit->limits = ARENA_NEW(&fit->arena, struct fit_limit, 1);
	fit->limit_count = 1;
	*fit->limits = by_quota ? (struct fit_limit){ FIT_QUOTA, "ClusterQueue",
		                                      arena_strdup(&fit->arena, answer->cluster_queue) }
	                        : (struct fit_limit){ FIT_ADMISSION, NULL,
		                                      arena_printf(&fit->arena, "held in queue %s",
		                                                   answer->local_queue) };
	for (size_t slot = 0; slot < cluster_node_slots(cluster); slot++)
		fit->limits->nodes += cluster_node_flags(cluster)[slot] & NODE_PRESENT;
}

/* A ResourceQuota is shared by the runs, though each was counted by itself. */
static void limit_runs(const struct cluster *cluster, const struct queue_answer *answer, struct fit *fit)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct quota_line *lines;
	size_t count = fit_quota_lines(&arena, cluster, &answer->runs[0].pod, &lines);

	count_runs(cluster, answer, fit);
	for (size_t i = 0; i < count; i++)
		fit->replicas = (int64_t)MIN(fit->replicas, MAX(lines[i].remaining, 0) / lines[i].charge);
}

void queue_limit(const struct cluster *cluster, const struct queue_answer *answer, struct fit *fit)
{
	if (answer->verdict == QUEUE_NONE || fit->accuracy == FIT_UNKNOWN)
		return;
	if (answer->verdict == QUEUE_HOLDS) {
		fit->accuracy = FIT_EXACT;
		fit->replicas = fit->certain = 0;
		fit->uncounted = fit->uncounted_details = (struct strings){ 0 };
		blame_queue(cluster, answer, fit);
		return;
	}
	if (answer->run_count)
		limit_runs(cluster, answer, fit);
	if (fit->replicas > answer->most_pods || (answer->run_count && fit->replicas == answer->most_pods)) {
		fit->replicas = answer->most_pods;
		blame_queue(cluster, answer, fit);
	}
	fit->certain = MIN(fit->certain, fit->replicas);
}

json_t *queue_answer_json(const struct queue_answer *answer)
{
	static const char *const verdicts[] = {
		[QUEUE_NONE] = "ignored",
		[QUEUE_HOLDS] = "held",
		[QUEUE_UNDETERMINED] = "undetermined",
		[QUEUE_ADMITS] = "admitted",
	};

	if (!answer->local_queue)
		return json_null();

	json_t *flavors = json_array();
	for (size_t i = 0; i < answer->flavor_count; i++) {
		const struct flavor_choice *choice = &answer->flavors[i];

		json_array_append_new(flavors,
		                      json_pack("{so so so sb}", "role", fit_text_json(choice->role),
		                                "resource", fit_text_json(choice->resource), "flavor",
		                                fit_text_json(choice->flavor), "borrows", choice->borrows));
	}
	return json_pack("{ss so so so so so so}", "verdict", verdicts[answer->verdict], "localQueue",
	                 fit_text_json(answer->local_queue), "clusterQueue",
	                 fit_text_json(answer->cluster_queue), "pods",
	                 answer->verdict == QUEUE_HOLDS ? json_integer(0)
	                 : answer->flavor_count || answer->verdict == QUEUE_ADMITS
	                         ? json_integer(MIN(job_pods(&answer->job), answer->most_pods))
	                         : json_null(),
	                 "flavors", flavors, "reason", fit_text_json(answer->reason), "why",
	                 fit_text_json(answer->why));
}

const char *queue_answer_text(struct arena *arena, const struct queue_answer *answer)
{
	AUTO_BUF struct buf text = BUF(4096);
	struct strings named = { 0 };
	bool borrows = false;

	if (answer->verdict == QUEUE_HOLDS)
		return arena_printf(arena, "Kueue would hold it back. %s", answer->why);
	if (answer->verdict != QUEUE_ADMITS)
		return answer->why ? arena_strdup(arena, answer->why) : NULL;
	buf_printf(&text, "ClusterQueue %s would admit it", answer->cluster_queue);
	for (size_t i = 0; i < answer->flavor_count; i++) {
		const char *flavor = answer->flavors[i].flavor;

		borrows |= answer->flavors[i].borrows;
		if (strings_contain(&named, flavor))
			continue;
		buf_printf(&text, "%s %s", named.count ? " and" : " with flavor", flavor);
		*ARENA_PUSH(arena, named.items, named.count) = flavor;
	}
	buf_printf(&text, "%s.%s%s", borrows ? ", on borrowed quota" : "", answer->why ? " " : "",
	           answer->why ?: "");
	return arena_strdup(arena, buf_cstr(&text));
}
