#include "run/adopt.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/own_cpu.h"
#include "host/run_cgroup.h"
#include "run/adopt_target.h"
#include "run/adopted.h"
#include "run/isolation.h"
#include "run/limits.h"

enum {
	PASSES_MAX = 8,
	LOOK_COST_DIVISOR = 200, /* looking for new threads takes at most this part of a CPU */
};

struct adopter {
	const struct run_options *options;
	struct procfs proc;
	struct cgroupfs fs;
	struct adopt_target target;
	struct adoption adoption;
	int signals;
	ino_t unit_inode; /* a unit that starts again has a new cgroup */
	bool has_cgroup, has_engine;
	struct run_cgroup cgroup;
	struct run_limits limits;
	struct run_isolation isolation;
};

static int open_host(struct procfs *proc, struct cgroupfs *fs, struct err *err)
{
	/* Anyone may lower a priority, but only root can raise it again. */
	if (geteuid() != 0)
		return err_set(err, EPERM, "adopting and releasing need root");
	signal(SIGCHLD, SIG_DFL); /* while it is ignored, systemctl's status would be lost */
	int r = procfs_open("/proc", proc, err);
	if (r < 0)
		return r;
	r = cgroupfs_open("/sys/fs/cgroup", fs, err);
	if (r < 0)
		procfs_close(proc);
	return r;
}

/* Every signal that would end us is a request to put things back first. One that is ignored, as by nohup,
 * stays so. */
static int watch_signals(struct adopter *adopter, struct err *err)
{
	static const int harmless[] = {
		SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGURG, SIGWINCH, SIGPIPE, SIGTTOU
	};
	struct sigaction hangup;
	sigset_t ending;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	sigfillset(&ending);
	for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
		sigdelset(&ending, harmless[i]);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
		sigdelset(&ending, SIGHUP);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	adopter->signals = signalfd(-1, &ending, SFD_CLOEXEC);
	return adopter->signals < 0 ? err_sys(err, "watch for signals") : 0;
}

/* With a cgroup, the isolation sets the class. */
static enum thread_class class_in_place(const struct adopter *adopter)
{
	bool isolates = adopter->options->config->gleaner.isolation != ISOLATION_NONE;

	return adopter->adoption.way == ADOPTION_IN_PLACE && isolates ? THREAD_PLAIN_IDLE : THREAD_NORMAL;
}

/* Returns how many threads were new. */
static int take_new_threads(struct adopter *adopter, bool all, struct err *err)
{
	struct adoption *adoption = &adopter->adoption;

	adopted_processes(adoption, &adopter->target.processes);
	size_t count = adopted_note(adoption, &adopter->target.processes);
	if (!count && !all)
		return 0;
	return adoption_save(adoption, err) ?: adopted_demote(adoption, class_in_place(adopter), err) ?: (int)count;
}

/* A child that is born before its parent has moved shows in the next pass. */
static int move_in(struct adopter *adopter, struct err *err)
{
	struct adoption *adoption = &adopter->adoption;
	pid_list *family = &adopter->target.processes;
	size_t moved = 0;

	for (int pass = 0; pass < PASSES_MAX && moved < family->len; pass++) {
		for (size_t i = moved; i < family->len; i++) {
			pid_t process = family->at[i];
			int r = adopted_find(adoption, process)
			                ? run_cgroup_join(&adopter->cgroup, &adopter->proc, process, err)
			                : 0;

			if (r < 0 && r != -ESRCH)
				return err_wrap(err, "move process %d", process);
		}
		adopted_processes(adoption, family);
		moved = family->len;
		adopted_add_descendants(adoption, family);
		adopted_note(adoption, family);
	}
	return 0;
}

static int start_engine(struct adopter *adopter, struct cgroup cg, struct systemd_unit *unit, struct err *err)
{
	const struct run_options *options = adopter->options;
	struct kernel_features support = kernel_probe(&adopter->fs, cg.path, &adopter->proc);

	adopter->limits =
		(struct run_limits){ .config = options->config,
		                     .proc = &adopter->proc,
		                     .cgroup = cg,
		                     .origin = unit ? NULL : &adopter->target.origin,
		                     .unit = unit,
		                     .most_mcpu = unit ? NO_LIMIT : adopter->target.origin.least_mcpu,
		                     .most_bytes = NO_LIMIT,
		                     .has_quota = support.cpu_quota,
		                     .verbose = options->verbose };
	adopter->isolation = (struct run_isolation){ options->config, &adopter->proc,   cg,
		                                     support,         options->verbose, unit };
	adopter->has_engine = true;
	run_limits_start(&adopter->limits);
	return run_isolation_start(&adopter->isolation, err);
}

static ino_t unit_inode(const struct adopter *adopter)
{
	struct stat info;

	return fstatat(adopter->fs.fd[CTRL_CPU], adopter->adoption.unit.path, &info, 0) == 0 ? info.st_ino
	                                                                                     : 0;
}

static int take_unit(struct adopter *adopter, struct err *err)
{
	struct systemd_unit *unit = &adopter->adoption.unit;
	/* A unit has the cpu controller only once it asks for it. */
	int r = unit_prepare(unit, err)
	                ?: unit_set_weight(unit, true, cgroup_weight_for(&adopter->fs, 0), err);

	if (r == 0 && adopter->adoption.limits_memory)
		r = unit_set_memory_high(unit, adopter->options->memory_bytes, err);
	adopter->unit_inode = unit_inode(adopter);
	return r ?: start_engine(adopter, (struct cgroup){ &adopter->fs, unit->path }, unit, err);
}

static int take_process(struct adopter *adopter, struct err *err)
{
	struct adoption *adoption = &adopter->adoption;
	struct adopt_target *target = &adopter->target;

	if (adoption->way == ADOPTION_MOVED)
		adopter->has_cgroup = run_cgroup_make_for(&target->origin, RUN_ADOPTED, &adopter->cgroup,
		                                          &target->why_in_place) == 0;
	if (!adopter->has_cgroup) {
		adoption->way = ADOPTION_IN_PLACE;
		if (!adopter->options->quiet)
			log_warn("%s stays in its cgroup, as %s; it gets SCHED_IDLE alone, which protects "
			         "services less and has no CPU budget",
			         adoption->label, target->why_in_place.text);
		return 0;
	}
	str_copy(adoption->cgroup, sizeof(adoption->cgroup), str_of(adopter->cgroup.name));
	return adoption_save(adoption, err) ?: start_engine(adopter, run_cgroup_top(&adopter->cgroup), NULL, err) ?: move_in(adopter, err);
}

static int take(struct adopter *adopter, struct err *err)
{
	int r = adopter->options->unit ? take_unit(adopter, err) : take_process(adopter, err);

	for (int pass = 0; r >= 0 && pass < PASSES_MAX && (pass < 2 || r > 0); pass++)
		r = take_new_threads(adopter, pass == 0, err);
	if (r >= 0 && adopter->has_engine)
		run_isolation_take_threads(&adopter->isolation);
	return MIN(r, 0);
}

static bool unit_has_stopped(const struct adopter *adopter)
{
	return adopter->options->unit &&
	       (unit_inode(adopter) != adopter->unit_inode || !adopter->target.processes.len);
}

/* Returns why it ended, as the start of a sentence. */
static const char *supervise(struct adopter *adopter)
{
	struct pollfd events[] = { { .fd = adopter->signals, .events = POLLIN },
		                   { .fd = adopter->target.pidfd, .events = POLLIN } };
	bool failure_told = false;
	struct err err;

	for (int64_t look_due_ns = clock_mono_ns() + NS_PER_S;;) {
		int64_t now_ns = clock_mono_ns();

		if (now_ns >= look_due_ns) {
			int64_t start_ns = own_cpu_ns();

			if (take_new_threads(adopter, false, &err) < 0 && !failure_told) {
				log_warn("could not adopt a new thread: %s", err.text);
				failure_told = true;
			}
			look_due_ns = now_ns + MAX(NS_PER_S, (own_cpu_ns() - start_ns) * LOOK_COST_DIVISOR);
		}
		int64_t due_ns = look_due_ns;
		if (unit_has_stopped(adopter))
			break;
		if (adopter->has_engine) {
			int64_t limits_due_ns = run_limits_step(&adopter->limits, now_ns);
			int64_t isolation_due_ns = run_isolation_step(&adopter->isolation, now_ns);

			due_ns = MIN(due_ns, MIN(limits_due_ns, isolation_due_ns));
		}
		if (adopter->adoption.unit.before_changed)
			adopter->adoption.unit.before_changed = adoption_save(&adopter->adoption, NULL) < 0;
		int64_t wait_ns = due_ns - clock_mono_ns();
		wait_ns = MAX(wait_ns, 0);
		if (ppoll(events, ARRAY_LEN(events),
		          &(struct timespec){ wait_ns / NS_PER_S, wait_ns % NS_PER_S }, NULL) > 0)
			return events[0].revents ? "a signal came" : "it has ended";
	}
	return "it has stopped";
}

static int release(struct adopter *adopter, struct err *err)
{
	struct err cause;

	if (adopter->options->unit)
		unit_notice_quota(&adopter->adoption.unit);
	int r = adoption_release(&adopter->adoption, err);
	if (adopter->has_engine) {
		run_isolation_free(&adopter->isolation);
		run_limits_free(&adopter->limits);
	}
	if (adopter->has_cgroup && run_cgroup_remove(&adopter->cgroup, &cause) < 0 && r == 0)
		log_warn("%s; the next run will try again", cause.text);
	return r;
}

static int hold(struct adopter *adopter, struct err *err)
{
	struct adoption *adoption = &adopter->adoption;
	bool tells = !adopter->options->quiet;
	const char *why = NULL;
	pid_t guard = adoption_guard(adoption, err);
	int r = guard < 0 ? guard : take(adopter, err);
	struct err cause;

	if (r < 0) {
		err_wrap(err, "cannot adopt %s", adoption->label);
	} else {
		if (tells)
			log_info("adopted %s; stop gleaner to put it back", adoption->label);
		thread_step_back();
		why = supervise(adopter);
	}
	if (release(adopter, &cause) < 0) {
		if (r < 0)
			log_error("%s", err->text);
		r = err_set(err, cause.code, "%s; `gleaner run --release` tries again", cause.text);
	} else if (why && tells) {
		log_info("released %s: %s", adoption->label, why);
	}
	if (guard > 0)
		waitpid(guard, NULL, 0);
	return r;
}

static int find_and_hold(struct adopter *adopter, struct err *err)
{
	const struct run_options *options = adopter->options;
	struct adoption *adoption = &adopter->adoption;

	if (adoptions_recover(&adopter->fs, &adopter->proc, true, err) < 0)
		log_warn("%s", err->text);
	run_cgroup_sweep(&adopter->fs);
	*adoption = (struct adoption){ .fs = &adopter->fs,
		                       .proc = &adopter->proc,
		                       .idle_io = options->idle_io,
		                       .limits_memory = options->memory_bytes != NO_LIMIT };
	int r = options->unit ? adopt_target_unit(options->unit, adoption, &adopter->target, err)
	                      : adopt_target_process(options->pid, adoption, &adopter->target, err);
	r = r ?: watch_signals(adopter, err) ?: adoption_open(adoption, &adopter->target.processes, err);
	return r < 0 ? err_wrap(err, "cannot adopt %s", adoption->label) : hold(adopter, err);
}

int adopt_as_batch(const struct run_options *options, struct err *err)
{
	struct adopter adopter = { .options = options, .signals = -1 };
	int r = open_host(&adopter.proc, &adopter.fs, err);

	if (r < 0)
		return r;
	r = find_and_hold(&adopter, err);
	adopt_target_free(&adopter.target);
	fd_drop(&adopter.signals);
	cgroupfs_close(&adopter.fs);
	procfs_close(&adopter.proc);
	return r;
}

int release_abandoned(struct err *err)
{
	struct procfs proc;
	struct cgroupfs fs;
	int r = open_host(&proc, &fs, err);

	if (r < 0)
		return r;
	r = adoptions_recover(&fs, &proc, true, err);
	if (r == 0)
		log_info("nothing was left adopted");
	run_cgroup_sweep(&fs);
	cgroupfs_close(&fs);
	procfs_close(&proc);
	return MIN(r, 0);
}
