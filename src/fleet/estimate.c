/* Handing a call to a thread takes longer than a plain count, so what is sure to be small stays on the loop.
 */
#include "fleet/estimate.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "capacity/store.h"
#include "fleet/question.h"
#include "fleet/roster.h"

#define SMALL_MESSAGE_BYTES 4096
#define SMALL_RULES 32 /* each may take a pass over the nodes */

struct estimate {
	const struct estimator *estimator;
	enum estimate_kind kind;
	struct grpc_session *session;
	unsigned holders; /* the call, and any work */
	struct work *work;
	size_t message_bytes;
	enum {
		STAGE_NEW,
		STAGE_READ,
		STAGE_COUNTED,
	} stage;
	struct err refusal; /* by the workers */

	/* A thread has these while there is work, and for good after a refusal. */
	char *message;
	struct question question;
	struct roster roster;
	struct node_order order;
	int64_t result; /* a count, or a negative errno */
	struct err err;
};

static int unknown(const char *cluster, const char *why, struct err *err)
{
	return err_set(err, EAGAIN, "cluster %s is unknown: %s", cluster, why);
}

/* --- On either thread. --- */

static void read_question(struct estimate *estimate, struct str message)
{
	static int (*const readers[])(struct question *, struct str, struct err *) = {
		[ESTIMATE_REPLICAS] = question_read_replicas,
		[ESTIMATE_SETS] = question_read_sets,
		[ESTIMATE_UNSCHEDULABLE] = question_read_unschedulable,
	};

	estimate->result = readers[estimate->kind](&estimate->question, message, &estimate->err);
}

static int64_t count_replicas(const struct question *question, const struct cluster *cluster, struct err *err)
{
	AUTO_FIT struct fit fit = { 0 };

	fit_count_only(cluster, question->set.components, &fit);
	return fit.accuracy == FIT_UNKNOWN ? unknown(question->cluster, fit.error, err) : fit.replicas;
}

static bool is_plain(const struct estimate *estimate)
{
	return estimate->kind == ESTIMATE_REPLICAS && estimate->question.assumed_count == 0;
}

/* --- On a worker's. --- */

static void run_reading(void *job)
{
	struct estimate *estimate = job;

	read_question(estimate, (struct str){ estimate->message, estimate->message_bytes });
	free(TAKE(estimate->message));
}

static int64_t count_sets(const struct question *question, const struct cluster *cluster,
                          struct node_order *order)
{
	AUTO_SIMULATION struct simulation *simulation = simulation_new(cluster, order);

	for (size_t i = 0; i < question->assumed_count && !cancelled(); i++)
		simulation_assume(simulation, &question->assumed[i]);
	return cancelled() ? 0 : simulation_count_sets(simulation, &question->set);
}

static void run_count(void *job)
{
	struct estimate *estimate = job;
	struct question *question = &estimate->question;
	const char *why;
	AUTO_PIN struct cluster_pin pin = roster_pin(&question->arena, estimate->roster.entries.at, &why);

	if (pin.cluster && cluster_forbidden(pin.cluster, KIND_POD))
		why = SOURCE_WITHOUT_PODS;
	if (why)
		estimate->result = unknown(question->cluster, why, &estimate->err);
	else if (is_plain(estimate))
		estimate->result = count_replicas(question, pin.cluster, &estimate->err);
	else
		estimate->result = count_sets(question, pin.cluster, &estimate->order);
}

/* --- On the loop's. --- */

static void let_go(void *job)
{
	struct estimate *estimate = job;

	if (--estimate->holders > 0)
		return;
	free(estimate->message);
	free(estimate->order.slots);
	question_free(&estimate->question);
	roster_free(&estimate->roster);
	free(estimate);
}

void estimate_release(void *pending)
{
	struct estimate *estimate = pending;

	if (estimate->work)
		work_cancel(estimate->work);
	let_go(estimate);
}

/* The source's cached order of nodes is lent to one call at a time. Any other sorts them for itself. */
static void swap_order(struct estimate *estimate, struct source *source)
{
	struct node_order own = estimate->order;

	estimate->order = source->order;
	source->order = own;
}

static void on_done(void *job, const struct err *failure)
{
	struct estimate *estimate = job;

	estimate->work = NULL;
	grpc_session_wake(estimate->session);
	if (failure) {
		estimate->refusal = *failure;
	} else if (estimate->order.slots) {
		struct source *source =
			sources_find(estimate->estimator->sources, estimate->question.cluster);

		if (source)
			swap_order(estimate, source);
	}
}

static void hand_over(struct estimate *estimate, void (*run)(void *job))
{
	estimate->holders++;
	estimate->work =
		workers_add(estimate->estimator->workers,
	                    &(struct work_order){ run, on_done, let_go, estimate, estimate->message_bytes });
}

/* A request for anything but CPU and memory may stand for devices, each of which has to be looked at. */
static bool is_small(const struct estimate *estimate, const struct cluster *cluster)
{
	if (!is_plain(estimate) || estimate->question.rules > SMALL_RULES)
		return false;
	const struct resources *requests = &estimate->question.set.components->resources.overhead;

	for (size_t i = 0; i < requests->count && store_count(cluster, KIND_RESOURCE_SLICE) > 0; i++)
		if (!is_cpu_or_memory(requests->items[i].name))
			return false;
	return estimate->message_bytes <= SMALL_MESSAGE_BYTES;
}

static int64_t count_unschedulable(const struct question *question, struct source *source, struct err *err)
{
	const struct cluster_kind_info *supported = &owner_kinds[OWNER_DEPLOYMENT];
	const char *why;

	if (strcmp(question->kind, supported->kind) != 0 ||
	    strcmp(question->api_version, supported->api_version) != 0)
		return err_set(err, ENOTSUP, "only apps/v1 Deployments are supported, not %.100s %.100s",
		               question->api_version, question->kind);

	const struct cluster *cluster = source_counted(source, &why);
	const struct deployments *deployments = cluster ? source_deployments(source, &why) : NULL;
	if (!deployments)
		return unknown(source->name, why, err);

	int64_t count = deployments_unschedulable(deployments, cluster, question->namespace, question->name,
	                                          clock_wall_ns() - question->threshold_ns);
	if (count < 0)
		return err_set(err, ENOENT, "cluster %s has no Deployment %s/%s", source->name,
		               question->namespace, question->name);
	return count;
}

static void start_count(struct estimate *estimate)
{
	const struct question *question = &estimate->question;
	struct source *source = sources_find(estimate->estimator->sources, question->cluster);
	const struct cluster *cluster;
	const char *why;

	if (!source) {
		estimate->result =
			err_set(&estimate->err, estimate->estimator->unknown_as_minus_one ? EAGAIN : ENOENT,
		                "no cluster named \"%.253s\" is served here", question->cluster);
	} else if (estimate->kind == ESTIMATE_UNSCHEDULABLE) {
		estimate->result = count_unschedulable(question, source, &estimate->err);
	} else if (!(cluster = source_counted(source, &why))) {
		estimate->result = unknown(source->name, why, &estimate->err);
	} else if (is_small(estimate, cluster)) {
		estimate->result = count_replicas(question, cluster, &estimate->err);
	} else {
		roster_add(&estimate->roster, source);
		swap_order(estimate, source);
		hand_over(estimate, run_count);
	}
}

static void advance(struct estimate *estimate, struct str message)
{
	if (estimate->stage == STAGE_NEW) {
		estimate->stage = STAGE_READ;
		if (message.len > SMALL_MESSAGE_BYTES) {
			estimate->message = xmemdup(message.at, message.len, 1);
			hand_over(estimate, run_reading);
			return;
		}
		read_question(estimate, message);
	}
	if (estimate->stage == STAGE_READ && estimate->result >= 0) {
		estimate->stage = STAGE_COUNTED;
		start_count(estimate);
	}
}

int estimate_handle(const struct estimator *estimator, enum estimate_kind kind,
                    const struct grpc_request *request, struct buf *reply, struct err *err)
{
	struct estimate *estimate = *request->pending;

	if (!estimate) {
		*request->pending = estimate = xcalloc(1, sizeof(*estimate));
		*estimate =
			(struct estimate){ estimator, kind, request->session, 1, NULL, request->message.len };
	}
	if (estimate->refusal.code)
		return err_set(err, estimate->refusal.code == EBUSY ? E2BIG : estimate->refusal.code, "%s",
		               estimate->refusal.text);
	if (!estimate->work)
		advance(estimate, request->message);
	if (estimate->work)
		return -EINPROGRESS;

	if (estimate->result < 0 && !(estimate->result == -EAGAIN && estimator->unknown_as_minus_one))
		return err_set(err, estimate->err.code, "%s", estimate->err.text);
	question_answer((int32_t)CLAMP(estimate->result, -1, INT32_MAX), reply);
	return 0;
}
