#include "host/gpu_monitor.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"

#define FAULT_POLL_NS NS_PER_S

struct gpu_monitor {
	struct gpu_driver *driver; /* the thread's alone */
	struct gpu_timing timing;
	pthread_t thread;

	pthread_mutex_t lock; /* of all below; never held across a call into NVML */
	pthread_cond_t changed;
	struct gpu_scan *scan;
	int64_t busy_since_ns; /* 0 while the thread rests */
	bool hang_told;
	bool stopping, stopped, abandoned;
};

/* False at the deadline. */
static bool wait_until(struct gpu_monitor *monitor, int64_t deadline_ns)
{
	struct timespec deadline = { deadline_ns / NS_PER_S, deadline_ns % NS_PER_S };

	return pthread_cond_clockwait(&monitor->changed, &monitor->lock, CLOCK_MONOTONIC, &deadline) !=
	       ETIMEDOUT;
}

static void destroy(struct gpu_monitor *monitor)
{
	gpu_scan_free(monitor->scan);
	pthread_cond_destroy(&monitor->changed);
	pthread_mutex_destroy(&monitor->lock);
	free(monitor);
}

/* Hands over a scan, if there is one, and rests. False when it is time to stop. */
static bool rest(struct gpu_monitor *monitor, struct gpu_scan *scan, int64_t rest_ns)
{
	int64_t deadline_ns = clock_mono_ns() + rest_ns;

	pthread_mutex_lock(&monitor->lock);
	if (scan) {
		if (monitor->scan)
			VEC_EACH (xid, &monitor->scan->xids)
				gpu_xid_note(&scan->xids, xid);
		gpu_scan_free(monitor->scan);
		monitor->scan = scan;
		monitor->hang_told = false;
		pthread_cond_broadcast(&monitor->changed);
	}
	monitor->busy_since_ns = 0;
	while (!monitor->stopping && wait_until(monitor, deadline_ns))
		;
	monitor->busy_since_ns = clock_mono_ns();
	bool carry_on = !monitor->stopping;
	pthread_mutex_unlock(&monitor->lock);
	return carry_on;
}

static void *run(void *arg)
{
	struct gpu_monitor *monitor = arg;
	struct gpu_scan *scan;
	int64_t due_ns = 0, rest_ns = 0;

	do {
		scan = NULL;
		if (gpu_driver_poll_faults(monitor->driver) || clock_mono_ns() >= due_ns) {
			scan = gpu_driver_scan(monitor->driver);
			due_ns = clock_mono_ns() + monitor->timing.scan_ns;
			rest_ns = scan->n_cards ? MIN(FAULT_POLL_NS, monitor->timing.scan_ns)
			                        : monitor->timing.scan_ns;
		}
	} while (rest(monitor, scan, rest_ns));
	gpu_driver_free(monitor->driver);

	pthread_mutex_lock(&monitor->lock);
	bool abandoned = monitor->abandoned;
	monitor->stopped = true;
	pthread_cond_broadcast(&monitor->changed);
	pthread_mutex_unlock(&monitor->lock);
	if (abandoned)
		destroy(monitor);
	return NULL;
}

int gpu_monitor_start(const struct gpu_paths *paths, struct gpu_timing timing, struct gpu_monitor **out,
                      struct err *err)
{
	struct gpu_monitor *monitor = xcalloc(1, sizeof(*monitor));
	sigset_t all, before;

	monitor->driver = gpu_driver_new(paths);
	monitor->timing = timing;
	monitor->busy_since_ns = clock_mono_ns();
	pthread_mutex_init(&monitor->lock, NULL);
	pthread_cond_init(&monitor->changed, NULL);

	/* A signal given to a thread that is stuck in the driver would never be handled. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&monitor->thread, NULL, run, monitor);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code != 0) {
		gpu_driver_free(monitor->driver);
		destroy(monitor);
		return err_set(err, code, "start the thread for NVML: %s", strerror(code));
	}
	*out = monitor;
	return 0;
}

static struct gpu_scan *take_locked(struct gpu_monitor *monitor)
{
	if (monitor->scan)
		return TAKE(monitor->scan);
	if (monitor->hang_told || !monitor->busy_since_ns ||
	    clock_mono_ns() - monitor->busy_since_ns < monitor->timing.hang_ns)
		return NULL;

	struct gpu_scan *scan = xcalloc(1, sizeof(*scan));
	scan->state = GPU_DRIVER_HUNG;
	snprintf(scan->error, sizeof(scan->error), "NVML has not answered for %g s",
	         (double)monitor->timing.hang_ns / NS_PER_S);
	monitor->hang_told = true;
	return scan;
}

struct gpu_scan *gpu_monitor_take(struct gpu_monitor *monitor)
{
	pthread_mutex_lock(&monitor->lock);
	struct gpu_scan *scan = take_locked(monitor);
	pthread_mutex_unlock(&monitor->lock);
	return scan;
}

struct gpu_scan *gpu_monitor_wait(struct gpu_monitor *monitor)
{
	struct gpu_scan *scan;

	pthread_mutex_lock(&monitor->lock);
	monitor->hang_told = false;
	while (!(scan = take_locked(monitor)))
		wait_until(monitor, (monitor->busy_since_ns ?: clock_mono_ns()) + monitor->timing.hang_ns);
	pthread_mutex_unlock(&monitor->lock);
	return scan;
}

void gpu_monitor_stop(struct gpu_monitor *monitor, int64_t patience_ns)
{
	if (!monitor)
		return;
	int64_t deadline_ns = clock_mono_ns() + patience_ns;
	pthread_t thread = monitor->thread;

	pthread_mutex_lock(&monitor->lock);
	monitor->stopping = true;
	pthread_cond_broadcast(&monitor->changed);
	while (!monitor->stopped && wait_until(monitor, deadline_ns))
		;
	bool abandoned = monitor->abandoned = !monitor->stopped;
	pthread_mutex_unlock(&monitor->lock);

	if (abandoned) {
		pthread_detach(thread);
		return;
	}
	pthread_join(thread, NULL);
	destroy(monitor);
}
