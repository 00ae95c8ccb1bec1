/* Events and evictions, sent one at a time so that a burst of pods is no burst on the API server. Every
 * replica sends the same ones: an Event's name and an eviction's preconditions let only the first count. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kube_client;
struct outbox;

struct pod_name {
	const char *namespace, *name, *uid;
};

struct outbox_counts {
	int64_t evictions, failures, dropped;
};

struct outbox *outbox_new(struct kube_client *client);
void outbox_free(struct outbox *outbox);
struct outbox_counts outbox_counts(const struct outbox *outbox);

/* A pod gets one Event for each reason. It is dropped if too many are waiting. */
void outbox_event(struct outbox *outbox, struct pod_name pod, bool warning, const char *reason,
                  const char *message);
/* Evicts the pod unless it has changed since `version`, as by being scheduled. False if too many are waiting.
 */
bool outbox_evict(struct outbox *outbox, struct pod_name pod, const char *version);
