/*
 * Which of a node's agents keeps the accounts, so that nothing is counted twice: the one that acts, or else
 * the first dry run. They agree through advisory locks on two cgroup directories, which change nothing.
 */
#pragma once

#include "agent/context.h"

struct ledger_turn {
	int acting;   /* the Burstable cgroup: an agent that acts holds a shared lock on it */
	int watching; /* the BestEffort cgroup: dry runs compete for its lock */
	uint64_t kubepods_generation;
};

#define LEDGER_TURN ((struct ledger_turn){ -1, -1, 0 })

bool ledger_turn_is_ours(struct ledger_turn *turn, const struct context *context);
void ledger_turn_close(struct ledger_turn *turn);
