#include "advice/why.h"

#include "advice/blockers.h"
#include "advice/preemption.h"
#include "capacity/recall.h"
#include "capacity/standing.h"

static const char *const state_names[] = {
	[WHY_MISSING] = "missing", [WHY_BOUND] = "bound",         [WHY_FITS] = "fits",
	[WHY_MAY_FIT] = "may-fit", [WHY_UNKNOWN] = "unknown",     [WHY_OTHER_SCHEDULER] = "other-scheduler",
	[WHY_GATED] = "gated",     [WHY_NOMINATED] = "nominated", [WHY_BLOCKED] = "blocked",
};

struct inquiry {
	struct why *why;
	struct advice_sheet sheet;
	const struct cluster *cluster;
	const char *key; /* "namespace/name" */
};

__attribute__((format(printf, 3, 4))) static void conclude(struct inquiry *inquiry, enum why_state state,
                                                           const char *format, ...)
{
	AUTO_BUF struct buf text = BUF(PTRDIFF_MAX);
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	inquiry->why->state = state;
	inquiry->why->summary =
		arena_printf(inquiry->sheet.arena, "Pod %s %s", inquiry->key, buf_cstr(&text));
}

static void set_text(struct inquiry *inquiry, const char *key, const char *text)
{
	json_object_set_new(inquiry->sheet.keys, key, fit_text_json(text));
}

static void explain_unknown(struct inquiry *inquiry, const char *error)
{
	conclude(inquiry, WHY_UNKNOWN, "cannot be judged: %s.", error);
	set_text(inquiry, "error", error);
}

static void explain_absence(struct inquiry *inquiry)
{
	const struct cluster *cluster = inquiry->cluster;
	const char *name = strchr(inquiry->key, '/'), *namesake = NULL;

	if (cluster_forbidden(cluster, KIND_POD) ||
	    intern_find(&cluster->kinds[KIND_POD].unreadable, str_of(inquiry->key))) {
		explain_unknown(inquiry, cluster_forbidden(cluster, KIND_POD) ? "may not list pods"
		                                                              : "it could not be read");
		return;
	}
	INTERN_EACH (pod, &cluster->pods) {
		const char *key = recall_pod_key(cluster, pod);

		if (str_ends(str_of(key), name) && (!namesake || strcmp(key, namesake) < 0))
			namesake = key;
	}
	conclude(inquiry, WHY_MISSING, "does not exist, or has finished.%s",
	         namesake ? arena_printf(inquiry->sheet.arena, " Did you mean %s?", namesake) : "");
}

static const char *text_at(json_t *outline, const char *part, const char *key)
{
	const char *text =
		json_string_value(json_object_get(part ? json_object_get(outline, part) : outline, key));

	return text && *text ? text : NULL;
}

static struct strings gates_of(struct arena *arena, json_t *outline)
{
	struct strings gates = { 0 };
	json_t *gate;
	size_t i;

	json_array_foreach (json_object_get(json_object_get(outline, "spec"), "schedulingGates"), i, gate)
		*ARENA_PUSH(arena, gates.items, gates.count) = text_at(gate, NULL, "name") ?: "";
	return gates;
}

/* The victims that make room for a nominated pod. */
static int64_t terminating_on(const struct cluster *cluster, const char *node)
{
	AUTO_ARENA struct arena arena = { 0 };
	uint32_t slot = intern_find(&cluster->nodes, str_of(node));
	int64_t count = 0;

	INTERN_EACH (pod, &cluster->pods)
		if (slot && pod_row(cluster, pod)->node == slot)
			count += recall_group(&arena, cluster, pod_row(cluster, pod)->group).terminating;
	return count;
}

static void judge(struct inquiry *inquiry, const struct query *query, json_t *outline, size_t open)
{
	struct arena *arena = inquiry->sheet.arena;
	const char *nominated = text_at(outline, "status", "nominatedNodeName");
	const char *room =
		open ? arena_printf(arena, "%s would take it", counted(arena, (int64_t)open, "node"))
		     : "no node would take it";
	struct strings gates = gates_of(arena, outline);

	set_text(inquiry, "node", nominated);
	json_object_set_new(inquiry->sheet.keys, "gates", fit_strings_json(&gates));
	if (text_at(outline, "metadata", "deletionTimestamp"))
		conclude(inquiry, WHY_BLOCKED, "is being deleted, so the scheduler passes it over.");
	else if (gates.count)
		conclude(inquiry, WHY_GATED, "is held by scheduling gates: %s. Without them, %s.",
		         joined(arena, &gates), room);
	else if (query_left_out(query, UNCOUNTED_SCHEDULER))
		conclude(inquiry, WHY_OTHER_SCHEDULER,
		         "waits for the scheduler %s, whose rules are not known. By the default one's, %s.",
		         query->pod.scheduler_name, room);
	else if (query->refusal.reason)
		conclude(inquiry, WHY_BLOCKED, "can go to no node: %s.",
		         fit_limit_text(arena, &query->refusal));
	else if (open && query->uncounted.count)
		conclude(inquiry, WHY_MAY_FIT, "may fit: %s, but this leaves out %s.", room,
		         joined(arena, &query->uncounted));
	else if (open)
		conclude(inquiry, WHY_FITS,
		         "would fit now: %s. The scheduler has yet to try it again, or is not running.",
		         room);
	else if (nominated)
		conclude(inquiry, WHY_NOMINATED,
		         "is nominated to %s, and waits for room there: %s terminating.", nominated,
		         counted(arena, terminating_on(inquiry->cluster, nominated), "pod"));
	else
		conclude(inquiry, WHY_BLOCKED, "is Pending: %s.",
		         json_array_size(json_object_get(inquiry->sheet.keys, "nodeGroups"))
		                 ? room
		                 : "the cluster has no nodes");
}

static void explain_pending(struct inquiry *inquiry, uint32_t pod)
{
	struct advice_sheet *sheet = &inquiry->sheet;
	json_auto_t *outline = standing_outline(inquiry->cluster, pod_row(inquiry->cluster, pod));
	const char *message = text_at(outline, NULL, "message");
	AUTO_WORKLOAD struct workload workload = { 0 };
	AUTO_FIT struct fit fit = { 0 };
	struct err err;

	set_text(inquiry, "schedulerMessage", message);
	if (recall_workload(inquiry->cluster, pod, &workload, &err) < 0) {
		explain_unknown(inquiry, err.text);
		return;
	}

	AUTO_QUERY struct query query;
	survey_begin(&query, inquiry->cluster, &workload);
	size_t open = query.refusal.reason ? 0 : blockers_explain(sheet, &query);
	judge(inquiry, &query, outline, open);
	json_object_set_new(sheet->keys, "uncounted", fit_strings_json(&query.uncounted));
	if (inquiry->why->state == WHY_BLOCKED && !open && !query.refusal.reason)
		preemption_count(sheet, inquiry->cluster, &workload, &fit);
	for (size_t i = 0; i < query.uncounted_details.count; i++)
		sheet_line(sheet, "Not counted: %s", query.uncounted_details.items[i]);
	if (message)
		sheet_line(sheet, "The scheduler last said: %s", message);
}

static void explain(struct inquiry *inquiry)
{
	const struct cluster *cluster = inquiry->cluster;
	uint32_t pod = intern_find(&cluster->pods, str_of(inquiry->key));
	uint32_t slot = pod ? pod_row(cluster, pod)->node : 0;

	if (!pod) {
		explain_absence(inquiry);
	} else if (slot) {
		const char *node = intern_text(&cluster->nodes, slot).at;

		set_text(inquiry, "node", node);
		conclude(inquiry, WHY_BOUND, "is bound to %s%s", node,
		         cluster->node_flags[slot] || cluster_incomplete(cluster, KIND_NODE)
		                 ? ". If it is still Pending, the cause is on that node: see \"kubectl "
		                   "describe pod\"."
		                 : ", a node that the cluster does not have.");
	} else if (cluster_incomplete(cluster, KIND_NODE)) {
		explain_unknown(inquiry, cluster_forbidden(cluster, KIND_NODE) ? "may not list nodes"
		                                                               : "a node could not be read");
	} else {
		explain_pending(inquiry, pod);
	}
}

void why_explain(const char *cluster_name, const struct cluster *cluster, const char *error,
                 const char *namespace, const char *name, struct why *ret)
{
	*ret = (struct why){ .json = json_pack("{so so sn sn sn s[] s[] sn sn sn s[] sn}", "name",
		                               fit_text_json(cluster_name), "namespace",
		                               fit_text_json(namespace), "state", "summary", "node", "gates",
		                               "nodeGroups", "nearestMiss", "preemption", "schedulerMessage",
		                               "uncounted", "error") };

	struct inquiry inquiry = { ret,
		                   { &ret->arena, json_object(), &ret->lines },
		                   cluster,
		                   arena_printf(&ret->arena, "%s/%s", namespace, name) };
	if (cluster)
		explain(&inquiry);
	else
		explain_unknown(&inquiry, error);
	set_text(&inquiry, "state", state_names[ret->state]);
	set_text(&inquiry, "summary", ret->summary);
	json_object_update_new(ret->json, inquiry.sheet.keys);
}

void why_free(struct why *why)
{
	json_decref(why->json);
	arena_free(&why->arena);
	*why = (struct why){ 0 };
}
