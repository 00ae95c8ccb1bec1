#include "policy/burst.h"

#include "policy/arith.h"

enum {
	RAISE_PCT = 120,
	LOWER_PCT = 80,
	NEAR_PCT = 90,    /* of the threshold */
	RESTING_PCT = 60, /* below this part of its limit, a container earns its allowance back */
};

enum pool_load pool_load_of(int64_t used_mcpu, int64_t capacity_mcpu, int64_t threshold_pct)
{
	int64_t threshold_mcpu = amount_pct(capacity_mcpu, threshold_pct);

	if (used_mcpu == UNSET)
		return POOL_UNKNOWN;
	if (used_mcpu >= threshold_mcpu)
		return POOL_OVERLOADED;
	return used_mcpu >= amount_pct(threshold_mcpu, NEAR_PCT) ? POOL_NEAR_THRESHOLD : POOL_IDLE;
}

/* The allowance is period_s at the highest quota. A container starts with a quarter of it. */
static bool has_allowance(struct burst *burst, const struct burst_settings *settings,
                          const struct burst_input *input)
{
	if (settings->period_s < 0)
		return true;
	int64_t whole = settings->period_s * MAX(settings->quota_pct - 100, 0), start = whole / 4;
	int64_t used_pct =
		input->used_mcpu == UNSET ? 100 : mul_saturating(input->used_mcpu, 100) / input->limit_mcpu;

	if (used_pct >= 100 || used_pct < RESTING_PCT)
		burst->spent =
			CLAMP(add_saturating(burst->spent, used_pct - 100), start - whole, start + whole);
	return burst->spent < start;
}

void burst_step(struct burst *burst, const struct burst_settings *settings, const struct burst_input *input)
{
	int64_t limit_mcpu = input->limit_mcpu, quota_mcpu = add_saturating(limit_mcpu, burst->raised_mcpu);

	if (!has_allowance(burst, settings, input) || input->load == POOL_OVERLOADED)
		quota_mcpu = amount_pct(quota_mcpu, LOWER_PCT);
	else if (input->throttled && input->load == POOL_IDLE)
		quota_mcpu = MAX(amount_pct(quota_mcpu, RAISE_PCT), add_saturating(quota_mcpu, 1));
	burst->raised_mcpu =
		MAX(MIN(quota_mcpu, amount_pct(limit_mcpu, settings->quota_pct)) - limit_mcpu, 0);
}

struct burst_settings burst_within(struct burst_settings wish, const struct burst_settings *node)
{
	bool too_long = node->period_s >= 0 && (wish.period_s < 0 || wish.period_s > node->period_s);

	return (struct burst_settings){ wish.policy, MIN(wish.burst_pct, node->burst_pct),
		                        MIN(wish.quota_pct, node->quota_pct),
		                        too_long ? node->period_s : wish.period_s, node->share_pool_pct };
}
