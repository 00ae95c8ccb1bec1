#include "agent/koordinator/usage.h"

#include "agent/context.h"
#include "agent/koordinator/device.h"
#include "agent/predict/predictor.h"
#include "base/prom.h"
#include "base/timestamp.h"
#include "model/quantity.h"

/* To fill an empty status, and to replace one that an earlier run had a whole window for. */
#define SAMPLES_TO_FILL 5
#define SAMPLES_TO_REPLACE 30

const struct report_kind node_metric_kind = { "NodeMetric", "slo.koordinator.sh/v1alpha1", "nodemetrics",
	                                      .drop_status = true };

static uint32_t seconds_of(const json_t *value, uint32_t otherwise, uint32_t least)
{
	return json_is_integer(value) ? (uint32_t)CLAMP(json_integer_value(value), least, USAGE_MAX_SPAN_S)
	                              : otherwise;
}

struct usage_policy usage_policy_of(const json_t *node_metric, json_t *ignored)
{
	const json_t *asked = json_object_get(json_object_get(node_metric, "spec"), "metricCollectPolicy");
	const json_t *durations = json_object_get(json_object_get(asked, "nodeAggregatePolicy"), "durations");
	const char *memory = report_text(asked, "nodeMemoryCollectPolicy");
	struct usage_policy policy = {
		.report_s = seconds_of(json_object_get(asked, "reportIntervalSeconds"), 60, 30),
		.mean_s = seconds_of(json_object_get(asked, "aggregateDurationSeconds"), 300, 60),
		.window_s = { 300, 600, 1800 },
		.n_windows = json_array_size(durations) ? 0 : 3,
		.with_page_cache = strcmp(memory, "usageWithPageCache") == 0,
	};

	for (size_t i = 0; i < json_array_size(durations); i++) {
		const char *text = json_string_value(json_array_get(durations, i)) ?: "";
		int64_t ns;
		if (policy.n_windows == USAGE_MAX_WINDOWS) {
			json_array_append_new(ignored, json_sprintf("NodeMetric durations after the first %d",
			                                            USAGE_MAX_WINDOWS));
			break;
		}
		if (duration_parse(str_of(text), &ns) && ns > 0 && ns % NS_PER_S == 0 &&
		    ns <= USAGE_MAX_SPAN_S * NS_PER_S)
			policy.window_s[policy.n_windows++] = (uint32_t)(ns / NS_PER_S);
		else
			json_array_append_new(
				ignored,
				json_sprintf("NodeMetric duration \"%s\" (not whole seconds up to 24h)",
			                     text));
	}
	if (memory[0] && !policy.with_page_cache && strcmp(memory, "usageWithoutPageCache") != 0)
		json_array_append_new(ignored, json_sprintf("NodeMetric nodeMemoryCollectPolicy %s", memory));
	return policy;
}

bool usage_report_due(const json_t *node_metric, const struct usage_history *history, int64_t unix_s)
{
	int64_t updated_s;

	if (!timestamp_parse(str_of(report_text(json_object_get(node_metric, "status"), "updateTime")),
	                     &updated_s))
		return history->samples >= SAMPLES_TO_FILL;
	/* A time in the future is from before the clock was set back. */
	return history->samples >= SAMPLES_TO_REPLACE &&
	       (unix_s < updated_s || unix_s - updated_s >= history->policy.report_s);
}

static bool mean_of(const struct window_mean *mean, const struct usage_history *history, struct load *out)
{
	return window_mean_get(mean, history->policy.mean_s, history->now_s, out);
}

static json_t *quantity_json(struct quantity quantity)
{
	char text[QUANTITY_TEXT_SIZE];
	return json_string(quantity_format(quantity, text));
}

static void set_resources(json_t *usage, struct load load)
{
	json_object_set_new(usage, "resources",
	                    json_pack("{soso}", "cpu", quantity_json(quantity_of_milli(load.compute)),
	                              "memory", quantity_json(quantity_of(load.bytes, QUANTITY_BINARY))));
}

static void add_device(json_t *usage, const struct gpu_card *card, bool busy_known, struct load load)
{
	json_t *resources = json_object();

	if (busy_known)
		json_object_set_new(resources, GPU_CORE,
		                    quantity_json(quantity_of(load.compute, QUANTITY_DECIMAL)));
	json_object_set_new(resources, GPU_MEMORY, quantity_json(quantity_of(load.bytes, QUANTITY_BINARY)));
	if (card->memory_bytes > 0)
		json_object_set_new(
			resources, GPU_MEMORY_RATIO,
			quantity_json(quantity_of(mul_saturating(load.bytes, 100) / card->memory_bytes,
		                                  QUANTITY_DECIMAL)));
	/* The schema asks for `health` here too, where it means nothing; koordlet writes false. */
	json_array_append_new(report_member_array(usage, "devices"),
	                      json_pack("{sssssisbso}", "type", "gpu", "id", card->uuid, "minor", card->minor,
	                                "health", false, "resources", resources));
}

struct source {
	const struct usage_history *history;
	const struct gpu_set *gpus;
};

static const struct gpu_track *track_of(const gpu_track_list *tracks, const struct gpu_card *card)
{
	if (tracks)
		VEC_EACH (track, tracks)
			if (strcmp(track->uuid, card->uuid) == 0)
				return track;
	return NULL;
}

/* NULL without a sample. `gpu_tracks` may be NULL. */
static json_t *describe_mean(struct source from, const struct window_mean *mean,
                             const gpu_track_list *gpu_tracks)
{
	struct load load;

	if (!mean_of(mean, from.history, &load))
		return NULL;
	json_t *usage = json_object();
	set_resources(usage, load);
	for (size_t i = 0; i < from.gpus->n_gpus; i++) {
		const struct gpu_track *gpu = track_of(gpu_tracks, &from.gpus->gpus[i].card);
		if (gpu && mean_of(&gpu->track.mean, from.history, &load))
			add_device(usage, &from.gpus->gpus[i].card, gpu->busy_known, load);
	}
	return usage;
}

static bool summarise(const struct window_samples *samples, struct source from,
                      struct load out[WINDOW_STATISTICS])
{
	return samples->ring && window_samples_summarise(samples, from.history->now_s, out);
}

/* As Go prints it. */
static json_t *duration_json(uint32_t s)
{
	if (s >= 3600)
		return json_sprintf("%uh%um%us", s / 3600, s / 60 % 60, s % 60);
	return s >= 60 ? json_sprintf("%um%us", s / 60, s % 60) : json_sprintf("%us", s);
}

static json_t *describe_window(struct source from, const struct usage_track *track,
                               const gpu_track_list *gpu_tracks, size_t window)
{
	json_t *statistics = json_object(), *usages[WINDOW_STATISTICS];
	struct load loads[WINDOW_STATISTICS];
	bool known = summarise(&track->windows[window], from, loads);

	for (int s = 0; s < WINDOW_STATISTICS; s++) {
		usages[s] = report_member_object(statistics, window_statistic_names[s]);
		if (known)
			set_resources(usages[s], loads[s]);
	}
	for (size_t i = 0; known && i < from.gpus->n_gpus; i++) {
		const struct gpu_track *gpu = track_of(gpu_tracks, &from.gpus->gpus[i].card);
		if (gpu && summarise(&gpu->track.windows[window], from, loads))
			for (int s = 0; s < WINDOW_STATISTICS; s++)
				add_device(usages[s], &from.gpus->gpus[i].card, gpu->busy_known, loads[s]);
	}
	return json_pack("{soso}", "duration", duration_json(from.history->policy.window_s[window]), "usage",
	                 statistics);
}

static json_t *describe_node(struct source from, const struct topology *topology)
{
	const struct usage_history *history = from.history;
	json_t *node =
		json_pack("{soso}", "nodeUsage", describe_mean(from, &history->node.mean, &history->gpus),
	                  "systemUsage", describe_mean(from, &history->system.mean, NULL));

	if (!node)
		return NULL;
	for (size_t i = 0; i < history->policy.n_windows; i++) {
		json_array_append_new(report_member_array(node, "aggregatedNodeUsages"),
		                      describe_window(from, &history->node, &history->gpus, i));
		json_array_append_new(report_member_array(node, "aggregatedSystemUsages"),
		                      describe_window(from, &history->system, NULL, i));
	}
	for (size_t i = 0; i < MIN(history->n_numa, topology->n_nodes); i++) {
		json_t *usage = describe_mean(from, &history->numa[i].node, NULL);
		if (usage)
			json_array_append_new(report_member_array(node, "numaUsages"),
			                      json_pack("{sisoso*}", "numaNodeID", topology->nodes[i].id,
			                                "nodeUsage", usage, "systemUsage",
			                                describe_mean(from, &history->numa[i].system, NULL)));
	}
	return node;
}

/* Takes `value`. */
static void append_json(struct buf *out, const char *before, json_t *value)
{
	AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);

	buf_puts(out, before);
	buf_puts(out, text ?: "null");
	json_decref(value);
}

static int compare_pods(const void *a, const void *b)
{
	const struct pod *x = (*(struct node_pod *const *)a)->spec, *y = (*(struct node_pod *const *)b)->spec;
	return strcmp(x->namespace, y->namespace) ?: strcmp(x->name, y->name);
}

/* One pod at a time, since a tree of them all would be many times the size of its text. */
static void append_pods(struct buf *out, struct source from, const struct context *context)
{
	VEC(struct node_pod *) pods = { 0 };
	struct node_pod *pod;
	const char *separator = "";

	MAP_EACH (pod, &context->view->pods.by_uid)
		if (pod_is_live(pod))
			*VEC_PUSH(&pods) = pod;
	sort_array((void *)pods.at, pods.len, sizeof(*pods.at), compare_pods);
	VEC_EACH (each, &pods) {
		const struct pod *spec = (*each)->spec;
		const struct pod_track *track = map_get(&from.history->pods, str_of((*each)->uid));
		json_t *usage = track ? describe_mean(from, &track->mean, &track->gpus) : NULL;
		if (!usage)
			continue;
		append_json(out, separator,
		            json_pack("{sssssossss}", "namespace", spec->namespace, "name", spec->name,
		                      "podUsage", usage, "priority", koord_class_name(spec->class), "qos",
		                      koord_qos_name(spec->qos)));
		separator = ",";
	}
	free((void *)pods.at);
}

static void append_apps(struct buf *out, struct source from, const struct context *context)
{
	json_t *list = json_array();

	VEC_EACH (track, &from.history->apps) {
		const struct host_app *app = usage_app_named(context, track->name);
		json_t *usage = app ? describe_mean(from, &track->mean, NULL) : NULL;

		if (usage)
			json_array_append_new(
				list,
				json_pack("{sssoss*ss*}", "name", track->name, "usage", usage, "priority",
			                  app->spec.class ? koord_class_name(app->spec.class) : NULL, "qos",
			                  app->spec.qos ? koord_qos_name(app->spec.qos) : NULL));
	}
	if (json_array_size(list))
		append_json(out, ",\"hostApplicationMetric\":", json_incref(list));
	json_decref(list);
}

static void append_forecast(struct buf *out, const char *before, int64_t mcpu, int64_t bytes)
{
	json_t *metric = json_object();

	set_resources(report_member_object(metric, "resource"), (struct load){ mcpu, bytes });
	append_json(out, before, metric);
}

static void append_prediction(struct buf *out, const struct predictor *predictor)
{
	struct prod_forecast cpu, memory;

	if (!predictor_forecast(predictor, AMOUNT_CPU, &cpu) ||
	    !predictor_forecast(predictor, AMOUNT_MEMORY, &memory))
		return;
	append_forecast(out, ",\"prodReclaimableMetric\":", cpu.reclaimable[ESTIMATE_CAUTIOUS],
	                memory.reclaimable[ESTIMATE_CAUTIOUS]);
	append_forecast(out, ",\"prodPeakMetric\":", cpu.peak[ESTIMATE_CAUTIOUS],
	                memory.peak[ESTIMATE_CAUTIOUS]);
}

bool usage_describe(struct buf *out, const struct usage_history *history, const struct context *context,
                    const struct gpu_set *gpus, int64_t unix_s)
{
	struct source from = { history, gpus };
	json_t *node = describe_node(from, &context->view->topology);
	char now[TIMESTAMP_SIZE];

	if (!node)
		return false;
	buf_printf(out, "{\"updateTime\":\"%s\"", timestamp_format(unix_s, now));
	append_json(out, ",\"nodeMetric\":", node);
	append_apps(out, from, context);
	append_prediction(out, context->predictor);
	buf_puts(out, ",\"podsMetric\":[");
	append_pods(out, from, context);
	return buf_puts(out, "]}");
}

static void write_mean(struct buf *out, const char *name, const struct context *context,
                       const struct usage_history *history, const struct window_mean *mean,
                       const char *numa_id)
{
	const char *node = context->options->node_name, *numa_key = numa_id ? "numa_node_id" : NULL;
	struct load load;

	if (!mean_of(mean, history, &load))
		return;
	prom_real(out, name, PROM_LABELS("node", node, "resource", "cpu", "unit", "core", numa_key, numa_id),
	          (double)load.compute / 1000);
	prom_int(out, name,
	         PROM_LABELS("node", node, "resource", "memory", "unit", "byte", numa_key, numa_id),
	         load.bytes);
}

void usage_metrics(struct buf *out, const struct usage_history *history, const struct context *context)
{
	static const char *const names[][2] = {
		{ "koordlet_node_metric_node_usage", "koordlet_node_metric_numa_node_usage" },
		{ "koordlet_node_metric_system_usage", "koordlet_node_metric_numa_system_usage" },
	};

	for (int system = 0; history->samples && system < 2; system++) {
		prom_family(out, names[system][0], PROM_GAUGE, "Mean usage over NodeMetric's window.");
		write_mean(out, names[system][0], context, history,
		           system ? &history->system.mean : &history->node.mean, NULL);
		prom_family(out, names[system][1], PROM_GAUGE,
		            "Mean usage of a NUMA node over NodeMetric's window.");
		for (size_t i = 0; i < MIN(history->n_numa, context->view->topology.n_nodes); i++) {
			AUTO_FREE char *id = xasprintf("%d", context->view->topology.nodes[i].id);
			write_mean(out, names[system][1], context, history,
			           system ? &history->numa[i].system : &history->numa[i].node, id);
		}
	}
}
