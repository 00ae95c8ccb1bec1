/* What the functions in a row of the table of controls work on. */
#pragma once

#include "host/core_cookies.h"

/* In the kernel's unit. */
struct control_value {
	int64_t value;
	int64_t period_us; /* of a quota */
};

/* What the controls that group processes across pods need. */
struct process_groups {
	char *resctrl; /* where it is mounted */
	core_cookies cookies;
};

static inline void process_groups_clear(struct process_groups *groups)
{
	free(groups->resctrl);
	free(groups->cookies.at);
}
