#include "run/run.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/child.h"
#include "host/process.h"
#include "host/run_cgroup.h"
#include "model/quantity.h"
#include "policy/memory.h"
#include "run/adoption.h"
#include "run/isolation.h"
#include "run/limits.h"

#define GRACE_NS (2 * NS_PER_S) /* from SIGTERM to SIGKILL */
#define LINGER_NS NS_PER_S      /* for a filter to write out the last of the command's output */
#define STOP_POLL_NS (10 * NS_PER_MS)

struct run {
	const struct run_options *options;
	struct procfs proc;
	struct cgroupfs fs;
	bool has_fs, has_cgroup;
	struct run_origin origin;
	struct run_cgroup cgroup;
	struct run_limits limits;
	struct run_isolation isolation;
	struct child child;
};

static int make_cgroup(struct run *run, struct err *err)
{
	int r = cgroupfs_open("/sys/fs/cgroup", &run->fs, err);

	if (r < 0)
		return r;
	run->has_fs = true;
	r = run_origin_read(&run->fs, &run->proc, 0, &run->origin, err)
	            ?: run_cgroup_make_for(&run->origin, RUN_COMMAND, &run->cgroup, err);
	if (r < 0)
		return r;
	run->has_cgroup = true;
	adoptions_recover(&run->fs, &run->proc, false, NULL);
	run_cgroup_sweep(&run->fs);
	return 0;
}

static void tell_lost_limits(const struct run_origin *origin)
{
	const char *bond = run_origin_bond(origin, false);

	if (origin->unshared)
		log_warn("the command leaves the calling cgroup, and %s", origin->unshared);
	if (bond)
		log_warn("the command leaves the calling cgroup, which has %s; that does not apply to it",
		         bond);
}

static int isolate_cgroup(struct run *run, struct err *err)
{
	const struct config *config = run->options->config;
	struct kernel_features support = kernel_probe(&run->fs, run->cgroup.name, &run->proc);
	int64_t memory_bytes = run->options->memory_bytes;

	tell_lost_limits(&run->origin);
	if (memory_bytes != NO_LIMIT && run_cgroup_limit_memory(&run->cgroup, memory_bytes, err) < 0)
		return err_wrap(err, "--memory");
	run->limits = (struct run_limits){ .config = config,
		                           .proc = &run->proc,
		                           .cgroup = run_cgroup_top(&run->cgroup),
		                           .origin = &run->origin,
		                           .most_mcpu = run->origin.least_mcpu,
		                           .most_bytes = MIN(run->origin.least_bytes, memory_bytes),
		                           .caps_memory = true,
		                           .has_quota = support.cpu_quota,
		                           .verbose = run->options->verbose };
	run_limits_start(&run->limits);
	run->isolation = (struct run_isolation){ config, &run->proc, run_cgroup_top(&run->cgroup), support,
		                                 run->options->verbose };
	return run_isolation_start(&run->isolation, err);
}

static int isolate(struct run *run, struct err *err)
{
	struct err cause;
	int r = make_cgroup(run, &cause);

	if (r == 0)
		return isolate_cgroup(run, err);
	if (run->options->memory_bytes != NO_LIMIT)
		return err_set(err, cause.code, "--memory needs a cgroup of the command's own: %s",
		               cause.text);
	if (r == -EALREADY || run->options->config->gleaner.isolation == ISOLATION_NONE)
		return 0;
	run->isolation.in_force.threads = THREAD_PLAIN_IDLE;
	if (!run->options->quiet)
		log_warn("%s; running with SCHED_IDLE alone, which protects services less and has no CPU "
		         "budget",
		         cause.text);
	return 0;
}

/* In the new process, before it becomes the command. */
static int become_batch(void *arg, struct err *err)
{
	struct run *run = arg;

	if (run->has_cgroup && run_cgroup_join(&run->cgroup, &run->proc, 0, err) < 0)
		return err_wrap(err, "enter cgroup %s", run->cgroup.name);
	if (file_write(run->proc.dir, "self/oom_score_adj", "1000", err) < 0)
		log_warn("the command is not first in line for the OOM killer: %s", err->text);
	if (run->options->idle_io && thread_set_io_priority(0, IO_PRIORITY_IDLE, err) < 0)
		log_warn("the command keeps its I/O priority: %s", err->text);
	if (run->isolation.in_force.threads != THREAD_NORMAL &&
	    thread_set_class(0, run->isolation.in_force.threads, err) < 0)
		return -err->code;
	return run->options->user ? run_user_become(run->options->user, err) : 0;
}

/* Returns how many processes the command has. Signal 0 only counts them. */
static size_t signal_command(const struct run *run, int number)
{
	pid_list processes = { 0 };
	size_t count = 0;

	child_family(&run->child, &processes);
	VEC_EACH (process, &processes)
		count += kill(*process, number) == 0;
	free(processes.at);
	return count;
}

/* How far the host's usage is under the level at which the command is stopped; INT64_MAX if there is none. */
static int64_t memory_headroom_bytes(const struct run *run, struct host_memory *host)
{
	const struct config *config = run->options->config;

	if (!config->threshold.enable || !config->gleaner.run_stop_memory_pct ||
	    proc_memory(&run->proc, host, NULL) < 0)
		return INT64_MAX;
	return memory_threshold_bytes(host->total_bytes, config->gleaner.run_stop_memory_pct) -
	       host->used_bytes;
}

/* Half of what was left at the threshold has gone too. */
static bool memory_is_critical(const struct run *run)
{
	struct host_memory host = { 0 };

	return memory_headroom_bytes(run, &host) < host.used_bytes - host.total_bytes;
}

static void stop_command(struct run *run)
{
	int64_t kill_at_ns = clock_mono_ns() + GRACE_NS;

	/* Under sched_ext, beside services that fill the CPUs, it could not even exit. */
	if (run->isolation.in_force.threads == THREAD_EXT)
		cgroup_set_thread_class(run->isolation.cgroup, THREAD_SHORT_SLICE, NULL);
	signal_command(run, SIGTERM);
	signal_command(run, SIGCONT);
	while (clock_mono_ns() < kill_at_ns && !memory_is_critical(run) && signal_command(run, 0))
		child_wait(&run->child, STOP_POLL_NS);
	while (clock_mono_ns() < kill_at_ns + GRACE_NS && signal_command(run, SIGKILL))
		child_wait(&run->child, STOP_POLL_NS);
}

/* Returns how long it may be until the next look. */
static int64_t watch_memory(struct run *run)
{
	struct host_memory host = { 0 };
	int64_t headroom_bytes = memory_headroom_bytes(run, &host);

	if (headroom_bytes > 0)
		return memory_look_again_ms(headroom_bytes) * NS_PER_MS;
	log_error("stopping the command: the host uses %" PRId64 " of its %" PRId64
	          " MiB, and runStopMemoryPercent is %" PRId64,
	          host.used_bytes >> 20, host.total_bytes >> 20,
	          run->options->config->gleaner.run_stop_memory_pct);
	stop_command(run);
	return NS_PER_S;
}

static void supervise(struct run *run)
{
	for (int64_t memory_due_ns = 0; !run->child.ended;) {
		int64_t now_ns = clock_mono_ns();
		int64_t limits_due_ns = run->has_cgroup ? run_limits_step(&run->limits, now_ns) : INT64_MAX;
		int64_t isolation_due_ns =
			run->has_cgroup ? run_isolation_step(&run->isolation, now_ns) : INT64_MAX;

		if (now_ns >= memory_due_ns)
			memory_due_ns = now_ns + watch_memory(run);
		if (!run->child.ended)
			child_wait(&run->child, MIN(memory_due_ns, MIN(limits_due_ns, isolation_due_ns)) -
			                                clock_mono_ns());
	}
}

/* What the command leaves running is not ours to let loose on the host, nor to wait for without end. */
static void stop_leftovers(struct run *run)
{
	int64_t until_ns = clock_mono_ns() + LINGER_NS;
	size_t count;

	while ((count = signal_command(run, 0)) && clock_mono_ns() < until_ns)
		child_wait(&run->child, STOP_POLL_NS);
	if (!count)
		return;
	log_warn("stopping %zu process%s that the command left running", count, count == 1 ? "" : "es");
	stop_command(run);
}

static void tell_oom_kills(const struct run *run)
{
	int64_t kills = run->has_cgroup ? run_cgroup_oom_kills(&run->cgroup) : 0;
	int64_t own_bytes = run->options->memory_bytes, shared_bytes = run->origin.least_bytes;
	AUTO_BUF struct buf limits = BUF(256);
	char text[QUANTITY_TEXT_SIZE];

	if (!kills)
		return;
	if (own_bytes != NO_LIMIT)
		buf_printf(&limits, "; --memory is %s", bytes_format(own_bytes, text));
	if (shared_bytes != NO_LIMIT)
		buf_printf(&limits, "; the calling cgroup and its runs share %s",
		           bytes_format(shared_bytes, text));
	log_warn("the kernel killed %" PRId64 " of the command's processes for want of memory%s", kills,
	         buf_cstr(&limits));
}

static void clean_up(struct run *run)
{
	struct err err;

	if (run->has_cgroup) {
		run_isolation_free(&run->isolation);
		run_limits_free(&run->limits);
		if (run_cgroup_remove(&run->cgroup, &err) < 0)
			log_warn("%s; the next run will try again", err.text);
	}
	run_origin_free(&run->origin);
	if (run->has_fs)
		cgroupfs_close(&run->fs);
	procfs_close(&run->proc);
}

int run_as_batch(const struct run_options *options, struct err *err)
{
	struct run run = { .options = options };
	int r = procfs_open("/proc", &run.proc, err);

	if (r < 0)
		return r;
	r = isolate(&run, err);
	if (r == 0)
		r = child_start(&run.proc, options->argv, become_batch, &run, &run.child, err);
	if (r == 0) {
		thread_step_back();
		supervise(&run);
		stop_leftovers(&run);
		tell_oom_kills(&run);
		child_close(&run.child);
	}
	clean_up(&run);
	return r < 0 ? r : child_exit_alike(&run.child);
}
