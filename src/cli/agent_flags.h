/* The flags that say which node this is and where its parts are mounted. */
#pragma once

#include "agent/options.h"
#include "cli/flags.h"

/* Rows for a table of flags; `options` points to a struct agent_options. */
#define AGENT_CLUSTER_FLAGS(options)                                                                         \
	{ "kubeconfig", 0, "FILE", "Default: as kubectl, or the pod's service account",                      \
	  .text = &(options)->kubeconfig },                                                                  \
	{                                                                                                    \
		"node-name", 0, "NAME", "This Node (default: $NODE_NAME)", .text = &(options)->node_name     \
	}

#define AGENT_HOST_FLAGS(options)                                                                            \
	{ "kubelet-cgroup-root", 0, "/NAME", "The kubelet's cgroupRoot (default: discovered)",               \
	  .text = &(options)->kubelet_cgroup_root },                                                         \
		{ "kubelet-dir", 0, "DIR", "The kubelet's state (default /var/lib/kubelet)",                 \
		  .text = &(options)->kubelet_dir },                                                         \
		{ "cgroupfs", 0, "DIR", "Where cgroups are mounted (default /sys/fs/cgroup)",                \
		  .text = &(options)->cgroupfs },                                                            \
		{ "sysfs", 0, "DIR", "Where sysfs is mounted (default /sys)", .text = &(options)->sysfs },   \
	{                                                                                                    \
		"procfs", 0, "DIR", "Where procfs is mounted (default /proc)", .text = &(options)->procfs    \
	}

#define AGENT_RESCTRL_FLAG(options)                                                                          \
	{                                                                                                    \
		"resctrl", 0, "DIR", "Where resctrl is mounted (default /sys/fs/resctrl)",                   \
			.text = &(options)->resctrl                                                          \
	}
