/* koordlet's internal series, and our own. A value that is not known has no sample. */
#include "agent/serve/metrics.h"

#include "agent/offer/mid_report.h"
#include "agent/serve/controls.h"
#include "agent/serve/readiness.h"
#include "base/prom.h"
#include "savings/series.h"

/* The family being written. Every sample carries the node's name. */
struct family {
	struct buf *out;
	const char *node, *name;
	int64_t divisor;
};

enum {
	AS_IS = 1,
	MILLI = 1000,
	NODE_LABELS_MAX = 64,
};

static void begin(struct family *family, const char *name, enum prom_type type, int64_t divisor,
                  const char *help)
{
	family->name = name;
	family->divisor = divisor;
	prom_family(family->out, name, type, help);
}

/* `label` may be NULL. */
static void put(const struct family *family, const char *label, const char *text, int64_t value)
{
	const char *const *labels = PROM_LABELS("node", family->node, label, text);

	if (value == UNSET || value == NO_LIMIT)
		return;
	if (family->divisor == AS_IS)
		prom_int(family->out, family->name, labels, value);
	else
		prom_real(family->out, family->name, labels, (double)value / (double)family->divisor);
}

static void single(struct family *family, const char *name, enum prom_type type, int64_t divisor,
                   int64_t value, const char *help)
{
	begin(family, name, type, divisor, help);
	put(family, NULL, NULL, value);
}

static void write_usage(const struct parts *parts, struct family *family)
{
	static const char *const names[AMOUNTS] = { "gleaner_used_cpu_cores", "gleaner_used_memory_bytes" };
	const struct node_sample *sample = &parts->view->sample;
	int64_t counts[2] = { 0 };
	const struct node_pod *pod;

	single(family, "koordlet_node_used_cpu_cores", PROM_GAUGE, MILLI, sample->used[AMOUNT_CPU],
	       "CPU in use on the node.");
	single(family, "koordlet_node_used_memory_bytes", PROM_GAUGE, AS_IS,
	       sample->used[AMOUNT_MEMORY] == UNSET ? UNSET
	                                            : sample->used[AMOUNT_MEMORY] + sample->hugepages_bytes,
	       "MemTotal less MemAvailable.");
	for (int i = 0; i < AMOUNTS; i++) {
		begin(family, names[i], PROM_GAUGE, i == AMOUNT_CPU ? MILLI : AS_IS,
		      "The node's usage, by class.");
		put(family, "class", "services", sample->services[i]);
		put(family, "class", "batch", sample->batch[i]);
		put(family, "class", "system", sample->system[i]);
	}
	MAP_EACH (pod, &parts->view->pods.by_uid)
		counts[pod->batch] += pod->cgroup_path != NULL;
	begin(family, "gleaner_pods", PROM_GAUGE, AS_IS, "Pods that have a cgroup, by class.");
	put(family, "class", "services", counts[false]);
	put(family, "class", "batch", counts[true]);
}

static void write_offer(const struct parts *parts, struct family *family)
{
	static const char *const offers[AMOUNTS] = { "gleaner_offer_cpu_cores",
		                                     "gleaner_offer_memory_bytes" };
	static const char *const held[AMOUNTS] = { "gleaner_held_cpu_cores", "gleaner_held_memory_bytes" };

	for (int i = 0; i < AMOUNTS; i++) {
		const struct resource_offer *view = &parts->offer->of[i];
		int64_t divisor = i == AMOUNT_CPU ? MILLI : AS_IS;

		single(family, offers[i], PROM_GAUGE, divisor,
		       view->known && !view->degraded ? view->level : UNSET,
		       "The offer to batch pods, before what they hold raises it.");
		single(family, held[i], PROM_GAUGE, divisor, parts->view->pods_live ? view->held : UNSET,
		       "What the node's batch pods request.");
	}
	begin(family, "gleaner_offer_writes_total", PROM_COUNTER, AS_IS, "Writes of the offer to the Node.");
	put(family, "status", "succeeded", publisher_writes(parts->publisher, true));
	put(family, "status", "failed", publisher_writes(parts->publisher, false));
}

static void write_budget(const struct parts *parts, struct family *family)
{
	const struct budget_view *budget = parts->budget;
	const struct node_sample *sample = &parts->view->sample;
	bool adaptive = budget->policy == SUPPRESS_ADAPTIVE;

	single(family, "gleaner_adaptive_cuts_total", PROM_COUNTER, AS_IS, budget->cuts,
	       "Cuts of batch work because services waited.");
	if (!budget->active || sample->system[AMOUNT_CPU] == UNSET)
		return;
	int64_t pods_mcpu = sample->services[AMOUNT_CPU] + sample->batch[AMOUNT_CPU];

	begin(family, "koordlet_be_suppress_cpu_cores", PROM_GAUGE, MILLI,
	      "The CPU that batch work may use.");
	put(family, "type", suppress_policy_names[budget->policy],
	    adaptive ? budget->real_limit_mcpu : budget->limit_mcpu);
	single(family, "koordlet_be_suppress_ls_used_cpu_cores", PROM_GAUGE, MILLI,
	       budget->terms.services_mcpu, "CPU used by the pods that the budget does not bind.");
	single(family, "koordlet_be_suppress_be_used_cpu_cores", PROM_GAUGE, MILLI,
	       pods_mcpu - budget->terms.services_mcpu, "CPU used by the pods that the budget binds.");
	single(family, "gleaner_batch_budget_cpu_cores", PROM_GAUGE, MILLI, budget->limit_mcpu,
	       "The limit on batch work as a whole; absent while there is none.");
	single(family, "gleaner_service_wait_cpu_cores", PROM_GAUGE, MILLI, budget->wait_permille,
	       "How long services wait for a CPU; 1 is one thread waiting all the time.");
}

static void write_isolation(const struct parts *parts, struct family *family)
{
	begin(family, "gleaner_isolation", PROM_GAUGE, AS_IS,
	      "1 for the mechanism that makes batch work yield the CPU.");
	put(family, "mechanism", isolation_name(isolator_isolation(parts->isolator)), 1);
	single(family, "gleaner_isolation_degraded", PROM_GAUGE, AS_IS,
	       isolator_trouble(parts->isolator) != NULL,
	       "1 while a stronger mechanism that the settings allow has failed.");
	single(family, "gleaner_boosted", PROM_GAUGE, AS_IS, parts->boost->boosted,
	       "1 while the Burstable cgroup has the largest weight.");
	single(family, "gleaner_preemptions_total", PROM_COUNTER, AS_IS,
	       isolator_preemptions(parts->isolator),
	       "Turns of batch threads that the preempt program has ended.");
	single(family, "gleaner_cpu_vacancies_total", PROM_COUNTER, AS_IS,
	       isolator_vacancies(parts->isolator),
	       "Times that the sched_ext scheduler has vacated a CPU for services.");
	single(family, "gleaner_starved_pods", PROM_GAUGE, AS_IS, parts->starvation->pods,
	       "Batch pods that are being given their floor of CPU.");
}

static void write_health(const struct parts *parts, struct family *family)
{
	struct enforcer_counts counts = enforcer_counts(parts->enforcer);
	json_t *missing = parts_missing(parts);

	single(family, "gleaner_ready", PROM_GAUGE, AS_IS, json_array_size(missing) == 0,
	       "1 if /readyz succeeds.");
	json_decref(missing);
	single(family, "gleaner_acting", PROM_GAUGE, AS_IS, parts->context->writer->acting,
	       "0 in a dry run, and while another agent holds the node.");
	json_auto_t *warnings = evictor_warnings(parts->evictor);
	single(family, "gleaner_config_warnings", PROM_GAUGE, AS_IS, (int64_t)json_array_size(warnings),
	       "Settings that make the node offer what it then evicts.");
	single(family, "gleaner_offer_closed", PROM_GAUGE, AS_IS, parts->offer->closed != NULL,
	       "1 while the node offers no more than its batch pods hold.");
	single(family, "gleaner_config_failing", PROM_GAUGE, AS_IS, config_store_failing(parts->config_store),
	       "1 while the config file or the NodeSLO is refused.");
	single(family, "gleaner_cgroup_writes_total", PROM_COUNTER, AS_IS, counts.writes,
	       "Changes to batch pods' cgroups and processes.");
	single(family, "gleaner_cgroup_repairs_total", PROM_COUNTER, AS_IS, counts.repairs,
	       "Values put back after someone else changed them.");
	single(family, "gleaner_cgroup_failures_total", PROM_COUNTER, AS_IS, counts.failures,
	       "Passes over a batch pod that failed.");
	single(family, "gleaner_failing_pods", PROM_GAUGE, AS_IS, counts.failing_pods,
	       "Batch pods that cannot be held now.");
	begin(family, "gleaner_api_stale_seconds", PROM_GAUGE, MILLI,
	      "For how long changes have not been followed; 0 while they are.");
	for (int kind = 0; kind < WATCHED_KINDS; kind++)
		put(family, "resource", watched_name(kind),
		    observer_watch_status(parts->observer, kind).stale_ms);
	begin(family, "gleaner_api_errors_total", PROM_COUNTER, AS_IS, "Lists and watches that failed.");
	for (int kind = 0; kind < WATCHED_KINDS; kind++)
		put(family, "resource", watched_name(kind),
		    observer_watch_status(parts->observer, kind).errors);
}

/* One reading of sysfs gives both. */
static void write_collections(const struct parts *parts, struct family *family)
{
	static const char *const names[] = { "koordlet_collect_node_cpu_info_status",
		                             "koordlet_collect_node_numa_info_status" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		begin(family, names[i], PROM_COUNTER, AS_IS, "Checks of the machine's topology.");
		put(family, "status", "succeeded", parts->view->topology_reads);
		put(family, "status", "failed", parts->view->topology_failures);
	}
}

/* These are many, or differ on every node, or repeat another, and nobody names a pool by them. */
static bool is_detail(const char *key)
{
	static const char *const parts[] = {
		"beta.kubernetes.io/", "kubernetes.io/hostname", "feature.node.kubernetes.io/",
		"node.kubevirt.io/",   "nvidia.com/cuda",        "nvidia.com/gpu.deploy."
	};

	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (strstr(key, parts[i]))
			return true;
	return false;
}

/* So that a report can group nodes by a label after they have gone. */
static void write_node_labels(const struct parts *parts, struct family *family)
{
	const struct node *node = parts->view->node;

	prom_family(family->out, SERIES_NODE_LABEL, PROM_GAUGE, "1 for each of the Node's labels.");
	for (size_t i = 0, written = 0; node && i < node->labels.count && written < NODE_LABELS_MAX; i++) {
		const struct label *label = &node->labels.items[i];

		if (is_detail(label->key))
			continue;
		prom_int(family->out, SERIES_NODE_LABEL,
		         PROM_LABELS("node", family->node, "key", label->key, "value", label->value), 1);
		written++;
	}
}

void metrics_internal(const struct parts *parts, struct buf *out)
{
	struct family family = { .out = out, .node = parts->context->options->node_name };

	single(&family, "koordlet_start_time", PROM_GAUGE, AS_IS, parts->started_unix_s,
	       "When the agent started, in Unix seconds.");
	prom_family(out, "gleaner_info", PROM_GAUGE, "The agent's version and how it protects this node.");
	prom_int(out, "gleaner_info",
	         PROM_LABELS("node", family.node, "version", GLEANER_VERSION, "cgroups",
	                     cgroup_mode_name(parts->view->cgroupfs.mode), "isolation",
	                     isolation_name(isolator_isolation(parts->isolator))),
	         1);
	write_usage(parts, &family);
	write_offer(parts, &family);
	mid_offer_metrics(parts->offer, parts->context, out);
	write_budget(parts, &family);
	write_isolation(parts, &family);
	write_health(parts, &family);
	write_collections(parts, &family);
	write_node_labels(parts, &family);
	controls_metrics(parts, out);
	evictor_metrics(parts->evictor, out);
	ledger_metrics(parts->ledger, out);
	reports_metrics(parts->reports, out, false);
}
