#include "agent/evict/record.h"

#include "agent/context.h"
#include "base/clock.h"
#include "base/prom.h"

/* Long enough for any scrape to see it. */
#define NAMED_FOR_NS (600 * NS_PER_S)

static const struct {
	const char *label, *verb;
	const char *event; /* Koordinator's reasons where it has one */
} results[EVICT_RESULTS] = {
	[RESULT_EVICTED] = { "evicted", "evicted", "evictPodSuccess" },
	[RESULT_REFUSED] = { "refused", "was refused the eviction of", "evictPodFail" },
	[RESULT_FAILED] = { "failed", "failed to remove", NULL },
	[RESULT_KILLED] = { "killed", "killed", "killPod" },
	[RESULT_DRY_RUN] = { "dry_run", "would remove", NULL },
};

const char *evict_cause_name(int cause)
{
	if (cause < EVICT_RULES)
		return evict_rule_name((enum evict_rule)cause);
	return cause == CAUSE_OVER_LIMIT ? "BatchMemoryLimit" : "MemoryKill";
}

static void name_victim(struct evict_record *record, const struct pod *pod)
{
	struct named_victim *slot = record->named;

	for (struct named_victim *each = slot; each < record->named + EVICT_NAMED_PODS; each++) {
		if (each->name && !strcmp(each->name, pod->name) &&
		    !strcmp(each->namespace, pod->namespace)) {
			each->count++;
			each->at_ns = clock_mono_ns();
			return;
		}
		if (each->at_ns < slot->at_ns)
			slot = each;
	}
	free(slot->namespace);
	free(slot->name);
	*slot = (struct named_victim){ xstrdup(pod->namespace), xstrdup(pod->name), 1, clock_mono_ns() };
}

void evict_record_add(struct evict_record *record, const struct context *context, const struct pod *pod,
                      const struct evict_outcome *outcome)
{
	AUTO_FREE char *message = xasprintf("%s %s %s/%s: %s", evict_cause_name(outcome->cause),
	                                    results[outcome->result].verb, pod->namespace ?: "(deleted)",
	                                    pod->name, outcome->problem ? outcome->problem : outcome->why);
	AUTO_FREE char *whole =
		outcome->problem ? xasprintf("%s (%s)", message, outcome->why) : xstrdup(message);

	record->counts[outcome->cause][outcome->result]++;
	if (outcome->result == RESULT_EVICTED)
		name_victim(record, pod);
	if (outcome->result == RESULT_EVICTED || outcome->result == RESULT_KILLED) {
		struct evict_victim *victim = &record->victims[record->victim_count++ % EVICT_KEPT_VICTIMS];

		memcpy(victim->uid, pod->uid, sizeof(victim->uid));
		victim->killed = outcome->result == RESULT_KILLED;
	}
	journal_add(context->journal, outcome->result == RESULT_DRY_RUN ? LEVEL_INFO : LEVEL_WARN, "evict",
	            "%s", whole);
	journal_name_pod(context->journal, pod->namespace, pod->name);
	if (results[outcome->result].event && pod->namespace)
		events_post(context->events, pod,
		            &(struct pod_event){ results[outcome->result].event, "koordlet-qosManager", true,
		                                 whole });
}

void evict_record_metrics(const struct evict_record *record, const char *node_name, struct buf *out)
{
	int64_t evicted = 0, now_ns = clock_mono_ns();

	prom_family(out, "gleaner_evictions_total", PROM_COUNTER,
	            "Attempts to remove a pod, by rule and result.");
	for (int cause = 0; cause < EVICT_CAUSES; cause++) {
		evicted += record->counts[cause][RESULT_EVICTED];
		for (int result = 0; result < EVICT_RESULTS; result++) {
			/* A counter that starts at 1 hides its first step from rate(). */
			bool usual = result == (cause == CAUSE_EMERGENCY ? RESULT_KILLED : RESULT_EVICTED);

			if (usual || record->counts[cause][result])
				prom_int(out, "gleaner_evictions_total",
				         PROM_LABELS("node", node_name, "rule", evict_cause_name(cause),
				                     "result", results[result].label),
				         record->counts[cause][result]);
		}
	}
	prom_family(out, "koordlet_pod_eviction", PROM_COUNTER, "Pods evicted.");
	prom_int(out, "koordlet_pod_eviction", PROM_LABELS("node", node_name, "reason", "evicted"), evicted);
	prom_family(out, "koordlet_pod_eviction_detail", PROM_COUNTER, "The pods evicted most recently.");
	for (const struct named_victim *each = record->named; each < record->named + EVICT_NAMED_PODS; each++)
		if (each->name && now_ns - each->at_ns < NAMED_FOR_NS)
			prom_int(out, "koordlet_pod_eviction_detail",
			         PROM_LABELS("node", node_name, "pod_namespace", each->namespace, "pod_name",
			                     each->name, "reason", "evicted"),
			         each->count);
}

void evict_record_clear(struct evict_record *record)
{
	for (size_t i = 0; i < EVICT_NAMED_PODS; i++) {
		free(record->named[i].namespace);
		free(record->named[i].name);
	}
	*record = (struct evict_record){ 0 };
}
