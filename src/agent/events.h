/* Kubernetes Events about pods. Best effort: a few wait their turn, and past that they are dropped. */
#pragma once

#include <stdbool.h>

struct events;
struct kube_client;
struct pod;

struct pod_event {
	const char *reason; /* "evictPodSuccess" */
	const char *source; /* NULL: "gleaner" */
	bool warning;
	const char *message;
	const char *once_for; /* if set, the pod gets one Event for this text, however many agents post it */
};

struct events *events_new(struct kube_client *client, const char *node_name);
void events_free(struct events *events);
/* Copies what it needs. Does nothing for a NULL pod. */
void events_post(struct events *events, const struct pod *pod, const struct pod_event *event);
