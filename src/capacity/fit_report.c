#include "capacity/fit_report.h"

#include <inttypes.h>

#include "base/buf.h"
#include "base/json_text.h"
#include "base/mem.h"

enum {
	EXPLAINED_MAX = 6 /* limits; the JSON has them all */
};

static const struct {
	const char *name, *words;
} reasons[] = {
	[FIT_CORDON] = { "cordon", "cordoned" },
	[FIT_NODE_NAME] = { "node-name", "not the named node" },
	[FIT_TAINT] = { "taint", "untolerated taint" },
	[FIT_NODE_SELECTOR] = { "node-selector", "node selector" },
	[FIT_NODE_AFFINITY] = { "node-affinity", "node affinity" },
	[FIT_HOST_PORT] = { "host-port", "host port taken" },
	[FIT_RESOURCE] = { "resource", "insufficient" },
	[FIT_VOLUME_CONFLICT] = { "volume-conflict", "volume in use" },
	[FIT_VOLUME_LIMIT] = { "volume-limit", "attach limit" },
	[FIT_VOLUME] = { "volume", "no volume" },
	[FIT_TOPOLOGY_SPREAD] = { "topology-spread", "topology spread" },
	[FIT_POD_AFFINITY] = { "pod-affinity", "pod affinity" },
	[FIT_POD_ANTI_AFFINITY] = { "pod-anti-affinity", "pod anti-affinity" },
	[FIT_EXISTING_ANTI_AFFINITY] = { "existing-pod-anti-affinity", "running pods' anti-affinity" },
	[FIT_DEVICE] = { "device", "no free device" },
	[FIT_NODE_FEATURE] = { "node-feature", "undeclared feature" },
	[FIT_QUOTA] = { "quota", "quota on" },
	[FIT_LIMIT_RANGE] = { "limit-range", "LimitRange on" },
	[FIT_ADMISSION] = { "admission", "refused" },
};

const char *fit_accuracy_name(enum fit_accuracy accuracy)
{
	static const char *const names[] = {
		[FIT_UNKNOWN] = "unknown",
		[FIT_UPPER_BOUND] = "upper-bound",
		[FIT_EXACT] = "exact",
	};

	return names[accuracy];
}

const char *fit_reason_name(enum fit_reason reason)
{
	return reasons[reason].name;
}

json_t *fit_text_json(const char *text)
{
	return text ? json_text(text) : json_null();
}

json_t *fit_strings_json(const struct strings *strings)
{
	json_t *array = json_array();

	for (size_t i = 0; i < strings->count; i++)
		json_array_append_new(array, fit_text_json(strings->items[i]));
	return array;
}

json_t *fit_cluster_json(const char *cluster_name, const struct fit *fit)
{
	json_t *limits = json_array();
	bool known = fit->accuracy != FIT_UNKNOWN;

	for (size_t i = 0; i < fit->limit_count; i++) {
		const struct fit_limit *limit = &fit->limits[i];

		json_array_append_new(
			limits, json_pack("{ss so sI so}", "reason", fit_reason_name(limit->reason),
		                          "resource", fit_text_json(limit->resource), "nodes",
		                          (json_int_t)limit->nodes, "detail", fit_text_json(limit->detail)));
	}
	return json_pack("{so so so ss so so so so so so}", "name", fit_text_json(cluster_name),
	                 "additionalReplicas", known ? json_integer(fit->replicas) : json_null(),
	                 "certainReplicas", known ? json_integer(fit->certain) : json_null(), "accuracy",
	                 fit_accuracy_name(fit->accuracy), "pendingPods",
	                 fit->pending_known ? json_integer(fit->pending_pods) : json_null(), "limitedBy",
	                 limits, "uncounted", fit_strings_json(&fit->uncounted), "uncountedDetails",
	                 fit_strings_json(&fit->uncounted_details), "warnings",
	                 fit_strings_json(&fit->warnings), "error", fit_text_json(fit->error));
}

const char *fit_limit_text(struct arena *arena, const struct fit_limit *limit)
{
	const char *text = reasons[limit->reason].words;

	if (limit->resource)
		text = arena_printf(arena, "%s%s %s", text, limit->reason == FIT_ADMISSION ? " for" : "",
		                    limit->resource);
	return limit->detail ? arena_printf(arena, "%s (%s)", text, limit->detail) : text;
}

const char *fit_explain(struct arena *arena, const struct fit *fit)
{
	AUTO_BUF struct buf text = BUF(4096);

	if (fit->error)
		return arena_strdup(arena, fit->error);
	for (size_t i = 0; i < MIN(fit->limit_count, EXPLAINED_MAX); i++) {
		const struct fit_limit *limit = &fit->limits[i];

		buf_printf(&text, "%s%" PRId64 " node%s: %s", i ? "; " : "", limit->nodes,
		           limit->nodes == 1 ? "" : "s", fit_limit_text(arena, limit));
	}
	if (fit->limit_count > EXPLAINED_MAX)
		buf_printf(&text, "; %zu more", fit->limit_count - EXPLAINED_MAX);
	return arena_strdup(arena, fit->limit_count ? buf_cstr(&text) : "no nodes");
}
