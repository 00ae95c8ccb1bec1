#include "host/probe.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/probe_work.h"
#include "host/programs.h"
#include "host/run_cgroup.h"

#define MEASURING_NS (17 * NS_PER_S)
#define WARM_UP_US (100 * 1000)

/* The kubelet's cgroups in small, for a Burstable service that requests half the node and one batch pod. */
struct layout {
	char paths[3][CGROUP_PATH_SIZE];
	struct cgroup service, best_effort, batch;
};

struct rounds {
	int64_t p99_ns[PROBE_ROUNDS], batch_mcpu[PROBE_ROUNDS];
};

static int make_child(struct cgroup parent, const char *name, char *space, struct cgroup *out,
                      struct err *err)
{
	AUTO_FREE char *controllers = xasprintf("%s/cgroup.subtree_control", parent.path);

	*out = cgroup_child(parent, name, space);
	if (parent.fs->mode == CGROUP_V2 && file_write(parent.fs->fd[CTRL_CPU], controllers, "+cpu", err) < 0)
		return -err->code;
	if (mkdirat(parent.fs->fd[CTRL_CPU], out->path, 0755) < 0)
		return err_sys(err, "make cgroup %s", out->path);
	return knob_write_int(*out, KNOB_CPU_WEIGHT, cgroup_weight_for(parent.fs, 0), err);
}

static int lay_out(struct cgroup top, struct layout *layout, struct err *err)
{
	return make_child(top, "burstable", layout->paths[0], &layout->service, err)
	       ?: make_child(top, "besteffort", layout->paths[1], &layout->best_effort, err)
	       ?: make_child(layout->best_effort, "pod", layout->paths[2], &layout->batch, err);
}

static void add_row(struct probe *probe, struct isolation isolation)
{
	probe->rows[probe->count++] =
		(struct probe_row){ isolation_name(isolation), true, .isolation = isolation };
}

static void list_rows(struct probe *probe, struct kernel_features support)
{
	probe->rows[probe->count++] = (struct probe_row){ "alone" };
	probe->rows[probe->count++] = (struct probe_row){ "plain Kubernetes", true };
	add_row(probe, isolation_idle(support));
	if (support.slices)
		add_row(probe, isolation_with(PROGRAM_NONE, support));
	add_row(probe, isolation_with(PROGRAM_PREEMPT, support));
	if (sched_ext_slot() != SCHED_EXT_ABSENT)
		add_row(probe, isolation_with(PROGRAM_SCHED_EXT, support));
	/* The boost goes with the best of the others but sched_ext. */
	add_row(probe, isolation_with(preempter_helps() ? programs_expected(PROGRAM_PREEMPT) : PROGRAM_NONE,
	                              support));
	probe->rows[probe->count - 1].boost = true;
}

static int set_weights(const struct layout *layout, const struct probe_row *row, int cpus, struct err *err)
{
	const struct cgroupfs *fs = layout->service.fs;
	int r = knob_write_int(layout->batch, KNOB_CPU_IDLE, row->isolation.cpu_idle, err);

	if (!row->isolation.cpu_idle)
		r = knob_write_int(layout->batch, KNOB_CPU_WEIGHT, cgroup_weight_for(fs, 0), err);
	return r
	               ?: knob_write_int(layout->service, KNOB_CPU_WEIGHT,
	                                 cgroup_weight_for(fs, row->boost ? INT32_MAX : cpus * 500), err);
}

static int measure_beside_batch(const struct layout *layout, const struct probe_row *row, int64_t duration_ns,
                                int64_t *p99_ns, int64_t *batch_mcpu, struct err *err)
{
	int64_t start_ns = clock_mono_ns();
	pid_t batch = probe_start_batch(layout->batch, row->isolation.threads, err);

	if (batch < 0)
		return batch;
	usleep(WARM_UP_US);
	int r = probe_serve(layout->service, duration_ns, p99_ns, err);
	int64_t used_ns = probe_stop_batch(batch);

	*batch_mcpu = used_ns * 1000 / (clock_mono_ns() - start_ns);
	return r == 0 && used_ns < 0 ? err_set(err, ECHILD, "the batch work could not run") : r;
}

static void measure(const struct layout *layout, const struct probe *probe, struct probe_row *row,
                    int64_t *p99_ns, int64_t *batch_mcpu)
{
	int64_t duration_ns = MEASURING_NS / PROBE_ROUNDS / (int64_t)probe->count;
	enum program program = row->isolation.program;
	struct programs programs = { 0 };
	struct err err;

	programs_update(&programs, program, false, clock_mono_ns());
	int r = programs.in_force == program
	                ? set_weights(layout, row, probe->cpus, &err)
	                : err_set(&err, EOPNOTSUPP, "%s", programs.trouble[program].err.text);
	if (r == 0)
		r = row->has_batch ? measure_beside_batch(layout, row, duration_ns, p99_ns, batch_mcpu, &err)
		                   : probe_serve(layout->service, duration_ns, p99_ns, &err);
	if (r < 0)
		row->failure = err;
	programs_unload(&programs);
}

static int64_t median(const int64_t of[PROBE_ROUNDS])
{
	_Static_assert(PROBE_ROUNDS == 3, "the median of three");
	return CLAMP(of[2], MIN(of[0], of[1]), MAX(of[0], of[1]));
}

static bool is_interrupted(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

/* The rows take turns, so that a change in the machine's other load falls on all of them. */
static int measure_all(const struct layout *layout, struct probe *probe, struct err *err)
{
	struct rounds rounds[PROBE_ROWS_MAX] = { 0 };

	for (int round = 0; round < PROBE_ROUNDS; round++) {
		for (size_t i = 0; i < probe->count; i++) {
			if (is_interrupted())
				return err_set(err, EINTR, "interrupted");
			if (!probe->rows[i].failure.code)
				measure(layout, probe, &probe->rows[i], &rounds[i].p99_ns[round],
				        &rounds[i].batch_mcpu[round]);
		}
	}
	for (size_t i = 0; i < probe->count; i++) {
		probe->rows[i].p99_ns = median(rounds[i].p99_ns);
		probe->rows[i].batch_mcpu = median(rounds[i].batch_mcpu);
	}
	*err = probe->rows[0].failure;
	return -err->code;
}

static struct isolation find_choice(const struct probe *probe, struct kernel_features support)
{
	enum program strongest = PROGRAM_NONE;

	for (size_t i = 0; i < probe->count; i++)
		if (!probe->rows[i].failure.code)
			strongest = MAX(strongest, probe->rows[i].isolation.program);
	return isolation_with(strongest == PROGRAM_PREEMPT && !preempter_helps() ? PROGRAM_NONE : strongest,
	                      support);
}

int probe_run(const struct cgroupfs *fs, const struct procfs *proc, struct probe *out, struct err *err)
{
	struct run_cgroup top;
	struct layout layout;
	sigset_t stops, before;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	if (run_cgroup_make(fs, proc->dir, &top, err) < 0)
		return err_wrap(err, "the probe needs root, to make its cgroups");
	sigprocmask(SIG_BLOCK, &stops, &before);
	sighandler_t on_child =
		signal(SIGCHLD, SIG_DFL); /* while it is ignored, children cannot be waited for */
	run_cgroup_sweep(fs);

	struct kernel_features support = kernel_probe(fs, top.name, proc);
	*out = (struct probe){ .cpus = probe_cpus() };
	list_rows(out, support);
	int r = lay_out(run_cgroup_top(&top), &layout, err) ?: measure_all(&layout, out, err);
	out->choice = find_choice(out, support);

	run_cgroup_remove(&top, NULL);
	signal(SIGCHLD, on_child);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return r;
}
