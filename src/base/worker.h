/* One thread for calls that can block, so that the event loop does not. Jobs run in the order given. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct event_base;
struct worker;

/* For a thread that leaves signals to the event loop's. */
void thread_attributes_init(pthread_attr_t *attributes, size_t stack_bytes);
/* Starts such a thread, with a small stack. Sets errno on failure. */
bool thread_start(pthread_t *thread, void *(*body)(void *arg), void *arg);

/* The thread starts with the first job. */
struct worker *worker_new(struct event_base *base);

/* Finishes every job first. Takes NULL. */
void worker_free(struct worker *worker);

/* `work` runs on the thread and must touch nothing but `job`. Then `done` runs from the event loop. */
void worker_add(struct worker *worker, void (*work)(void *job), void (*done)(void *job), void *job);

/* Waits for the jobs given so far, and calls their `done`. */
void worker_finish(struct worker *worker);
