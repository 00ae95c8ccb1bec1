/* The keys of resourceQOSStrategy, cpuBurstStrategy, systemStrategy and hostApplications. */
#include "config/keys.h"

#define CHOICES(...) .choices = ((const char *const[]){ __VA_ARGS__, NULL })

#define CPU(member) offsetof(struct cpu_qos, member)
static const struct config_key cpu_keys[] = {
	{ "enable", KEY_BOOL, CPU(enable) },
	{ "schedIdle", KEY_IGNORED },
	{ "coreExpeller", KEY_BOOL, CPU(core_expeller) },
	{ "groupIdentity", KEY_IGNORED },
	{ NULL },
};

#define MEMORY(member) offsetof(struct memory_qos, member)
const struct config_key config_memory_qos_keys[] = {
	{ "enable", KEY_BOOL, MEMORY(enable) },
	{ "minLimitPercent", KEY_PERCENT, MEMORY(min_pct), 0, 100 },
	{ "lowLimitPercent", KEY_PERCENT, MEMORY(low_pct), 0, 100 },
	{ "throttlingPercent", KEY_PERCENT, MEMORY(throttling_pct), 0, 100 },
	{ "oomKillGroup", KEY_IGNORED },
	{ "wmarkRatio", KEY_IGNORED },
	{ "wmarkScalePermill", KEY_IGNORED },
	{ "wmarkMinAdj", KEY_IGNORED },
	{ "priorityEnable", KEY_IGNORED },
	{ "priority", KEY_IGNORED },
	{ "pageCacheEnable", KEY_IGNORED },
	{ "pageCacheLimitPercent", KEY_IGNORED },
	{ "pageCacheLimitSize", KEY_IGNORED },
	{ "pageCacheReclaimSync", KEY_IGNORED },
	{ NULL },
};

#define RESCTRL(member) offsetof(struct resctrl_qos, member)
static const struct config_key resctrl_keys[] = {
	{ "enable", KEY_BOOL, RESCTRL(enable) },
	{ "catRangeStartPercent", KEY_PERCENT, RESCTRL(cat_start_pct), 0, 100 },
	{ "catRangeEndPercent", KEY_PERCENT, RESCTRL(cat_end_pct), 0, 100 },
	{ "mbaPercent", KEY_PERCENT, RESCTRL(mba_pct), 0, 100 },
	{ NULL },
};

#define BLOCK(member) offsetof(struct block_qos, member)
static const struct config_key io_keys[] = {
	{ "readIOPS", KEY_INT, BLOCK(read_iops), 0, INT32_MAX },
	{ "writeIOPS", KEY_INT, BLOCK(write_iops), 0, INT32_MAX },
	{ "readBPS", KEY_QUANTITY, BLOCK(read_bps) },
	{ "writeBPS", KEY_QUANTITY, BLOCK(write_bps) },
	{ "ioWeightPercent", KEY_PERCENT, BLOCK(weight_pct), 1, 100 },
	{ "readLatency", KEY_INT, BLOCK(read_latency_us), 0, INT32_MAX },
	{ "writeLatency", KEY_INT, BLOCK(write_latency_us), 0, INT32_MAX },
	{ "readLatencyPercent", KEY_PERCENT, BLOCK(read_latency_pct), 0, 100 },
	{ "writeLatencyPercent", KEY_PERCENT, BLOCK(write_latency_pct), 0, 100 },
	{ "enableUserModel", KEY_BOOL, BLOCK(user_model) },
	{ "modelReadBPS", KEY_QUANTITY, BLOCK(model_read_bps) },
	{ "modelWriteBPS", KEY_QUANTITY, BLOCK(model_write_bps) },
	{ "modelReadSeqIOPS", KEY_INT, BLOCK(model_read_seq_iops), 0, INT32_MAX },
	{ "modelWriteSeqIOPS", KEY_INT, BLOCK(model_write_seq_iops), 0, INT32_MAX },
	{ "modelReadRandIOPS", KEY_INT, BLOCK(model_read_rand_iops), 0, INT32_MAX },
	{ "modelWriteRandIOPS", KEY_INT, BLOCK(model_write_rand_iops), 0, INT32_MAX },
	{ NULL },
};

static const struct config_key block_keys[] = {
	{ "name", KEY_TEXT, BLOCK(name), .max = BLOCK_NAME_SIZE - 1 },
	{ "type", KEY_CHOICE, BLOCK(type), CHOICES("", "device", "volumegroup", "podvolume") },
	{ "ioCfg", KEY_BLOCK, .keys = io_keys },
	{ NULL },
};

const struct config_key config_blkio_keys[] = {
	{ "enable", KEY_BOOL, offsetof(struct blkio_qos, enable) },
	{ "blocks", KEY_LIST, offsetof(struct blkio_qos, blocks), .max = BLOCKS_MAX, .keys = block_keys,
	  .item_size = sizeof(struct block_qos) },
	{ NULL },
};

#define NETWORK(member) offsetof(struct network_qos, member)
static const struct config_key network_keys[] = {
	{ "enable", KEY_BOOL, NETWORK(enable) },
	{ "ingressRequest", KEY_BANDWIDTH, NETWORK(ingress_request) },
	{ "ingressLimit", KEY_BANDWIDTH, NETWORK(ingress_limit) },
	{ "egressRequest", KEY_BANDWIDTH, NETWORK(egress_request) },
	{ "egressLimit", KEY_BANDWIDTH, NETWORK(egress_limit) },
	{ NULL },
};

#define CLASS(member) offsetof(struct class_qos, member)
static const struct config_key class_keys[] = {
	{ "cpuQOS", KEY_BLOCK, CLASS(cpu), .keys = cpu_keys },
	{ "memoryQOS", KEY_BLOCK, CLASS(memory), .keys = config_memory_qos_keys },
	{ "resctrlQOS", KEY_BLOCK, CLASS(resctrl), .keys = resctrl_keys },
	{ "blkioQOS", KEY_BLOCK, CLASS(blkio), .keys = config_blkio_keys },
	{ "networkQOS", KEY_BLOCK, CLASS(network), .keys = network_keys },
	{ NULL },
};

#define RESOURCES(member) offsetof(struct resource_qos, member)
static const struct config_key policy_keys[] = {
	{ "cpuPolicy", KEY_CHOICE, RESOURCES(cpu_policy), CHOICES("groupIdentity", "coreSched") },
	{ "netQOSPolicy", KEY_CHOICE, RESOURCES(network_policy), CHOICES("tc", "terway-qos") },
	{ NULL },
};

const struct config_key config_resource_qos_keys[] = {
	{ "policies", KEY_BLOCK, .keys = policy_keys },
	{ "lsrClass", KEY_BLOCK, RESOURCES(of[CLASS_LSR]), .keys = class_keys },
	{ "lsClass", KEY_BLOCK, RESOURCES(of[CLASS_LS]), .keys = class_keys },
	{ "beClass", KEY_BLOCK, RESOURCES(of[CLASS_BE]), .keys = class_keys },
	{ "systemClass", KEY_BLOCK, RESOURCES(of[CLASS_SYSTEM]), .keys = class_keys },
	{ "cgroupRoot", KEY_BLOCK, RESOURCES(of[CLASS_ROOT]), .keys = class_keys },
	{ NULL },
};

#define BURST(member) offsetof(struct burst_settings, member)
const struct config_key config_burst_keys[] = {
	{ "policy", KEY_CHOICE, BURST(policy), CHOICES("none", "cpuBurstOnly", "cfsQuotaBurstOnly", "auto") },
	{ "cpuBurstPercent", KEY_PERCENT, BURST(burst_pct), 0, 10000 },
	{ "cfsQuotaBurstPercent", KEY_PERCENT, BURST(quota_pct), 0, 10000 },
	{ "cfsQuotaBurstPeriodSeconds", KEY_INT, BURST(period_s), INT32_MIN, INT32_MAX },
	{ "sharePoolThresholdPercent", KEY_PERCENT, BURST(share_pool_pct), 0, 100 },
	{ NULL },
};

#define SYSTEM(member) offsetof(struct system_settings, member)
const struct config_key config_system_keys[] = {
	{ "minFreeKbytesFactor", KEY_INT, SYSTEM(min_free_factor), 1, 10000 },
	{ "watermarkScaleFactor", KEY_INT, SYSTEM(watermark_scale_factor), 1, 400 },
	{ "totalNetworkBandwidth", KEY_QUANTITY, SYSTEM(network_bandwidth) },
	{ "memcgReapBackGround", KEY_IGNORED },
	{ "schedGroupIdentityEnabled", KEY_IGNORED },
	{ "schedIdleSaverWmark", KEY_IGNORED },
	{ "schedFeatures", KEY_IGNORED },
	{ "pageCacheLimitEnabled", KEY_IGNORED },
	{ NULL },
};

#define APP(member) offsetof(struct host_app_spec, member)
static const struct config_key cgroup_path_keys[] = {
	{ "base", KEY_CHOICE, APP(base),
	  CHOICES("", "CgroupRoot", "Kubepods", "KubepodsBurstable", "KubepodsBesteffort") },
	{ "parentDir", KEY_TEXT, APP(parent), .max = HOST_APP_PATH_SIZE - 1 },
	{ "relativePath", KEY_TEXT, APP(relative), .max = HOST_APP_PATH_SIZE - 1 },
	{ NULL },
};

const struct config_key config_host_app_keys[] = {
	{ "name", KEY_TEXT, APP(name), .max = HOST_APP_NAME_SIZE - 1 },
	{ "priority", KEY_CHOICE, APP(class),
	  CHOICES("", "koord-prod", "koord-mid", "koord-batch", "koord-free") },
	{ "qos", KEY_CHOICE, APP(qos), CHOICES("", "LSE", "LSR", "LS", "BE", "SYSTEM") },
	{ "cgroupPath", KEY_BLOCK, .keys = cgroup_path_keys },
	{ "strategy", KEY_IGNORED },
	{ NULL },
};
