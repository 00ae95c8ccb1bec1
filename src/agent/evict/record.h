/* What each eviction leaves behind: a line in the journal, an Event on the pod, and metrics. */
#pragma once

#include "base/buf.h"
#include "model/pod.h"
#include "policy/victims.h"

struct context;

/* An enum evict_rule, or one of these. */
enum evict_cause {
	CAUSE_OVER_LIMIT = EVICT_RULES, /* it passed its batch-memory limit before that was set */
	CAUSE_EMERGENCY,                /* gleaner.memoryKillPercent */
	EVICT_CAUSES,
};

const char *evict_cause_name(int cause);

enum evict_result {
	RESULT_EVICTED,
	RESULT_REFUSED, /* the API server said no for this pod */
	RESULT_FAILED,  /* no answer, or the kill failed */
	RESULT_KILLED,
	RESULT_DRY_RUN,
	EVICT_RESULTS,
};

#define EVICT_WHY_SIZE 280
#define EVICT_NAMED_PODS 32
#define EVICT_KEPT_VICTIMS 128

struct evict_victim {
	char uid[POD_UID_SIZE];
	bool killed; /* and not evicted */
};

/* All zeros is empty. */
struct evict_record {
	int64_t counts[EVICT_CAUSES][EVICT_RESULTS];
	/* The latest victims, for the one series that names pods. */
	struct named_victim {
		char *namespace, *name;
		int64_t count, at_ns;
	} named[EVICT_NAMED_PODS];
	/* A ring of the latest pods that really went. */
	struct evict_victim victims[EVICT_KEPT_VICTIMS];
	int64_t victim_count;
};

struct evict_outcome {
	int cause;
	enum evict_result result;
	const char *why;     /* the numbers behind the decision */
	const char *problem; /* if it was refused or failed */
};

/* Reads only the pod's namespace, name and UID. One with no namespace is known by its cgroup alone. */
void evict_record_add(struct evict_record *record, const struct context *context, const struct pod *pod,
                      const struct evict_outcome *outcome);
void evict_record_metrics(const struct evict_record *record, const char *node_name, struct buf *out);
void evict_record_clear(struct evict_record *record);
