/* Keeps this process able to act while the node is short of memory, and lets systemd see that it is. */
#pragma once

#include "base/err.h"

/*
 * Unmaps the pages of code and constants that starting up has touched. Those that are needed again come back
 * from the page cache; most, such as those of libcurl's other protocols, never are, and so are not locked.
 */
void drop_start_up_pages(void);

/*
 * From now on no page that the process has touched is reclaimed, its code included. Fails unless that is
 * allowed without limit, since under a limit allocations would start to fail.
 */
int lock_own_memory(struct err *err);

/* Sends a line of the sd_notify protocol, such as "WATCHDOG=1". Does nothing unless NOTIFY_SOCKET is set. */
void systemd_notify(const char *state);
