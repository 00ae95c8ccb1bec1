/* Loads bpf/preempt.bpf.c, which explains the idea, and runs the real-time thread on each CPU that it wakes.
 */
#pragma once

#include <stdint.h>

#include "base/err.h"

struct preempter;

int preempter_start(struct preempter **out, struct err *err);
void preempter_stop(struct preempter *preempter);
/* How often a batch thread has been made to give way. */
int64_t preempter_count(const struct preempter *preempter);
