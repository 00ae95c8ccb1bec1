#include "agent/koordinator/reports.h"

#include <stdio.h>

#include "agent/config/store.h"
#include "agent/context.h"
#include "agent/koordinator/device.h"
#include "agent/koordinator/device_rdma.h"
#include "agent/koordinator/device_watch.h"
#include "agent/koordinator/gpu_view.h"
#include "agent/koordinator/gpu_watch.h"
#include "agent/koordinator/topology.h"
#include "agent/koordinator/usage.h"
#include "agent/observe/observer.h"
#include "base/clock.h"
#include "base/prom.h"
#include "config/koordlet.h"
#include "host/topology.h"

/* What the API server takes. */
#define STATUS_MAX_BYTES (3 << 20)
#define MEMORY_PERIOD_NS (10 * NS_PER_S)

enum report {
	REPORT_SLO,
	REPORT_TOPOLOGY,
	REPORT_DEVICE,
	REPORT_USAGE,
	REPORTS,
};

static const struct report_kind node_slo_kind = { "NodeSLO", "slo.koordinator.sh/v1alpha1", "nodeslos" };

struct reports {
	const struct context *context;
	struct observer *observer;
	struct config_store *config_store;
	struct report_object *objects[REPORTS]; /* NULL while switched off */
	uint64_t inputs[REPORTS];               /* the sum of the generations that each was last made from */
	struct kubelet_query *kubelet;
	int64_t memory_due_ns;
	struct gpu_watch gpus;
	bool gpus_remembered;
	struct device_watch devices;
	struct usage_history history;
};

/* `spec` is NULL when the node has no NodeSLO, or we may not ask. */
static void set_node_slo(const struct reports *reports, const json_t *spec)
{
	config_set_nodeslo(reports->config_store, spec);
	observer_note_nodeslo_known(reports->observer);
}

/* When it is forbidden or the server is away, the last spec seen stands. */
static void on_node_slo(void *arg)
{
	struct reports *reports = arg;
	const json_t *slo = report_object_current(reports->objects[REPORT_SLO]);

	if (slo) {
		json_t *empty = json_object();
		set_node_slo(reports, json_object_get(slo, "spec") ?: empty);
		json_decref(empty);
	} else if (report_object_presence(reports->objects[REPORT_SLO]) != REPORT_UNKNOWN) {
		set_node_slo(reports, NULL);
	}
}

static void on_node_metric(void *arg)
{
	struct reports *reports = arg;
	json_t *ignored = json_array();
	struct usage_policy policy =
		usage_policy_of(report_object_current(reports->objects[REPORT_USAGE]), ignored);

	usage_history_set_policy(&reports->history, &policy);
	for (size_t i = 0; i < json_array_size(ignored); i++)
		config_note_ignored(reports->config_store, json_string_value(json_array_get(ignored, i)));
	json_decref(ignored);
}

static const struct {
	const struct report_kind *kind;
	enum feature feature; /* FEATURE_COUNT: always on */
	void (*changed)(void *arg);
} table[REPORTS] = {
	[REPORT_SLO] = { &node_slo_kind, FEATURE_COUNT, on_node_slo },
	[REPORT_TOPOLOGY] = { &topology_kind, FEATURE_NODE_TOPOLOGY_REPORT },
	[REPORT_DEVICE] = { &device_kind, FEATURE_ACCELERATORS },
	[REPORT_USAGE] = { &node_metric_kind, FEATURE_NODE_METRIC_REPORT, on_node_metric },
};

static void follow_switches(struct reports *reports)
{
	const struct context *context = reports->context;

	for (enum report report = 0; report < REPORTS; report++) {
		bool on = table[report].feature == FEATURE_COUNT ||
		          context->config->gleaner.features[table[report].feature];
		struct report_object **object = &reports->objects[report];
		if (!on) {
			report_object_free(TAKE(*object));
		} else if (!*object) {
			*object = report_object_new(context->client, table[report].kind,
			                            context->options->node_name, context->writer->dry_run);
			report_object_notify(*object, table[report].changed, reports);
			if (table[report].changed)
				table[report].changed(reports);
		}
	}
}

struct reports *reports_new(const struct context *context, struct observer *observer,
                            struct config_store *config_store)
{
	struct reports *reports = xcalloc(1, sizeof(*reports));

	reports->context = context;
	reports->observer = observer;
	reports->config_store = config_store;
	reports->kubelet = kubelet_query_new(context);
	if (context->options->koordlet)
		VEC_EACH (what, &context->options->koordlet->ignored)
			config_note_ignored(config_store, *what);
	follow_switches(reports);
	return reports;
}

void reports_free(struct reports *reports)
{
	if (!reports)
		return;
	for (enum report report = 0; report < REPORTS; report++)
		report_object_free(reports->objects[report]);
	kubelet_query_free(reports->kubelet);
	gpu_watch_clear(&reports->gpus, NS_PER_S);
	device_watch_clear(&reports->devices);
	usage_history_clear(&reports->history);
	free(reports);
}

static bool may_write(const struct context *context)
{
	return context->view->node && context->view->node_live && !writer_stands_by(context->writer);
}

/* A draft to fill in and submit, if the object or what it is made from has changed; else NULL. */
static json_t *draft_if_due(struct reports *reports, enum report report, uint64_t inputs)
{
	const struct context *context = reports->context;
	struct report_object *object = reports->objects[report];

	inputs += context->view->node_generation;
	if (reports->inputs[report] != inputs)
		report_object_touch(object);
	reports->inputs[report] = inputs;
	if (!may_write(context) || !report_object_due(object, clock_mono_ns()))
		return NULL;
	return report_object_draft(object, context->view->node->uid);
}

/* Huge pages can be set aside, and memory plugged in, while the CPUs stay as they are. */
static void follow_memory(struct reports *reports)
{
	const struct context *context = reports->context;

	if (context->view->sample.at_ns < reports->memory_due_ns)
		return;
	reports->memory_due_ns = context->view->sample.at_ns + MEMORY_PERIOD_NS;
	if (observer_read_numa_memory(reports->observer))
		report_object_touch(reports->objects[REPORT_TOPOLOGY]);
}

static void report_topology(struct reports *reports)
{
	const struct context *context = reports->context;
	struct report_object *object = reports->objects[REPORT_TOPOLOGY];
	bool ask_kubelet = !context->options->koordlet || !context->options->koordlet->kubelet_ignored;

	if (!object || report_object_presence(object) < REPORT_MISSING || !context->view->node)
		return;
	follow_memory(reports);
	if (ask_kubelet)
		kubelet_query_tick(reports->kubelet);
	struct kubelet_answer kubelet = kubelet_query_answer(reports->kubelet);
	if ((ask_kubelet && kubelet.awaited) || !context->view->pods_live || !context->view->nodeslo_known ||
	    context->view->topology.n_cpus == 0)
		return;

	uint64_t inputs = context->view->topology_generation + context->view->kubelet_cpus.generation +
	                  context->view->pods.generation + kubelet.generation;
	json_t *draft = draft_if_due(reports, REPORT_TOPOLOGY,
	                             inputs + ((uint64_t)context->config->has_nodeslo << 63));
	if (!draft)
		return;
	topology_describe(draft, context, kubelet.config);
	report_object_submit(object, draft);
}

/* Files that describe accelerators come before NVML. */
static bool goes_by_files(const struct reports *reports)
{
	return reports->devices.described.entries || reports->context->options->xpu_only;
}

static void describe_accelerators(const struct reports *reports, json_t *draft)
{
	const struct device_watch *devices = &reports->devices;
	int64_t unix_s = clock_wall_ns() / NS_PER_S;

	if (reports->gpus.listed && !goes_by_files(reports)) {
		if (devices->had_described)
			device_drop_described_metadata(draft);
		device_describe(draft, &reports->gpus.set, unix_s);
	} else if (goes_by_files(reports) || devices->had_described) {
		device_describe_files(draft, &devices->described, unix_s);
	}
}

static void describe_devices(const struct reports *reports, json_t *draft)
{
	const struct device_watch *devices = &reports->devices;

	describe_accelerators(reports, draft);
	if (devices->rdma.known &&
	    (devices->had_cards || reports->context->config->gleaner.features[FEATURE_RDMA_DEVICES]))
		device_describe_rdma(draft, devices->cards);
}

/* An empty Device would say that the node has nothing. */
static bool knows_devices(const struct reports *reports)
{
	const struct device_watch *devices = &reports->devices;

	if (goes_by_files(reports))
		return devices->files.known;
	return reports->gpus.listed || devices->had_described ||
	       (devices->had_cards && reports->gpus.set.state != GPU_DRIVER_STARTING);
}

static void report_devices(struct reports *reports)
{
	struct report_object *object = reports->objects[REPORT_DEVICE];

	if (!object) {
		gpu_watch_clear(&reports->gpus, 0);
		reports->gpus_remembered = false;
		return;
	}
	gpu_watch_tick(&reports->gpus, reports->context);
	device_watch_tick(&reports->devices, reports->context);
	if (!reports->devices.looked)
		return;
	if (!reports->gpus_remembered && report_object_presence(object) >= REPORT_MISSING) {
		if (!goes_by_files(reports))
			gpu_watch_remember(&reports->gpus, reports->context, report_object_current(object));
		reports->gpus_remembered = true;
	}
	uint64_t inputs = reports->gpus.generation + reports->devices.generation;
	json_t *draft = knows_devices(reports) ? draft_if_due(reports, REPORT_DEVICE, inputs) : NULL;
	if (!draft)
		return;
	describe_devices(reports, draft);
	report_object_submit(object, draft);
}

static void report_usage(struct reports *reports)
{
	const struct context *context = reports->context;
	struct report_object *object = reports->objects[REPORT_USAGE];
	enum report_presence presence = object ? report_object_presence(object) : REPORT_NO_CRD;

	if (presence == REPORT_NO_CRD) {
		if (reports->history.samples)
			usage_history_clear(&reports->history);
		return;
	}
	usage_history_add(&reports->history, context, &reports->gpus.set);

	/* The spec is koord-manager's or the operator's: we only make an object that is missing. */
	json_t *draft = presence == REPORT_MISSING ? draft_if_due(reports, REPORT_USAGE, 0) : NULL;
	if (draft)
		report_object_submit(object, draft);

	int64_t unix_s = clock_wall_ns() / NS_PER_S;
	if (presence != REPORT_PRESENT || !may_write(context) || !context->writer->acting ||
	    !context->view->pods_live || !report_object_writable(object, clock_mono_ns()) ||
	    !usage_report_due(report_object_current(object), &reports->history, unix_s))
		return;
	AUTO_BUF struct buf status = BUF(STATUS_MAX_BYTES);
	if (usage_describe(&status, &reports->history, context, &reports->gpus.set, unix_s))
		report_object_submit_status(object, buf_cstr(&status));
}

void reports_tick(struct reports *reports)
{
	follow_switches(reports);
	report_topology(reports);
	report_devices(reports);
	report_usage(reports);
}

static void write_pool_members(const char *node, const char *name, const struct cpuset *pool, struct buf *out)
{
	prom_family(out, name, PROM_GAUGE, "1 for each CPU in the pool.");
	CPUSET_EACH (cpu, pool) {
		char id[12];

		snprintf(id, sizeof(id), "%d", cpu);
		prom_int(out, name, PROM_LABELS("node", node, "cpu", id), 1);
	}
}

static void write_pools(const struct reports *reports, struct buf *out)
{
	const char *node = reports->context->options->node_name;
	const char *const *labels = PROM_LABELS("node", node);
	struct cpu_pools pools;

	if (!topology_pools(reports->context, kubelet_query_answer(reports->kubelet).config, &pools))
		return;
	prom_family(out, "koordlet_cpuset_share_pool_cpu_cores", PROM_GAUGE, "CPUs that no pod holds.");
	prom_int(out, "koordlet_cpuset_share_pool_cpu_cores", labels, cpuset_count(&pools.shared));
	prom_family(out, "koordlet_cpuset_be_share_pool_cpu_cores", PROM_GAUGE,
	            "CPUs that no pod holds to the exclusion of batch work.");
	prom_int(out, "koordlet_cpuset_be_share_pool_cpu_cores", labels, cpuset_count(&pools.batch));
	if (!reports->context->config->gleaner.features[FEATURE_PER_CPU_METRIC])
		return;
	write_pool_members(node, "koordlet_cpuset_share_pool_info", &pools.shared, out);
	write_pool_members(node, "koordlet_cpuset_be_share_pool_info", &pools.batch, out);
}

void reports_metrics(const struct reports *reports, struct buf *out, bool external)
{
	const char *node = reports->context->options->node_name, *writes = "gleaner_report_writes_total";

	if (external)
		return;
	prom_family(out, writes, PROM_COUNTER, "Writes of the objects that describe this node.");
	for (enum report report = REPORT_TOPOLOGY; report < REPORTS; report++) {
		if (!reports->objects[report])
			continue;
		struct report_state state = report_object_state(reports->objects[report]);
		const char *kind = table[report].kind->kind;
		prom_int(out, writes, PROM_LABELS("node", node, "kind", kind, "result", "succeeded"),
		         state.writes);
		prom_int(out, writes, PROM_LABELS("node", node, "kind", kind, "result", "failed"),
		         state.failures);
	}
	write_pools(reports, out);
	usage_metrics(out, &reports->history, reports->context);
	if (reports->objects[REPORT_DEVICE])
		gpu_view_metrics(out, &reports->gpus.set, reports->context);
}

json_t *reports_status(const struct reports *reports)
{
	const struct kubelet_cpus *cpus = &reports->context->view->kubelet_cpus;
	struct kubelet_answer kubelet = kubelet_query_answer(reports->kubelet);
	AUTO_FREE char *pinned = cpus->known ? cpuset_format(&cpus->pinned) : NULL;
	const struct device_watch *devices = &reports->devices;
	json_t *objects = json_array();

	for (enum report report = 0; report < REPORTS; report++) {
		struct report_state state = reports->objects[report]
		                                    ? report_object_state(reports->objects[report])
		                                    : (struct report_state){ "off", "" };
		if (report == REPORT_DEVICE && reports->objects[report] && !state.error[0])
			state.error = devices->files.error[0] ? devices->files.error : devices->rdma.error;
		json_array_append_new(objects,
		                      json_pack("{sssssIso}", "kind", table[report].kind->kind, "state",
		                                state.name, "writes", (json_int_t)state.writes, "error",
		                                report_optional_text(state.error)));
	}
	return json_pack("{sos{soss?soso}so?}", "objects", objects, "kubelet", "cpuManagerPolicy",
	                 report_optional_text(kubelet.config ? kubelet.config->cpu_policy : cpus->policy),
	                 "pinnedCPUs", pinned, "configRoute", report_optional_text(kubelet.route),
	                 "configError", report_optional_text(kubelet.error), "gpus",
	                 reports->objects[REPORT_DEVICE] ? gpu_view_json(&reports->gpus.set) : NULL);
}
