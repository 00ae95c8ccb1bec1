#include "agent/predict/predictor.h"

#include "agent/predict/state.h"
#include "base/clock.h"

struct predictor *predictor_new(const struct context *context)
{
	struct predictor *predictor = xcalloc(1, sizeof(*predictor));

	*predictor = (struct predictor){
		context, &context->config->gleaner.prediction, { context }, .saved_ns = clock_mono_ns()
	};
	return predictor;
}

void predictor_free(struct predictor *predictor)
{
	keeper_close(&predictor->keeper);
	free(predictor);
}

static bool shapes_offer(const struct predictor *predictor)
{
	return predictor->settings->enable && predictor->settings->memory_offer != MEMORY_OFFER_USAGE;
}

static bool awaits_bound(const struct predictor *predictor)
{
	return predictor->keeper.origin == HISTORY_LOST && !predictor->bounded;
}

/* What the Node shows was computed with the lost history, so the offer stays within it for a cold start. */
static void bound_offer(struct predictor *predictor, struct history *history)
{
	const struct context *context = predictor->context;
	const struct node *node = context->view->node;

	if (awaits_bound(predictor) && node && context_has_settings(context)) {
		int64_t offered = node->batch_allocatable[AMOUNT_MEMORY];

		predictor->bounded = true;
		predictor->saved_ns = 0;
		if (offered != NODE_ABSENT && shapes_offer(predictor) && !context->config->has_nodeslo) {
			history->most_offer_bytes = offered;
			journal_add(
				context->journal, LEVEL_WARN, "offer",
				"prediction: batch-memory stays within %s until the history is learnt again",
				AMOUNT_TEXT(AMOUNT_MEMORY, offered));
		}
	}
	if (!predictor_is_cold(predictor) || !shapes_offer(predictor))
		history->most_offer_bytes = NO_LIMIT;
}

void predictor_tick(struct predictor *predictor)
{
	struct keeper *keeper = &predictor->keeper;
	int64_t now_ns = predictor->context->view->sample.at_ns;

	if (!predictor->settings->enable) {
		if (!awaits_bound(predictor))
			keeper_save(keeper);
		keeper_drop(keeper);
		predictor->training = (struct training){ 0 };
		predictor->bounded = false;
		return;
	}
	keeper_load(keeper);
	if (!keeper->history)
		return;
	training_tick(&predictor->training, keeper->history, predictor->context);
	bound_offer(predictor, keeper->history);
	bool due = !predictor->saved_ns ||
	           (now_ns - predictor->saved_ns) / NS_PER_S >= predictor->settings->checkpoint_s;
	if (due && !awaits_bound(predictor)) {
		keeper_save(keeper);
		predictor->saved_ns = now_ns;
	}
}

bool predictor_is_loading(const struct predictor *predictor)
{
	return predictor->settings->enable && !predictor->keeper.history;
}

bool predictor_is_cold(const struct predictor *predictor)
{
	const struct history *history = predictor->keeper.history;

	return predictor->settings->enable &&
	       !(history && usage_model_is_warm(&history->parts[PART_NODE], predictor->settings));
}

static struct prod_sums sum_prod_pods(const struct predictor *predictor, enum amount resource)
{
	struct prod_sums sums = { 0 };
	const struct node_pod *pod;

	MAP_EACH (pod, &predictor->context->view->pods.by_uid) {
		const struct pod_history *own = map_get(&predictor->keeper.history->pods, str_of(pod->uid));

		if (!own || !pod_is_live(pod) || pod->spec->class != KOORD_CLASS_PROD ||
		    pod->spec->terminating)
			continue;
		bool warm = usage_model_is_warm(&own->model, predictor->settings);
		prod_add_pod(&sums, predictor->settings, pod->spec->demand.request[resource],
		             warm ? usage_model_peak(&own->model, resource) : UNSET);
	}
	return sums;
}

bool predictor_forecast(const struct predictor *predictor, enum amount resource, struct prod_forecast *out)
{
	/* koordlet adds in the class of pods that have none, which is always empty and so one bucket wide. */
	static const int parts[] = { PART_SYSTEM, KOORD_CLASS_PROD, KOORD_CLASS_NONE };
	int64_t class_peak = 0;

	if (!predictor || !predictor->keeper.history || !predictor->context->view->node ||
	    !predictor->context->view->pods_live)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		int64_t peak = usage_model_peak(&predictor->keeper.history->parts[parts[i]], resource);

		if (peak == UNSET)
			return false;
		class_peak += peak;
	}
	struct prod_sums sums = sum_prod_pods(predictor, resource);
	*out = prod_predict(&sums, predictor->settings, class_peak,
	                    predictor->context->view->node->raw_allocatable[resource]);
	return true;
}

struct memory_outlook predictor_memory(const struct predictor *predictor)
{
	const struct history *history = predictor->keeper.history;

	if (!shapes_offer(predictor))
		return NO_OUTLOOK;
	if (!history || awaits_bound(predictor))
		return (struct memory_outlook){ .pending = true, .most_bytes = NO_LIMIT };
	return (struct memory_outlook){
		.rise_bytes =
			expected_rise_bytes(predictor->settings, &history->parts[PART_NOT_BATCH],
		                            &history->curve, clock_wall_ns() / NS_PER_S,
		                            not_batch_used(&predictor->context->view->sample, AMOUNT_MEMORY)),
		.most_bytes = history->most_offer_bytes,
	};
}
