#include "base/worker.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "base/file.h"
#include "base/mem.h"

enum {
	STACK_BYTES = 256 << 10
};

struct task {
	STAILQ_ENTRY(task) link;
	void (*work)(void *job);
	void (*done)(void *job);
	void *job;
};

struct worker {
	pthread_t thread;
	bool started;
	int doorbell; /* an eventfd, which the thread rings when it has finished a task */
	struct event *rung;

	pthread_mutex_t lock; /* of the rest */
	pthread_cond_t changed;
	STAILQ_HEAD(, task) waiting, finished; /* a task is waiting until its work has returned */
	bool stopping;
};

static void *run(void *arg)
{
	struct worker *worker = arg;

	pthread_mutex_lock(&worker->lock);
	while (!worker->stopping) {
		struct task *task = STAILQ_FIRST(&worker->waiting);

		if (!task) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		pthread_mutex_unlock(&worker->lock);
		task->work(task->job);
		pthread_mutex_lock(&worker->lock);
		STAILQ_REMOVE_HEAD(&worker->waiting, link);
		STAILQ_INSERT_TAIL(&worker->finished, task, link);
		pthread_cond_broadcast(&worker->changed);
		eventfd_write(worker->doorbell, 1);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

static void hand_back(struct worker *worker)
{
	for (;;) {
		pthread_mutex_lock(&worker->lock);
		AUTO_FREE struct task *task = STAILQ_FIRST(&worker->finished);
		if (task)
			STAILQ_REMOVE_HEAD(&worker->finished, link);
		pthread_mutex_unlock(&worker->lock);
		if (!task)
			return;
		task->done(task->job);
	}
}

static void on_rung(evutil_socket_t fd, short what, void *arg)
{
	eventfd_t count;

	(void)what;
	eventfd_read(fd, &count);
	hand_back(arg);
}

void thread_attributes_init(pthread_attr_t *attributes, size_t stack_bytes)
{
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(attributes);
	pthread_attr_setstacksize(attributes, stack_bytes);
	pthread_attr_setsigmask_np(attributes, &all);
}

bool thread_start(pthread_t *thread, void *(*body)(void *arg), void *arg)
{
	pthread_attr_t attributes;

	thread_attributes_init(&attributes, STACK_BYTES);
	errno = pthread_create(thread, &attributes, body, arg);
	pthread_attr_destroy(&attributes);
	return errno == 0;
}

void worker_add(struct worker *worker, void (*work)(void *job), void (*done)(void *job), void *job)
{
	struct task *task = xcalloc(1, sizeof(*task));

	*task = (struct task){ .work = work, .done = done, .job = job };
	worker->started = worker->started || thread_start(&worker->thread, run, worker);
	/* On a node that is out of process IDs, late is better than never. */
	if (!worker->started) {
		work(job);
		STAILQ_INSERT_TAIL(&worker->finished, task, link);
		eventfd_write(worker->doorbell, 1);
		return;
	}
	pthread_mutex_lock(&worker->lock);
	STAILQ_INSERT_TAIL(&worker->waiting, task, link);
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
}

void worker_finish(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	while (!STAILQ_EMPTY(&worker->waiting))
		pthread_cond_wait(&worker->changed, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
	hand_back(worker);
}

struct worker *worker_new(struct event_base *base)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));

	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	STAILQ_INIT(&worker->waiting);
	STAILQ_INIT(&worker->finished);
	worker->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	worker->rung = event_new(base, worker->doorbell, EV_READ | EV_PERSIST, on_rung, worker);
	event_add(worker->rung, NULL);
	return worker;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	worker_finish(worker);
	pthread_mutex_lock(&worker->lock);
	worker->stopping = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	if (worker->started)
		pthread_join(worker->thread, NULL);
	event_free(worker->rung);
	fd_drop(&worker->doorbell);
	free(worker);
}
