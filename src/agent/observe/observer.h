/* Keeps the node view up to date from the API server, the cgroups, /proc and /sys. */
#pragma once

#include "agent/observe/cluster_watch.h"
#include "agent/observe/observation.h"

struct event_base;
struct observer;

int observer_new(const struct agent_options *options, struct event_base *base, struct journal *journal,
                 struct observer **out, struct err *err);
void observer_free(struct observer *observer);

/* It stays at the same address. Parts get it as const. */
struct observation *observer_state(struct observer *observer);

/* Reads it again if the online CPUs have changed. */
int observer_read_topology(struct observer *observer, struct err *err);

/* Looks for changes to the CPUs, the kubelet's checkpoint and its cgroups. Fails if the CPUs cannot be read.
 */
int observer_refresh_host(struct observer *observer, struct err *err);

/* Once a second, after that. */
void observer_sample(struct observer *observer, int64_t now_ns);

/* Reads the usage of the memory scopes again, and that of the evictable pods. */
void observer_read_memory(struct observer *observer);
void observer_read_pod_memory(struct observer *observer);

/* Reads the sizes of the NUMA nodes again, and says whether any changed. */
bool observer_read_numa_memory(struct observer *observer);

/* Follows the Node and its pods. After observer_unwatch they stay as they were. */
void observer_watch(struct observer *observer, struct kube_client *client, bool from_cache);
void observer_unwatch(struct observer *observer);
struct kube_informer_status observer_watch_status(const struct observer *observer, enum watched kind);

/* The settings in force now say whether the node has a NodeSLO. */
void observer_note_nodeslo_known(struct observer *observer);

/* Why the kubelet's cgroups are not known, or NULL. */
const struct err *observer_cgroups_trouble(const struct observer *observer);
