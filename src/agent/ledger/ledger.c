#include "agent/ledger/ledger.h"

#include "agent/ledger/accounts.h"
#include "agent/ledger/turn.h"
#include "base/timestamp.h"
#include "host/cgroup_usage.h"

/* A cgroup may appear before the API server names its pod, and an eviction be granted after the pod is gone.
 */
#define PATIENCE_NS (30 * NS_PER_S)
/* What a pod held or used at the end of a longer silence says nothing of the rest of it. */
#define STEP_MAX_NS (60 * NS_PER_S)

enum {
	NAMESPACE_SIZE = 64
};

/* What the ledger remembers of one pod. It outlasts the pod by PATIENCE_NS. */
struct tally {
	char uid[POD_UID_SIZE];
	char namespace[NAMESPACE_SIZE]; /* "" until the pod is named */
	enum account_class class;
	int64_t seen_ns;

	uint64_t cgroup_serial;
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
	struct map tallies; /* by UID */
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
	bool first;                /* nothing is known of the time before it */
	int64_t pods_cpu_ns;       /* used by the pods that could be read */
	VEC(struct tally *) ended; /* their cgroups have gone since the last */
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

static struct tally *tally_of(struct ledger *ledger, const struct step *step, const struct node_pod *pod)
{
	struct tally *tally = map_get(&ledger->tallies, str_of(pod->uid));

	if (!tally) {
		tally = xcalloc(1, sizeof(*tally));
		memcpy(tally->uid, pod->uid, sizeof(tally->uid));
		tally->class = ACCOUNT_SERVICES;
		tally->cpu_ns = UNSET;
		tally->step_cpu_ns = NS_PER_S;
		map_put(&ledger->tallies, str_of(tally->uid), tally);
	}
	if (pod->spec && !tally->namespace[0]) {
		str_copy(tally->namespace, sizeof(tally->namespace), str_of(pod->spec->namespace));
		tally->class = ordinary_class(pod->spec);
	}
	if (pod->batch)
		tally->class = ACCOUNT_BATCH;
	tally->seen_ns = step->now_ns;
	return tally;
}

static void note_use(struct tally *tally, enum amount resource, double amount)
{
	tally->unbooked[resource] += amount;
	tally->at_stake[resource] += amount;
}

static void note_end(struct step *step, struct tally *tally)
{
	tally->cpu_ns = UNSET;
	*VEC_PUSH(&step->ended) = tally;
}

static void measure(struct step *step, struct tally *tally, const struct node_pod *pod)
{
	bool changed = tally->cgroup_serial != pod->cgroup_serial;

	tally->cgroup_serial = pod->cgroup_serial;
	if (!pod->cgroup_path) {
		/* It may have come and gone between two samples. */
		if (changed)
			note_end(step, tally);
		return;
	}
	/* A cgroup that was made during this step began at zero. An older one's past is not ours to count. */
	if (changed || step->first)
		tally->cpu_ns = step->first ? UNSET : 0;
	note_use(tally, AMOUNT_MEMORY, over_step(step, AMOUNT_MEMORY, pod->unreclaimable_bytes));
	if (!pod->cpu_at_ns) {
		if (pod->cgroup_gone && tally->cpu_ns != UNSET)
			note_end(step, tally);
		return;
	}
	if (tally->cpu_ns == UNSET) {
		tally->at_stake[AMOUNT_CPU] = seconds_of(pod->cpu_ns);
	} else {
		tally->step_cpu_ns = MAX(pod->cpu_ns - tally->cpu_ns, 0);
		step->pods_cpu_ns = add_saturating(step->pods_cpu_ns, tally->step_cpu_ns);
		note_use(tally, AMOUNT_CPU, seconds_of(tally->step_cpu_ns));
	}
	tally->cpu_ns = pod->cpu_ns;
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
	struct tally *tally;

	MAP_EACH (tally, &ledger->tallies)
		if (tally->seen_ns != step->now_ns && tally->cpu_ns != UNSET)
			note_end(step, tally);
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

static void book_use(struct ledger *ledger, const struct step *step, struct tally *tally)
{
	static const enum usage_kind kinds[] = { [ACCOUNT_SERVICES] = KIND_SERVICES_USED,
		                                 [ACCOUNT_JOBS] = KIND_JOBS_USED,
		                                 [ACCOUNT_BATCH] = KIND_HARVESTED };

	if (!tally->unbooked[AMOUNT_CPU] && !tally->unbooked[AMOUNT_MEMORY])
		return;
	struct account *account = account_of(ledger, step, tally->class, tally->namespace);
	for (enum amount i = 0; i < AMOUNTS; i++) {
		account->total[kinds[tally->class]][i] += tally->unbooked[i];
		tally->unbooked[i] = 0;
	}
}

static void book_loss(struct ledger *ledger, const struct step *step, struct tally *tally)
{
	if (!tally->at_stake[AMOUNT_CPU] && !tally->at_stake[AMOUNT_MEMORY])
		return;
	struct account *account = account_of(ledger, step, ACCOUNT_BATCH, tally->namespace);
	for (enum amount i = 0; i < AMOUNTS; i++) {
		account->total[KIND_LOST][i] += tally->at_stake[i];
		tally->at_stake[i] = 0;
	}
}

static void book_evictions(struct ledger *ledger, const struct step *step)
{
	for (struct evict_victim victim;
	     evictor_next_victim(ledger->evictor, &ledger->victims_seen, &victim);) {
		struct tally *tally = map_get(&ledger->tallies, str_of(victim.uid));

		if (!tally)
			continue;
		account_of(ledger, step, ACCOUNT_BATCH, tally->namespace)->evictions++;
		book_loss(ledger, step, tally);
		/* An evicted pod's grace period is lost too. A killed one may be started again. */
		tally->evicted |= !victim.killed;
	}
}

static void book_tallies(struct ledger *ledger, const struct step *step)
{
	VEC(struct tally *) gone = { 0 };
	struct tally *tally;

	MAP_EACH (tally, &ledger->tallies) {
		const struct node_pod *pod = pods_find(&ledger->context->view->pods, tally->uid);

		if (tally->namespace[0] || !pod || step->now_ns - pod->seen_ns > PATIENCE_NS)
			book_use(ledger, step, tally);
		if (tally->evicted)
			book_loss(ledger, step, tally);
		if (step->now_ns - tally->seen_ns > PATIENCE_NS)
			*VEC_PUSH(&gone) = tally;
	}
	VEC_EACH (each, &gone)
		free(map_remove(&ledger->tallies, str_of((*each)->uid)));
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
		measure(&step, tally_of(ledger, &step, pod), pod);
		if (pod_is_live(pod))
			book_requests(ledger, &step, pod->spec);
	}
	measure_ended(ledger, &step);
	book_evictions(ledger, &step);
	book_tallies(ledger, &step);
	free((void *)step.ended.at);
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
	struct tally *tally;

	MAP_EACH (tally, &ledger->tallies)
		free(tally);
	map_free(&ledger->tallies);
	accounts_clear(&ledger->accounts);
	cgroup_meter_close(&ledger->kubepods);
	ledger_turn_close(&ledger->turn);
	free(ledger);
}
