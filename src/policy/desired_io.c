#include "policy/desired_io.h"

struct desired desired_io_priority(const struct control_settings *settings, const struct pod_facts *pod,
                                   const struct cgroup_facts *cgroup)
{
	/* The pod's own cgroup has no threads, and its children do not inherit io.prio.class. */
	if (cgroup->role == ROLE_POD)
		return LEAVE;
	if (settings->disk.priority == DISK_PRIORITY_NONE)
		return desired_exactly(DISK_PRIORITY_NONE, "the kernel's default");
	if (pod->killed)
		return desired_exactly(DISK_PRIORITY_LOW, "its processes must finish their I/O to exit");
	return desired_exactly(settings->disk.priority, "batch work uses the disk last");
}
