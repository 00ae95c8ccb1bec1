/*
 * The part of NVIDIA's management library that Gleaner calls, loaded at run time so that neither
 * building nor starting needs it. tests/fakes/nvml_abi.cc holds all of this against NVIDIA's header.
 */
#pragma once

#include "base/err.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum nv_result {
	NV_OK = 0,
	NV_NOT_SUPPORTED = 3,
	NV_NOT_FOUND = 6,
	NV_TOO_SMALL = 7,
	NV_NO_DRIVER = 9,
	NV_TIMEOUT = 10,
	NV_GPU_LOST = 15,
	NV_RESET_REQUIRED = 16,
};

#define NV_EVENT_XID 8ULL
#define NV_MIG_ON 1U
#define NV_FIELD_RECOVERY_ACTION 230U

struct nv_device;
struct nv_events;

struct nv_pci {
	char short_bus_id[16];
	unsigned domain, bus, device, device_id, subsystem_id;
	char bus_id[32];
};

/* `used` includes what the driver keeps for itself. */
struct nv_memory {
	unsigned long long total, free, used;
};

struct nv_memory2 {
	unsigned version;
	unsigned long long total, reserved, free, used;
};
#define NV_MEMORY2_VERSION ((unsigned)sizeof(struct nv_memory2) | 2U << 24)

struct nv_rates {
	unsigned gpu_pct, memory_pct;
};

struct nv_process {
	unsigned pid;
	unsigned long long used_bytes;
	unsigned gpu_instance, compute_instance;
};

struct nv_process_sample {
	unsigned pid;
	unsigned long long at_us;
	unsigned sm_pct, memory_pct, encoder_pct, decoder_pct;
};

struct nv_event {
	struct nv_device *device;
	unsigned long long type, data;
	unsigned gpu_instance, compute_instance;
};

struct nv_field {
	unsigned id, scope;
	long long at_us, latency_us;
	unsigned type, result;
	union {
		unsigned number;
		unsigned long long widest;
	} value;
};

/* X(member, symbol, parameters...). Each returns an enum nv_result. */
#define NVML_REQUIRED_CALLS(X)                                                                               \
	X(init, nvmlInit_v2, void)                                                                           \
	X(shutdown, nvmlShutdown, void)                                                                      \
	X(count, nvmlDeviceGetCount_v2, unsigned *)                                                          \
	X(device, nvmlDeviceGetHandleByIndex_v2, unsigned, struct nv_device **)                              \
	X(uuid, nvmlDeviceGetUUID, struct nv_device *, char *, unsigned)

/* A driver that lacks one of these seems to answer NV_NOT_SUPPORTED. */
#define NVML_OPTIONAL_CALLS(X)                                                                               \
	X(driver_version, nvmlSystemGetDriverVersion, char *, unsigned)                                      \
	X(name, nvmlDeviceGetName, struct nv_device *, char *, unsigned)                                     \
	X(minor_number, nvmlDeviceGetMinorNumber, struct nv_device *, unsigned *)                            \
	X(pci, nvmlDeviceGetPciInfo_v3, struct nv_device *, struct nv_pci *)                                 \
	X(memory, nvmlDeviceGetMemoryInfo, struct nv_device *, struct nv_memory *)                           \
	X(memory2, nvmlDeviceGetMemoryInfo_v2, struct nv_device *, struct nv_memory2 *)                      \
	X(rates, nvmlDeviceGetUtilizationRates, struct nv_device *, struct nv_rates *)                       \
	X(compute_processes, nvmlDeviceGetComputeRunningProcesses_v2, struct nv_device *, unsigned *,        \
	  struct nv_process *)                                                                               \
	X(graphics_processes, nvmlDeviceGetGraphicsRunningProcesses_v2, struct nv_device *, unsigned *,      \
	  struct nv_process *)                                                                               \
	X(process_samples, nvmlDeviceGetProcessUtilization, struct nv_device *, struct nv_process_sample *,  \
	  unsigned *, unsigned long long)                                                                    \
	X(mig_mode, nvmlDeviceGetMigMode, struct nv_device *, unsigned *, unsigned *)                        \
	X(mig_device, nvmlDeviceGetMigDeviceHandleByIndex, struct nv_device *, unsigned,                     \
	  struct nv_device **)                                                                               \
	X(fields, nvmlDeviceGetFieldValues, struct nv_device *, int, struct nv_field *)                      \
	X(remapped_rows, nvmlDeviceGetRemappedRows, struct nv_device *, unsigned *, unsigned *, unsigned *,  \
	  unsigned *)                                                                                        \
	X(retired_pages_pending, nvmlDeviceGetRetiredPagesPendingStatus, struct nv_device *, unsigned *)     \
	X(events_new, nvmlEventSetCreate, struct nv_events **)                                               \
	X(events_free, nvmlEventSetFree, struct nv_events *)                                                 \
	X(events_register, nvmlDeviceRegisterEvents, struct nv_device *, unsigned long long,                 \
	  struct nv_events *)                                                                                \
	X(events_wait, nvmlEventSetWait_v2, struct nv_events *, struct nv_event *, unsigned)

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define NVML_MEMBER(member, symbol, ...) unsigned (*member)(__VA_ARGS__);

struct nvml {
	void *library;
	const char *(*describe)(unsigned result);
	NVML_REQUIRED_CALLS(NVML_MEMBER)
	NVML_OPTIONAL_CALLS(NVML_MEMBER)
};

#define NVML_CALL(nvml, member, ...)                                                                         \
	((nvml)->member ? (nvml)->member(__VA_ARGS__) : (unsigned)NV_NOT_SUPPORTED)

/*
 * Loads and starts the library: -ENOENT when it or the kernel's driver is not there. This, and every
 * call through `out`, can block for good when a card misbehaves.
 */
int nvml_open(const char *library, struct nvml *out, struct err *err);
void nvml_close(struct nvml *nvml);
