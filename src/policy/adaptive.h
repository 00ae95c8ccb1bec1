/*
 * The `adaptive` policy: a CPU budget for batch work, from how long services wait to run.
 *
 * A quota by itself lengthens the services' tail latency, so there is no budget while the kernel's isolation
 * does its job. Waiting alone does not show whose fault it is, so every cut is also an experiment: if the
 * services wait as much without the batch work, the cut is undone and that much waiting is taken as their
 * own. If they wait less, batch work is let run once more, and the cut stays only if the wait comes back.
 *
 * One controller follows one service; adaptive_group.h has one for each.
 *
 * Waits are in millicores too: one thread that waits a tenth of the time is 100.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/amount.h"

/* Means over the time since the last step. */
struct adaptive_sample {
	int64_t interval_ns;
	bool known; /* false if a reading failed: the budget then stays as it is */
	/* Runnable but not running. Leave out what is known not to be batch work's doing: the "full" line of
	 * cpu.pressure, unlike "some", does not count a cgroup's tasks waiting for each other. */
	int64_t service_wait_mcpu;
	int64_t service_throttled_mcpu; /* the part of that wait that their own quotas explain */
	int64_t service_used_mcpu;      /* this one may be up to a second old */
	int64_t batch_used_mcpu;

	int64_t capacity_mcpu;
	int64_t floor_mcpu;   /* cpuSuppressMinPercent, or 0 */
	int64_t ceiling_mcpu; /* with SMT, what cpuSuppressThresholdPercent leaves; else NO_LIMIT */
};

enum adaptive_action {
	ADAPTIVE_HOLD,
	ADAPTIVE_CUT,     /* services wait while batch work runs */
	ADAPTIVE_RETEST,  /* they wait less since the cut, but that may be chance */
	ADAPTIVE_CONFIRM, /* the wait came back with the batch work, so the cut stays */
	ADAPTIVE_UNDO,    /* they wait regardless */
	ADAPTIVE_RAISE,
	ADAPTIVE_LIFT, /* raised until no budget is left */
};

/* What is known of the service, from the least to the most worrying. */
enum adaptive_finding {
	ADAPTIVE_CALM,
	ADAPTIVE_THROTTLED,
	ADAPTIVE_WAITS_ANYWAY,
	ADAPTIVE_BATCH_TOO_SMALL,
	ADAPTIVE_UNKNOWN,
	ADAPTIVE_SUSPECT,
	ADAPTIVE_HARMED, /* a budget is in force for its sake */
};

struct adaptive_decision {
	int64_t budget_mcpu; /* for all batch work, floor and ceiling applied; or NO_LIMIT */
	int64_t next_ns;     /* when to step again: 100 ms, or less to check a suspicion */
	enum adaptive_action action;
	enum adaptive_finding finding;
	int64_t wait_mcpu;      /* the wait that was judged */
	int64_t own_wait_mcpu;  /* how much the services are known to wait without batch work */
	int64_t tolerated_mcpu; /* a wait above this counts against batch work */
};

/* Sums of value * milliseconds. */
struct adaptive_window {
	int64_t ms, wait, batch;
};

/* All zeros is the start, with no budget. The fields are the controller's own. */
struct adaptive {
	int64_t now_ms;
	int64_t budget_mcpu; /* 0: none */
	int suspicion;
	struct adaptive_window window; /* since the budget was last judged */

	bool on_trial, reviewing, retesting;
	int64_t cut_budget_mcpu, cut_wait_mcpu, cut_batch_mcpu; /* under the cut that is being retested */
	int64_t changed_at_ms;
	int64_t before_budget_mcpu, before_wait_mcpu, before_batch_mcpu;

	int64_t own_wait_mcpu, proven_wait_mcpu, proven_at_ms;
	int64_t blame_per_mille; /* wait for each millicore of batch work, by the last confirmed cut */
	int64_t guard_mcpu, guard_ms, guarded_at_ms; /* just under the level that last did harm */
};

struct adaptive_decision adaptive_step(struct adaptive *state, const struct adaptive_sample *sample);

/* A few words on why, for logs and `status`. */
const char *adaptive_reason(enum adaptive_action action);
const char *adaptive_finding_text(enum adaptive_finding finding);
/* How much waiting batch work may add to a service that uses this much CPU. */
int64_t adaptive_allowed_mcpu(int64_t used_mcpu);

static inline bool adaptive_is_acting(const struct adaptive *state)
{
	return state->budget_mcpu || state->on_trial;
}

/* One batch pod. */
struct adaptive_claim {
	int64_t request_mcpu; /* batch-cpu; 0 if it has none */
	int64_t used_mcpu;    /* over the last second or so */
	int64_t share_mcpu;   /* in: the last result, NO_LIMIT at first; out: the new one */
};

/*
 * Divides the budget by request; what one pod does not use goes to the others. The pod's quota is the lesser
 * of its share and its own limit. Call it when the budget changes and after each sample of the pods.
 *
 * With an unlimited budget, a share is set only for a pod that crowds out one with a larger request, since
 * the kernel weighs all idle pods the same. idle_mcpu is the node's unused CPU over the same second.
 */
void adaptive_share(struct adaptive_claim *claims, size_t count, int64_t budget_mcpu, int64_t idle_mcpu);
