/* Chooses the isolation in force, and keeps the BPF program that goes with it loaded and informed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct agent;
struct isolator;
struct node_pod;

struct isolator *isolator_new(struct agent *agent);
/* Unloads the program, and leaves batch pods with the best isolation that needs none. */
void isolator_free(struct isolator *isolator);
/* Sets agent->isolation. */
void isolator_tick(struct isolator *isolator);

/* After each pass over a batch pod, and when its cgroup has gone. Both take NULL. */
void isolator_add_pod(struct isolator *isolator, struct node_pod *pod);
void isolator_remove_pod(struct isolator *isolator, struct node_pod *pod);

/* Why a stronger isolation that the settings allow is not in force, or NULL. */
const char *isolator_trouble(const struct isolator *isolator);
/* Whether the scheduler itself divides the CPUs among batch pods by their requests. */
bool isolator_shares_cpus(const struct isolator *isolator);
/* How often each program has acted since it was loaded, or UNSET while it is not. */
int64_t isolator_preemptions(const struct isolator *isolator);
int64_t isolator_vacancies(const struct isolator *isolator);
