/* Lets long work on one thread be called off from another. Loops whose length the input decides ask now and
 * then, and return early with any result: whoever called the work off throws it away. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* The flag that this thread's work heeds from now on; NULL for none. */
void cancel_watch(const atomic_bool *flag);
bool cancelled(void);
