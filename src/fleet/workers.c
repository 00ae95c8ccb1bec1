/* All bookkeeping is the loop's, and it shares no lock of ours with the threads: so one of a low priority,
 * which may be kept off the CPU for long, cannot keep the loop waiting. */
#include "fleet/workers.h"

#include <event2/event.h>
#include <pthread.h>
#include <sched.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/mem.h"
#include "base/prom.h"
#include "base/worker.h"

#define TICK_NS (4 * NS_PER_MS)
/* A long request lets later, shorter ones pass: for this long a byte, and at most a second. */
#define YIELD_NS_PER_BYTE (100 * NS_PER_US)

enum {
	MAX_SMALL = 8,
	MAX_THREADS = 64,
	STACK_BYTES = 8 << 20, /* as much as the same code has in a command */
};

enum stage {
	WAITING,
	SMALL,
	LONG,
	HEAVY,
	STOPPING, /* called off, but its thread has yet to notice */
	STAGES,
};

enum outcome {
	ANSWERED,
	CANCELLED,
	TIMED_OUT,
	REFUSED,
	OUTCOMES,
};

struct work {
	TAILQ_ENTRY(work) link;
	struct workers *workers;
	struct work_order order;
	enum stage stage;
	int64_t turn_ns, deadline_ns;
	bool over_budget;

	atomic_bool called_off;
	clockid_t cpu_clock;
	atomic_int thread_id; /* 0 until the thread has set both */
	int nicer_by;
};

struct workers {
	int64_t timeout_ns;
	size_t max_small;
	int finished[2]; /* a pipe, into which each thread writes its work's address as it ends */
	struct event *on_finished, *tick;
	TAILQ_HEAD(work_list, work) waiting, running; /* the waiting by turn */
	size_t counts[STAGES], waiting_bytes;
	int64_t outcomes[OUTCOMES];
};

static void set_stage(struct work *work, enum stage stage)
{
	work->workers->counts[work->stage]--;
	work->workers->counts[stage]++;
	work->stage = stage;
}

static size_t thread_count(const struct workers *workers)
{
	return workers->counts[SMALL] + workers->counts[LONG] + workers->counts[HEAVY] +
	       workers->counts[STOPPING];
}

/* --- Ending. --- */

static void stop_waiting(struct work *work)
{
	TAILQ_REMOVE(&work->workers->waiting, work, link);
	work->workers->waiting_bytes -= work->order.bytes;
}

static void work_free(struct work *work)
{
	work->workers->counts[work->stage]--;
	work->order.release(work->order.job);
	free(work);
}

static void call_off(struct work *work, enum outcome outcome, const struct err *failure)
{
	work->workers->outcomes[outcome]++;
	if (failure)
		work->order.done(work->order.job, failure);
	if (work->stage == WAITING) {
		stop_waiting(work);
		work_free(work);
	} else {
		work->called_off = true;
		set_stage(work, STOPPING);
	}
}

void work_cancel(struct work *work)
{
	call_off(work, CANCELLED, NULL);
}

static void refuse(struct work *work, const char *cause)
{
	struct err failure;

	err_set(&failure, EBUSY, "%s; try again later", cause);
	call_off(work, REFUSED, &failure);
}

static void time_out(struct work *work)
{
	struct err failure;

	err_set(&failure, ETIMEDOUT, "the query %s within the limit of %gs",
	        work->stage == WAITING ? "did not get its turn" : "is too heavy to answer",
	        (double)work->workers->timeout_ns / NS_PER_S);
	call_off(work, TIMED_OUT, &failure);
}

/* Blocks until a thread has ended. */
static void collect(struct workers *workers)
{
	void *address = NULL;

	if (TEMP_FAILURE_RETRY(read(workers->finished[0], &address, sizeof(address))) != sizeof(address))
		abort();
	struct work *work = address;
	TAILQ_REMOVE(&workers->running, work, link);
	if (work->stage != STOPPING) {
		workers->outcomes[ANSWERED]++;
		work->order.done(work->order.job, NULL);
	}
	work_free(work);
}

/* --- Starting. --- */

static void *run_thread(void *address)
{
	struct work *work = address;

	pthread_getcpuclockid(pthread_self(), &work->cpu_clock);
	work->thread_id = gettid();
	cancel_watch(&work->called_off);
	work->order.run(work->order.job);
	if (write(work->workers->finished[1], &address, sizeof(address)) != sizeof(address))
		abort();
	return NULL;
}

/* A thread that was made nicer cannot be made less so again, so none is used twice. */
static bool start_thread(struct work *work)
{
	pthread_attr_t attributes;
	pthread_t thread;

	thread_attributes_init(&attributes, STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	int error = pthread_create(&thread, &attributes, run_thread, work);
	pthread_attr_destroy(&attributes);
	return error == 0;
}

static void start_waiting(struct workers *workers)
{
	struct work *work;

	while ((work = TAILQ_FIRST(&workers->waiting)) && !work->over_budget &&
	       workers->counts[SMALL] < workers->max_small && thread_count(workers) < MAX_THREADS &&
	       start_thread(work)) {
		stop_waiting(work);
		TAILQ_INSERT_TAIL(&workers->running, work, link);
		set_stage(work, SMALL);
	}
	if (TAILQ_EMPTY(&workers->waiting) && TAILQ_EMPTY(&workers->running))
		event_del(workers->tick);
	else if (!evtimer_pending(workers->tick, NULL))
		event_add(workers->tick, DELAY(TICK_NS));
}

struct work *workers_add(struct workers *workers, const struct work_order *order)
{
	struct work *work = xcalloc(1, sizeof(*work)), *ahead = TAILQ_LAST(&workers->waiting, work_list);
	int64_t now_ns = clock_mono_ns();

	work->workers = workers;
	work->order = *order;
	work->deadline_ns = now_ns + workers->timeout_ns;
	work->turn_ns = now_ns + MIN((int64_t)order->bytes * YIELD_NS_PER_BYTE, NS_PER_S);
	workers->waiting_bytes += order->bytes;
	workers->counts[WAITING]++;
	work->over_budget = !order->bounded && (workers->counts[WAITING] > WORKERS_MAX_WAITING ||
	                                        workers->waiting_bytes > WORKERS_MAX_WAITING_BYTES);
	while (ahead && ahead->turn_ns > work->turn_ns)
		ahead = TAILQ_PREV(ahead, work_list, link);
	if (ahead)
		TAILQ_INSERT_AFTER(&workers->waiting, ahead, work, link);
	else
		TAILQ_INSERT_HEAD(&workers->waiting, work, link);
	start_waiting(workers);
	return work;
}

/* --- Weighing. --- */

static void weigh(struct work *work)
{
	/* Even a heavy one keeps a tenth of a contended CPU, so that it can finish on a busy host. */
	static const int nicer_by[STAGES] = { [LONG] = 3, [HEAVY] = 10, [STOPPING] = 3 };
	const size_t *counts = work->workers->counts;
	pid_t thread_id = work->thread_id;
	struct timespec used;

	/* The clock of a thread that has ended cannot be read. */
	if (!thread_id || clock_gettime(work->cpu_clock, &used) < 0)
		return;
	int64_t used_ms = used.tv_sec * 1000 + used.tv_nsec / NS_PER_MS;

	if (work->stage == SMALL && used_ms >= WORKERS_SMALL_MS) {
		if (counts[LONG] < WORKERS_MAX_LONG || work->order.bounded)
			set_stage(work, LONG);
		else
			refuse(work, "too many long queries are running");
	} else if (work->stage == LONG && used_ms >= WORKERS_HEAVY_MS && !work->order.bounded) {
		if (counts[HEAVY] < WORKERS_MAX_HEAVY)
			set_stage(work, HEAVY);
		else
			refuse(work, "this query is heavy, and too many such are running");
	}
	if (work->nicer_by < nicer_by[work->stage]) {
		work->nicer_by = nicer_by[work->stage];
		setpriority(PRIO_PROCESS, (id_t)thread_id, getpriority(PRIO_PROCESS, 0) + work->nicer_by);
	}
}

static void on_tick(evutil_socket_t fd, short what, void *ctx)
{
	struct workers *workers = ctx;
	int64_t now_ns = clock_mono_ns();

	(void)fd, (void)what;
	for (struct work *work = TAILQ_FIRST(&workers->running); work; work = TAILQ_NEXT(work, link)) {
		if (work->stage != STOPPING && now_ns >= work->deadline_ns)
			time_out(work);
		weigh(work);
	}
	for (struct work *work = TAILQ_FIRST(&workers->waiting), *next; work; work = next) {
		next = TAILQ_NEXT(work, link);
		if (work->over_budget)
			refuse(work, "too many queries are waiting");
		else if (now_ns >= work->deadline_ns)
			time_out(work);
	}
	start_waiting(workers);
}

static void on_finished(evutil_socket_t fd, short what, void *ctx)
{
	(void)fd, (void)what;
	collect(ctx);
	start_waiting(ctx);
}

/* --- The whole. --- */

/* One CPU is left to the loop. */
static size_t spare_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) < 0 ? MAX_SMALL
	                                                     : CLAMP(CPU_COUNT(&cpus) - 1, 1, MAX_SMALL);
}

int workers_new(struct event_base *base, int64_t timeout_ns, struct workers **out, struct err *err)
{
	AUTO_FREE struct workers *workers = xcalloc(1, sizeof(*workers));

	if (pipe2(workers->finished, O_CLOEXEC) < 0)
		return err_sys(err, "make a pipe for the workers");
	workers->timeout_ns = timeout_ns;
	workers->max_small = spare_cpus();
	TAILQ_INIT(&workers->waiting);
	TAILQ_INIT(&workers->running);
	workers->tick = evtimer_new(base, on_tick, workers);
	workers->on_finished =
		event_new(base, workers->finished[0], EV_READ | EV_PERSIST, on_finished, workers);
	event_add(workers->on_finished, NULL);
	*out = TAKE(workers);
	return 0;
}

void workers_free(struct workers *workers)
{
	if (!workers)
		return;
	for (struct work *work = TAILQ_FIRST(&workers->waiting), *next; work; work = next) {
		next = TAILQ_NEXT(work, link);
		work_cancel(work);
	}
	for (struct work *work = TAILQ_FIRST(&workers->running); work; work = TAILQ_NEXT(work, link))
		work_cancel(work);
	while (thread_count(workers) > 0)
		collect(workers);
	event_free(workers->on_finished);
	event_free(workers->tick);
	fd_drop(&workers->finished[0]);
	fd_drop(&workers->finished[1]);
	free(workers);
}

void workers_metrics(const struct workers *workers, struct buf *out)
{
	static const char *const stages[STAGES] = { "waiting", "small", "long", "heavy", "stopping" };
	static const char *const outcomes[OUTCOMES] = { "answered", "cancelled", "timed-out", "refused" };
	const char *now = "gleaner_fleet_queries", *ended = "gleaner_fleet_queries_total";

	prom_family(out, now, PROM_GAUGE, "Queries that wait for a thread or have one.");
	for (enum stage stage = 0; stage < STAGES; stage++)
		prom_int(out, now, PROM_LABELS("stage", stages[stage]), (int64_t)workers->counts[stage]);
	prom_family(out, ended, PROM_COUNTER, "Queries that were given to a thread, by how they ended.");
	for (enum outcome outcome = 0; outcome < OUTCOMES; outcome++)
		prom_int(out, ended, PROM_LABELS("result", outcomes[outcome]), workers->outcomes[outcome]);
}
