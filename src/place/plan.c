#include "place/plan.h"

#include "base/buf.h"

void plan_init(struct plan *plan, const struct manifest *manifest, const struct manifest_job *workloads,
               size_t count, const struct sources *sources, const struct answer_options *options)
{
	*plan = (struct plan){
		.sources = sources,
		.manifest = manifest,
		.options = options,
		.locators = xcalloc(sources->count, sizeof(*plan->locators)),
		.items = xcalloc(count, sizeof(*plan->items)),
		.count = count,
		.order = xcalloc(count, sizeof(struct plan_item *)),
	};
	for (size_t i = 0; i < sources->count; i++)
		plan->locators[i].client = sources->items[i]->client;
	for (size_t i = 0; i < count; i++) {
		struct job job = answer_job(&workloads[i].job, options);

		plan->order[i] = &plan->items[i];
		plan->items[i] = (struct plan_item){
			.workload = &workloads[i],
			.packed = answer_needs_packing(&job) ||
			          (!job.native && (job.whole || !job.roles->count_path)),
			.follows = !workloads[i].object->rules || workloads[i].object->rules->makes_no_pods,
			.holdings = xcalloc(sources->count, sizeof(struct holding)),
			.shares = xcalloc(sources->count, sizeof(struct plan_share)),
		};
	}
}

void plan_reset(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		struct plan_item *item = &plan->items[i];

		for (struct plan_share *share = item->shares; share < item->shares + plan->sources->count;
		     share++) {
			answer_free(&share->answer);
			arena_free(&share->arena);
			*share = (struct plan_share){ 0 };
		}
		free(TAKE(item->why));
		item->verdict = VERDICT_YES;
		item->divided = item->crowded = false;
	}
}

void plan_rule(struct plan_item *item, enum verdict verdict, const char *format, ...)
{
	AUTO_BUF struct buf why = BUF(PTRDIFF_MAX);
	va_list args;

	if (verdict >= item->verdict)
		return;
	va_start(args, format);
	buf_vprintf(&why, format, args);
	va_end(args);
	free(item->why);
	item->why = xstrdup(buf_cstr(&why));
	item->verdict = verdict;
}

void plan_rule_if_inexact(struct plan_item *item, const struct plan_share *share, const char *cluster_name,
                          int64_t pods)
{
	const struct fit *fit = share_fit(share);

	if (fit->accuracy == FIT_UNKNOWN)
		plan_rule(item, VERDICT_UNDETERMINED, "in %s: %s", cluster_name, fit->error);
	else if (fit->uncounted.count && fit->certain < pods)
		plan_rule(item, VERDICT_UNDETERMINED,
		          "the room in %s is only an upper bound (uncounted: %s%s)", cluster_name,
		          fit->uncounted.items[0], fit->uncounted.count > 1 ? " and more" : "");
}

bool holding_is_known(const struct plan *plan, const struct plan_item *item, size_t source)
{
	const struct cluster *cluster = source_cluster(plan->sources->items[source], NULL);

	return cluster && !cluster_why_unknown(cluster) && !item->holdings[source].lookup_error;
}

static void holding_free(struct holding *holding)
{
	json_decref(holding->live);
	json_decref(holding->outdated_pod);
	free(holding->lookup_error);
	job_free(&holding->old);
	job_free(&holding->per_cluster);
	arena_free(&holding->arena);
}

void plan_free(struct plan *plan)
{
	plan_reset(plan);
	for (size_t i = 0; i < plan->count; i++) {
		for (size_t j = 0; j < plan->sources->count; j++)
			holding_free(&plan->items[i].holdings[j]);
		free(plan->items[i].holdings);
		free(plan->items[i].shares);
	}
	for (size_t i = 0; plan->locators && i < plan->sources->count; i++)
		locator_free(&plan->locators[i]);
	free(plan->locators);
	free(plan->items);
	free(plan->order);
}
