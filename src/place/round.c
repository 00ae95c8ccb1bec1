#include "place/round.h"

#include "place/fields.h"

/* The API server would refuse the object, so there is room for none of its pods. */
static void answer_lacking_kind(struct plan_share *share, const char *name)
{
	const char *why = arena_printf(&share->arena, "the cluster has no kind %s in %s", share->job.kind,
	                               share->job.api_version);

	answer_ask(&share->answer, name, NULL, why);

	struct cluster_answer *own = share->answer.clusters;
	own->fit.accuracy = FIT_EXACT;
	own->fit.error = NULL;
	*ARENA_PUSH(&own->fit.arena, own->fit.limits, own->fit.limit_count) =
		(struct fit_limit){ FIT_ADMISSION, .detail = why };
	own->verdict = own->packing.verdict = VERDICT_NO;
	own->packing.why = why;
}

void round_ask(const struct round *round, size_t source)
{
	const struct holding *holding = &round->item->holdings[source];
	struct plan_share *share = &round->item->shares[source];
	const char *why = holding->lookup_error, *name = round_name(round, source);
	bool known = !why && source_cluster(round->plan->sources->items[source], &why);

	answer_free(&share->answer);
	answer_begin(&share->answer, &share->job, round->plan->options);
	if (known && holding->lacks_kind)
		answer_lacking_kind(share, name);
	else
		answer_ask(&share->answer, name, known ? round->sites[source].cluster : NULL, why);
}

bool round_includes(const struct round *round, size_t source)
{
	bool weighted = !round->weights;

	/* A cluster without a weight takes part, to give up what it holds; but not if no weighted one does.
	 */
	for (size_t i = 0; !weighted && i < round->plan->sources->count; i++)
		weighted = round->weights[i] > 0 && holding_is_known(round->plan, round->item, i);
	return weighted && holding_is_known(round->plan, round->item, source);
}

enum verdict round_make_room(const struct round *round)
{
	enum verdict best = VERDICT_NO;

	for (size_t i = 0; i < round->plan->sources->count; i++) {
		const struct plan_share *share = &round->item->shares[i];

		if (!round_includes(round, i) || round->item->holdings[i].lacks_kind ||
		    share_fit(share)->replicas >= job_pods(&share->job))
			continue;

		enum verdict found =
			site_make_room(&round->sites[i], &share->job, share_fit(share)->replicas);
		if (found == VERDICT_YES)
			round_ask(round, i);
		best = MAX(best, found);
	}
	return best;
}

int round_check_one_holder(const struct round *round, struct err *err)
{
	const char *first = NULL;

	for (size_t i = 0; round->strategy != DIVIDE_DUPLICATED && i < round->plan->sources->count; i++) {
		if (!round->item->holdings[i].live || !round_includes(round, i))
			continue;
		if (first)
			return err_set(err, EEXIST,
			               "it cannot be divided, yet both %s and %s have it; "
			               "delete one, or use --strategy duplicated",
			               first, round_name(round, i));
		first = round_name(round, i);
	}
	return 0;
}

void round_refuse(const struct round *round, const char *lack, enum verdict search)
{
	struct plan_item *item = round->item;
	AUTO_FREE char *doubt = TAKE(item->why);
	bool any_known = false;

	/* An unknown cluster may have the room, but not for what every cluster must have. */
	for (size_t i = 0; i < round->plan->sources->count; i++)
		any_known |= round_includes(round, i);
	if (round->strategy == DIVIDE_DUPLICATED && any_known)
		free(TAKE(doubt));
	if (!doubt && search == VERDICT_UNDETERMINED)
		doubt = xstrdup("the search for more, by moving the other workloads' pods, gave up");
	item->verdict = VERDICT_YES;
	item->crowded = true;
	plan_rule(item, doubt ? VERDICT_UNDETERMINED : VERDICT_NO, "%s%s%s", lack, doubt ? ", and " : "",
	          doubt ?: "");
}

const char *round_uid(const struct round *round)
{
	return text_at(round->item->workload->object->json, "metadata.uid");
}
