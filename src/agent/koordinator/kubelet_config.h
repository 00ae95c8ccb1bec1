/* The kubelet's live configuration, from its /configz, asked for again whenever the kubelet restarts. */
#pragma once

#include "base/jv.h"

struct context;

struct kubelet_config {
	char cpu_policy[16];
	json_t *cpu_options;      /* or NULL */
	char *reserved_cpus;      /* reservedSystemCPUs, or NULL */
	int64_t reserved_mcpu;    /* kubeReserved and systemReserved together */
	char topology_policy[40]; /* as NodeResourceTopology spells it */
};

/* `out` is set only on success. */
int kubelet_config_parse(struct str text, struct kubelet_config *out, struct err *err);
void kubelet_config_clear(struct kubelet_config *config);

struct kubelet_query *kubelet_query_new(const struct context *context);
void kubelet_query_free(struct kubelet_query *query);

/* Asks if it is time to. Needs context->view->node. */
void kubelet_query_tick(struct kubelet_query *query);

struct kubelet_answer {
	const struct kubelet_config *config; /* the last good one, or NULL */
	uint64_t generation;                 /* goes up with each good one */
	const char *route;                   /* by which it came, or "" */
	const char *error;                   /* of the last attempt, or "" */
	bool awaited;                        /* the first attempt has not ended */
};

struct kubelet_answer kubelet_query_answer(const struct kubelet_query *query);
