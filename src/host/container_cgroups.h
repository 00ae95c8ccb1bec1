/* Finds containers that the runtime has put outside their pod's cgroup, as when the cgroup drivers differ. */
#pragma once

#include "host/cgroup_usage.h"
#include "model/pod.h"

struct container_cgroup {
	char id[CONTAINER_ID_SIZE];
	char *path;
	struct cgroup_meter meter;
};

typedef VEC(struct container_cgroup) container_cgroups;

typedef void container_found_fn(void *ctx, const char *id, const char *path);

/*
 * Calls `found` for each cgroup whose name holds a whole container ID, leaving out those in pods' cgroups
 * below `kubepods`. It looks eight levels deep and at 20,000 cgroups at most.
 */
void container_cgroups_search(const struct cgroupfs *fs, const char *kubepods, container_found_fn *found,
                              void *ctx);
void container_cgroups_clear(container_cgroups *list);

/* The 64 hexadecimal digits in a name such as "POD.slice:cri-containerd:ID" or "docker-ID.scope". */
bool container_id_within(struct str name, char id[CONTAINER_ID_SIZE]);
