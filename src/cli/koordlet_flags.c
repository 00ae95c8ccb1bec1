#include "cli/koordlet_flags.h"

#include "base/timestamp.h"

// clang-format off
/* Every gate, those that are on by default (Beta) first. The ones in feature_names do something. */
static const char *const gates[] = {
	"BECPUSuppress", "CPUBurst", "RdtResctrl", "NodeTopologyReport", "GroupIdentity", "CPUSetAllocator", "BatchResource",
	"BECPUEvict", "CPUEvict", "CPUAllocatableEvict", "BEMemoryEvict", "MemoryEvict", "MemoryAllocatableEvict",
	"BECPUManager", "CgroupReconcile", "SystemConfig", "Accelerators", "RDMADevices", "CPICollector", "Libpfm4",
	"PSICollector", "ResctrlCollector", "ColdPageCollector", "BlkIOReconcile", "HugePageReport", "PodResourcesProxy",
	"HamiCoreVGPUMonitor", "PerCPUMetric", "NodeMetricPromMetrics", "AuditEvents", "AuditEventsHTTPHandler",
	"GPUEnvInject", "RDMADeviceInject", "CPUNormalization", "CoreSched", "TerwayQoS", "TCNetworkQoS", "Resctrl",
	"OOMScoreAdj", "AllBeta", "AllAlpha",
};
enum {
	BETA_GATES = 7,
	ALL_BETA = ARRAY_LEN(gates) - 2,
	ALL_ALPHA,
};

/* Accepted and of no effect: first those that take a value, then the switches. */
static const char *const idle_flags[] = {
	"alsologtostderrthreshold", "audit-log-dir", "audit-max-concurrent-readers", "audit-max-disk-space-mb",
	"audit-max-events-limit", "audit-verbose", "coldpage-collector-interval", "collect-cpi-timewindow",
	"collect-node-cpu-info-interval", "collect-node-storage-info-interval", "collect-res-used-interval",
	"collect-sys-metric-outdated-interval", "configmap-name", "configmap-namespace", "containerd-endpoint",
	"cpi-collector-interval", "cpu-evict-interval-seconds", "cpu-suppress-interval-seconds", "default-runtime-type",
	"docker-endpoint", "kube-api-burst", "kube-api-qps",
	"kubelet-preferred-address-type", "kubelet-read-only-port", "kubelet-sync-interval", "kubelet-sync-timeout",
	"log_backtrace_at", "log_dir", "log_file", "log_file_max_size", "memory-evict-interval-seconds",
	"metric-expire-seconds", "metric-gc-interval-seconds", "node-topology-sync-interval",
	"pouch-endpoint", "pprof-addr", "prediction-model-checkpoint-max-per-step", "prediction-model-expiration-duration",
	"psi-collector-interval", "qos-extension-plugins", "reconcile-interval-seconds", "report-interval",
	"resctrl-collector-interval", "resource-force-update-seconds", "run-root-dir", "runtime-hooks-addr",
	"runtime-hooks-config-path", "runtime-hooks-disable-stages", "runtime-hooks-failure-policy",
	"runtime-hooks-host-endpoint", "runtime-hooks-network", "runtime-hooks-nri-backoff-cap",
	"runtime-hooks-nri-backoff-duration", "runtime-hooks-nri-backoff-factor", "runtime-hooks-nri-backoff-steps",
	"runtime-hooks-nri-connect-timeout", "runtime-hooks-nri-plugin-index", "runtime-hooks-nri-plugin-name",
	"runtime-hooks-plugin-failure-policy", "runtime-hooks-reconcile-interval",
	"stderrthreshold", "tsdb-head-chunks-write-buffer-size", "tsdb-max-block-chunk-segment-size",
	"tsdb-max-block-duration", "tsdb-max-bytes", "tsdb-min-block-duration", "tsdb-path", "tsdb-retention-duration",
	"tsdb-stripe-size", "tsdb-wal-segment-size", "v", "vmodule",
};
static const char *const idle_switches[] = {
	"add_dir_header", "alsologtostderr",
	"enable-pagecache-collector", "enable-pod-taskids", "enable-pprof",
	"kubelet-insecure-tls", "legacy_stderr_threshold_behavior", "one_output", "skip_headers", "skip_log_headers",
	"tsdb-enable-prometheus-metric",
};
// clang-format on

enum gate_state {
	GATE_UNSET,
	GATE_OFF,
	GATE_ON
};

/* At most one destination is set. */
struct go_flag {
	const char *name;
	const char **text;
	int64_t *seconds, *percent;
	int64_t *duration_s, *period_s; /* written like 1m30s; a period is at least a second */
	bool *on;
	enum gate_state *gates;
};

static int index_of(struct str name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (str_is(name, names[i]))
			return (int)i;
	return -1;
}

static int parse_bool(struct str text, bool *out, struct err *err)
{
	static const char *const words[] = { "0",     "1",    "f",     "t",    "F",     "T",
		                             "false", "true", "FALSE", "TRUE", "False", "True" };
	int index = index_of(text, words, ARRAY_LEN(words));

	if (index < 0)
		return err_set(err, EINVAL, "\"%.*s\" is neither true nor false", STR_ARG(text));
	*out = index % 2;
	return 0;
}

static int refuse_name(const char *what, struct str name, const char *meant, struct err *err)
{
	if (meant)
		return err_set(err, EINVAL, "unknown %s \"%.*s\"; did you mean \"%s\"?", what, STR_ARG(name),
		               meant);
	return err_set(err, EINVAL, "unknown %s \"%.*s\"", what, STR_ARG(name));
}

static int parse_gates(struct str text, enum gate_state *states, struct err *err)
{
	struct str pair, name;
	bool on = false;

	while (str_next(&text, ',', &pair)) {
		if (str_trim(pair).len == 0 || !str_next(&pair, '=', &name))
			continue;
		name = str_trim(name);
		int gate = index_of(name, gates, ARRAY_LEN(gates));
		if (gate < 0)
			return refuse_name("gate", name, str_closest(name, gates, ARRAY_LEN(gates)), err);
		if (parse_bool(str_trim(pair), &on, err) < 0)
			return err_wrap(err, "%s", gates[gate]);
		states[gate] = on ? GATE_ON : GATE_OFF;
	}
	return 0;
}

static void apply_gates(const enum gate_state *states, struct own_settings *settings,
                        struct koordlet_options *koordlet)
{
	for (int gate = 0; gate < ALL_BETA; gate++) {
		struct str name = str_of(gates[gate]);
		enum gate_state state = states[gate] ?: states[gate < BETA_GATES ? ALL_BETA : ALL_ALPHA];
		bool on = state == GATE_UNSET ? gate < BETA_GATES : state == GATE_ON;
		int feature = index_of(name, feature_names, FEATURE_COUNT);

		if (feature >= 0)
			settings->features[feature] = on;
		else if (str_is(name, "HugePageReport"))
			koordlet->huge_pages = on;
		/* The first one's series are always there, and the second is how koordlet counts cycles. */
		else if (on && !str_is(name, "NodeMetricPromMetrics") && !str_is(name, "Libpfm4"))
			*VEC_PUSH(&koordlet->ignored) = xasprintf("feature gate %s", gates[gate]);
	}
}

static int set_duration(const struct go_flag *flag, const char *value, struct err *err)
{
	int64_t ns = 0;

	if (!duration_parse(str_of(value), &ns))
		return err_set(err, EINVAL, "\"%s\" is not a duration, such as 90s or 24h", value);
	if (flag->period_s)
		*flag->period_s = MAX(ns / NS_PER_S, 1);
	else
		*flag->duration_s = ns / NS_PER_S;
	return 0;
}

static int set_flag(const struct go_flag *flag, const char *value, struct err *err)
{
	if (flag->text)
		*flag->text = value;
	if (flag->seconds &&
	    (!str_to_int(str_of(value), flag->seconds) || *flag->seconds < 0 || *flag->seconds > 86400))
		return err_set(err, EINVAL, "\"%s\" is not a number of seconds from 0 to 86400", value);
	if (flag->percent &&
	    (!str_to_int(str_of(value), flag->percent) || *flag->percent < 0 || *flag->percent > 1000))
		return err_set(err, EINVAL, "\"%s\" is not a percentage from 0 to 1000", value);
	if (flag->duration_s || flag->period_s)
		return set_duration(flag, value, err);
	if (flag->gates)
		return parse_gates(str_of(value), flag->gates, err);
	return flag->on ? parse_bool(str_of(value), flag->on, err) : 0;
}

static int refuse_flag(struct str name, const struct go_flag *flags, struct err *err)
{
	VEC(const char *) names = { 0 };

	for (const struct go_flag *flag = flags; flag->name; flag++)
		*VEC_PUSH(&names) = flag->name;
	const char *meant = str_closest(name, names.at, names.len) ?: str_closest(name, idle_flags, ARRAY_LEN(idle_flags))
		?: str_closest(name, idle_switches, ARRAY_LEN(idle_switches));
	free((void *)names.at);
	return refuse_name("flag", name, meant, err);
}

/* Takes the flag at argv[*at], and its value. A switch takes one only after "=". */
static int take_flag(int argc, char **argv, int *at, const struct go_flag *flags,
                     struct koordlet_options *koordlet, struct err *err)
{
	const char *word = argv[(*at)++];
	if (word[0] != '-' || !word[1])
		return err_set(err, EINVAL, "unexpected argument \"%s\"; a switch is written -name=false",
		               word);
	word += word[1] == '-' ? 2 : 1;
	struct str name = { word, strcspn(word, "=") };
	const char *value = word[name.len] ? word + name.len + 1 : NULL;
	if (str_is(name, "h") || str_is(name, "help"))
		return KOORDLET_HELP;

	const struct go_flag *flag = flags;
	while (flag->name && !str_is(name, flag->name))
		flag++;
	bool unused;
	struct go_flag idle = { .on = index_of(name, idle_switches, ARRAY_LEN(idle_switches)) >= 0 ? &unused
		                                                                                   : NULL };
	if (!flag->name) {
		if (!idle.on && index_of(name, idle_flags, ARRAY_LEN(idle_flags)) < 0)
			return refuse_flag(name, flags, err);
		*VEC_PUSH(&koordlet->ignored) = xasprintf("flag -%.*s", STR_ARG(name));
		flag = &idle;
	}
	if (!value && !flag->on && *at == argc)
		return err_set(err, EINVAL, "-%.*s needs a value", STR_ARG(name));
	if (!value)
		value = flag->on ? "true" : argv[(*at)++];
	return set_flag(flag, value, err) < 0 ? err_wrap(err, "-%.*s", STR_ARG(name)) : 0;
}

int koordlet_flags_parse(int argc, char **argv, bool in_container, struct agent_options *options,
                         struct koordlet_options *koordlet, struct err *err)
{
	struct own_settings *settings = &options->config.gleaner;
	enum gate_state states[ARRAY_LEN(gates)] = { 0 };
	bool only_evict_by_api = true, log_to_stderr = true, unused;
	const char *sys_fs = in_container ? "/host-sys-fs" : "/sys/fs";
	const char *var_run = in_container ? "/host-var-run" : "/var/run", *nri_socket = "nri/nri.sock";
	const struct go_flag flags[] = {
		{ "addr", .text = &options->listen },
		{ "cgroup-root-dir", .text = &options->cgroupfs },
		{ "sys-root-dir", .text = &options->sysfs },
		{ "proc-root-dir", .text = &options->procfs },
		{ "var-lib-kubelet-dir", .text = &options->kubelet_dir },
		{ "sys-fs-root-dir", .text = &sys_fs },
		{ "var-run-root-dir", .text = &var_run },
		{ "runtime-hooks-nri-socket-path", .text = &nri_socket },
		{ "enable-nri-runtime-hook", .on = &settings->features[FEATURE_NRI] },
		{ "disable-unset-cpu-quota", .on = &settings->keep_pinned_quota },
		{ "prediction-checkpoint-filepath", .text = &options->state_dir },
		{ "prediction-cold-start-duration", .duration_s = &settings->prediction.cold_start_s },
		{ "prediction-safety-margin-percent", .percent = &settings->prediction.margin_pct },
		{ "prediction-cpu-histogram-decay-halflife",
		  .period_s = &settings->prediction.half_life_s[AMOUNT_CPU] },
		{ "prediction-memory-histogram-decay-halflife",
		  .period_s = &settings->prediction.half_life_s[AMOUNT_MEMORY] },
		{ "prediction-training-interval", .period_s = &settings->prediction.training_s },
		{ "prediction-model-checkpoint-interval", .period_s = &settings->prediction.checkpoint_s },
		{ "xpu-device-infos-dir", .text = &options->xpu_dir },
		{ "hami-core-library-directory-path", .text = &options->hami_library },
		{ "pod-resources-proxy-path", .text = &options->pod_resources_dir },
		{ "kubeconfig", .text = &options->kubeconfig },
		{ "feature-gates", .gates = states },
		{ "cpu-evict-cool-time-seconds", .seconds = &settings->cooldown_s[AMOUNT_CPU] },
		{ "memory-evict-cool-time-seconds", .seconds = &settings->cooldown_s[AMOUNT_MEMORY] },
		{ "enable-node-metric-report", .on = &settings->features[FEATURE_NODE_METRIC_REPORT] },
		{ "disable-query-kubelet-config", .on = &koordlet->kubelet_ignored },
		{ "only-evict-by-api", .on = &only_evict_by_api },
		{ "xpu-enforce-collect-from-device-infos", .on = &options->xpu_only },
		{ "enable-resctrl-collector", .on = &unused }, /* the gate alone decides */
		{ "logtostderr", .on = &log_to_stderr },
		{ "config", .text = &options->config_path },
		{ "kubelet-cgroup-root", .text = &options->kubelet_cgroup_root },
		{ "dry-run", .on = &options->dry_run },
		{ 0 },
	};

	/* As koordlet: nothing is suppressed or evicted until a NodeSLO says so, and nothing is offered. */
	options->config.colocation = colocation_defaults();
	options->config.threshold = threshold_defaults();
	options->koordlet = koordlet;
	options->state_dir = "/prediction-checkpoints";
	if (in_container) {
		options->cgroupfs = "/host-cgroup";
		options->sysfs = "/host-sys";
	}
	for (int at = 1; at < argc && !(at == argc - 1 && strcmp(argv[at], "--") == 0);) {
		int rc = take_flag(argc, argv, &at, flags, koordlet, err);
		if (rc != 0)
			return rc;
	}
	apply_gates(states, settings, koordlet);
	options->resctrl = koordlet->resctrl = xasprintf("%s/resctrl", sys_fs);
	options->nri_socket = koordlet->nri_socket = xasprintf("%s/%s", var_run, nri_socket);
	if (!only_evict_by_api)
		*VEC_PUSH(&koordlet->ignored) = xstrdup("flag -only-evict-by-api=false");
	if (!log_to_stderr)
		*VEC_PUSH(&koordlet->ignored) = xstrdup("flag -logtostderr=false");
	return 0;
}

void koordlet_options_clear(struct koordlet_options *koordlet)
{
	VEC_EACH (what, &koordlet->ignored)
		free(*what);
	free((void *)koordlet->ignored.at);
	free(koordlet->resctrl);
	free(koordlet->nri_socket);
	*koordlet = (struct koordlet_options){ 0 };
}
