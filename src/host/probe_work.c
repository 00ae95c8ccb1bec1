#include "host/probe_work.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/own_cpu.h"
#include "model/cpuset.h"

enum {
	WORKERS_PER_CPU = 4,
	REQUESTS_PER_S = 1000,
	CALIBRATION_TURNS = 1 << 20,
	STACK_BYTES = 256 << 10,
};

/* One thread of a child. Pipes are read at 0 and written at 1. */
struct worker {
	pthread_t thread;
	unsigned short seed[3];
	double turns_per_ns;
	int64_t end_ns;
	int request[2], answer[2];
	VEC(int64_t) latencies_ns;
};

int probe_cpus(void)
{
	cpu_set_t cpus[CPUSET_MAX_CPUS / CPU_SETSIZE];

	return sched_getaffinity(0, sizeof(cpus), cpus) == 0 ? CPU_COUNT_S(sizeof(cpus), cpus) : 1;
}

/* Work counts turns. Reading the thread's CPU clock instead would give the scheduler extra chances to act. */
__attribute__((noinline)) static void turn(int64_t turns)
{
	for (uint64_t value = 1; turns > 0; turns--)
		__asm__ volatile("" : "=r"(value) : "0"(value * 3 + 1));
}

static double calibrate(void)
{
	int64_t start_ns = own_cpu_ns();

	turn(CALIBRATION_TURNS);
	return CALIBRATION_TURNS / (double)MAX(own_cpu_ns() - start_ns, 1);
}

static void work(const struct worker *worker, int64_t ns)
{
	turn((int64_t)((double)ns * worker->turns_per_ns));
}

/* A server with requests queued does not sleep. The kernel would, even for a time that has passed. */
static void sleep_until(int64_t ns)
{
	if (clock_mono_ns() < ns)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
		                &(struct timespec){ ns / NS_PER_S, ns % NS_PER_S }, NULL);
}

/* These three run in a child, whose failure its parent reports. */
static void start_thread(pthread_t *thread, void *(*body)(void *), struct worker *worker)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	if (pthread_create(thread, &attributes, body, worker) != 0)
		_exit(1);
	pthread_attr_destroy(&attributes);
}

static struct worker *make_workers(int count)
{
	struct worker *workers = xcalloc(count, sizeof(*workers));
	double turns_per_ns = calibrate();

	for (int i = 0; i < count; i++)
		workers[i] =
			(struct worker){ .seed = { 1, 2, (unsigned short)i }, .turns_per_ns = turns_per_ns };
	return workers;
}

static void settle_in(struct cgroup cg, pid_t parent)
{
	struct rlimit files;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
	    knob_write(cg, KNOB_PROCESSES, "0", NULL) < 0)
		_exit(1);
	/* Each CPU's service has two pipes. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static void *burst(void *arg)
{
	for (struct worker *worker = arg;;) {
		work(worker, 2 * NS_PER_MS);
		sleep_until(clock_mono_ns() + (int64_t)(erand48(worker->seed) * 10 * NS_PER_MS));
	}
	return NULL;
}

pid_t probe_start_batch(struct cgroup cg, enum thread_class class, struct err *err)
{
	int count = WORKERS_PER_CPU * probe_cpus();
	pid_t parent = getpid();
	pid_t child = fork();

	if (child != 0)
		return child < 0 ? err_sys(err, "start the batch work") : child;
	settle_in(cg, parent);
	if (thread_set_class(0, class, NULL) < 0)
		_exit(1);
	struct worker *workers = make_workers(count);
	for (int i = 1; i < count; i++)
		start_thread(&workers[i].thread, burst, &workers[i]);
	burst(workers);
	_exit(0);
}

int64_t probe_stop_batch(pid_t batch)
{
	struct rusage usage = { 0 };
	int status = 0;

	kill(batch, SIGKILL);
	if (wait4(batch, &status, 0, &usage) < 0 || !WIFSIGNALED(status))
		return -1;
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

static void *back_end(void *arg)
{
	const struct worker *worker = arg;

	for (char byte; read(worker->request[0], &byte, 1) == 1;) {
		work(worker, 100 * NS_PER_US);
		if (write(worker->answer[1], &byte, 1) != 1)
			_exit(1);
	}
	return NULL;
}

/* Latency counts from the planned arrival, so a stall is charged to every request behind it. */
static void *front_end(void *arg)
{
	struct worker *worker = arg;
	int64_t due_ns = clock_mono_ns() + 20 * NS_PER_MS; /* when the other threads have started too */
	char byte = 0;

	while ((due_ns += (int64_t)(-log(1 - erand48(worker->seed)) * NS_PER_S / REQUESTS_PER_S)) <
	       worker->end_ns) {
		sleep_until(due_ns);
		work(worker, 50 * NS_PER_US);
		if (write(worker->request[1], &byte, 1) != 1 || read(worker->answer[0], &byte, 1) != 1)
			_exit(1);
		*VEC_PUSH(&worker->latencies_ns) = clock_mono_ns() - due_ns;
	}
	return NULL;
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t serve(int64_t duration_ns)
{
	int count = probe_cpus();
	struct worker *workers = make_workers(count);
	VEC(int64_t) all_ns = { 0 };
	pthread_t back;

	prctl(PR_SET_TIMERSLACK, 1);
	for (struct worker *worker = workers; worker < workers + count; worker++) {
		worker->end_ns = clock_mono_ns() + duration_ns;
		if (pipe(worker->request) < 0 || pipe(worker->answer) < 0)
			_exit(1);
		start_thread(&back, back_end, worker);
		start_thread(&worker->thread, front_end, worker);
	}
	for (struct worker *worker = workers; worker < workers + count; worker++) {
		pthread_join(worker->thread, NULL);
		VEC_EACH (ns, &worker->latencies_ns)
			*VEC_PUSH(&all_ns) = *ns;
	}
	sort_array(all_ns.at, all_ns.len, sizeof(*all_ns.at), ascending);
	return all_ns.len ? all_ns.at[all_ns.len * 99 / 100] : -1;
}

int probe_serve(struct cgroup cg, int64_t duration_ns, int64_t *p99_ns, struct err *err)
{
	pid_t parent = getpid();
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return err_sys(err, "make a pipe");
	AUTO_FD int from_child = ends[0];
	AUTO_FD int to_parent = ends[1];
	pid_t child = fork();

	if (child < 0)
		return err_sys(err, "start the service");
	if (child == 0) {
		settle_in(cg, parent);
		int64_t result_ns = serve(duration_ns);
		_exit(write(to_parent, &result_ns, sizeof(result_ns)) < 0);
	}
	fd_drop(&to_parent);
	bool answered = read(from_child, p99_ns, sizeof(*p99_ns)) == sizeof(*p99_ns) && *p99_ns > 0;

	waitpid(child, NULL, 0);
	return answered ? 0 : err_set(err, ECHILD, "the service could not run in cgroup %s", cg.path);
}
