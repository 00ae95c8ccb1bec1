/* hostApplications: those of class LS run on the shared CPUs, and the usage of each is a metric. */
#include "agent/enforce/cpu_pools.h"
#include "agent/qos/controls.h"
#include "agent/qos/node_notes.h"
#include "base/prom.h"
#include "enforce/qos_files.h"
#include "host/cgroup_limits.h"

#define NOTE "hostApplications"

/* Returns whether it wrote, or a negative errno. */
static int set_cpus(struct cgroup cg, const char *list, struct err *err)
{
	AUTO_FREE char *text = NULL;
	int r = cpuset_to_write(cg, (struct desired){ .text = list }, &text, err);

	return r < 0 || !text ? r : knob_write(cg, KNOB_CPUSET, text, err) ?: !cg.fs->read_only;
}

static int confine(struct node_notes *notes, const struct context *context, const char *path,
                   const struct cpuset *pool, struct err *err)
{
	struct cgroup cg = { &context->view->cgroupfs, path };
	AUTO_FREE char *list = cpuset_format(pool);
	struct cpuset now;

	if (!json_object_get(node_notes_of(notes, context, NOTE), path)) {
		int r = cgroup_get_cpus(cg, KNOB_CPUSET, &now, err);
		if (r < 0)
			return r;
		if (cpuset_is_empty(&now))
			now = topology_online(&context->view->topology);
		AUTO_FREE char *before = cpuset_format(&now);
		node_notes_set(notes, context, NOTE, path, before);
	}
	return set_cpus(cg, list, err);
}

static bool is_confined(const struct config *config, const struct host_app *app)
{
	return app->path[0] && app->spec.qos == KOORD_QOS_LS && config_trusts_annotations(config) &&
	       config->gleaner.features[FEATURE_CPUSET_ALLOCATOR];
}

static void count(struct control_report *report, int r, const struct err *err)
{
	report->writes += r > 0;
	if (r < 0 && !cgroup_gone(r))
		control_report_set(report, STANDING_FAILING, "%s", err->text);
}

static void release_others(struct node_notes *notes, const struct context *context,
                           const struct config *config, struct control_report *report)
{
	json_auto_t *ours = json_copy(node_notes_of(notes, context, NOTE));
	const char *path;
	json_t *before;
	struct err err;

	VEC_EACH (app, &context->view->host_apps)
		if (is_confined(config, app))
			json_object_del(ours, app->path);
	json_object_foreach (ours, path, before) {
		int r = set_cpus((struct cgroup){ &context->view->cgroupfs, path }, json_string_value(before),
		                 &err);

		count(report, r, &err);
		if (r >= 0 || cgroup_gone(r))
			node_notes_set(notes, context, NOTE, path, NULL);
	}
}

static void sync_apps(void *notes, const struct context *context, const struct config *config,
                      struct control_report *report)
{
	const struct node_view *view = context->view;
	struct cpu_pools pools;
	size_t found = 0;
	struct err err;

	VEC_EACH (app, &view->host_apps)
		found += app->used[AMOUNT_MEMORY] != UNSET;
	control_report_set(report, view->host_apps.len ? STANDING_IN_FORCE : STANDING_OFF,
	                   "%zu of %zu have a cgroup", found, view->host_apps.len);
	VEC_EACH (app, &view->host_apps) {
		if (!app->path[0])
			control_report_set(
				report, STANDING_FAILING,
				"the cgroupPath of %s must name a cgroup of its own, which holds no pods",
				app->spec.name);
		if (is_confined(config, app) && view->kernel.cpuset && view->pods_live &&
		    cpu_pools_find(context, &pools) && !cpuset_is_empty(&pools.shared))
			count(report, confine(notes, context, app->path, &pools.shared, &err), &err);
	}
	release_others(notes, context, config, report);
}

static void write_metrics(const void *state, const struct context *context, struct buf *out)
{
	static const char name[] = "koordlet_host_application_resource_usage";

	(void)state;
	prom_family(out, name, PROM_GAUGE,
	            "A host application's use of CPU in cores, and of memory in bytes.");
	VEC_EACH (app, &context->view->host_apps)
		for (enum amount i = 0; i < AMOUNTS; i++)
			if (app->used[i] != UNSET)
				prom_real(out, name,
				          PROM_LABELS("node", context->options->node_name,
				                      "host_application_name", app->spec.name, "resource",
				                      native_resource_names[i], "priority_class",
				                      koord_class_name(app->spec.class), "qos",
				                      koord_qos_name(app->spec.qos)),
				          (double)app->used[i] / (i == AMOUNT_CPU ? 1000 : 1));
}

const struct node_control host_apps_control = { "hostApplications", sizeof(struct node_notes), sync_apps,
	                                        node_notes_clear, write_metrics };
