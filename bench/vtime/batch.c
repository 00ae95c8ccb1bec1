/*
 * Batch work for the guest in virtual time. It runs until it is killed.
 *
 *   batch LOAD WORKERS [short]     `short` gives the workers the shortest time slice
 *
 *   steady   never sleeps
 *   bursty   works 2 ms, and sleeps up to 10 ms
 *   forks    starts a process that works 2 ms, waits for it, and starts the next
 *   evasive  never sleeps, and asks for the ordinary scheduling policy once a second
 *   bomb     forks without end, as each child does. Run it only under a limit on processes and memory.
 */
#include <sys/syscall.h>
#include <sys/wait.h>

#include "work.h"

static void steady(unsigned short seed[3])
{
	(void)seed;
	work(S);
}

static void bursty(unsigned short seed[3])
{
	work(2 * MS);
	sleep_until(now_ns() + (int64_t)(erand48(seed) * 10 * MS));
}

static void forks(unsigned short seed[3])
{
	pid_t child = fork();

	(void)seed;
	must(child >= 0, "fork");
	if (child == 0) {
		work(2 * MS);
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

static void bomb(unsigned short seed[3])
{
	(void)seed;
	if (fork() < 0)
		work(100 * US);
}

static void evasive(unsigned short seed[3])
{
	(void)seed;
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
	for (int64_t end_ns = now_ns() + S; now_ns() < end_ns;)
		work(MS);
}

/* SCHED_IDLE takes no slice, but keeps one that was set before. */
static void shorten_slice(void)
{
	int policy = sched_getscheduler(0);
	struct {
		uint32_t size, policy;
		uint64_t flags, nice_and_priority, runtime_ns, deadline_ns, period_ns;
	} attributes = { sizeof(attributes), SCHED_BATCH, .runtime_ns = 100 * US };

	must(syscall(SYS_sched_setattr, 0, &attributes, 0) == 0, "set the slice");
	must(policy != SCHED_IDLE || sched_setscheduler(0, policy, &(struct sched_param){ 0 }) == 0,
	     "SCHED_IDLE");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*turn)(unsigned short seed[3]);
	} loads[] = {
		{ "steady", steady },   { "bursty", bursty }, { "forks", forks },
		{ "evasive", evasive }, { "bomb", bomb },
	};

	for (size_t i = 0; argc >= 3 && i < sizeof(loads) / sizeof(*loads); i++) {
		if (strcmp(argv[1], loads[i].name) != 0)
			continue;
		if (argc > 3)
			shorten_slice();
		for (long more = strtol(argv[2], NULL, 10) - 1; more > 0 && fork() > 0;)
			more--;
		for (unsigned short seed[3] = { 7, 7, (unsigned short)getpid() };;)
			loads[i].turn(seed);
	}
	errx(2, "usage: batch steady|bursty|forks|evasive|bomb WORKERS [short]");
}
