#include "place/existing.h"

#include <event2/event.h>

#include "place/fields.h"

/* One cluster's walk through the plan's workloads. */
struct lookup {
	struct plan *plan;
	size_t source, item;
	bool discovering; /* the question is where the item's kind is kept */
	size_t *unfinished;
};

static void ask_next(struct lookup *lookup);

void existing_take(struct holding *holding, json_t *live)
{
	holding->live = live;
	if (member_at(live, "metadata.deletionTimestamp"))
		holding->lookup_error = xstrdup("its copy of the workload is being deleted");
}

void existing_lacks_kind(const struct plan *plan, const struct plan_item *item, struct holding *holding)
{
	holding->lacks_kind = true;
	for (size_t i = 0; i < plan->manifest->count; i++)
		holding->lacks_kind &=
			!defines_kind_of(plan->manifest->objects[i].json, item->workload->object);
}

static void fail(struct lookup *lookup, const struct kube_response *response)
{
	struct plan *plan = lookup->plan;

	/* A server that has gone silent would cost a whole timeout for each workload. */
	do
		plan->items[lookup->item++].holdings[lookup->source].lookup_error =
			xstrdup(response->error ? response->message : "the answer is not JSON");
	while (response->status == 0 && lookup->item < plan->count);
}

static void on_answer(void *ctx, const struct kube_response *response)
{
	struct lookup *lookup = ctx;
	struct plan_item *item = &lookup->plan->items[lookup->item];
	json_t *answer =
		response->error ? NULL : json_loadb(response->body, response->body_len, JSON_ALLOW_NUL, NULL);

	if (!answer && response->error != -ENOENT) {
		fail(lookup, response);
	} else if (lookup->discovering) {
		locator_learn(&lookup->plan->locators[lookup->source], item->workload->object, answer);
	} else {
		existing_take(&item->holdings[lookup->source], answer);
		lookup->item++;
	}
	ask_next(lookup);
}

/* NULL if there is nothing to ask about the current item. */
static char *next_path(struct lookup *lookup)
{
	const struct locator *locator = &lookup->plan->locators[lookup->source];
	struct plan_item *item = &lookup->plan->items[lookup->item];
	const struct manifest_object *object = item->workload->object;
	AUTO_LOCATION struct location location = { 0 };
	struct err ignored;

	if (item->follows)
		return NULL;

	char *question = locator_question(locator, object);
	lookup->discovering = question;
	if (question)
		return question;
	if (locate_known(locator, object, item->workload->job.namespace, &location, &ignored) < 0)
		existing_lacks_kind(lookup->plan, item, &item->holdings[lookup->source]);
	/* A generated name is new every time. */
	return object->name_is_prefix ? NULL : TAKE(location.object);
}

static void ask_next(struct lookup *lookup)
{
	for (; lookup->item < lookup->plan->count; lookup->item++) {
		AUTO_FREE char *path = next_path(lookup);

		if (!path)
			continue;
		kube_send(lookup->plan->locators[lookup->source].client,
		          &(struct kube_request){
				  .path = path, .retries = 3, .on_done = on_answer, .ctx = lookup });
		return;
	}
	--*lookup->unfinished;
}

void existing_read(struct plan *plan)
{
	const struct sources *sources = plan->sources;
	AUTO_FREE struct lookup *lookups = xcalloc(sources->count, sizeof(*lookups));
	size_t unfinished = 0;

	for (size_t i = 0; i < sources->count; i++) {
		if (!sources->items[i]->client || !source_cluster(sources->items[i], NULL))
			continue;
		lookups[i] = (struct lookup){ plan, i, .unfinished = &unfinished };
		unfinished++;
		ask_next(&lookups[i]);
	}
	while (unfinished > 0)
		event_base_loop(sources->base, EVLOOP_ONCE);
}
