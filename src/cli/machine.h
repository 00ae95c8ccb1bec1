/* This machine as `gleaner node` finds it. Only the topology must be readable: any other part may say why it
 * is not. */
#pragma once

#include <jansson.h>

#include "host/isolation.h"
#include "host/kubelet.h"
#include "host/kubepods.h"
#include "model/gpu.h"
#include "model/topology.h"

struct agent_options;

struct machine {
	char kernel_release[72];
	struct topology topology;
	struct kubelet_cpus kubelet;
	struct err kubelet_error; /* each has code 0 if its part was read */
	struct gpu_set gpus;
	struct cgroupfs cgroupfs;
	struct kernel_features support; /* known with the cgroups */
	struct isolation isolation;     /* what the agent would choose; likewise */
	struct err cgroup_error;
	struct kubepods kubepods;
	struct err kubepods_error;
};

/* Of the options, only the paths count. */
int machine_read(const struct agent_options *paths, struct machine *out, struct err *err);
void machine_clear(struct machine *machine);

struct protection {
	const char *key, *name, *use, *needs;
	bool available;
};

#define PROTECTIONS 9

void machine_protections(const struct machine *machine, struct protection out[PROTECTIONS]);

extern const char *const machine_controller_names[CTRL_COUNT];

/* A new reference. */
json_t *machine_json(const struct machine *machine);
