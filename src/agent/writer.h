/*
 * The one place that decides whether this agent changes anything. In a dry run, and while another agent holds
 * the node, it makes the cgroups and the API client read-only: writes then succeed and do nothing.
 */
#pragma once

#include "host/cgroup.h"

struct kube_client;

struct writer {
	bool acting; /* writes take effect */
	bool dry_run;
	int lock; /* a descriptor of the top pod cgroup, or -1 */
	struct cgroupfs *fs;
	struct kube_client *client;
};

/* It is not acting until it has claimed the node. */
struct writer writer_new(bool dry_run, struct cgroupfs *fs, struct kube_client *client);
void writer_close(struct writer *writer);

/* Locks the cgroup `top`, which one process can do at a time. A dry run succeeds without locking or acting.
 */
int writer_claim(struct writer *writer, const char *top, struct err *err);

/* It is meant to act, and has not got the node. */
static inline bool writer_stands_by(const struct writer *writer)
{
	return !writer->acting && !writer->dry_run;
}

/* The words for a log line, such as "evicting" or "would evict". */
static inline const char *writer_says(const struct writer *writer, const char *does, const char *would)
{
	return writer->acting ? does : would;
}
