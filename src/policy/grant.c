#include "policy/grant.h"

#include <math.h>

#include "policy/arith.h"

void grant_clear(struct grant *grant)
{
	free(grant->oom_scores);
	free(grant->cpus);
	*grant = (struct grant){ 0 };
}

bool grant_is_empty(const struct grant *grant)
{
	const struct memory_qos *memory = &grant->memory;

	return !memory->min_pct && !memory->low_pct && !memory->throttling_pct && !grant->oom_scores &&
	       grant->burst.policy == BURST_NONE && grant->normalization <= 1 && !grant->unthrottled &&
	       !grant->cpus_reason && !grant->cache_group[0] && !grant->core_group;
}

int64_t memory_min_for(const struct memory_qos *qos, int64_t request_bytes)
{
	return amount_pct(request_bytes, qos->min_pct);
}

int64_t memory_low_for(const struct memory_qos *qos, int64_t request_bytes)
{
	return qos->low_pct ? amount_pct(request_bytes, MAX(qos->low_pct, qos->min_pct)) : 0;
}

int64_t memory_request_of(const struct demand *demand)
{
	return demand->batch_request[AMOUNT_MEMORY] ?: demand->request[AMOUNT_MEMORY];
}

int64_t normalized_mcpu(int64_t mcpu, double ratio)
{
	return ratio <= 1 || mcpu > INT32_MAX ? mcpu : (int64_t)ceil((double)mcpu / ratio);
}
