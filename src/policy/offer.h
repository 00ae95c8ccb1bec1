/*
 * The batch offer: how much CPU and memory the node advertises to batch pods.
 *
 * Each second, per resource: fill an offer_input and offer_charge() every service pod to it,
 * offer_compute() the terms, offer_follow() them, and let offer_decide() say whether the Node
 * needs a write. A second with no good sample is skipped whole, so the offer never grows blind.
 * Amounts are millicores or bytes, and never negative; sums saturate.
 */
#pragma once

#include "policy/settings.h"

struct offer_input {
	enum amount resource;
	int64_t capacity;      /* the Node's, less what batch pods cannot use at all */
	int64_t allocatable;   /* likewise */
	int64_t reservation;   /* from the Node's reservation annotation, else 0 */
	int64_t system_used;   /* the node's usage that is in no pod's sample */
	int64_t expected_rise; /* how much more the services are predicted to use soon */
	int64_t evict_pct;     /* memoryEvictThresholdPercent, which matters only with a rise */
	double cpu_ratio;      /* of CPU normalisation; it counts if it is above 1 */
	/* The limits of cgroups above batch pods; 0 where there is none. */
	int64_t pods_limit;        /* above all pods */
	int64_t best_effort_limit; /* above the BestEffort ones */
	int64_t best_effort_used;  /* by services under that */

	/* Sums over service pods. Start them at 0 and call offer_charge(). */
	int64_t pods_request;
	int64_t pods_used;
	int64_t pods_max;
};

/* A Pending or Running pod that is not batch work, or a sample whose pod is unknown (request 0). */
struct offer_pod {
	int64_t request;
	int64_t used;   /* UNSET without a sample: its request is charged */
	bool warming;   /* too new for its usage to be telling: at least its request is charged */
	bool exclusive; /* QoS LSE: nobody else can use the CPUs that it requested */
};

void offer_charge(struct offer_input *in, const struct offer_pod *pod);

/* A percentage of an amount, rounded as Koordinator does. */
int64_t offer_share(int64_t amount, int64_t pct);

/* offer = min(max(capacity - margin - system - services, 0), cap, ceiling) * cpu_ratio */
struct offer_terms {
	enum offer_policy policy; /* the one applied: CPU takes `request` as `usage` */
	int64_t capacity;
	int64_t margin;   /* the share above the reclaim threshold; negative when that is over 100 */
	int64_t reserved; /* by the kubelet or the annotation, whichever is more */
	int64_t system;   /* system usage or `reserved`, whichever is more */
	int64_t services;
	int64_t cap; /* or UNSET */
	double cpu_ratio;
	int64_t offer;
	int64_t kept_back; /* the part of it that the expected rise would take: not published, and no reason
	                      to evict */
	int64_t ceiling;   /* the reclaim threshold's share of a cgroup's limit, less the services in it; or
	                      UNSET */
};

struct offer_terms offer_compute(const struct colocation_settings *settings, const struct offer_input *in);

#define OFFER_CPU_SAMPLES 5

/* The offer over time. Zero it to start. */
struct offer_trend {
	int64_t recent[OFFER_CPU_SAMPLES];
	uint64_t samples;
	int64_t level; /* what offer_follow() last returned */
};

/*
 * Takes this second's offer, less what is kept back, and returns the steady offer. Memory falls at once and
 * CPU within OFFER_CPU_SAMPLES seconds; both take metricAggregateDurationSeconds to rise again. Zero the
 * trend when the settings change, and the new offer applies at once.
 */
int64_t offer_follow(struct offer_trend *trend, const struct colocation_settings *settings,
                     enum amount resource, int64_t offer);

struct offer_state {
	int64_t level;   /* from offer_follow() */
	int64_t held;    /* requested by the bound pods that have not finished, Pending ones too */
	int64_t on_node; /* UNSET if capacity or allocatable lacks the key, or the two differ */
	int64_t written; /* what this process last published, or UNSET */
	int64_t written_age_s;
};

struct offer_decision {
	int64_t amount;  /* max(level, held): what to publish, whenever the Node is written */
	const char *why; /* NULL if this resource needs no write now */
};

struct offer_decision offer_decide(const struct colocation_settings *settings,
                                   const struct offer_state *state);
