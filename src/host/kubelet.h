/* The kubelet's cpu_manager_state: which CPUs it has pinned to which pods. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#include "base/err.h"
#include "model/cpuset.h"

struct pinned_pod {
	char *uid;
	char *cpus; /* the union over its containers, as a list; never empty */
	int count;  /* of those */
};

/* Start from {0}. */
struct kubelet_cpus {
	bool known;              /* a checkpoint has been read; until then the rest means nothing */
	char policy[16];         /* "static" or "none" */
	struct cpuset pinned;    /* of all the pods below, whether or not they still exist */
	struct cpuset shared;    /* where all other pods run; empty unless the policy is static */
	struct pinned_pod *pods; /* by uid */
	size_t n_pods;
	unsigned generation; /* goes up with each change */
	struct stat source;  /* the file that was read */
};

/*
 * Brings `state` up to date with KUBELET_DIR/cpu_manager_state; one stat call if the file is as it
 * was. Returns 1 after a change and 0 without. A missing (-ENOENT), truncated or malformed file is
 * an error that leaves `state` as it was: unreadable is not empty.
 */
int kubelet_cpus_refresh(struct kubelet_cpus *state, const char *kubelet_dir, struct err *err);

/* Replaces `state` with the checkpoint in `text`, on success only. */
int kubelet_cpus_parse(struct kubelet_cpus *state, const char *text, size_t len, struct err *err);

void kubelet_cpus_clear(struct kubelet_cpus *state);

/* Whether the socket that each kubelet makes as it starts is another than `last`, which it updates. */
bool kubelet_restarted(struct stat *last, const char *kubelet_dir);
