/* What the enforcer's files share: its record of each pod, and syncing one. */
#pragma once

#include "agent/enforce/counts.h"
#include "agent/enforce/grants.h"
#include "agent/enforce/isolator.h"
#include "agent/enforce/pids.h"
#include "agent/enforce/request.h"
#include "agent/observe/pod_records.h"
#include "base/timestamp.h"
#include "host/cgroup_watch.h"

#define RETRY_NS (20 * NS_PER_MS)

/* What a pod needs synced is a set of bits, one for each control. */
enum {
	NEED_MEMORY = 1 << CONTROL_MEMORY_LIMIT,
	NEED_QUOTA = 1 << CONTROL_CPU_QUOTA,
	NEED_ALL = (2 << CONTROLS) - 1, /* children, watches and processes too */
};

struct enforced_pod {
	struct pod_record record;
	struct enforcer *enforcer;
	struct pod_state state;
	int64_t share_mcpu;
	bool starved, killed;
	struct grant grant;
	bool granted; /* that is known */
	struct complaint refusal;

	watch_list watches;
	VEC(struct slow_job *) slow_jobs; /* all from one sync, oldest first */
	bool may_defer;                   /* in this sync: none is left from an earlier one */
	unsigned dropped;                 /* the controls whose slow writes had to wait for those */
	unsigned need;
	unsigned sweep_slot;
	int64_t swept_cpu_ns;
	bool synced, announced, unwatched;
	char *problem; /* of the last sync, or NULL */
	struct complaint complaint;
};

struct enforcer {
	const struct context *context;
	struct isolator *isolator;
	struct cgroup_watcher *watcher;
	struct pod_records pods; /* of struct enforced_pod */
	struct event *due, *retry;
	struct control_settings settings;
	struct isolation isolation;
	struct grant_basis basis;
	uint64_t basis_generation; /* of the pods, when it was last updated */
	struct process_groups groups;
	struct pid_gauge pids;
	bool acting;
	unsigned ticks, pods_seen;
	size_t resume_at;
	struct enforcer_counts counts;
	int64_t writes_of[CONTROLS];
};

const struct node_pod *pod_of(const struct enforced_pod *enforced);
/* Has it synced from the event loop, at once. */
void enforced_require(struct enforced_pod *enforced, unsigned need);
void enforced_sync(struct enforced_pod *enforced, unsigned need);
/* Watches its cgroups, and lists them. A sync of everything does that too. */
void enforced_follow(struct enforced_pod *enforced, const struct node_pod *pod);
struct sync_request enforced_request(struct enforced_pod *enforced, const struct node_pod *pod);
void enforced_regrant(struct enforced_pod *enforced);
bool enforced_in_force(const struct enforced_pod *enforced, const struct node_pod *pod);
void enforced_clear(void *record);
