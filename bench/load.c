/*
 * Batch work for the benchmarks. It runs until it is killed.
 *
 *   load steady THREADS   never sleeps
 *   load bursty THREADS   2 ms of CPU, then a sleep of up to 4 ms: each wake-up is a chance to preempt a
 * service load stream THREADS   copies 32 MiB back and forth, which empties the caches
 *   load awake THREADS    does nothing and yields, so that the CPUs do not halt
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "host/own_cpu.h"

#define BURST_NS (2 * NS_PER_MS)
#define STREAM_BYTES ((size_t)32 << 20)

static void *steady(void *unused)
{
	for (volatile unsigned turns = 0;; turns++)
		;
	return unused;
}

static void *awake(void *unused)
{
	for (;;)
		sched_yield();
	return unused;
}

static void *bursty(void *unused)
{
	unsigned short seed[3] = { (unsigned short)gettid() };

	for (;;) {
		int64_t end_ns = own_cpu_ns() + BURST_NS;

		while (own_cpu_ns() < end_ns)
			for (volatile int i = 0; i < 5000; i++)
				;
		nanosleep(&(struct timespec){ .tv_nsec = nrand48(seed) % (2 * BURST_NS) }, NULL);
	}
	return unused;
}

static void *stream(void *unused)
{
	char *volatile halves = xcalloc(2, STREAM_BYTES);

	for (;;) {
		memcpy(halves, halves + STREAM_BYTES, STREAM_BYTES);
		memcpy(halves + STREAM_BYTES, halves, STREAM_BYTES);
	}
	return unused;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void *(*work)(void *);
	} kinds[] = { { "steady", steady }, { "bursty", bursty }, { "stream", stream }, { "awake", awake } };
	int64_t threads;
	pthread_t thread;

	for (size_t i = 0; argc == 3 && i < ARRAY_LEN(kinds); i++) {
		if (strcmp(argv[1], kinds[i].name) != 0 || !str_to_int(str_of(argv[2]), &threads))
			continue;
		while (--threads > 0)
			if (pthread_create(&thread, NULL, kinds[i].work, NULL) != 0)
				abort();
		kinds[i].work(NULL);
	}
	fputs("usage: load steady|bursty|stream|awake THREADS\n", stderr);
	return 2;
}
