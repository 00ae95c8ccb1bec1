/* Kubernetes Events about pods. Best effort: a few wait their turn, and past that they are dropped. */
#pragma once

#include <stdbool.h>

struct agent;
struct events;
struct pod;

struct pod_event {
	const char *reason; /* "evictPodSuccess" */
	const char *source; /* NULL: "gleaner" */
	bool warning;
	const char *message;
};

struct events *events_new(struct agent *agent);
void events_free(struct events *events);
/* Copies what it needs. Does nothing in a dry run. */
void events_post(struct events *events, const struct pod *pod, const struct pod_event *event);
