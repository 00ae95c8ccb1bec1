#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <event2/event.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/mem.h"
#include "fleet/workers.h"

#define NEVER_NS (3600 * NS_PER_S)

struct job {
	int cpu_ms;       /* to use first */
	atomic_bool held; /* then it sleeps until this is cleared, and heeds nothing else */
	atomic_bool started;
	int niceness;
	int done, released; /* in which place, from 1 */
	int error;
};

static struct event_base *base;
static struct workers *workers;
static int events;

static int64_t cpu_ms(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / NS_PER_MS;
}

static void run(void *ctx)
{
	struct job *job = ctx;

	job->started = true;
	while (cpu_ms() < job->cpu_ms && !cancelled())
		continue;
	while (job->held)
		usleep(1000);
	job->niceness = getpriority(PRIO_PROCESS, 0);
}

static void done(void *ctx, const struct err *failure)
{
	struct job *job = ctx;

	assert_false(job->done || job->released);
	job->done = ++events;
	job->error = failure ? failure->code : 0;
}

static void release(void *job)
{
	((struct job *)job)->released = ++events;
}

static struct work *add(struct job *job, size_t bytes)
{
	return workers_add(workers, &(struct work_order){ run, done, release, job, bytes });
}

#define TURN_UNTIL(condition)                                                                                \
	for (int64_t began_ns = clock_mono_ns(); !(condition); event_base_loop(base, EVLOOP_ONCE))           \
	assert_true(clock_mono_ns() - began_ns < 120 * NS_PER_S)

static void start(int64_t timeout_ns)
{
	struct err err;

	base = event_base_new();
	assert_int_equal(workers_new(base, timeout_ns, &workers, &err), 0);
}

static void stop(void)
{
	workers_free(workers);
	event_base_free(base);
}

static void a_small_job_passes_more_long_ones_than_may_run(void **state)
{
	struct job slow[WORKERS_MAX_LONG + 1], small = { 0 }, *refused = NULL;

	start(NEVER_NS);
	for (size_t i = 0; i < ARRAY_LEN(slow); i++) {
		slow[i] = (struct job){ WORKERS_SMALL_MS + 1, true };
		add(&slow[i], 0);
	}
	add(&small, 0);
	TURN_UNTIL(small.done);
	assert_int_equal(small.error, 0);
	assert_int_equal(small.niceness, getpriority(PRIO_PROCESS, 0));
	for (size_t i = 0; !refused; i++) {
		event_base_loop(base, EVLOOP_ONCE);
		refused = slow[i % ARRAY_LEN(slow)].done ? &slow[i % ARRAY_LEN(slow)] : NULL;
	}
	assert_int_equal(refused->error, EBUSY);
	assert_false(refused->released);
	for (size_t i = 0; i < ARRAY_LEN(slow); i++) {
		slow[i].held = false;
		TURN_UNTIL(slow[i].released);
		assert_int_equal(slow[i].error, &slow[i] == refused ? EBUSY : 0);
		assert_int_equal(slow[i].niceness, MIN(small.niceness + 3, 19));
	}
	stop();
}

static void a_deadline_is_kept_even_by_a_job_that_does_not_stop(void **state)
{
	struct job deaf = { .held = true };

	start(20 * NS_PER_MS);
	add(&deaf, 0);
	TURN_UNTIL(deaf.done);
	assert_int_equal(deaf.error, ETIMEDOUT);
	assert_false(deaf.released);
	deaf.held = false;
	TURN_UNTIL(deaf.released);
	stop();
}

static void cancelled_jobs_are_released_and_not_done(void **state)
{
	struct job jobs[20];
	struct work *works[ARRAY_LEN(jobs)];

	start(NEVER_NS);
	for (size_t i = 0; i < ARRAY_LEN(jobs); i++) {
		jobs[i] = (struct job){ INT32_MAX };
		works[i] = add(&jobs[i], 0);
	}
	work_cancel(works[0]);
	TURN_UNTIL(jobs[0].released);
	stop();
	for (size_t i = 0; i < ARRAY_LEN(jobs); i++)
		assert_true(jobs[i].released && !jobs[i].done);
}

static void the_queue_has_a_budget_and_short_requests_go_first(void **state)
{
	struct job in_the_way[8], big[8] = { 0 }, too_much = { 0 }, tiny = { .held = true };

	start(NEVER_NS);
	for (size_t i = 0; i < ARRAY_LEN(in_the_way); i++) {
		in_the_way[i] = (struct job){ .held = true };
		add(&in_the_way[i], 0);
	}
	for (size_t i = 0; i < ARRAY_LEN(big); i++) {
		big[i].held = true;
		add(&big[i], WORKERS_MAX_WAITING_BYTES / ARRAY_LEN(big));
	}
	add(&tiny, 0);
	add(&too_much, 1);
	TURN_UNTIL(too_much.done);
	assert_true(too_much.error == EBUSY && !too_much.started);

	/* Were the big ones first, they would take every turn, and keep it. */
	for (size_t i = 0; i < ARRAY_LEN(in_the_way); i++)
		in_the_way[i].held = false;
	TURN_UNTIL(tiny.started);
	tiny.held = false;
	for (size_t i = 0; i < ARRAY_LEN(big); i++)
		big[i].held = false;
	stop();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_job_passes_more_long_ones_than_may_run),
		cmocka_unit_test(a_deadline_is_kept_even_by_a_job_that_does_not_stop),
		cmocka_unit_test(cancelled_jobs_are_released_and_not_done),
		cmocka_unit_test(the_queue_has_a_budget_and_short_requests_go_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
