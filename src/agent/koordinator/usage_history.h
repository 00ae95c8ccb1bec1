/* What the node, its pods and its GPUs have used lately, kept as a NodeMetric's policy asks. */
#pragma once

#include <jansson.h>

#include "base/map.h"
#include "host/numa_usage.h"
#include "model/gpu.h"
#include "model/window.h"
#include "policy/qos_settings.h"

struct context;
struct host_app;

#define USAGE_MAX_WINDOWS 8
#define USAGE_MAX_SPAN_S 86400

struct usage_policy {
	uint32_t report_s, mean_s;
	uint32_t window_s[USAGE_MAX_WINDOWS];
	size_t n_windows;
	bool with_page_cache;
};

/* A mean, and samples for each of the policy's windows. */
struct usage_track {
	struct window_mean mean;
	struct window_samples windows[USAGE_MAX_WINDOWS];
};

struct gpu_track {
	char uuid[96];
	bool busy_known;          /* a partitioned card tells only its memory */
	struct usage_track track; /* a pod's has no windows */
};

typedef VEC(struct gpu_track) gpu_track_list;

struct pod_track {
	char uid[POD_UID_SIZE];
	struct window_mean mean;
	gpu_track_list gpus;
};

struct app_track {
	char name[HOST_APP_NAME_SIZE];
	struct window_mean mean;
};

struct numa_track {
	struct window_mean node, system;
	int64_t busy_ticks;
};

/* Start from {0}, then set a policy. */
struct usage_history {
	struct usage_policy policy;
	uint32_t samples, now_s; /* how many have been added, and the last one's time */
	struct usage_track node, system;
	gpu_track_list gpus;
	struct map pods; /* of struct pod_track */
	uint64_t pods_generation;
	VEC(struct app_track) apps; /* host applications, in the order of their names */

	struct numa_track *numa; /* as context->view->topology.nodes */
	size_t n_numa;
	uint64_t topology_generation;
	int64_t numa_at_ns;
};

/* Windows that the old and the new policy share keep their samples. */
void usage_history_set_policy(struct usage_history *history, const struct usage_policy *policy);

/* Adds the agent's newest sample, but for what is unknown in it. */
void usage_history_add(struct usage_history *history, const struct context *context,
                       const struct gpu_set *gpus);

/* The first host application of that name, or NULL. */
const struct host_app *usage_app_named(const struct context *context, const char *name);

/* Forgets every sample, and keeps the policy. */
void usage_history_clear(struct usage_history *history);
