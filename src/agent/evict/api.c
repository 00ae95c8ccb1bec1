#include "agent/evict/api.h"

#include "agent/context.h"
#include "agent/evict/call.h"
#include "base/clock.h"

#define MAX_IN_FLIGHT 16
#define TIMEOUT_MS 10000
/* A pod's author chooses its grace period, so the wait for its exit has an end. */
#define OVERDUE_NS (120 * NS_PER_S)
#define FIRST_BACKOFF_NS (5 * NS_PER_S)
#define MAX_BACKOFF_NS (60 * NS_PER_S)
/* With no answer the pod may have been evicted all the same. This lets the watch show it. */
#define FIRST_PAUSE_NS (2 * NS_PER_S)
#define MAX_PAUSE_NS (16 * NS_PER_S)
/* Then the silence may be this pod's own, such as a webhook that hangs on it. */
#define MAX_SILENCES_PER_POD 3

struct departure {
	char key[POD_UID_SIZE];
	struct evict_api *api;
	struct kube_call *call;   /* while a request is out */
	int64_t leaving_since_ns; /* 0 while it stays */
	int64_t retry_at_ns;
	struct backoff refusals;
	int silences;

	/* For the record: the pod may be gone by the time the answer comes. */
	struct pod identity;
	struct arrival arrival;
	int cause;
	char why[EVICT_WHY_SIZE];
};

static struct departure *departure_of(struct evict_api *api, const struct node_pod *pod)
{
	struct departure *departure = map_get(&api->departures, str_of(pod->uid));

	if (departure)
		return departure;
	departure = xcalloc(1, sizeof(*departure));
	departure->api = api;
	str_copy(departure->key, sizeof(departure->key), str_of(pod->uid));
	map_put(&api->departures, str_of(departure->key), departure);
	return departure;
}

static void departure_free(struct departure *departure)
{
	kube_cancel(departure->call);
	free(departure->identity.namespace);
	free(departure->identity.name);
	free(departure);
}

void evict_api_clear(struct evict_api *api)
{
	struct departure *departure;

	MAP_EACH (departure, &api->departures)
		departure_free(departure);
	map_free(&api->departures);
}

void evict_api_sweep(struct evict_api *api)
{
	VEC(struct departure *) gone = { 0 };
	struct departure *departure;

	MAP_EACH (departure, &api->departures)
		if (!departure->call && !pods_find(&api->context->view->pods, departure->key))
			*VEC_PUSH(&gone) = departure;
	VEC_EACH (each, &gone)
		departure_free(map_remove(&api->departures, str_of((*each)->key)));
	free((void *)gone.at);
}

bool evict_api_ready(const struct evict_api *api, int64_t now_ns)
{
	return api->context->view->pods_live && api->in_flight < MAX_IN_FLIGHT &&
	       now_ns >= api->paused_until_ns;
}

bool evict_api_awaits(const struct evict_api *api, const char *uid)
{
	const struct departure *departure = map_get(&api->departures, str_of(uid));

	return departure && departure->call;
}

struct eviction_state evict_api_state(struct evict_api *api, const struct node_pod *pod, int64_t now_ns)
{
	struct departure *departure = map_get(&api->departures, str_of(pod->uid));

	if (!pod_is_live(pod) || pod->spec->terminating) {
		departure = departure_of(api, pod);
		if (!departure->leaving_since_ns)
			departure->leaving_since_ns = now_ns;
	} else if (!departure) {
		return (struct eviction_state){ 0 };
	} else if (now_ns - departure->leaving_since_ns > OVERDUE_NS && !departure->call) {
		/* Still here and not terminating, as after a dry run: it may be chosen again. */
		departure->leaving_since_ns = 0;
	}
	if (departure->leaving_since_ns)
		return (struct eviction_state){ true, now_ns - departure->leaving_since_ns > OVERDUE_NS };
	return (struct eviction_state){ false, now_ns < departure->retry_at_ns };
}

static void record(const struct departure *departure, enum evict_result result, const char *problem)
{
	evict_record_add(departure->api->record, departure->api->context, &departure->identity,
	                 &(struct evict_outcome){ departure->cause, result, departure->why, problem });
}

static void back_off(struct departure *departure, int retry_after_s)
{
	int64_t wait_ns = backoff_next(&departure->refusals, FIRST_BACKOFF_NS, MAX_BACKOFF_NS);

	departure->retry_at_ns = clock_mono_ns() + CLAMP(retry_after_s * NS_PER_S, wait_ns, MAX_BACKOFF_NS);
}

/* Trouble that is not this pod's, so that another victim would fare no better. */
static bool is_silence(const struct kube_response *response)
{
	return response->status < 400 || response->status == 401 || response->status >= 502;
}

/* 409 is the failed UID precondition, but also a disruption budget that was being updated. */
static bool is_gone(const struct kube_response *response)
{
	return response->status == 404 || (response->status == 409 && strstr(response->message, "UID"));
}

static void on_answer(void *ctx, const struct kube_response *response)
{
	struct departure *departure = ctx;
	struct evict_api *api = departure->api;
	bool leaving = response->error == 0 || is_gone(response);

	departure->call = NULL;
	api->in_flight--;
	if (response->error == 0) {
		api->silences = (struct backoff){ 0 };
		record(departure, response->status ? RESULT_EVICTED : RESULT_DRY_RUN, NULL);
	} else if (leaving) {
		log_info("%s/%s was already gone", departure->identity.namespace, departure->identity.name);
	} else if (is_silence(response)) {
		api->paused_until_ns =
			clock_mono_ns() + backoff_next(&api->silences, FIRST_PAUSE_NS, MAX_PAUSE_NS);
		if (++departure->silences >= MAX_SILENCES_PER_POD)
			back_off(departure, 0);
		record(departure, RESULT_FAILED, response->message);
	} else {
		api->silences = (struct backoff){ 0 };
		back_off(departure, response->retry_after_s);
		record(departure, RESULT_REFUSED, response->message);
	}
	struct eviction_answer answer = { departure->cause, leaving, departure->arrival,
		                          departure->leaving_since_ns };
	if (!leaving)
		departure->leaving_since_ns = 0;
	api->answered(api->arg, &answer);
}

void evict_api_send(struct evict_api *api, const struct node_pod *pod, int cause, const char *why)
{
	struct departure *departure = departure_of(api, pod);

	if (!departure->identity.name) {
		departure->identity.namespace = xstrdup(pod->spec->namespace);
		departure->identity.name = xstrdup(pod->spec->name);
		str_copy(departure->identity.uid, POD_UID_SIZE, str_of(pod->spec->uid));
	}
	departure->arrival = arrival_of(pod);
	departure->cause = cause;
	str_copy(departure->why, sizeof(departure->why), str_of(why));
	departure->leaving_since_ns = clock_mono_ns();
	log_info("%s %s to evict %s/%s: %s", evict_cause_name(cause),
	         writer_says(api->context->writer, "asks", "would ask"), pod->spec->namespace,
	         pod->spec->name, why);
	departure->call = eviction_send(
		api->context->client, pod->spec,
		(struct kube_request){ .timeout_ms = TIMEOUT_MS, .on_done = on_answer, .ctx = departure });
	api->in_flight++;
}

struct arrival arrival_of(const struct node_pod *pod)
{
	const struct pod *spec = pod->spec;
	uint64_t name = str_hash(str_of(spec->namespace)) ^ str_hash(str_of(spec->name));

	return (struct arrival){ pod->seen_ns,
		                 spec->owner_uid[0] ? str_hash(str_of(spec->owner_uid)) : name };
}
