/* The device files that a process needs to use an RDMA card. Their numbers come from sysfs. */
#pragma once

#include <stdint.h>

#include "base/err.h"

struct device_file {
	char path[64];
	int64_t major, minor;
};

/* The connection manager's, which all cards share. */
int rdma_manager_file(const char *sysfs, struct device_file *out, struct err *err);

/* That of a card or a virtual function. Unless `card` is NULL, the function must be that card's; "" is any.
 */
int rdma_verbs_file(const char *sysfs, const char *address, const char *card, struct device_file *out,
                    struct err *err);
