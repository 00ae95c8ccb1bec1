/* koordlet's external series: what the node offers, what containers ask for, and pressure. */
#include "agent/serve/metrics.h"

#include <stdio.h>

#include "agent/predict/predictor.h"
#include "agent/serve/parts.h"
#include "base/prom.h"

#define POD_LABELS(parts, spec)                                                                              \
	"node", (parts)->context->options->node_name, "pod_uid", (spec)->uid, "pod_name", (spec)->name,      \
		"pod_namespace", (spec)->namespace

enum {
	FULL_ID_SIZE = CONTAINER_ID_SIZE + 16
};

static const char *const units[AMOUNTS] = { "integer", "byte" };

static const char *full_id(const struct container *container, char text[FULL_ID_SIZE])
{
	snprintf(text, FULL_ID_SIZE, "%s%s%s", container->runtime, container->id[0] ? "://" : "",
	         container->id);
	return text;
}

static void write_allocatable(const struct parts *parts, struct buf *out)
{
	static const char name[] = "koordlet_node_resource_allocatable";
	const char *node = parts->context->options->node_name;

	if (!parts->view->node)
		return;
	prom_family(out, name, PROM_GAUGE, "Batch and mid resources on the Node, in millicores or bytes.");
	for (int i = 0; i < AMOUNTS; i++) {
		prom_int(out, name,
		         PROM_LABELS("node", node, "resource", batch_resource_names[i], "unit", units[i]),
		         MAX(parts->view->node->batch_allocatable[i], 0));
		prom_int(out, name,
		         PROM_LABELS("node", node, "resource", mid_resource_names[i], "unit", units[i]),
		         MAX(parts->view->node->mid_allocatable[i], 0));
	}
}

/* koordlet's `unit` is "integer" on every request and "byte" on every limit, and dashboards select by it. */
static void write_container(const struct parts *parts, const struct pod *spec,
                            const struct container *container, bool limits, struct buf *out)
{
	const char *name =
		limits ? "koordlet_container_resource_limits" : "koordlet_container_resource_requests";
	const int64_t *amounts[] = { limits ? container->demand.batch_limit : container->demand.batch_request,
		                     limits ? container->mid_limit : container->mid_request };
	const char *const *resources[] = { batch_resource_names, mid_resource_names };
	char id[FULL_ID_SIZE];

	for (size_t kind = 0; kind < ARRAY_LEN(amounts); kind++)
		for (int i = 0; i < AMOUNTS; i++)
			if (amounts[kind][i] > 0 && amounts[kind][i] != NO_LIMIT)
				prom_int(out, name,
				         PROM_LABELS(POD_LABELS(parts, spec), "container_id",
				                     full_id(container, id), "container_name",
				                     container->name, "resource", resources[kind][i], "unit",
				                     units[limits]),
				         amounts[kind][i]);
}

static void write_containers(const struct parts *parts, bool limits, struct buf *out)
{
	const struct node_pod *pod;

	prom_family(out,
	            limits ? "koordlet_container_resource_limits" : "koordlet_container_resource_requests",
	            PROM_GAUGE, "A container's batch and mid resources, in millicores or bytes.");
	MAP_EACH (pod, &parts->view->pods.by_uid)
		if (pod_is_live(pod))
			VEC_EACH (container, &pod->spec->containers)
				if (!container->init)
					write_container(parts, pod->spec, container, limits, out);
}

/* The kernel keeps the averages, so they are read when they are asked for. */
static void write_pressure(struct cgroup cg, const char *name, const char *const *owner, struct buf *out)
{
	static const char *const resources[PRESSURE_RESOURCES] = { "cpu", "mem", "io" };
	static const char *const windows[PRESSURE_WINDOWS] = { "avg10", "avg60", "avg300" };
	struct pressure pressure[PRESSURE_RESOURCES];
	AUTO_BUF struct buf stem = BUF(4096);

	for (int i = 0; i < PRESSURE_RESOURCES; i++)
		if (cgroup_pressure(cg, i, &pressure[i], NULL) < 0)
			return;
	prom_stem(&stem, name, owner);
	if (stem.overflowed)
		return;
	for (int i = 0; i < PRESSURE_RESOURCES; i++) {
		for (int full = 0; full <= pressure[i].has_full; full++) {
			for (int window = 0; window < PRESSURE_WINDOWS; window++) {
				const char *const rest[] = { "psi_resource_type",
					                     resources[i],
					                     "psi_precision",
					                     windows[window],
					                     "psi_degree",
					                     full ? "full" : "some",
					                     "cpu_full_supported",
					                     pressure[PRESSURE_CPU].has_full ? "true"
					                                                     : "false",
					                     NULL };

				prom_real_from(out, &stem, rest,
				               (full ? pressure[i].full : pressure[i].some).percent[window]);
			}
		}
	}
}

static void write_pod_pressure(const struct parts *parts, struct buf *out)
{
	const struct node_pod *pod;

	prom_family(out, "koordlet_pod_psi", PROM_GAUGE, "Percent of the time that a pod was stalled.");
	MAP_EACH (pod, &parts->view->pods.by_uid)
		if (pod_is_live(pod) && pod->cgroup_path)
			write_pressure(pod_cgroup(parts->view, pod), "koordlet_pod_psi",
			               PROM_LABELS(POD_LABELS(parts, pod->spec)), out);
}

static void write_container_pressure(const struct parts *parts, struct buf *out)
{
	const struct node_pod *pod;

	prom_family(out, "koordlet_container_psi", PROM_GAUGE,
	            "Percent of the time that a container was stalled.");
	MAP_EACH (pod, &parts->view->pods.by_uid) {
		AUTO_DIR DIR *children =
			pod->cgroup_path ? cgroup_list(pod_cgroup(parts->view, pod), CTRL_PRESSURE) : NULL;

		for (const char *name; children && (name = dir_next_dir(children));) {
			const struct container *container = pod_container_of(pod, name);
			char path[CGROUP_PATH_SIZE];
			char id[FULL_ID_SIZE];

			if (container)
				write_pressure(cgroup_child(pod_cgroup(parts->view, pod), name, path),
				               "koordlet_container_psi",
				               PROM_LABELS(POD_LABELS(parts, pod->spec), "container_id",
				                           full_id(container, id), "container_name",
				                           container->name),
				               out);
		}
	}
}

void metrics_external(const struct parts *parts, struct buf *out)
{
	write_allocatable(parts, out);
	predictor_external_metrics(parts->context->predictor, out);
	write_containers(parts, false, out);
	write_containers(parts, true, out);
	if (parts->view->kernel.cgroup_pressure)
		write_pod_pressure(parts, out);
	if (parts->view->kernel.cgroup_pressure &&
	    parts->context->config->gleaner.features[FEATURE_PSI_COLLECTOR])
		write_container_pressure(parts, out);
	node_controls_metrics(parts->node_controls, out, true);
	reports_metrics(parts->reports, out, true);
}
