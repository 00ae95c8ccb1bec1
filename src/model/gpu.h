/* A machine's GPUs: what one look at the driver shows, and what is known from all looks so far. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/mem.h"
#include "model/pod.h"

#define GPU_MAX_CARDS 64
#define GPU_MAX_INSTANCES 8
#define GPU_UNKNOWN (-1)

enum gpu_driver_state {
	GPU_DRIVER_STARTING,
	GPU_DRIVER_ABSENT, /* no NVML, and no card on the PCI bus that would need it */
	GPU_DRIVER_FAILED,
	GPU_DRIVER_HUNG,
	GPU_DRIVER_READY,
	GPU_DRIVER_STATES,
};
extern const char *const gpu_driver_state_names[GPU_DRIVER_STATES];

enum gpu_probe {
	GPU_PROBE_UNKNOWN, /* the card answered nothing that tells */
	GPU_PROBE_PASSED,
	GPU_PROBE_REPAIR_PENDING, /* usable, but bad memory awaits a reset */
	GPU_PROBE_RESET_REQUIRED,
	GPU_PROBE_LOST,
};

/* One MIG partition. */
struct gpu_instance {
	char uuid[96];
	int64_t memory_bytes;
};

/* What the driver would not say is "" or GPU_UNKNOWN. */
struct gpu_card {
	char uuid[96];
	char model[96];
	char bus_id[20];   /* "0000:3b:00.0" */
	char pci_root[20]; /* "pci0000:3a" */
	int minor;
	int numa_node;
	int64_t memory_bytes;
	int64_t used_bytes;
	int busy_pct;
	bool mig_known;
	bool partitioned; /* MIG is on, with or without instances */
	size_t n_instances;
	struct gpu_instance instances[GPU_MAX_INSTANCES];
	bool xid_events; /* the driver tells us of its faults */
	enum gpu_probe probe;
};

/* One pod's processes on one card. */
struct gpu_use {
	char pod_uid[POD_UID_SIZE]; /* as its cgroup has it */
	size_t card;                /* index into the cards that come with it */
	int64_t used_bytes;
	int busy_pct;
};

typedef VEC(struct gpu_use) gpu_use_list;

struct gpu_xid {
	char uuid[96];
	char bus_id[20]; /* both "" when the driver named no card: all are meant */
	uint32_t code;
};

typedef VEC(struct gpu_xid) gpu_xid_list;

/* The cards that sysfs shows, NVML or not. */
struct gpu_bus {
	char ids[GPU_MAX_CARDS][20];
	size_t count;
};

/* One look. Only a GPU_DRIVER_READY one has cards. */
struct gpu_scan {
	enum gpu_driver_state state;
	char error[200];
	char driver[80];
	struct gpu_card *cards;
	size_t n_cards;
	bool complete; /* every card that the driver counts is among `cards` */
	gpu_use_list uses;
	gpu_xid_list xids; /* since the look before */
	struct gpu_bus bus;
};

struct gpu_card gpu_card_unknown(void);
/* The firmest name that both have decides: a replaced card takes over the slot and the minor. */
bool gpu_same_card(const struct gpu_card *a, const struct gpu_card *b);
void gpu_scan_free(struct gpu_scan *scan);

/* Adds an XID unless the list has it, so that a flood of one kind cannot crowd out another. */
void gpu_xid_note(gpu_xid_list *list, const struct gpu_xid *xid);

struct gpu {
	struct gpu_card card; /* a field that could not be read keeps its last value, use aside */
	bool faulted;         /* by an XID, and not recovered since */
	uint32_t xid;
	int64_t fault_ms;
	int64_t xids_seen; /* ignored ones too */
};

/* Start from {0}. */
struct gpu_set {
	enum gpu_driver_state state;
	char error[200];
	char driver[80];
	struct gpu *gpus; /* by minor */
	size_t n_gpus;
	gpu_use_list uses;
};

struct gpu_rules {
	const uint32_t *ignored_xids;
	size_t n_ignored_xids;
	int64_t recovery_ms; /* from the last XID until a passed probe counts */
};

/*
 * Takes in one look. A card is dropped only when the driver lists all of its cards without it and
 * it is off the PCI bus too; otherwise it stays, as lost. A failed look changes no card.
 */
void gpu_set_update(struct gpu_set *set, const struct gpu_scan *scan, const struct gpu_rules *rules,
                    int64_t now_ms);

/* Takes in a card that an earlier run reported. The next update says whether it is still there. */
void gpu_set_remember(struct gpu_set *set, const struct gpu *gpu);

void gpu_set_clear(struct gpu_set *set);

/* The reasons that a later run must recognise. The first is followed by the number. */
#define GPU_REASON_XID "Xid"
#define GPU_REASON_LOST "GPULost"
#define GPU_REASON_RESET "ResetRequired"

struct gpu_health {
	bool working;    /* the hardware is sound, and so is each of its MIG instances */
	bool offered;    /* it may be given to a pod, whole */
	char reason[32]; /* CamelCase; "" when there is nothing to say */
	char message[128];
};

struct gpu_health gpu_health(const struct gpu *gpu);
