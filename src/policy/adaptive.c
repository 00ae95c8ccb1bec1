#include "policy/adaptive.h"

#include "base/mem.h"
#include "base/timestamp.h"

enum {
	STEP_MS = 100,
	RECHECK_MS = 50,
	TRIAL_MS = 190, /* two steps, even if the timer is early */
	RAISE_MS = 490,
	REVIEW_MS = 15 * 1000,
	RAISE_PCT = 10, /* of capacity */

	/* Batch work may add this much waiting: a part of the services' CPU time, and of their own
	 * waiting. */
	ALLOWED_PCT_OF_USE = 20,
	ALLOWED_PCT_OF_OWN = 50,
	/* A small service may wait as long as it runs, within these bounds. */
	ALLOWED_LEAST_MCPU = 30,
	ALLOWED_SMALL_MCPU = 100, /* a daemon that runs for one slice in a step makes 40 */

	/* Two bad steps running make a cut, as does every other step for long; one stall does not. A wait
	 * that is too long only for a small service counts half, as a daemon can cause one. */
	SUSPICION_RISE = 2,
	SUSPICION_ENOUGH = 4,

	LEAST_BUDGET_MCPU = 20, /* a starved thread may hold a kernel lock, so batch work never stops */
	DEEPEST_CUT = 8,        /* one cut leaves at least an eighth */
	MAX_WAITERS = 10,       /* a running batch thread is not blamed for more waiting threads than this */

	OWN_WAIT_FADE_MS = 20 * 1000,
	PROOF_LIFE_MS = 300 * 1000,
	GUARD_PCT = 80,
	GUARD_MIN_MS = 1000,
	GUARD_MAX_MS = 64 * 1000,
	GUARD_MEMORY_MS = 20 * 1000,

	/* These keep the products below in range whatever the counters did. */
	MAX_INTERVAL_MS = 10 * 1000,
	MAX_MCPU = 1000 * 1000 * 1000,
};

/* A sample, made safe for arithmetic. */
struct step {
	int64_t ms, wait_mcpu, batch_mcpu, service_mcpu, capacity_mcpu, floor_mcpu;
};

static struct step step_of(const struct adaptive_sample *sample)
{
	return (struct step){
		.ms = CLAMP(sample->interval_ns / NS_PER_MS, 1, MAX_INTERVAL_MS),
		.wait_mcpu = MAX(0, CLAMP(sample->service_wait_mcpu, 0, MAX_MCPU) -
		                            CLAMP(sample->service_throttled_mcpu, 0, MAX_MCPU)),
		.batch_mcpu = CLAMP(sample->batch_used_mcpu, 0, MAX_MCPU),
		.service_mcpu = CLAMP(sample->service_used_mcpu, 0, MAX_MCPU),
		.capacity_mcpu = CLAMP(sample->capacity_mcpu, 1, MAX_MCPU),
		.floor_mcpu = CLAMP(sample->floor_mcpu, LEAST_BUDGET_MCPU, MAX_MCPU),
	};
}

int64_t adaptive_allowed_mcpu(int64_t used_mcpu)
{
	return MAX(CLAMP(used_mcpu, ALLOWED_LEAST_MCPU, ALLOWED_SMALL_MCPU),
	           MIN(used_mcpu, MAX_MCPU) * ALLOWED_PCT_OF_USE / 100);
}

static int64_t allowed_mcpu(const struct adaptive *state, const struct step *step)
{
	return adaptive_allowed_mcpu(step->service_mcpu) + state->own_wait_mcpu * ALLOWED_PCT_OF_OWN / 100;
}

/* The batch usage at which its added wait would be three quarters of what is allowed. Under a quota, batch
 * work runs flat out for a part of each period, so the wait that it adds is in proportion to its usage. */
static int64_t safe_batch_mcpu(int64_t batch_mcpu, int64_t added_mcpu, int64_t allowed)
{
	return batch_mcpu * (allowed * 3 / 4) / MAX(added_mcpu, 1);
}

static void prove_own_wait(struct adaptive *state, int64_t wait_mcpu)
{
	state->own_wait_mcpu = state->proven_wait_mcpu = wait_mcpu;
	state->proven_at_ms = state->now_ms;
}

/* The services' own wait fades unless it keeps coming back, and never passes what was proven. */
static void follow_own_wait(struct adaptive *state, const struct step *step)
{
	int64_t fade_mcpu = (state->own_wait_mcpu * step->ms + OWN_WAIT_FADE_MS - 1) / OWN_WAIT_FADE_MS;

	state->own_wait_mcpu -= fade_mcpu;
	if (state->now_ms - state->proven_at_ms < PROOF_LIFE_MS && state->suspicion == 0)
		state->own_wait_mcpu = CLAMP(step->wait_mcpu, state->own_wait_mcpu, state->proven_wait_mcpu);
}

static void start_trial(struct adaptive *state, const struct step *step, int64_t budget_mcpu,
                        int64_t wait_mcpu, int64_t batch_mcpu)
{
	state->before_budget_mcpu = state->budget_mcpu;
	state->before_wait_mcpu = wait_mcpu;
	state->before_batch_mcpu = batch_mcpu;
	state->budget_mcpu = MAX(budget_mcpu, step->floor_mcpu);
	state->on_trial = true;
	state->suspicion = 0;
	state->changed_at_ms = state->now_ms;
}

static enum adaptive_action cut(struct adaptive *state, const struct step *step)
{
	int64_t safe_mcpu = safe_batch_mcpu(step->batch_mcpu, step->wait_mcpu - state->own_wait_mcpu,
	                                    allowed_mcpu(state, step));
	/* By half at least, or the trial could not tell the difference from noise. */
	int64_t budget_mcpu = CLAMP(safe_mcpu, step->batch_mcpu / DEEPEST_CUT, step->batch_mcpu / 2);

	if (state->budget_mcpu)
		budget_mcpu = MIN(budget_mcpu, state->budget_mcpu / 2);
	start_trial(state, step, budget_mcpu, step->wait_mcpu, step->batch_mcpu);
	state->reviewing = false;
	return ADAPTIVE_CUT;
}

/* Harm may begin suddenly at some level. Each time that passing it does harm again, the next
 * try comes later. */
static void guard_level(struct adaptive *state)
{
	bool passed_guard = state->before_batch_mcpu > state->guard_mcpu &&
	                    state->now_ms - state->guarded_at_ms < state->guard_ms + GUARD_MEMORY_MS;

	state->guard_ms =
		passed_guard ? CLAMP(state->guard_ms * 2, GUARD_MIN_MS, GUARD_MAX_MS) : GUARD_MIN_MS;
	state->guard_mcpu = state->before_batch_mcpu * GUARD_PCT / 100;
	state->guarded_at_ms = state->now_ms;
}

/* Draws a line through the wait before and after the cut, to find how much of it batch work adds. */
static int64_t added_wait_mcpu(const struct adaptive *state, int64_t wait_mcpu, int64_t batch_mcpu)
{
	int64_t relief_mcpu = MAX(0, state->before_wait_mcpu - wait_mcpu);
	int64_t taken_mcpu = state->before_batch_mcpu - batch_mcpu;

	return taken_mcpu > 0 ? relief_mcpu * state->before_batch_mcpu / taken_mcpu : 0;
}

static bool is_harm(const struct adaptive *state, const struct step *step, int64_t added_mcpu)
{
	return added_mcpu > allowed_mcpu(state, step) * 3 / 4;
}

static enum adaptive_action undo(struct adaptive *state, int64_t own_wait_mcpu)
{
	prove_own_wait(state, own_wait_mcpu);
	state->budget_mcpu = state->before_budget_mcpu;
	state->on_trial = state->retesting = false;
	return ADAPTIVE_UNDO;
}

/* A cut follows an unusually long wait, so the next one is likely to be shorter whatever we do. */
static enum adaptive_action judge_trial(struct adaptive *state, const struct step *step, int64_t wait_mcpu,
                                        int64_t batch_mcpu)
{
	int64_t added_mcpu = added_wait_mcpu(state, wait_mcpu, batch_mcpu);

	if (state->reviewing) {
		if (added_mcpu * 2 < state->before_wait_mcpu - state->own_wait_mcpu)
			prove_own_wait(state, wait_mcpu);
		state->budget_mcpu = state->before_budget_mcpu;
		state->on_trial = false;
		return ADAPTIVE_HOLD;
	}
	prove_own_wait(state, CLAMP(state->before_wait_mcpu - added_mcpu, 0, wait_mcpu));
	if (!is_harm(state, step, added_mcpu))
		return undo(state, wait_mcpu);
	state->retesting = true;
	state->cut_budget_mcpu = state->budget_mcpu;
	state->cut_wait_mcpu = wait_mcpu;
	state->cut_batch_mcpu = batch_mcpu;
	state->budget_mcpu = state->before_budget_mcpu;
	return ADAPTIVE_RETEST;
}

/* In every step of a retest: one stall must not pass for it. */
static bool wait_is_back(const struct adaptive *state, const struct step *step)
{
	return (step->wait_mcpu - state->cut_wait_mcpu) * 4 > allowed_mcpu(state, step);
}

static enum adaptive_action judge_retest(struct adaptive *state, const struct step *step, int64_t wait_mcpu,
                                         int64_t batch_mcpu)
{
	state->before_wait_mcpu = wait_mcpu;
	state->before_batch_mcpu = batch_mcpu;
	int64_t added_mcpu = added_wait_mcpu(state, state->cut_wait_mcpu, state->cut_batch_mcpu);

	prove_own_wait(state, CLAMP(wait_mcpu - added_mcpu, 0, state->cut_wait_mcpu));
	if (!is_harm(state, step, added_mcpu))
		return undo(state, state->cut_wait_mcpu);
	state->budget_mcpu = state->cut_budget_mcpu;
	state->on_trial = state->retesting = false;
	state->blame_per_mille = MIN(added_mcpu, MAX_MCPU) * 1000 / MAX(batch_mcpu, 1);
	guard_level(state);
	return ADAPTIVE_CONFIRM;
}

/* Between half of the allowed wait and all of it the budget rests, which is what keeps it from hunting. */
static enum adaptive_action give_back(struct adaptive *state, const struct step *step, int64_t wait_mcpu)
{
	/* A wait that so little batch work cannot explain must not keep it down. */
	int64_t blame_mcpu = mul_saturating(state->budget_mcpu, state->blame_per_mille) / 1000;
	int64_t added_mcpu = MIN(wait_mcpu - state->own_wait_mcpu, blame_mcpu);
	int64_t allowed = allowed_mcpu(state, step);
	int64_t budget_mcpu = state->budget_mcpu + MAX(1, step->capacity_mcpu * RAISE_PCT / 100);

	if (added_mcpu * 2 > allowed)
		return ADAPTIVE_HOLD;
	budget_mcpu = MIN(budget_mcpu, safe_batch_mcpu(state->budget_mcpu, added_mcpu, allowed));
	if (state->now_ms - state->guarded_at_ms < state->guard_ms)
		budget_mcpu = MIN(budget_mcpu, state->guard_mcpu);
	if (budget_mcpu <= state->budget_mcpu)
		return ADAPTIVE_HOLD;
	state->changed_at_ms = state->now_ms;
	state->budget_mcpu = budget_mcpu < step->capacity_mcpu ? budget_mcpu : 0;
	return state->budget_mcpu ? ADAPTIVE_RAISE : ADAPTIVE_LIFT;
}

/* The wait that holds a budget at rest may have become the services' own. A short dip shows whether. */
static void review(struct adaptive *state, const struct step *step, int64_t wait_mcpu, int64_t batch_mcpu)
{
	if (!state->budget_mcpu || state->on_trial || state->now_ms - state->changed_at_ms < REVIEW_MS ||
	    batch_mcpu * 2 < step->floor_mcpu * 3 ||
	    (wait_mcpu - state->own_wait_mcpu) * 2 <= allowed_mcpu(state, step))
		return;
	start_trial(state, step, MIN(batch_mcpu, state->budget_mcpu) / 2, wait_mcpu, batch_mcpu);
	state->reviewing = true;
}

/* Whether there is batch work left to cut, and enough of it to explain the wait. */
static bool batch_is_suspect(const struct adaptive *state, const struct step *step)
{
	return step->batch_mcpu > step->floor_mcpu && step->batch_mcpu * MAX_WAITERS > step->wait_mcpu &&
	       (!state->budget_mcpu || state->budget_mcpu > step->floor_mcpu);
}

static enum adaptive_action watch(struct adaptive *state, const struct step *step)
{
	bool too_long = step->wait_mcpu > state->own_wait_mcpu + allowed_mcpu(state, step);

	if (too_long && batch_is_suspect(state, step)) {
		state->suspicion +=
			step->wait_mcpu - state->own_wait_mcpu > ALLOWED_SMALL_MCPU ? SUSPICION_RISE : 1;
		return state->suspicion >= SUSPICION_ENOUGH ? cut(state, step) : ADAPTIVE_HOLD;
	}
	state->suspicion = MAX(0, state->suspicion - 1);
	if (too_long && step->batch_mcpu <= LEAST_BUDGET_MCPU)
		prove_own_wait(state, step->wait_mcpu);
	follow_own_wait(state, step);
	return ADAPTIVE_HOLD;
}

static void decide(struct adaptive *state, const struct step *step, struct adaptive_decision *decision)
{
	struct adaptive_window *window = &state->window;

	state->now_ms += step->ms;
	window->ms += step->ms;
	window->wait += step->wait_mcpu * step->ms;
	window->batch += step->batch_mcpu * step->ms;
	decision->wait_mcpu = step->wait_mcpu;
	if (!state->on_trial)
		decision->action = watch(state, step);
	else if (state->retesting && !wait_is_back(state, step))
		decision->action = undo(state, state->cut_wait_mcpu);
	if (decision->action == ADAPTIVE_HOLD) {
		if (window->ms < (state->on_trial ? TRIAL_MS : RAISE_MS))
			return;
		decision->wait_mcpu = window->wait / window->ms;
		if (state->retesting)
			decision->action =
				judge_retest(state, step, decision->wait_mcpu, window->batch / window->ms);
		else if (state->on_trial)
			decision->action =
				judge_trial(state, step, decision->wait_mcpu, window->batch / window->ms);
		else if (state->budget_mcpu)
			decision->action = give_back(state, step, decision->wait_mcpu);
		review(state, step, decision->wait_mcpu, window->batch / window->ms);
	}
	*window = (struct adaptive_window){ 0 };
}

static enum adaptive_finding find(const struct adaptive *state, const struct adaptive_sample *sample,
                                  const struct step *step)
{
	int64_t allowed = adaptive_allowed_mcpu(step->service_mcpu);

	if (state->budget_mcpu)
		return ADAPTIVE_HARMED;
	if (!sample->known)
		return ADAPTIVE_UNKNOWN;
	if (state->on_trial)
		return ADAPTIVE_SUSPECT;
	if (step->wait_mcpu <= allowed)
		return sample->service_wait_mcpu > allowed ? ADAPTIVE_THROTTLED : ADAPTIVE_CALM;
	if (step->wait_mcpu <= state->own_wait_mcpu + allowed_mcpu(state, step))
		return ADAPTIVE_WAITS_ANYWAY;
	return batch_is_suspect(state, step) ? ADAPTIVE_SUSPECT : ADAPTIVE_BATCH_TOO_SMALL;
}

struct adaptive_decision adaptive_step(struct adaptive *state, const struct adaptive_sample *sample)
{
	struct step step = step_of(sample);
	struct adaptive_decision decision = { .action = ADAPTIVE_HOLD };

	if (sample->known)
		decide(state, &step, &decision);
	int64_t budget_mcpu = state->budget_mcpu ? state->budget_mcpu : NO_LIMIT;
	/* Under a budget, less than a whole quota period would misjudge how much batch work runs. */
	bool recheck = sample->known && state->suspicion >= SUSPICION_RISE && !state->budget_mcpu;

	decision.budget_mcpu = MAX(step.floor_mcpu, MIN(budget_mcpu, sample->ceiling_mcpu));
	decision.next_ns = (recheck ? RECHECK_MS : STEP_MS) * NS_PER_MS;
	decision.finding = find(state, sample, &step);
	decision.own_wait_mcpu = state->own_wait_mcpu;
	decision.tolerated_mcpu = state->own_wait_mcpu + allowed_mcpu(state, &step);
	return decision;
}

const char *adaptive_reason(enum adaptive_action action)
{
	static const char *const reasons[] = {
		[ADAPTIVE_HOLD] = "no reason to change",
		[ADAPTIVE_CUT] = "services wait while batch work runs",
		[ADAPTIVE_RETEST] = "checking that services wait again without the cut",
		[ADAPTIVE_CONFIRM] = "services wait less since the cut",
		[ADAPTIVE_UNDO] = "services wait as long without the batch work",
		[ADAPTIVE_RAISE] = "services wait little",
		[ADAPTIVE_LIFT] = "services no longer wait for batch work",
	};

	return reasons[action];
}

const char *adaptive_finding_text(enum adaptive_finding finding)
{
	static const char *const texts[] = {
		[ADAPTIVE_CALM] = "no service waits longer than is tolerated",
		[ADAPTIVE_THROTTLED] = "a service waits, but for its own CPU limit",
		[ADAPTIVE_WAITS_ANYWAY] = "a service waits, but as long without the batch work",
		[ADAPTIVE_BATCH_TOO_SMALL] =
			"a service waits, but batch work uses too little to be the cause",
		[ADAPTIVE_UNKNOWN] = "how long a service waits cannot be read",
		[ADAPTIVE_SUSPECT] = "a service waits, and batch work is being checked as the cause",
		[ADAPTIVE_HARMED] = "a service waits while batch work runs",
	};

	return texts[finding];
}
