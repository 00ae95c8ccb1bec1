#include "agent/offer/offer.h"

#include "base/clock.h"

/* Until a service has run this long, its usage says little. */
#define WARM_UP_NS (60 * NS_PER_S)

static void charge_services(const struct agent *agent, enum amount amount, struct offer_input *input)
{
	const struct node_pod *pod;

	MAP_EACH (pod, &agent->pods.by_uid) {
		bool live = pod_is_live(pod);

		if (pod->batch || (!live && pod->used[amount] == UNSET))
			continue;
		offer_charge(input,
		             &(struct offer_pod){
				     .request = live ? pod->spec->demand.request[amount] : 0,
				     .used = pod->used[amount],
				     .warming = live && (!pod->started_ns ||
		                                         agent->sample.at_ns - pod->started_ns < WARM_UP_NS),
				     .exclusive = live && pod->spec->raw_qos == KOORD_QOS_LSE,
			     });
	}
}

static bool can_compute(const struct agent *agent, enum amount amount)
{
	return agent->node && agent->node->capacity[amount] > 0 && !agent->node->reservation_unknown &&
	       agent->pods_live && agent->sample.system[amount] != UNSET;
}

void offer_update(struct agent *agent, struct offer_history *history)
{
	const struct colocation_settings *settings = &agent->config->colocation;
	int64_t now_ns = agent->sample.at_ns;

	for (int i = 0; i < AMOUNTS; i++) {
		struct offer_view *view = &agent->offer[i];

		view->current = can_compute(agent, i);
		if (!view->current) {
			/* An outage is no reason to withdraw: it ends with a sample, before any write. */
			if (!history->sampled_ns[i] || !agent->pods_live || !agent->node)
				history->sampled_ns[i] = now_ns;
			view->degraded = (now_ns - history->sampled_ns[i]) / (60 * NS_PER_S) >=
			                 settings->degrade_minutes;
			if (view->degraded)
				history->trend[i] = (struct offer_trend){ 0 };
			continue;
		}
		struct offer_input input = {
			.resource = (enum amount)i,
			.capacity = agent->node->capacity[i],
			.allocatable = agent->node->allocatable[i],
			.reservation = agent->node->reservation[i],
			.system_used = agent->sample.system[i],
		};
		charge_services(agent, i, &input);
		view->terms = offer_compute(settings, &input);
		view->level = offer_follow(&history->trend[i], settings, input.resource, view->terms.offer);
		view->known = true;
		view->degraded = false;
		history->sampled_ns[i] = now_ns;
	}
}
