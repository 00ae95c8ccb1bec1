/* A part's own record about each pod. A record starts as zeros, and lasts as long as the pod's cgroup. */
#pragma once

#include "agent/observe/pods.h"

/* The first member of every record. */
struct pod_record {
	char uid[POD_UID_SIZE];
	uint64_t cgroup_serial;
};

struct pod_records {
	size_t size;                 /* of one */
	void (*clear)(void *record); /* frees what a record owns; or NULL */
	struct map by_uid;
	uint64_t generation;
};

#define POD_RECORDS(type, clear_record) ((struct pod_records){ sizeof(type), clear_record })

/* NULL if the pod has none. */
void *pod_record_find(const struct pod_records *records, const struct node_pod *pod);

/* Makes it if need be. */
void *pod_record_of(struct pod_records *records, const struct node_pod *pod);

void pod_record_drop(struct pod_records *records, const char *uid);

/* Drops the records of pods and cgroups that have gone. Cheap when nothing has changed. */
void pod_records_prune(struct pod_records *records, const struct pods *pods);

/* Leaves it empty and usable. */
void pod_records_clear(struct pod_records *records);
