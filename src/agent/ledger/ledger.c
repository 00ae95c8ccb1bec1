#include "agent/ledger/ledger.h"

#include "agent/ledger/accounts.h"
#include "agent/ledger/turn.h"
#include "base/timestamp.h"
#include "host/cgroup_usage.h"

/* A cgroup may appear before the API server names its pod. */
#define PATIENCE_NS (30 * NS_PER_S)
/* What a pod held or used at the end of a longer silence says nothing of the rest of it. */
#define STEP_MAX_NS (60 * NS_PER_S)

enum {
	NAMESPACE_SIZE = 64,
	GONE_PODS_MAX = 128, /* between two samples; the CPU time of any more is shared among these */
};

/* What the ledger remembers of one pod. It stays until the first sample after the pod has gone. */
struct counted_pod {
	char uid[POD_UID_SIZE];
	char namespace[NAMESPACE_SIZE]; /* "" until the pod is named */
	enum account_class class;
	int64_t seen_ns;

	uint64_t cgroup_serial;
	bool unsampled;           /* it has had a cgroup that no sample has seen */
	int64_t cpu_ns;           /* the cgroup's counter when last read, or UNSET */
	int64_t step_cpu_ns;      /* by how much it had grown; until that is known, as by one busy thread */
	double unbooked[AMOUNTS]; /* used, and in no account yet */
	double at_stake[AMOUNTS]; /* used, and lost if it is evicted */
	bool evicted;
};

struct ledger {
	const struct context *context;
	const struct config_store *config_store;
	const struct offer_view *offer;
	const struct evictor *evictor;

	struct ledger_turn turn;
	struct accounts accounts;
	struct map counted_pods; /* by UID */
	int64_t victims_seen;

	int64_t at_ns; /* of the last sample that was counted; 0 after one that was not */
	uint64_t kubepods_generation;
	struct cgroup_meter kubepods;
	int64_t kubepods_cpu_ns; /* or UNSET */
};

/* From one sample to the next. */
struct step {
	const char *pool;
	int64_t now_ns;
	double seconds;
	bool first;                      /* nothing is known of the time before it */
	int64_t pods_cpu_ns;             /* used by the pods that could be read */
	VEC(struct counted_pod *) ended; /* their cgroups have gone since the last */
};

static double seconds_of(int64_t ns)
{
	return (double)ns / NS_PER_S;
}

/* In core-seconds or byte-seconds. */
static double over_step(const struct step *step, enum amount resource, int64_t amount)
{
	return (double)MAX(amount, 0) / (resource == AMOUNT_CPU ? 1000 : 1) * step->seconds;
}

static struct account *account_of(struct ledger *ledger, const struct step *step, enum account_class class,
                                  const char *namespace)
{
	return accounts_get(&ledger->accounts, class, step->pool, namespace, step->now_ns);
}

/* What the Node shows, whoever wrote it; in a dry run, what it would show. */
static int64_t offered(const struct ledger *ledger, enum amount resource)
{
	const struct context *context = ledger->context;
	const struct resource_offer *offer = &ledger->offer->of[resource];

	if (!context->writer->dry_run || context->config->has_nodeslo)
		return context->view->node->batch_allocatable[resource];
	bool open = context->config->colocation.enable && !offer->degraded && !ledger->offer->closed;
	return open ? MAX(offer->level, offer->held) : offer->held;
}

static void book_node(struct ledger *ledger, const struct step *step)
{
	struct account *account = account_of(ledger, step, ACCOUNT_NODE, "");

	account->seconds += step->seconds;
	for (enum amount i = 0; i < AMOUNTS; i++) {
		account->total[KIND_ALLOCATABLE][i] +=
			over_step(step, i, ledger->context->view->node->allocatable[i]);
		account->total[KIND_OFFERED][i] += over_step(step, i, offered(ledger, i));
	}
}

static enum account_class ordinary_class(const struct pod *spec)
{
	return spec->runs_to_completion && !spec->mirror ? ACCOUNT_JOBS : ACCOUNT_SERVICES;
}

/* A batch pod may have ordinary requests too, and those are paid for like any others. */
static void book_requests(struct ledger *ledger, const struct step *step, const struct pod *spec)
{
	const struct demand *demand = &spec->demand;

	if (demand->request[AMOUNT_CPU] > 0 || demand->request[AMOUNT_MEMORY] > 0) {
		enum account_class class = ordinary_class(spec);
		enum usage_kind kind = class == ACCOUNT_JOBS ? KIND_JOBS_REQUESTED : KIND_SERVICES_REQUESTED;
		struct account *account = account_of(ledger, step, class, spec->namespace);

		for (enum amount i = 0; i < AMOUNTS; i++)
			account->total[kind][i] += over_step(step, i, demand->request[i]);
	}
	if (spec->batch) {
		struct account *account = account_of(ledger, step, ACCOUNT_BATCH, spec->namespace);

		for (enum amount i = 0; i < AMOUNTS; i++)
			account->total[KIND_BATCH_REQUESTED][i] +=
				over_step(step, i, demand->batch_request[i]);
	}
}

static struct counted_pod *counted_of(struct ledger *ledger, int64_t seen_ns, const struct node_pod *pod)
{
	struct counted_pod *counted = map_get(&ledger->counted_pods, str_of(pod->uid));

	if (!counted) {
		counted = xcalloc(1, sizeof(*counted));
		memcpy(counted->uid, pod->uid, sizeof(counted->uid));
		counted->class = ACCOUNT_SERVICES;
		counted->cpu_ns = UNSET;
		counted->step_cpu_ns = NS_PER_S;
		map_put(&ledger->counted_pods, str_of(counted->uid), counted);
	}
	if (pod->spec && !counted->namespace[0]) {
		str_copy(counted->namespace, sizeof(counted->namespace), str_of(pod->spec->namespace));
		counted->class = ordinary_class(pod->spec);
	}
	if (pod->batch)
		counted->class = ACCOUNT_BATCH;
	counted->seen_ns = seen_ns;
	return counted;
}

static void note_use(struct counted_pod *counted, enum amount resource, double amount)
{
	counted->unbooked[resource] += amount;
	counted->at_stake[resource] += amount;
}

static void note_end(struct step *step, struct counted_pod *counted)
{
	counted->cpu_ns = UNSET;
	counted->unsampled = false;
	*VEC_PUSH(&step->ended) = counted;
}

static void measure(struct step *step, struct counted_pod *counted, const struct node_pod *pod)
{
	bool changed = counted->cgroup_serial != pod->cgroup_serial;

	counted->cgroup_serial = pod->cgroup_serial;
	counted->unsampled = false;
	if (!pod->cgroup_path) {
		/* It may have come and gone between two samples. */
		if (changed)
			note_end(step, counted);
		return;
	}
	/* A cgroup that was made during this step began at zero. An older one's past is not ours to count. */
	if (changed || step->first)
		counted->cpu_ns = step->first ? UNSET : 0;
	note_use(counted, AMOUNT_MEMORY, over_step(step, AMOUNT_MEMORY, pod->unreclaimable_bytes));
	if (!pod->cpu_at_ns) {
		if (pod->cgroup_gone && counted->cpu_ns != UNSET)
			note_end(step, counted);
		return;
	}
	if (counted->cpu_ns == UNSET) {
		counted->at_stake[AMOUNT_CPU] = seconds_of(pod->cpu_ns);
	} else {
		counted->step_cpu_ns = MAX(pod->cpu_ns - counted->cpu_ns, 0);
		step->pods_cpu_ns = add_saturating(step->pods_cpu_ns, counted->step_cpu_ns);
		note_use(counted, AMOUNT_CPU, seconds_of(counted->step_cpu_ns));
	}
	counted->cpu_ns = pod->cpu_ns;
}

/*
 * A cgroup takes its counter with it, but its parent's keeps the time. What kubepods gained beyond the pods
 * that are left was used by those that ended. They share it by how busy each last was.
 */
static void measure_ended(struct ledger *ledger, struct step *step)
{
	const struct node_view *view = ledger->context->view;
	int64_t before_ns = step->first ? UNSET : ledger->kubepods_cpu_ns;
	double weights = 0;
	struct counted_pod *counted;

	MAP_EACH (counted, &ledger->counted_pods)
		if (counted->seen_ns != step->now_ns && (counted->cpu_ns != UNSET || counted->unsampled))
			note_end(step, counted);
	if (cgroup_cpu_ns(class_cgroup(view, QOS_GUARANTEED), &ledger->kubepods, &ledger->kubepods_cpu_ns,
	                  NULL) < 0)
		ledger->kubepods_cpu_ns = UNSET;
	if (before_ns == UNSET || ledger->kubepods_cpu_ns < before_ns)
		return;
	double rest_s = seconds_of(MAX(ledger->kubepods_cpu_ns - before_ns - step->pods_cpu_ns, 0));

	VEC_EACH (each, &step->ended)
		weights += (double)(*each)->step_cpu_ns + 1;
	VEC_EACH (each, &step->ended)
		note_use(*each, AMOUNT_CPU, rest_s * ((double)(*each)->step_cpu_ns + 1) / weights);
}

static void book_use(struct ledger *ledger, const struct step *step, struct counted_pod *counted)
{
	static const enum usage_kind kinds[] = { [ACCOUNT_SERVICES] = KIND_SERVICES_USED,
		                                 [ACCOUNT_JOBS] = KIND_JOBS_USED,
		                                 [ACCOUNT_BATCH] = KIND_HARVESTED };

	if (!counted->unbooked[AMOUNT_CPU] && !counted->unbooked[AMOUNT_MEMORY])
		return;
	struct account *account = account_of(ledger, step, counted->class, counted->namespace);
	for (enum amount i = 0; i < AMOUNTS; i++) {
		account->total[kinds[counted->class]][i] += counted->unbooked[i];
		counted->unbooked[i] = 0;
	}
}

static void book_loss(struct ledger *ledger, const struct step *step, struct counted_pod *counted)
{
	if (!counted->at_stake[AMOUNT_CPU] && !counted->at_stake[AMOUNT_MEMORY])
		return;
	struct account *account = account_of(ledger, step, ACCOUNT_BATCH, counted->namespace);
	for (enum amount i = 0; i < AMOUNTS; i++) {
		account->total[KIND_LOST][i] += counted->at_stake[i];
		counted->at_stake[i] = 0;
	}
}

static void book_evictions(struct ledger *ledger, const struct step *step)
{
	for (struct evict_victim victim;
	     evictor_next_victim(ledger->evictor, &ledger->victims_seen, &victim);) {
		struct counted_pod *counted = map_get(&ledger->counted_pods, str_of(victim.uid));

		if (!counted)
			continue;
		account_of(ledger, step, ACCOUNT_BATCH, counted->namespace)->evictions++;
		book_loss(ledger, step, counted);
		/* An evicted pod's grace period is lost too. A killed one may be started again. */
		counted->evicted |= !victim.killed;
	}
}

static void book_counted_pods(struct ledger *ledger, const struct step *step)
{
	VEC(struct counted_pod *) gone = { 0 };
	struct counted_pod *counted;

	MAP_EACH (counted, &ledger->counted_pods) {
		const struct node_pod *pod = pods_find(&ledger->context->view->pods, counted->uid);

		if (counted->namespace[0] || !pod || step->now_ns - pod->seen_ns > PATIENCE_NS)
			book_use(ledger, step, counted);
		if (counted->evicted)
			book_loss(ledger, step, counted);
		/* An eviction may be granted after its pod is gone. */
		if (!pod && !evictor_awaits_answer(ledger->evictor, counted->uid))
			*VEC_PUSH(&gone) = counted;
	}
	VEC_EACH (each, &gone)
		free(map_remove(&ledger->counted_pods, str_of((*each)->uid)));
	free((void *)gone.at);
}

/* The offer is first known when the Node and its pods are. Through an outage they stay as they were. */
static bool can_count(struct ledger *ledger)
{
	return ledger->context->view->node && ledger->offer->of[AMOUNT_MEMORY].known &&
	       ledger->offer->of[AMOUNT_CPU].known && ledger_turn_is_ours(&ledger->turn, ledger->context);
}

void ledger_tick(struct ledger *ledger)
{
	const struct node_view *view = ledger->context->view;
	struct step step = { .pool = config_store_pool(ledger->config_store) ?: "",
		             .now_ns = view->sample.at_ns };
	const struct node_pod *pod;

	accounts_expire(&ledger->accounts, step.now_ns);
	if (!can_count(ledger)) {
		ledger->at_ns = 0;
		return;
	}
	step.first = !ledger->at_ns || step.now_ns - ledger->at_ns > STEP_MAX_NS ||
	             ledger->kubepods_generation != view->kubepods_generation;
	step.seconds = step.first ? 0 : seconds_of(step.now_ns - ledger->at_ns);
	if (step.first)
		cgroup_meter_close(&ledger->kubepods);
	ledger->at_ns = step.now_ns;
	ledger->kubepods_generation = view->kubepods_generation;

	book_node(ledger, &step);
	MAP_EACH (pod, &view->pods.by_uid) {
		measure(&step, counted_of(ledger, step.now_ns, pod), pod);
		if (pod_is_live(pod))
			book_requests(ledger, &step, pod->spec);
	}
	measure_ended(ledger, &step);
	book_evictions(ledger, &step);
	book_counted_pods(ledger, &step);
	free((void *)step.ended.at);
}

void ledger_pod_changed(struct ledger *ledger, const struct node_pod *pod)
{
	if (!ledger->at_ns ||
	    ledger->counted_pods.len >= ledger->context->view->pods.by_uid.len + GONE_PODS_MAX)
		return;
	struct counted_pod *counted = counted_of(ledger, ledger->at_ns, pod);

	counted->unsampled = counted->cgroup_serial != pod->cgroup_serial;
}

void ledger_metrics(const struct ledger *ledger, struct buf *out)
{
	accounts_metrics(&ledger->accounts, ledger->context->options->node_name,
	                 ledger->context->writer->dry_run, out);
}

struct ledger *ledger_new(const struct context *context, const struct config_store *config_store,
                          const struct offer_view *offer, const struct evictor *evictor)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));

	*ledger = (struct ledger){ context, config_store, offer,
		                   evictor, LEDGER_TURN,  .kubepods = CGROUP_METER };
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	struct counted_pod *counted;

	MAP_EACH (counted, &ledger->counted_pods)
		free(counted);
	map_free(&ledger->counted_pods);
	accounts_clear(&ledger->accounts);
	cgroup_meter_close(&ledger->kubepods);
	ledger_turn_close(&ledger->turn);
	free(ledger);
}
