/* Divides a workload's replicas over clusters, by Karmada's strategies and with its rounding. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum divide_strategy {
	DIVIDE_AGGREGATED, /* as few clusters as can hold them */
	DIVIDE_DYNAMIC,    /* in proportion to each cluster's room */
	DIVIDE_STATIC,     /* in proportion to given weights */
	DIVIDE_DUPLICATED, /* all of them in every cluster */
};

struct divide_cluster {
	const char *name;
	int32_t fitting;  /* how many more replicas fit */
	int32_t existing; /* how many it has already */
	int32_t weight;   /* DIVIDE_STATIC only; if all are 0, all weigh 1 */
	int32_t assigned; /* the result, `existing` included */
};

const char *divide_strategy_name(enum divide_strategy strategy);
bool divide_strategy_parse(const char *name, enum divide_strategy *strategy);

/*
 * Sets every cluster's `assigned` and returns how many replicas lack room: 0 when the division can be carried
 * out. Where the total room is too small, aggregated and dynamic leave what is held; static and duplicated
 * ignore room, so they still show their shares. `uid`, which may be NULL, picks the direction in which ties
 * break.
 */
int64_t divide_replicas(enum divide_strategy strategy, int32_t wanted, const char *uid,
                        struct divide_cluster *clusters, size_t count);
