/* The blocks of a NodeSLO other than its thresholds, under Koordinator's names and with its defaults. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/pod.h"

enum {
	BLOCKS_MAX = 8,
	BLOCK_NAME_SIZE = 128,
	HOST_APPS_MAX = 16,
	HOST_APP_NAME_SIZE = 64,
	HOST_APP_PATH_SIZE = 192,
};

/* The members of resourceQOSStrategy. */
enum qos_class {
	CLASS_LSR,
	CLASS_LS,
	CLASS_BE,
	CLASS_SYSTEM,
	CLASS_ROOT, /* cgroupRoot, which holds the settings of whole disks */
	QOS_CLASSES,
};

struct cpu_qos {
	bool enable;
	bool core_expeller;
};

/* Percentages of the request, and for throttling of the way from the request to the limit. 0 is off. */
struct memory_qos {
	bool enable;
	int64_t min_pct, low_pct, throttling_pct;
};

struct resctrl_qos {
	bool enable;
	int64_t cat_start_pct, cat_end_pct, mba_pct;
};

enum block_type {
	BLOCK_UNTYPED,
	BLOCK_DEVICE,
	BLOCK_VOLUME_GROUP,
	BLOCK_POD_VOLUME,
};

/* An entry of blkioQOS.blocks. A number that was not given is 0. */
struct block_qos {
	char name[BLOCK_NAME_SIZE];
	enum block_type type;
	int64_t read_iops, write_iops, read_bps, write_bps, weight_pct;
	int64_t read_latency_us, write_latency_us, read_latency_pct, write_latency_pct;
	bool user_model;
	int64_t model_read_bps, model_write_bps;
	int64_t model_read_seq_iops, model_write_seq_iops, model_read_rand_iops, model_write_rand_iops;
};

struct block_list {
	size_t count;
	struct block_qos at[BLOCKS_MAX];
};

struct blkio_qos {
	bool enable;
	struct block_list blocks;
};

/* A bare number is a percentage of the node's bandwidth; text is a quantity, such as "50M". */
struct bandwidth {
	int64_t value;
	bool is_pct;
};

struct network_qos {
	bool enable;
	struct bandwidth ingress_request, ingress_limit, egress_request, egress_limit;
};

struct class_qos {
	struct cpu_qos cpu;
	struct memory_qos memory;
	struct resctrl_qos resctrl;
	struct blkio_qos blkio;
	struct network_qos network;
};

enum cpu_policy {
	CPU_POLICY_GROUP_IDENTITY,
	CPU_POLICY_CORE_SCHED,
};

enum network_policy {
	NETWORK_POLICY_TC,
	NETWORK_POLICY_TERWAY,
};

struct resource_qos {
	enum cpu_policy cpu_policy;
	enum network_policy network_policy;
	struct class_qos of[QOS_CLASSES];
};

/* Bit 0 is the kernel's burst, and bit 1 the quota that we raise. */
enum burst_policy {
	BURST_NONE,
	BURST_CPU,
	BURST_QUOTA,
	BURST_AUTO,
};

struct burst_settings {
	enum burst_policy policy;
	int64_t burst_pct, quota_pct;
	int64_t period_s; /* for how long a container may stay above its limit; negative: for ever */
	int64_t share_pool_pct;
};

struct system_settings {
	int64_t min_free_factor, watermark_scale_factor; /* in ten-thousandths of the memory, or UNSET */
	int64_t network_bandwidth;                       /* totalNetworkBandwidth; 0 if it was not given */
};

enum host_app_base {
	BASE_BY_QOS,
	BASE_ROOT,
	BASE_KUBEPODS,
	BASE_BURSTABLE,
	BASE_BEST_EFFORT,
};

/* A program outside Kubernetes that has a cgroup of its own. */
struct host_app_spec {
	char name[HOST_APP_NAME_SIZE];
	enum koord_class class;
	enum koord_qos qos;
	enum host_app_base base;
	char parent[HOST_APP_PATH_SIZE], relative[HOST_APP_PATH_SIZE];
};

struct host_app_list {
	size_t count;
	struct host_app_spec at[HOST_APPS_MAX];
};

struct qos_settings {
	struct resource_qos resources; /* resourceQOSStrategy */
	struct burst_settings burst;   /* cpuBurstStrategy */
	struct system_settings system; /* systemStrategy */
	struct host_app_list host_apps;
};

/* Everything is disabled. */
struct qos_settings qos_defaults(void);

/* Batch work is in CLASS_BE whatever its label says. LSE pods share LSR's settings. */
enum qos_class qos_class_of(const struct pod *pod);
