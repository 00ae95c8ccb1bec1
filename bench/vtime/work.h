/* Work for a guest whose clock counts instructions. */
#pragma once

#include <err.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define US 1000LL
#define MS 1000000LL
#define S 1000000000LL

enum {
	NS_PER_INSTRUCTION = 4, /* with every CPU busy; lab/labkit/vtime.py sets the emulator to this */
	INSTRUCTIONS_PER_TURN = 250,
};

static inline void must(bool ok, const char *what)
{
	if (!ok)
		err(1, "%s", what);
}

static inline int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * S + now.tv_nsec;
}

/* A server with requests queued does not sleep. The kernel would, even for a time that has passed. */
static inline void sleep_until(int64_t ns)
{
	if (now_ns() < ns)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){ ns / S, ns % S }, NULL);
}

/*
 * It does not read the thread's CPU clock, which would give the scheduler extra chances to act. The emulator
 * counts a run of NOPs and executes nothing for it, so this takes almost no real time.
 */
static inline void work(int64_t ns)
{
	for (int64_t left = ns / NS_PER_INSTRUCTION / INSTRUCTIONS_PER_TURN; left > 0; left--)
		__asm__ volatile(".rept %c0; nop; .endr" : : "i"(INSTRUCTIONS_PER_TURN - 2));
}
