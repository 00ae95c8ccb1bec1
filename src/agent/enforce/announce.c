#include "agent/enforce/announce.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/quantity.h"

void announce_limited(const struct context *context, const struct node_pod *pod,
                      const struct batch_settings *settings, struct isolation isolation, bool first_time)
{
	const int64_t *limit = pod->spec->demand.batch_limit;
	char memory[QUANTITY_TEXT_SIZE] = "unlimited";
	char cpu[QUANTITY_TEXT_SIZE] = "unlimited";
	char label[POD_LABEL_SIZE];

	if (settings->batch_limits && limit[AMOUNT_CPU] != NO_LIMIT)
		snprintf(cpu, sizeof(cpu), "%" PRId64 "m", limit[AMOUNT_CPU]);
	if (settings->batch_limits && limit[AMOUNT_MEMORY] != NO_LIMIT)
		bytes_format(limit[AMOUNT_MEMORY], memory);
	else if (settings->cap_pct && pod->spec->demand.limit[AMOUNT_MEMORY] == NO_LIMIT)
		snprintf(memory, sizeof(memory), "capped at a node %" PRId64 "%% full", settings->cap_pct);
	isolation.cpu_idle &= pod->qos == QOS_BEST_EFFORT && !pod->outside.len;

	AUTO_FREE char *terms =
		xasprintf("as batch work: CPU %s, memory %s, isolation %s", cpu, memory, isolation_name(isolation));
	AUTO_FREE char *message = xasprintf("Held %s", terms);
	journal_add(context->journal, LEVEL_INFO, "limits", "%s %s %s",
	            writer_says(context->writer, "holding", "would hold"), pod_label(pod, label), terms);
	if (first_time)
		events_post(context->events, pod->spec, &(struct pod_event){ "BatchLimitsSet", .message = message });
}

void announce_failure(const struct context *context, const struct node_pod *pod, const char *why)
{
	AUTO_FREE char *message = xasprintf("Not held as batch work: %s", why);
	char label[POD_LABEL_SIZE];

	journal_add(context->journal, LEVEL_WARN, "limits", "cannot hold %s, and will keep trying: %s",
	            pod_label(pod, label), why);
	events_post(context->events, pod->spec,
	            &(struct pod_event){ "BatchLimitsFailed", .warning = true, .message = message });
}
