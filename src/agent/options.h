/* What the command line tells the agent. */
#pragma once

#include "config/config.h"

/* Strings must outlive the agent. */
struct agent_options {
	const char *kubeconfig; /* NULL: as kubectl, or in-cluster */
	const char *node_name;
	const char *config_path; /* or NULL */
	const char *listen;
	const char *kubelet_cgroup_root; /* NULL: discovered */
	const char *kubelet_dir, *cgroupfs, *sysfs, *procfs;
	bool dry_run;
	struct config config;                    /* what the file is laid over */
	const struct koordlet_options *koordlet; /* NULL unless started as koordlet */
};

/* With the node's name from NODE_NAME. */
struct agent_options agent_default_options(void);

int agent_options_check(const struct agent_options *options, struct err *err);
