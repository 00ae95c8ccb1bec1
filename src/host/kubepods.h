/* Where the kubelet keeps its pods' cgroups, under either driver. */
#pragma once

#include "host/cgroup.h"
#include "model/pod.h"

struct kubepods {
	bool systemd;                 /* else the cgroupfs driver */
	char *path[KUBE_QOS_CLASSES]; /* the parent of each class's pods; Guaranteed ones sit in the top one
	                               */
};

/*
 * `root` is the kubelet's cgroupRoot, such as "/" or "/kubelet", or NULL to search for it. -ENOENT if the
 * kubelet has made no cgroups yet, -ENOTUNIQ if several trees could be its.
 */
int kubepods_find(const struct cgroupfs *fs, const char *root, struct kubepods *out, struct err *err);
void kubepods_clear(struct kubepods *pods);

/* The UID in the name of a pod's cgroup. False for any other name. */
bool kubepods_pod_uid(struct str name, char uid[POD_UID_SIZE]);
/* The ID in the name of a container's cgroup, of containerd, CRI-O or Docker. False for any other name. */
bool kubepods_container_id(struct str name, char id[CONTAINER_ID_SIZE]);
/* The container's name, from a process's mountinfo, where the kubelet mounts its termination log. */
bool kubepods_container_name(struct str mountinfo, const char *pod_uid, struct str *name);
