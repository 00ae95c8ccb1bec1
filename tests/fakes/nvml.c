/*
 * A libnvidia-ml.so.1 whose machine is the JSON file that FAKE_NVML names, read anew at each call:
 *
 *	{"driver": "550.54", "refuse": {"nvmlInit_v2": 9}, "hang": "nvmlDeviceGetCount_v2",
 *	 "cards": [{"uuid", "name", "minor", "bus", "memory", "used", "busy", "refuse": {"*": 15},
 *	            "action", "remapPending", "remapFailed", "mig": [{"uuid", "memory"}],
 *	            "compute": [{"pid", "used", "busy"}], "graphics": [...]}],
 *	 "xids": [{"card": 0, "code": 79, "instance": 1}]}
 *
 * "refuse" gives the result of a call, or with "*" of every call. A call named by "hang" returns when
 * it no longer is. An XID is delivered once, if it was added after the event set was made.
 */
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/nvml.h"

#define PROTOTYPE(member, symbol, ...) unsigned symbol(__VA_ARGS__);
NVML_REQUIRED_CALLS(PROTOTYPE)
NVML_OPTIONAL_CALLS(PROTOTYPE)
const char *nvmlErrorString(unsigned result);
/* Only koordlet calls these two. */
unsigned nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, struct nv_device **out);
unsigned nvmlDeviceGetIndex(struct nv_device *device, unsigned *index);

#define CARDS 128
#define HANDLES_PER_CARD 9 /* its own, then its instances' */
#define RESERVED_BYTES 1000
#define UNINITIALIZED 1

struct nv_device {
	bool registered;
};

struct nv_events {
	size_t delivered;
};

static struct nv_device handles[CARDS * HANDLES_PER_CARD];
static json_t *machine;
static bool started;

static __attribute__((destructor)) void forget(void)
{
	json_decref(machine);
}

/* An unchanged machine stays where it is, since koordlet reads it from several threads. */
static void reload(void)
{
	json_t *fresh = json_load_file(getenv("FAKE_NVML") ?: "", 0, NULL);

	if (json_equal(fresh, machine)) {
		json_decref(fresh);
		return;
	}
	forget();
	machine = fresh;
}

static unsigned long long number(const json_t *object, const char *key)
{
	return (unsigned long long)json_integer_value(json_object_get(object, key));
}

static unsigned text(const json_t *object, const char *key, char *out, unsigned size)
{
	const char *value = json_string_value(json_object_get(object, key));

	if (!value)
		return NV_NOT_SUPPORTED;
	return (unsigned)snprintf(out, size, "%s", value) < size ? NV_OK : NV_TOO_SMALL;
}

static unsigned refusal(const json_t *object, const char *call)
{
	const json_t *refuse = json_object_get(object, "refuse");

	return (unsigned)number(refuse, json_object_get(refuse, call) ? call : "*");
}

static json_t *subject(const struct nv_device *device)
{
	size_t index = (size_t)(device - handles), instance = index % HANDLES_PER_CARD;
	json_t *card = json_array_get(json_object_get(machine, "cards"), index / HANDLES_PER_CARD);

	return instance ? json_array_get(json_object_get(card, "mig"), instance - 1) : card;
}

static unsigned enter(const char *call, const struct nv_device *device)
{
	for (;; usleep(5000)) {
		reload();
		if (strcmp(json_string_value(json_object_get(machine, "hang")) ?: "", call) != 0)
			break;
	}
	if (!machine)
		return NV_NO_DRIVER;
	if (!started && strcmp(call, "nvmlInit_v2") != 0)
		return UNINITIALIZED;
	if (device && !subject(device))
		return NV_GPU_LOST;
	return refusal(machine, call) ?: device ? refusal(subject(device), call) : NV_OK;
}

#define ENTER(device)                                                                                        \
	do {                                                                                                 \
		unsigned refused = enter(__func__, device);                                                  \
		if (refused)                                                                                 \
			return refused;                                                                      \
	} while (0)

const char *nvmlErrorString(unsigned result)
{
	return result == NV_NO_DRIVER ? "no driver" : result == NV_GPU_LOST ? "lost" : "refused";
}

unsigned nvmlInit_v2(void)
{
	ENTER(NULL);
	started = true;
	return NV_OK;
}

unsigned nvmlShutdown(void)
{
	memset(handles, 0, sizeof(handles));
	started = false;
	return NV_OK;
}

unsigned nvmlSystemGetDriverVersion(char *out, unsigned size)
{
	ENTER(NULL);
	return text(machine, "driver", out, size);
}

unsigned nvmlDeviceGetCount_v2(unsigned *count)
{
	ENTER(NULL);
	*count = (unsigned)json_array_size(json_object_get(machine, "cards"));
	return NV_OK;
}

unsigned nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nv_device **out)
{
	struct nv_device *device = &handles[(size_t)index * HANDLES_PER_CARD];

	ENTER(device);
	*out = device;
	return NV_OK;
}

unsigned nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, struct nv_device **out)
{
	ENTER(NULL);
	unsigned long bus = strtoul(strchr(bus_id, ':') + 1, NULL, 16);
	json_t *card;
	size_t i;

	json_array_foreach (json_object_get(machine, "cards"), i, card)
		if (number(card, "bus") == bus)
			return nvmlDeviceGetHandleByIndex_v2((unsigned)i, out);
	return NV_NOT_FOUND;
}

unsigned nvmlDeviceGetIndex(struct nv_device *device, unsigned *index)
{
	ENTER(device);
	*index = (unsigned)(device - handles) / HANDLES_PER_CARD;
	return NV_OK;
}

unsigned nvmlDeviceGetUUID(struct nv_device *device, char *out, unsigned size)
{
	ENTER(device);
	return text(subject(device), "uuid", out, size);
}

unsigned nvmlDeviceGetName(struct nv_device *device, char *out, unsigned size)
{
	ENTER(device);
	return text(subject(device), "name", out, size);
}

unsigned nvmlDeviceGetMinorNumber(struct nv_device *device, unsigned *minor)
{
	ENTER(device);
	*minor = (unsigned)number(subject(device), "minor");
	return NV_OK;
}

unsigned nvmlDeviceGetPciInfo_v3(struct nv_device *device, struct nv_pci *pci)
{
	ENTER(device);
	*pci = (struct nv_pci){ .bus = (unsigned)number(subject(device), "bus"),
		                .device = (unsigned)number(subject(device), "slot") };
	snprintf(pci->bus_id, sizeof(pci->bus_id), "00000000:%02X:%02X.0", pci->bus, pci->device);
	return NV_OK;
}

unsigned nvmlDeviceGetMemoryInfo(struct nv_device *device, struct nv_memory *memory)
{
	ENTER(device);
	memory->total = number(subject(device), "memory");
	memory->used = number(subject(device), "used") + RESERVED_BYTES;
	return NV_OK;
}

unsigned nvmlDeviceGetMemoryInfo_v2(struct nv_device *device, struct nv_memory2 *memory)
{
	ENTER(device);
	memory->total = number(subject(device), "memory");
	memory->used = number(subject(device), "used");
	return memory->version == NV_MEMORY2_VERSION ? NV_OK : NV_NOT_SUPPORTED;
}

unsigned nvmlDeviceGetUtilizationRates(struct nv_device *device, struct nv_rates *rates)
{
	ENTER(device);
	rates->gpu_pct = (unsigned)number(subject(device), "busy");
	return json_object_get(subject(device), "mig") ? NV_NOT_SUPPORTED : NV_OK;
}

static unsigned list_processes(const json_t *list, unsigned *count, struct nv_process *out)
{
	unsigned room = *count;

	*count = (unsigned)json_array_size(list);
	if (*count > room)
		return NV_TOO_SMALL;
	for (unsigned i = 0; i < *count; i++)
		out[i] = (struct nv_process){ (unsigned)number(json_array_get(list, i), "pid"),
			                      number(json_array_get(list, i), "used") };
	return NV_OK;
}

unsigned nvmlDeviceGetComputeRunningProcesses_v2(struct nv_device *device, unsigned *count,
                                                 struct nv_process *out)
{
	ENTER(device);
	return list_processes(json_object_get(subject(device), "compute"), count, out);
}

unsigned nvmlDeviceGetGraphicsRunningProcesses_v2(struct nv_device *device, unsigned *count,
                                                  struct nv_process *out)
{
	ENTER(device);
	return list_processes(json_object_get(subject(device), "graphics"), count, out);
}

unsigned nvmlDeviceGetProcessUtilization(struct nv_device *device, struct nv_process_sample *out,
                                         unsigned *count, unsigned long long since_us)
{
	ENTER(device);
	json_t *list = json_object_get(subject(device), "compute"), *process;
	size_t i;

	if (!out || *count < json_array_size(list)) {
		*count = (unsigned)json_array_size(list);
		return NV_TOO_SMALL;
	}
	*count = 0;
	json_array_foreach (list, i, process)
		if (number(process, "busy"))
			out[(*count)++] =
				(struct nv_process_sample){ (unsigned)number(process, "pid"), since_us + 1,
				                            (unsigned)number(process, "busy") };
	return *count ? NV_OK : NV_NOT_FOUND;
}

unsigned nvmlDeviceGetMigMode(struct nv_device *device, unsigned *current, unsigned *pending)
{
	ENTER(device);
	*current = *pending = json_object_get(subject(device), "mig") ? NV_MIG_ON : 0;
	return NV_OK;
}

unsigned nvmlDeviceGetMigDeviceHandleByIndex(struct nv_device *device, unsigned index, struct nv_device **out)
{
	ENTER(device);
	*out = device + 1 + index;
	return json_is_object(subject(*out)) ? NV_OK : NV_NOT_FOUND;
}

unsigned nvmlDeviceGetFieldValues(struct nv_device *device, int count, struct nv_field *fields)
{
	ENTER(device);
	for (int i = 0; i < count; i++) {
		fields[i].result = fields[i].id == NV_FIELD_RECOVERY_ACTION ? NV_OK : NV_NOT_SUPPORTED;
		fields[i].value.number = (unsigned)number(subject(device), "action");
	}
	return NV_OK;
}

unsigned nvmlDeviceGetRemappedRows(struct nv_device *device, unsigned *corrected, unsigned *uncorrected,
                                   unsigned *pending, unsigned *failed)
{
	ENTER(device);
	*corrected = *uncorrected = 0;
	*pending = (unsigned)number(subject(device), "remapPending");
	*failed = (unsigned)number(subject(device), "remapFailed");
	return NV_OK;
}

unsigned nvmlDeviceGetRetiredPagesPendingStatus(struct nv_device *device, unsigned *pending)
{
	ENTER(device);
	*pending = (unsigned)number(subject(device), "remapPending");
	return NV_OK;
}

unsigned nvmlEventSetCreate(struct nv_events **out)
{
	static struct nv_events events;

	ENTER(NULL);
	events.delivered = json_array_size(json_object_get(machine, "xids"));
	*out = &events;
	return NV_OK;
}

unsigned nvmlEventSetFree(struct nv_events *events)
{
	return events ? NV_OK : UNINITIALIZED;
}

unsigned nvmlDeviceRegisterEvents(struct nv_device *device, unsigned long long types,
                                  struct nv_events *events)
{
	ENTER(device);
	device->registered = events && (types & NV_EVENT_XID);
	return NV_OK;
}

unsigned nvmlEventSetWait_v2(struct nv_events *events, struct nv_event *event, unsigned timeout_ms)
{
	ENTER(NULL);
	for (json_t *xid; (xid = json_array_get(json_object_get(machine, "xids"), events->delivered));) {
		struct nv_device *device = json_object_get(xid, "card")
		                                   ? &handles[number(xid, "card") * HANDLES_PER_CARD]
		                                   : NULL;
		events->delivered++;
		*event = (struct nv_event){ device, NV_EVENT_XID, number(xid, "code"),
			                    (unsigned)number(xid, "instance") };
		if (!device || device->registered)
			return NV_OK;
	}
	usleep(timeout_ms * 1000);
	return NV_TIMEOUT;
}
