#include "policy/desired_io.h"

struct desired desired_io_priority(const struct control_settings *settings, const struct pod_facts *pod,
                                   const struct cgroup_facts *cgroup)
{
	(void)settings, (void)pod, (void)cgroup;
	return (struct desired){ 0 };
}
