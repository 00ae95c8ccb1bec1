/* Weighted max-min fairness among batch pods, from nothing but what each was seen to use. */
#include <math.h>

#include "base/mem.h"
#include "policy/adaptive.h"

#define LEAST_SHARE_MCPU 10 /* the kernel's least quota, 1 ms in 100 */
#define LEAST_WEIGHT_MCPU 10
#define BISECTIONS 60

/* A pod that uses this much of its share would use more. */
#define HUNGRY 0.9
/* Room to grow for the others. It is lost if they do not, so there is less of it when no budget forces it. */
#define HEADROOM_IN_BUDGET 1.25
#define HEADROOM_WITHOUT_BUDGET 1.1
/* Idle pods that compete get about the same; one that uses less than this of another's wants no more. */
#define COMPETING 0.8

struct division {
	struct adaptive_claim *claims;
	size_t count;
	bool budgeted;
};

static double weight(const struct adaptive_claim *claim)
{
	return (double)MAX(claim->request_mcpu, LEAST_WEIGHT_MCPU);
}

static double used(const struct adaptive_claim *claim)
{
	return (double)MAX(claim->used_mcpu, 0);
}

static double demand(const struct division *division, const struct adaptive_claim *claim)
{
	if (used(claim) >= HUNGRY * (double)claim->share_mcpu)
		return INFINITY;
	return division->budgeted ? used(claim) * HEADROOM_IN_BUDGET + LEAST_SHARE_MCPU
	                          : used(claim) * HEADROOM_WITHOUT_BUDGET;
}

static double granted(const struct division *division, double level)
{
	double sum = 0;

	for (size_t i = 0; i < division->count; i++)
		sum += fmin(demand(division, &division->claims[i]), level * weight(&division->claims[i]));
	return sum;
}

/* The millicores for each millicore requested at which the pool runs out. */
static double fair_level(const struct division *division, double pool_mcpu)
{
	double low = 0, high = pool_mcpu / LEAST_WEIGHT_MCPU;

	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (low + high) / 2;

		if (granted(division, middle) > pool_mcpu)
			high = middle;
		else
			low = middle;
	}
	return low;
}

static int64_t share_of(double mcpu)
{
	return (int64_t)fmin(fmax(mcpu + 1e-6, LEAST_SHARE_MCPU), INT32_MAX);
}

static void share_budget(const struct division *division, double budget_mcpu)
{
	double level = fair_level(division, budget_mcpu);
	double unclaimed_mcpu = budget_mcpu - granted(division, level);
	double weights = 0;

	for (size_t i = 0; i < division->count; i++)
		weights += weight(&division->claims[i]);
	for (size_t i = 0; i < division->count; i++) {
		struct adaptive_claim *claim = &division->claims[i];

		claim->share_mcpu = share_of(fmin(demand(division, claim), level * weight(claim)) +
		                             unclaimed_mcpu * weight(claim) / weights);
	}
}

static bool crowds_out_larger(const struct division *division, const struct adaptive_claim *claim)
{
	for (size_t i = 0; i < division->count; i++) {
		const struct adaptive_claim *other = &division->claims[i];

		if (weight(other) > weight(claim) && used(other) >= COMPETING * used(claim))
			return true;
	}
	return false;
}

/* The largest requests stay unlimited and take up the slack, so the CPUs never idle for a quota. */
static void share_spare(const struct division *division, double idle_mcpu)
{
	double pool_mcpu = idle_mcpu;

	for (size_t i = 0; i < division->count; i++)
		pool_mcpu += used(&division->claims[i]);
	double level = fair_level(division, pool_mcpu);

	for (size_t i = 0; i < division->count; i++) {
		struct adaptive_claim *claim = &division->claims[i];
		double fair_mcpu = level * weight(claim);
		bool bound = fair_mcpu < demand(division, claim) && crowds_out_larger(division, claim);

		claim->share_mcpu = bound ? share_of(fair_mcpu) : NO_LIMIT;
	}
}

void adaptive_share(struct adaptive_claim *claims, size_t count, int64_t budget_mcpu, int64_t idle_mcpu)
{
	struct division division = { claims, count, budget_mcpu != NO_LIMIT };

	if (division.budgeted)
		share_budget(&division, (double)MAX(budget_mcpu, 0));
	else
		share_spare(&division, (double)MAX(idle_mcpu, 0));
}
