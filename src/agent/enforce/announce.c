#include "agent/enforce/announce.h"

#include <inttypes.h>

#include "base/buf.h"

enum {
	TERMS_MAX_BYTES = 512
};

/* What holds a cgroup: our limit, or the kubelet's where that is lower. */
static int64_t lower_limit(const struct control_settings *settings, const struct demand *demand,
                           enum amount amount)
{
	return MIN(settings->batch_limits ? demand->batch_limit[amount] : NO_LIMIT, demand->limit[amount]);
}

/* The most that the pod can use: its own cgroup's limit, or what its containers' limits add up to. */
static int64_t limit_in_force(const struct control_settings *settings, const struct pod *pod,
                              enum amount amount)
{
	int64_t together = 0, most = 0;

	VEC_EACH (container, &pod->containers) {
		int64_t with_earlier =
			add_saturating(together, lower_limit(settings, &container->demand, amount));

		/* An init container runs beside the sidecars before it, and ends before the rest start. */
		most = MAX(most, with_earlier);
		if (!container->init)
			together = with_earlier;
	}
	return MIN(lower_limit(settings, &pod->demand, amount), most ?: NO_LIMIT);
}

static void add_limit(struct buf *terms, const struct control_settings *settings, const struct pod *pod,
                      enum amount amount)
{
	int64_t limit = limit_in_force(settings, pod, amount);

	if (limit == NO_LIMIT && amount == AMOUNT_MEMORY && settings->cap_pct)
		buf_printf(terms, "capped at a node %" PRId64 "%% full", settings->cap_pct);
	else
		buf_puts(terms, AMOUNT_TEXT(amount, limit));
	if (limit < (settings->batch_limits ? pod->demand.batch_limit[amount] : NO_LIMIT))
		buf_printf(terms, " (by limits.%s)", native_resource_names[amount]);
}

void announce_limited(const struct context *context, const struct node_pod *pod,
                      const struct control_settings *settings, struct isolation isolation, bool first_time)
{
	AUTO_BUF struct buf text = BUF(TERMS_MAX_BYTES);
	char label[POD_LABEL_SIZE];

	isolation.cpu_idle &= pod->qos == QOS_BEST_EFFORT && !pod->outside.len;
	buf_puts(&text, "as batch work: CPU ");
	add_limit(&text, settings, pod->spec, AMOUNT_CPU);
	buf_puts(&text, ", memory ");
	add_limit(&text, settings, pod->spec, AMOUNT_MEMORY);
	buf_printf(&text, ", isolation %s", isolation_name(isolation));
	if (pod->qos != QOS_BEST_EFFORT)
		buf_printf(
			&text,
			". It is %s, and so yields less to services, because it also asks for cpu or memory; "
			"a LimitRange may have added that",
			pod->qos == QOS_BURSTABLE ? "Burstable" : "Guaranteed");

	const char *terms = buf_cstr(&text);
	AUTO_FREE char *message = xasprintf("Held %s", terms);
	journal_add(context->journal, LEVEL_INFO, "limits", "%s %s %s",
	            writer_says(context->writer, "holding", "would hold"), pod_label(pod, label), terms);
	if (first_time)
		events_post(context->events, pod->spec,
		            &(struct pod_event){ "BatchLimitsSet", .message = message });
}

void announce_failure(const struct context *context, const struct node_pod *pod, const char *why)
{
	AUTO_FREE char *message = xasprintf(
		"%s: %s", pod->batch ? "Not held as batch work" : "Not given its QoS settings", why);
	char label[POD_LABEL_SIZE];

	journal_add(context->journal, LEVEL_WARN, "limits", "cannot %s %s, and will keep trying: %s",
	            pod->batch ? "hold" : "apply the QoS settings of", pod_label(pod, label), why);
	events_post(context->events, pod->spec,
	            &(struct pod_event){ pod->batch ? "BatchLimitsFailed" : "QoSFailed", .warning = true,
	                                 .message = message });
}

void announce_refusal(const struct context *context, const struct node_pod *pod, const char *text)
{
	char label[POD_LABEL_SIZE];

	journal_add(context->journal, LEVEL_WARN, "limits", "%s: %s", pod_label(pod, label), text);
	events_post(context->events, pod->spec,
	            &(struct pod_event){ "AnnotationRefused", .warning = true, .message = text,
	                                 .once_for = text });
}
