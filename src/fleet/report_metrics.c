/* The part of GET /metrics that is about the clusters. */
#include <stdio.h>

#include "capacity/summary.h"
#include "fleet/report.h"

/* One cluster as this scrape sees it. One that is unknown has no amounts: they would read as facts. */
struct view {
	const char *name;
	struct live_status status;
	int64_t copies;
	bool known;
	const struct grades *grades;
	struct summary summary;
	size_t pending_pods;
};

typedef void (*samples_fn)(struct buf *out, const char *family, const struct view *view);

static void put_known(struct buf *out, const char *family, const struct view *view)
{
	prom_int(out, family, PROM_LABELS("cluster", view->name), view->known);
}

static void put_age(struct buf *out, const char *family, const struct view *view)
{
	if (view->status.age_ns >= 0)
		prom_real(out, family, PROM_LABELS("cluster", view->name),
		          (double)view->status.age_ns / NS_PER_S);
}

static void put_objects(struct buf *out, const char *family, const struct view *view)
{
	prom_int(out, family, PROM_LABELS("cluster", view->name), view->status.objects);
}

static void put_errors(struct buf *out, const char *family, const struct view *view)
{
	prom_int(out, family, PROM_LABELS("cluster", view->name), view->status.errors);
}

static void put_copies(struct buf *out, const char *family, const struct view *view)
{
	prom_int(out, family, PROM_LABELS("cluster", view->name), view->copies);
}

static void put_nodes(struct buf *out, const char *family, const struct view *view)
{
	const struct summary *summary = &view->summary;

	prom_int(out, family, PROM_LABELS("cluster", view->name, "ready", "true"),
	         (int64_t)summary->ready_nodes);
	prom_int(out, family, PROM_LABELS("cluster", view->name, "ready", "false"),
	         (int64_t)(summary->nodes - summary->ready_nodes));
}

static void put_pending(struct buf *out, const char *family, const struct view *view)
{
	prom_int(out, family, PROM_LABELS("cluster", view->name), (int64_t)view->pending_pods);
}

static void put_amount(struct buf *out, const char *family, const struct view *view, const char *resource,
                       __int128 amount)
{
	prom_real(out, family, PROM_LABELS("cluster", view->name, "resource", resource),
	          (double)amount / (strcmp(resource, "cpu") == 0 ? 1000 : 1));
}

static void put_allocatable(struct buf *out, const char *family, const struct view *view)
{
	VEC_EACH (resource, &view->summary.resources)
		put_amount(out, family, view, resource->name, resource->allocatable);
}

static void put_free(struct buf *out, const char *family, const struct view *view)
{
	VEC_EACH (resource, &view->summary.resources)
		put_amount(out, family, view, resource->name, resource->free);
}

static void put_stranded(struct buf *out, const char *family, const struct view *view)
{
	VEC_EACH (resource, &view->summary.resources)
		put_amount(out, family, view, resource->name, resource->stranded);
}

static void put_grades(struct buf *out, const char *family, const struct view *view)
{
	for (size_t i = 0; i < view->grades->count; i++) {
		char grade[24];

		snprintf(grade, sizeof(grade), "%lld", (long long)view->grades->items[i].number);
		prom_int(out, family, PROM_LABELS("cluster", view->name, "grade", grade),
		         (int64_t)view->summary.graded[i]);
	}
}

static const struct family {
	const char *name, *help;
	enum prom_type type;
	samples_fn put;
	bool also_unknown;
} families[] = {
	{ "gleaner_fleet_cluster_known", "1 while the cluster is synced and young enough to answer for.",
	  PROM_GAUGE, put_known, true },
	{ "gleaner_fleet_cache_age_seconds", "Time since the cluster's state was last known to be current.",
	  PROM_GAUGE, put_age, true },
	{ "gleaner_fleet_objects_total", "Objects read from the cluster's lists and watches.", PROM_COUNTER,
	  put_objects, true },
	{ "gleaner_fleet_api_errors_total", "Lists and watches of the cluster that failed.", PROM_COUNTER,
	  put_errors, true },
	{ "gleaner_fleet_copies_total",
	  "Times that the cluster was copied, for changes to pass a long query.", PROM_COUNTER, put_copies,
	  true },
	{ "gleaner_fleet_nodes", "Nodes, by their Ready condition.", PROM_GAUGE, put_nodes },
	{ "gleaner_fleet_pending_pods", "Pods that wait for a node.", PROM_GAUGE, put_pending },
	{ "gleaner_fleet_allocatable", "What the nodes offer, in the resource's own unit.", PROM_GAUGE,
	  put_allocatable },
	{ "gleaner_fleet_free", "What bound pods have not requested of it.", PROM_GAUGE, put_free },
	{ "gleaner_fleet_stranded", "The part of that on nodes with no CPU, memory or pod slot left.",
	  PROM_GAUGE, put_stranded },
	{ "gleaner_fleet_grade_nodes", "Nodes in each grade of the cluster's resource model.", PROM_GAUGE,
	  put_grades },
};

static struct view view_of(struct arena *arena, const struct roster_entry *entry)
{
	struct view view = { entry->name, entry->status, entry->copies, .grades = &entry->grades };
	const char *why;
	AUTO_PIN struct cluster_pin pin = roster_pin(arena, entry, &why);
	struct err err;

	view.known = pin.cluster && summary_build(pin.cluster, view.grades, &view.summary, &err) == 0;
	view.pending_pods = view.known ? cluster_pending_pods(pin.cluster) : 0;
	return view;
}

static int write_metrics(struct report *report, struct err *err)
{
	size_t count = report->roster.entries.len;
	struct view *views = ARENA_NEW(&report->arena, struct view, count);
	struct buf *out = &report->text;

	(void)err;
	for (size_t i = 0; i < count; i++)
		views[i] = view_of(&report->arena, &report->roster.entries.at[i]);
	for (const struct family *family = families; family < families + ARRAY_LEN(families); family++) {
		prom_family(out, family->name, family->type, family->help);
		for (size_t i = 0; i < count; i++)
			if (views[i].known || family->also_unknown)
				family->put(out, family->name, &views[i]);
	}
	for (size_t i = 0; i < count; i++)
		summary_free(&views[i].summary);
	return 0;
}

const struct report_kind report_metrics = { PROM_CONTENT_TYPE, write_metrics, .needs_grades = true,
	                                    .bounded = true };
