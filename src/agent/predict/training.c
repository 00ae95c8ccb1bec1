#include "agent/predict/training.h"

#include "base/clock.h"

int64_t not_batch_used(const struct node_sample *sample, enum amount resource)
{
	return sample->system[resource] == UNSET
	               ? UNSET
	               : add_saturating(sample->services[resource], sample->system[resource]);
}

static void note_sample(struct training *training, struct history *history, const struct node_view *view)
{
	const struct node_sample *sample = &view->sample;
	const struct node_pod *pod;

	MAP_EACH (pod, &view->pods.by_uid) {
		struct pod_history *own = pod->cgroup_path ? history_pod(history, str_of(pod->uid)) : NULL;

		if (own)
			recent_usage_add(&own->recent, pod->used);
	}
	if (sample->system[AMOUNT_CPU] == UNSET || sample->system[AMOUNT_MEMORY] == UNSET)
		return;
	/* Koordinator counts hugepages as used. */
	recent_usage_add(&training->node,
	                 (const int64_t[]){ sample->used[AMOUNT_CPU],
	                                    sample->used[AMOUNT_MEMORY] + sample->hugepages_bytes });
	recent_usage_add(&training->not_batch, (const int64_t[]){ not_batch_used(sample, AMOUNT_CPU),
	                                                          not_batch_used(sample, AMOUNT_MEMORY) });
}

/* Until the API server has named a pod, it counts as a service unless its cgroup says otherwise. */
static enum koord_class class_of(const struct node_pod *pod)
{
	if (pod->spec)
		return pod->spec->class;
	return pod->batch ? KOORD_CLASS_BATCH : KOORD_CLASS_PROD;
}

/* Adds each pod's usage to that of its class, and forgets the pods that have gone. */
static void train_pods(struct history *history, const struct context *context,
                       int64_t used[NODE_PARTS][AMOUNTS])
{
	VEC(const char *) gone = { 0 };
	struct pod_history *own;

	MAP_EACH (own, &history->pods) {
		const struct node_pod *pod = pods_find(&context->view->pods, own->uid);
		int64_t p90[AMOUNTS], seconds = recent_usage_take(&own->recent, p90);

		if (context->view->pods_live && (!pod || (!pod->cgroup_path && !pod_is_live(pod))))
			*VEC_PUSH(&gone) = own->uid;
		if (!seconds)
			continue;
		usage_model_train(&own->model, &context->config->gleaner.prediction, p90, seconds);
		for (int i = 0; pod && i < AMOUNTS; i++)
			used[class_of(pod)][i] = add_saturating(used[class_of(pod)][i], p90[i]);
	}
	VEC_EACH (uid, &gone)
		history_forget_pod(history, *uid);
	free((void *)gone.at);
}

static void train(struct training *training, struct history *history, const struct context *context)
{
	int64_t used[NODE_PARTS][AMOUNTS] = { 0 };
	int64_t seconds = recent_usage_take(&training->node, used[PART_NODE]);

	train_pods(history, context, used);
	if (!recent_usage_take(&training->not_batch, used[PART_NOT_BATCH]))
		return;
	for (int i = 0; i < AMOUNTS; i++) {
		used[PART_SYSTEM][i] = used[PART_NODE][i];
		for (int class = 0; class < PART_SYSTEM; class ++)
			used[PART_SYSTEM][i] = MAX(used[PART_SYSTEM][i] - used[class][i], 0);
	}
	for (int part = 0; part < NODE_PARTS; part++)
		usage_model_train(&history->parts[part], &context->config->gleaner.prediction, used[part],
		                  seconds);
	daily_curve_add(&history->curve, MAX(clock_wall_ns() / NS_PER_S, 0),
	                used[PART_NOT_BATCH][AMOUNT_MEMORY]);
}

/* Where pods come and go quickly, their histories would pile up between trainings. */
static void forget_departed(struct history *history, const struct node_view *view)
{
	VEC(const char *) gone = { 0 };
	struct pod_history *own;

	MAP_EACH (own, &history->pods)
		if (view->pods_live && !pods_find(&view->pods, own->uid))
			*VEC_PUSH(&gone) = own->uid;
	VEC_EACH (uid, &gone)
		history_forget_pod(history, *uid);
	free((void *)gone.at);
}

void training_tick(struct training *training, struct history *history, const struct context *context)
{
	forget_departed(history, context->view);
	note_sample(training, history, context->view);
	if (++training->seconds < context->config->gleaner.prediction.training_s)
		return;
	training->seconds = 0;
	train(training, history, context);
}
