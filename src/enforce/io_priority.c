#include "enforce/io_priority.h"

int io_priority_set(struct cgroup cg, const struct procfs *proc, int64_t priority, struct err *err)
{
	(void)cg, (void)proc, (void)priority, (void)err;
	return 0;
}
