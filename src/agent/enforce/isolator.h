/* Chooses the isolation in force, and keeps the BPF program that goes with it loaded and informed. */
#pragma once

#include "agent/context.h"
#include "host/isolation.h"

struct isolator;

struct isolator_hooks {
	void (*changed)(void *ctx); /* between ticks: the kernel has unloaded our scheduler */
	void (*escaped)(void *ctx, const struct node_pod *pod); /* a thread of it has left SCHED_EXT */
	void *ctx;
};

struct isolator *isolator_new(const struct context *context, struct isolator_hooks hooks);

/* Before it unloads a program, it calls `changed` with the best isolation that needs none. */
void isolator_free(struct isolator *isolator);

void isolator_tick(struct isolator *isolator);
struct isolation isolator_isolation(const struct isolator *isolator);

/* The weight of an idle cgroup has read 0, which the kubelet misreads: no cpu.idle from the next tick on. */
void isolator_rule_out_cpu_idle(struct isolator *isolator);

/* Tells the scheduler of a batch pod's cgroup and request. */
void isolator_add_pod(struct isolator *isolator, const struct node_pod *pod);

/* Why a stronger isolation that the settings allow is not in force, or NULL. */
const char *isolator_trouble(const struct isolator *isolator);

/* Whether the scheduler itself divides the CPUs among batch pods by their requests. */
bool isolator_shares_cpus(const struct isolator *isolator);

/* How often each program has acted since it was loaded, or UNSET while it is not. */
int64_t isolator_preemptions(const struct isolator *isolator);
int64_t isolator_vacancies(const struct isolator *isolator);
