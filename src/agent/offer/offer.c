#include "agent/offer/offer.h"

#include "base/clock.h"

/* Until a service has run this long, its usage says little. */
#define WARM_UP_NS (60 * NS_PER_S)

static int64_t pinned_mcpu(const struct node_view *view, const struct node_pod *pod)
{
	for (size_t i = 0; i < view->kubelet_cpus.n_pods; i++)
		if (strcmp(view->kubelet_cpus.pods[i].uid, pod->uid) == 0)
			return INT64_C(1000) * view->kubelet_cpus.pods[i].count;
	return 0;
}

static void charge_services(const struct node_view *view, struct offer_input *input)
{
	enum amount amount = input->resource;
	const struct node_pod *pod;

	MAP_EACH (pod, &view->pods.by_uid) {
		int64_t used = amount == AMOUNT_CPU ? pod->used[amount] : pod->unreclaimable_bytes;
		bool live = pod_is_live(pod);

		if (pod->batch || (!live && used == UNSET))
			continue;
		/* A pod's own CPUs are out of the capacity already. */
		int64_t own = amount == AMOUNT_CPU ? pinned_mcpu(view, pod) : 0;
		offer_charge(input,
		             &(struct offer_pod){
				     .request = live ? MAX(pod->spec->demand.request[amount] - own, 0) : 0,
				     .used = used == UNSET ? UNSET : MAX(used - own, 0),
				     .warming = live && (!pod->started_ns ||
		                                         view->sample.at_ns - pod->started_ns < WARM_UP_NS),
				     .exclusive = live && pod->spec->raw_qos == KOORD_QOS_LSE,
			     });
		if (pod->cgroup_path && pod->qos == QOS_BEST_EFFORT)
			input->best_effort_used = add_saturating(input->best_effort_used, MAX(used, 0));
	}
}

static void set_limits(const struct node_view *view, struct offer_input *input)
{
	if (input->resource == AMOUNT_CPU) {
		input->pods_limit = view->reach.quota_mcpu == NO_LIMIT ? 0 : view->reach.quota_mcpu;
		return;
	}
	for (size_t i = 1; i < view->memory.len; i++) {
		const struct memory_scope *scope = &view->memory.at[i];

		if (scope->classes == ALL_CLASSES)
			input->pods_limit = MIN(input->pods_limit ?: NO_LIMIT, scope->capacity_bytes);
		else if (scope->classes == 1 << QOS_BEST_EFFORT)
			input->best_effort_limit = scope->capacity_bytes;
	}
}

static struct offer_input input_for(const struct node_view *view, enum amount amount, int64_t unusable)
{
	const struct node *node = view->node;
	int64_t hugepages = amount == AMOUNT_MEMORY ? node->hugepages_bytes : 0;
	int64_t reserved = MAX(node->capacity[amount] - node->allocatable[amount] - hugepages, 0);
	int64_t capacity = MAX(node->capacity[amount] - unusable, 0);
	struct offer_input input = {
		.resource = amount,
		.capacity = capacity,
		.allocatable = MAX(capacity - reserved, 0),
		.reservation = node->reservation[amount],
		.system_used = view->sample.system[amount],
	};

	set_limits(view, &input);
	charge_services(view, &input);
	return input;
}

static bool can_compute(const struct node_view *view, enum amount amount)
{
	return view->node && view->node->capacity[amount] > 0 && !view->node->reservation_unknown &&
	       view->pods_live && view->sample.system[amount] != UNSET;
}

void offer_update(struct offer_view *offer, struct offer_history *history, const struct context *context)
{
	const struct colocation_settings *settings = &context->config->colocation;
	const struct node_view *view = context->view;
	int64_t now_ns = view->sample.at_ns;

	for (enum amount i = 0; i < AMOUNTS; i++) {
		int64_t unusable = i == AMOUNT_CPU ? view->reach.barred_mcpu : view->sample.hugepages_bytes;
		struct resource_offer *one = &offer->of[i];

		one->current = can_compute(view, i);
		if (!one->current) {
			/* An outage is no reason to withdraw: it ends with a sample, before any write. */
			if (!history->sampled_ns[i] || !view->pods_live || !view->node)
				history->sampled_ns[i] = now_ns;
			one->degraded = (now_ns - history->sampled_ns[i]) / (60 * NS_PER_S) >=
			                settings->degrade_minutes;
			if (one->degraded)
				history->trend[i] = (struct offer_trend){ 0 };
			continue;
		}
		/* A CPU that is pinned or released is no passing change of usage, so it is not smoothed. */
		if (i == AMOUNT_CPU && unusable != one->unusable)
			history->trend[i] = (struct offer_trend){ 0 };
		struct offer_input input = input_for(view, i, unusable);
		one->unusable = unusable;
		one->terms = offer_compute(settings, &input);
		one->level = offer_follow(&history->trend[i], settings, i, one->terms.offer);
		one->known = true;
		one->degraded = false;
		history->sampled_ns[i] = now_ns;
	}
}
