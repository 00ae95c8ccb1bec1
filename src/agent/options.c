#include "agent/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/str.h"

enum {
	NODE_NAME_MAX = 253
};

struct agent_options agent_default_options(void)
{
	return (struct agent_options){
		.node_name = getenv("NODE_NAME"),
		.listen = ":9316",
		.kubelet_dir = "/var/lib/kubelet",
		.cgroupfs = "/sys/fs/cgroup",
		.sysfs = "/sys",
		.procfs = "/proc",
		.config = config_defaults(),
		.nri_socket = "/var/run/nri/nri.sock",
	};
}

int agent_options_check(const struct agent_options *options, struct err *err)
{
	struct str name = str_of(options->node_name);
	const char *root = options->kubelet_cgroup_root;

	if (!name.len)
		return err_set(err, EINVAL, "which node is this? Give --node-name, or set NODE_NAME");
	if (name.len > NODE_NAME_MAX || strspn(name.at, "abcdefghijklmnopqrstuvwxyz0123456789.-") != name.len)
		return err_set(err, EINVAL,
		               "\"%s\" is no Node's name: those have lower-case letters, digits, '-' and '.'",
		               name.at);
	if (root && (root[0] != '/' || strstr(root, "..")))
		return err_set(err, EINVAL,
		               "--kubelet-cgroup-root: \"%s\" is not a cgroup such as / or /kubelet", root);
	return 0;
}
