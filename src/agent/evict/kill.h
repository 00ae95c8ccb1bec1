/* The memory emergency: with gleaner.memoryKillPercent set, killing batch pods without the API server. */
#pragma once

#include "agent/enforce/enforcer.h"
#include "agent/evict/lag.h"
#include "agent/evict/record.h"
#include "agent/observe/observer.h"
#include "host/threads.h"

/* Set the first five members and zero the rest. */
struct killer {
	const struct context *context;
	struct observer *observer;
	struct enforcer *enforcer;
	struct evict_record *record;
	struct exit_lag *lag;

	int64_t next_kill_ns;
	VEC(struct killed_pod {
		char uid[POD_UID_SIZE];
		pid_list processes;
	})
	exiting;
};

/* The usage from which pods in a scope are killed, or UNSET if that is off. */
int64_t kill_line_bytes(const struct config *config, const struct memory_scope *scope);

/* If a scope is past that line, kills its largest batch pod that still has a process. It paces itself. */
void killer_look(struct killer *killer, int64_t now_ns);

/* Throttles a killed pod again once its processes have gone. Returns whether some are still exiting. */
bool killer_follow_exits(struct killer *killer);

void killer_clear(struct killer *killer);
