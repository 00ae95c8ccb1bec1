/*
 * The configuration. In rising order of precedence: defaults, koordlet's flags, the config file,
 * its entries that select the node, and for the blocks that it has the node's NodeSLO.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "policy/disk_settings.h"
#include "policy/network_settings.h"
#include "policy/prediction_settings.h"
#include "policy/qos_settings.h"
#include "policy/settings.h"

struct err;

enum isolation_setting {
	ISOLATION_AUTO,       /* the best that the kernel allows */
	ISOLATION_CPU_IDLE,   /* cpu.idle and SCHED_IDLE */
	ISOLATION_SCHED_IDLE, /* SCHED_IDLE on each thread */
	ISOLATION_NONE,
	ISOLATION_PREEMPT, /* the preempt program, never sched_ext */
	ISOLATION_WITHOUT_BPF,
};
extern const char *const isolation_setting_names[];

/* What can be switched off by itself. All but NodeMetricReport and NRI are koordlet's feature gates. */
enum feature {
	FEATURE_BATCH_RESOURCE, /* batch pods' cgroup limits */
	FEATURE_BE_CPU_SUPPRESS,
	FEATURE_BE_CPU_EVICT,
	FEATURE_CPU_ALLOCATABLE_EVICT,
	FEATURE_CPU_EVICT,
	FEATURE_BE_MEMORY_EVICT,
	FEATURE_MEMORY_ALLOCATABLE_EVICT,
	FEATURE_MEMORY_EVICT,
	FEATURE_NODE_TOPOLOGY_REPORT,
	FEATURE_ACCELERATORS,
	FEATURE_NODE_METRIC_REPORT,
	FEATURE_CPUSET_ALLOCATOR,
	FEATURE_GPU_ENV_INJECT,
	FEATURE_RDMA_DEVICE_INJECT,
	FEATURE_RDMA_DEVICES,
	FEATURE_CGROUP_RECONCILE,
	FEATURE_OOM_SCORE_ADJ,
	FEATURE_BLKIO_RECONCILE,
	FEATURE_TC_NETWORK_QOS,
	FEATURE_RDT_RESCTRL,
	FEATURE_CORE_SCHED,
	FEATURE_CPU_BURST,
	FEATURE_CPU_NORMALIZATION,
	FEATURE_SYSTEM_CONFIG,
	FEATURE_NRI,
	FEATURE_PSI_COLLECTOR, /* this one and those after it are off by default */
	FEATURE_BE_CPU_MANAGER,
	FEATURE_RESCTRL,
	FEATURE_CPI_COLLECTOR,
	FEATURE_RESCTRL_COLLECTOR,
	FEATURE_PER_CPU_METRIC,
	FEATURE_HAMI_MONITOR,
	FEATURE_AUDIT_EVENTS,
	FEATURE_AUDIT_EVENTS_HTTP,
	FEATURE_POD_RESOURCES_PROXY,
	FEATURE_COUNT,
};
/* The gates' names, such as "BECPUEvict", indexed by enum feature and ended by NULL. */
extern const char *const feature_names[];

#define CONFIG_MAX_XIDS 64

struct xid_list {
	size_t count;
	uint32_t xids[CONFIG_MAX_XIDS];
};

/* The `gleaner` block. */
struct own_settings {
	enum isolation_setting isolation;
	bool widen_cpusets;          /* undo the narrowing that koordlet leaves on BestEffort pods */
	bool smt_ceiling;            /* with SMT, cpuSuppressThresholdPercent also bounds `adaptive` */
	bool avoid_busy_siblings;    /* under sched_ext, batch work stays off a core that a service is on */
	int64_t cpu_floor_mcpu;      /* for each batch pod; see policy/floor.h */
	int64_t memory_cap_pct;      /* see memory_cap_bytes(); 0 is off */
	int64_t memory_kill_pct;     /* kill batch pods locally from this node usage; 0 is off */
	int64_t run_stop_memory_pct; /* `gleaner run` stops its command here; 0 is off */
	int64_t cooldown_s[AMOUNTS]; /* {cpu,memory}EvictCoolTimeSeconds */
	struct xid_list gpu_ignored_xids;
	int64_t gpu_recovery_s;
	int64_t batch_pids_pct;  /* of the node's process ids, for all batch pods together; 0 is off */
	bool protect_page_cache; /* batch pods' page cache is reclaimed before services' */
	bool trust_annotations;  /* without a NodeSLO too; see config_trusts_annotations */
	int64_t min_oom_score;   /* the lowest that a service may ask for, if that is below the kubelet's */
	bool keep_pinned_quota;  /* a pod that the scheduler has pinned keeps its CPU quota */
	struct disk_settings disk;
	struct network_settings network;
	struct prediction_settings prediction;
	bool features[FEATURE_COUNT];
};

/* Plain data: copy it freely. */
struct config {
	struct colocation_settings colocation;
	struct threshold_settings threshold;
	struct qos_settings qos;
	struct own_settings gleaner;
	bool has_nodeslo;    /* Koordinator is in charge of this node */
	const char *unknown; /* why these settings only stand in for the real ones, as a literal; or NULL */
};

/* Whether the annotations of Koordinator's scheduler and manager are believed at all. */
static inline bool config_trusts_annotations(const struct config *config)
{
	return config->has_nodeslo || config->gleaner.trust_annotations;
}

/* Every feature and block off: the settings under which a control undoes itself. */
struct config config_off(void);

/* Gleaner on its own: both blocks enabled, the adaptive policy, and its features on. */
struct config config_defaults(void);

/*
 * Lays the YAML file over *config, which is untouched on failure. Errors say file, line and cause. Its
 * nodeConfigs are checked and not applied; file.h does that.
 */
int config_load(const char *path, struct config *config, struct err *err);

/* The same for text in memory; `name` stands for the file in errors. */
int config_parse(const char *name, const char *text, size_t len, struct config *config, struct err *err);
