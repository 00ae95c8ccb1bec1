#include "config/keys.h"

#include <stdarg.h>
#include <string.h>

const char *const isolation_setting_names[] = { "auto",    "cpuIdle",    "schedIdle", "none",
	                                        "preempt", "withoutBPF", NULL };

const char *const feature_names[FEATURE_COUNT + 1] = {
	[FEATURE_BATCH_RESOURCE] = "BatchResource",
	[FEATURE_BE_CPU_SUPPRESS] = "BECPUSuppress",
	[FEATURE_BE_CPU_EVICT] = "BECPUEvict",
	[FEATURE_CPU_ALLOCATABLE_EVICT] = "CPUAllocatableEvict",
	[FEATURE_CPU_EVICT] = "CPUEvict",
	[FEATURE_BE_MEMORY_EVICT] = "BEMemoryEvict",
	[FEATURE_MEMORY_ALLOCATABLE_EVICT] = "MemoryAllocatableEvict",
	[FEATURE_MEMORY_EVICT] = "MemoryEvict",
	[FEATURE_NODE_TOPOLOGY_REPORT] = "NodeTopologyReport",
	[FEATURE_ACCELERATORS] = "Accelerators",
	[FEATURE_PSI_COLLECTOR] = "PSICollector",
	[FEATURE_NODE_METRIC_REPORT] = "NodeMetricReport",
	[FEATURE_CPUSET_ALLOCATOR] = "CPUSetAllocator",
	[FEATURE_GPU_ENV_INJECT] = "GPUEnvInject",
	[FEATURE_RDMA_DEVICE_INJECT] = "RDMADeviceInject",
	[FEATURE_RDMA_DEVICES] = "RDMADevices",
	[FEATURE_CGROUP_RECONCILE] = "CgroupReconcile",
	[FEATURE_OOM_SCORE_ADJ] = "OOMScoreAdj",
	[FEATURE_BLKIO_RECONCILE] = "BlkIOReconcile",
	[FEATURE_TC_NETWORK_QOS] = "TCNetworkQoS",
	[FEATURE_RDT_RESCTRL] = "RdtResctrl",
	[FEATURE_CORE_SCHED] = "CoreSched",
	[FEATURE_CPU_BURST] = "CPUBurst",
	[FEATURE_CPU_NORMALIZATION] = "CPUNormalization",
	[FEATURE_SYSTEM_CONFIG] = "SystemConfig",
	[FEATURE_NRI] = "NRI",
	[FEATURE_BE_CPU_MANAGER] = "BECPUManager",
	[FEATURE_RESCTRL] = "Resctrl",
	[FEATURE_CPI_COLLECTOR] = "CPICollector",
	[FEATURE_RESCTRL_COLLECTOR] = "ResctrlCollector",
	[FEATURE_PER_CPU_METRIC] = "PerCPUMetric",
	[FEATURE_HAMI_MONITOR] = "HamiCoreVGPUMonitor",
	[FEATURE_AUDIT_EVENTS] = "AuditEvents",
	[FEATURE_AUDIT_EVENTS_HTTP] = "AuditEventsHTTPHandler",
	[FEATURE_POD_RESOURCES_PROXY] = "PodResourcesProxy",
};

struct config config_off(void)
{
	return (struct config){ colocation_defaults(), threshold_defaults(), qos_defaults(),
		                .gleaner.isolation = ISOLATION_NONE };
}

struct config config_defaults(void)
{
	struct config config = config_off();

	config.colocation.enable = true;
	config.threshold.enable = true;
	config.threshold.suppress_policy = SUPPRESS_ADAPTIVE;
	config.gleaner = (struct own_settings){
		.isolation = ISOLATION_AUTO,
		.smt_ceiling = true,
		.widen_cpusets = true,
		.cpu_floor_mcpu = 20,
		.memory_cap_pct = 95,
		.run_stop_memory_pct = 97,
		.cooldown_s = { [AMOUNT_CPU] = 20, [AMOUNT_MEMORY] = 4 },
		/* Faults of the application, which say nothing about the card. */
		.gpu_ignored_xids = { 6, { 13, 31, 43, 45, 68, 109 } },
		.gpu_recovery_s = 60,
		.batch_pids_pct = 25,
		.protect_page_cache = true,
		.min_oom_score = 1000,
		.disk = DISK_SETTINGS_DEFAULTS,
		.network = NETWORK_SETTINGS_DEFAULTS,
		.prediction = PREDICTION_SETTINGS_DEFAULTS,
	};
	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		config.gleaner.features[feature] = feature < FEATURE_PSI_COLLECTOR;
	return config;
}

#define AT(member) offsetof(struct config, member)
/* The highest priority of Koordinator's mid class: the allocatable rules never take prod pods. */
#define MAX_MID_PRIORITY 7999

static const struct config_key threshold_keys[] = {
	{ "enable", KEY_BOOL, AT(threshold.enable) },
	{ "cpuSuppressPolicy", KEY_CHOICE, AT(threshold.suppress_policy), .choices = suppress_policy_names },
	{ "cpuSuppressThresholdPercent", KEY_PERCENT, AT(threshold.suppress_pct), 0, 100 },
	{ "cpuSuppressMinPercent", KEY_PERCENT, AT(threshold.suppress_min_pct), 0, 100 },
	{ "cpuEvictBESatisfactionLowerPercent", KEY_PERCENT, AT(threshold.satisfaction_lower_pct), 1, 60 },
	{ "cpuEvictBESatisfactionUpperPercent", KEY_PERCENT, AT(threshold.satisfaction_upper_pct), 1, 99 },
	{ "cpuEvictBEUsageThresholdPercent", KEY_PERCENT, AT(threshold.be_usage_pct), 0, 100 },
	{ "cpuEvictTimeWindowSeconds", KEY_INT, AT(threshold.cpu_window_s), 0, 3600 },
	{ "cpuEvictPolicy", KEY_CHOICE, AT(threshold.cpu_evict_policy), .choices = cpu_evict_policy_names },
	{ "cpuEvictThresholdPercent", KEY_PERCENT, AT(threshold.used[AMOUNT_CPU].upper_pct), 0, 100 },
	{ "cpuEvictLowerPercent", KEY_PERCENT, AT(threshold.used[AMOUNT_CPU].lower_pct), 0, 100 },
	{ "memoryEvictThresholdPercent", KEY_PERCENT, AT(threshold.used[AMOUNT_MEMORY].upper_pct), 0, 100 },
	{ "memoryEvictLowerPercent", KEY_PERCENT, AT(threshold.used[AMOUNT_MEMORY].lower_pct), 0, 100 },
	{ "cpuAllocatableEvictThresholdPercent", KEY_PERCENT, AT(threshold.allocatable[AMOUNT_CPU].upper_pct),
	  0, MAX_OVERCOMMIT_PCT },
	{ "cpuAllocatableEvictLowerPercent", KEY_PERCENT, AT(threshold.allocatable[AMOUNT_CPU].lower_pct), 0,
	  MAX_OVERCOMMIT_PCT },
	{ "memoryAllocatableEvictThresholdPercent", KEY_PERCENT,
	  AT(threshold.allocatable[AMOUNT_MEMORY].upper_pct), 0, MAX_OVERCOMMIT_PCT },
	{ "memoryAllocatableEvictLowerPercent", KEY_PERCENT,
	  AT(threshold.allocatable[AMOUNT_MEMORY].lower_pct), 0, MAX_OVERCOMMIT_PCT },
	{ "evictEnabledPriorityThreshold", KEY_INT, AT(threshold.used_max_priority), INT32_MIN, INT32_MAX },
	{ "allocatableEvictPriorityThreshold", KEY_INT, AT(threshold.allocatable_max_priority), INT32_MIN,
	  MAX_MID_PRIORITY },
	{ NULL },
};

static const struct config_key gpu_keys[] = {
	{ "ignoredXids", KEY_XIDS, AT(gleaner.gpu_ignored_xids), 0, 1023 },
	{ "recoverySeconds", KEY_INT, AT(gleaner.gpu_recovery_s), 1, DAY_S },
	{ NULL },
};

static const struct config_key own_keys[] = {
	{ "isolation", KEY_CHOICE, AT(gleaner.isolation), .choices = isolation_setting_names },
	{ "widenCpusets", KEY_BOOL, AT(gleaner.widen_cpusets) },
	{ "smtCeiling", KEY_BOOL, AT(gleaner.smt_ceiling) },
	{ "avoidBusySiblings", KEY_BOOL, AT(gleaner.avoid_busy_siblings) },
	{ "cpuFloorMillicores", KEY_INT, AT(gleaner.cpu_floor_mcpu), 0, 1000 },
	{ "memoryCapPercent", KEY_PERCENT, AT(gleaner.memory_cap_pct), 0, 100 },
	{ "memoryKillPercent", KEY_PERCENT, AT(gleaner.memory_kill_pct), 0, 100 },
	{ "runStopMemoryPercent", KEY_PERCENT, AT(gleaner.run_stop_memory_pct), 0, 100 },
	{ "cpuEvictCoolTimeSeconds", KEY_INT, AT(gleaner.cooldown_s[AMOUNT_CPU]), 0, DAY_S },
	{ "memoryEvictCoolTimeSeconds", KEY_INT, AT(gleaner.cooldown_s[AMOUNT_MEMORY]), 0, DAY_S },
	{ "batchPidsPercent", KEY_PERCENT, AT(gleaner.batch_pids_pct), 0, 100 },
	{ "protectPageCache", KEY_BOOL, AT(gleaner.protect_page_cache) },
	{ "trustAnnotations", KEY_BOOL, AT(gleaner.trust_annotations) },
	{ "minOomScoreAdj", KEY_INT, AT(gleaner.min_oom_score), -1000, 1000 },
	{ "keepPinnedQuota", KEY_BOOL, AT(gleaner.keep_pinned_quota) },
	{ "disk", KEY_BLOCK, AT(gleaner.disk), .keys = config_disk_keys },
	{ "network", KEY_BLOCK, AT(gleaner.network), .keys = config_network_keys },
	{ "prediction", KEY_BLOCK, AT(gleaner.prediction), .keys = config_prediction_keys },
	{ "gpu", KEY_BLOCK, .keys = gpu_keys },
	{ "features", KEY_FEATURES, AT(gleaner.features), .choices = feature_names },
	{ NULL },
};

const struct config_key config_keys[] = {
	{ "colocation", KEY_BLOCK, .keys = config_colocation_keys },
	{ CONFIG_THRESHOLD_BLOCK, KEY_BLOCK, .keys = threshold_keys },
	{ "resourceQOSStrategy", KEY_BLOCK, AT(qos.resources), .keys = config_resource_qos_keys },
	{ "cpuBurstStrategy", KEY_BLOCK, AT(qos.burst), .keys = config_burst_keys },
	{ "systemStrategy", KEY_BLOCK, AT(qos.system), .keys = config_system_keys },
	{ "hostApplications", KEY_LIST, AT(qos.host_apps), .max = HOST_APPS_MAX, .keys = config_host_app_keys,
	  .item_size = sizeof(struct host_app_spec) },
	{ "gleaner", KEY_BLOCK, .keys = own_keys },
	{ CONFIG_NODE_CONFIGS, KEY_NODE_CONFIGS },
	{ NULL },
};

const struct config_key *config_key_named(const struct config_key *keys, const char *name)
{
	for (; keys->name; keys++)
		if (strcmp(keys->name, name) == 0)
			return keys;
	return NULL;
}

void config_ignore(json_t *ignored, const char *format, ...)
{
	va_list args;

	if (!ignored || json_array_size(ignored) >= CONFIG_MAX_IGNORED)
		return;
	va_start(args, format);
	json_array_append_new(ignored, json_vsprintf(format, args));
	va_end(args);
}
