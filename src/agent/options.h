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
	const char *state_dir;                   /* where the prediction is kept; NULL: nowhere */
	const char *nri_socket;
	const char *resctrl; /* where it is mounted; NULL: fs/resctrl under `sysfs` */
	const char *xpu_dir, *hami_library, *pod_resources_dir; /* NULL: koordlet's defaults */
	bool xpu_only; /* the Device has the accelerators of xpu_dir, and never NVML's */
};

/* With the node's name from NODE_NAME. */
struct agent_options agent_default_options(void);

int agent_options_check(const struct agent_options *options, struct err *err);
