#include "host/gpu_card.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "host/kubepods.h"
#include "host/topology.h"

#define MAX_PROCESSES 4096
/* Processes come and go between asking how many there are and asking for them. */
#define SPARE_PROCESSES 16

static void read_text(unsigned (*query)(struct nv_device *, char *, unsigned), struct nv_device *device,
                      char *text, size_t size)
{
	if (!query || query(device, text, (unsigned)size - 1) != NV_OK)
		text[0] = '\0';
	text[size - 1] = '\0';
	firmware_text_clean(text);
}

static int64_t bytes_of(unsigned long long value)
{
	return value > INT64_MAX ? GPU_UNKNOWN : (int64_t)value;
}

static unsigned read_memory(const struct nvml *nvml, struct nv_device *device, int64_t *total_bytes,
                            int64_t *used_bytes)
{
	struct nv_memory2 memory = { .version = NV_MEMORY2_VERSION };
	unsigned result = NVML_CALL(nvml, memory2, device, &memory);

	if (result != NV_OK && result != NV_GPU_LOST) {
		struct nv_memory older = { 0 };
		result = NVML_CALL(nvml, memory, device, &older);
		memory.total = older.total;
		memory.used = older.used;
	}
	if (result == NV_OK && memory.total > 0) {
		*total_bytes = bytes_of(memory.total);
		*used_bytes = bytes_of(memory.used);
	}
	return result;
}

static void read_mig(const struct nvml *nvml, struct nv_device *device, struct gpu_card *card)
{
	unsigned mode = 0, pending;
	unsigned result = NVML_CALL(nvml, mig_mode, device, &mode, &pending);

	card->mig_known = result == NV_OK || result == NV_NOT_SUPPORTED;
	card->partitioned = result == NV_OK && mode == NV_MIG_ON;
	for (unsigned slot = 0; card->partitioned && slot < GPU_MAX_INSTANCES; slot++) {
		struct nv_device *handle;
		int64_t used_bytes;
		if (NVML_CALL(nvml, mig_device, device, slot, &handle) != NV_OK)
			continue;
		struct gpu_instance *instance = &card->instances[card->n_instances++];
		instance->memory_bytes = GPU_UNKNOWN;
		read_text(nvml->uuid, handle, instance->uuid, sizeof(instance->uuid));
		read_memory(nvml, handle, &instance->memory_bytes, &used_bytes);
	}
}

/* `answer` is how the card took an ordinary question. Older cards lack some of the others. */
static enum gpu_probe probe(const struct nvml *nvml, struct nv_device *device, unsigned answer)
{
	struct nv_field action = { .id = NV_FIELD_RECOVERY_ACTION };
	unsigned corrected, uncorrected, pending = 0, failed = 0;

	if (answer == NV_GPU_LOST)
		return GPU_PROBE_LOST;
	if (answer == NV_RESET_REQUIRED || (NVML_CALL(nvml, fields, device, 1, &action) == NV_OK &&
	                                    action.result == NV_OK && action.value.number))
		return GPU_PROBE_RESET_REQUIRED;
	if (NVML_CALL(nvml, remapped_rows, device, &corrected, &uncorrected, &pending, &failed) != NV_OK) {
		failed = 0;
		if (NVML_CALL(nvml, retired_pages_pending, device, &pending) != NV_OK)
			pending = 0;
	}
	if (failed)
		return GPU_PROBE_RESET_REQUIRED;
	if (answer != NV_OK)
		return GPU_PROBE_UNKNOWN;
	return pending ? GPU_PROBE_REPAIR_PENDING : GPU_PROBE_PASSED;
}

struct gpu_card gpu_card_read(const struct nvml *nvml, struct nv_device *device)
{
	struct gpu_card card = gpu_card_unknown();
	struct nv_pci pci;
	struct nv_rates rates;
	unsigned minor;

	read_text(nvml->uuid, device, card.uuid, sizeof(card.uuid));
	read_text(nvml->name, device, card.model, sizeof(card.model));
	if (NVML_CALL(nvml, minor_number, device, &minor) == NV_OK && minor <= INT_MAX)
		card.minor = (int)minor;
	if (NVML_CALL(nvml, pci, device, &pci) == NV_OK) {
		/* NVML writes 00000000:3B:00.0 where sysfs has 0000:3b:00.0. */
		const char *function = memchr(pci.bus_id, '.', sizeof(pci.bus_id) - 1);
		snprintf(card.bus_id, sizeof(card.bus_id), "%04x:%02x:%02x.%c", pci.domain, pci.bus,
		         pci.device, function && isdigit((unsigned char)function[1]) ? function[1] : '0');
	}
	unsigned answer = read_memory(nvml, device, &card.memory_bytes, &card.used_bytes);
	unsigned load_answer = NVML_CALL(nvml, rates, device, &rates);
	if (load_answer == NV_OK)
		card.busy_pct = (int)MIN(rates.gpu_pct, 100);
	/* A card that shares the host's memory has only its load to answer with. */
	if (answer == NV_NOT_SUPPORTED || load_answer == NV_GPU_LOST || load_answer == NV_RESET_REQUIRED)
		answer = load_answer;
	read_mig(nvml, device, &card);
	card.probe = probe(nvml, device, answer);
	return card;
}

bool gpu_pod_of_cgroup(struct str text, char uid[POD_UID_SIZE])
{
	struct str line, part;

	while (str_next(&text, '\n', &line)) {
		while (str_next(&line, '/', &part))
			if (kubepods_pod_uid(part, uid))
				return true;
	}
	return false;
}

typedef VEC(struct nv_process) process_list;

static void list_processes(unsigned (*query)(struct nv_device *, unsigned *, struct nv_process *),
                           struct nv_device *device, process_list *list)
{
	unsigned count = 0;
	if (!query || query(device, &count, NULL) != NV_TOO_SMALL || count > MAX_PROCESSES)
		return;

	unsigned room = count += SPARE_PROCESSES;
	AUTO_FREE struct nv_process *found = xcalloc(room, sizeof(*found));
	if (query(device, &count, found) != NV_OK)
		return;
	/* One that both computes and draws is in both lists, with the same memory. */
	size_t earlier = list->len;
	for (unsigned i = 0; i < MIN(count, room); i++) {
		size_t at = 0;
		while (at < earlier && list->at[at].pid != found[i].pid)
			at++;
		if (at == earlier)
			*VEC_PUSH(list) = found[i];
	}
}

struct samples {
	bool known;
	unsigned count;
	struct nv_process_sample *at;
};

static struct samples read_samples(const struct nvml *nvml, struct nv_device *device,
                                   unsigned long long *since_us)
{
	struct samples samples = { 0 };
	unsigned room = 0;
	unsigned result = NVML_CALL(nvml, process_samples, device, NULL, &room, *since_us);

	if (result == NV_TOO_SMALL && room <= MAX_PROCESSES) {
		samples.count = room += SPARE_PROCESSES;
		samples.at = xcalloc(room, sizeof(*samples.at));
		result = NVML_CALL(nvml, process_samples, device, samples.at, &samples.count, *since_us);
	}
	/* The driver has samples only of processes that did something. */
	samples.known = result == NV_OK || result == NV_NOT_FOUND;
	samples.count = result == NV_OK ? MIN(samples.count, room) : 0;
	for (unsigned i = 0; i < samples.count; i++)
		*since_us = MAX(*since_us, samples.at[i].at_us);
	return samples;
}

static int busy_pct_of(const struct samples *samples, unsigned pid)
{
	unsigned sum_pct = 0, count = 0;

	for (unsigned i = 0; i < samples->count; i++) {
		if (samples->at[i].pid == pid && samples->at[i].sm_pct <= 100) {
			sum_pct += samples->at[i].sm_pct;
			count++;
		}
	}
	return count ? (int)(sum_pct / count) : samples->known ? 0 : GPU_UNKNOWN;
}

static struct gpu_use *use_of(gpu_use_list *uses, size_t index, const char *procfs, unsigned pid)
{
	AUTO_FREE char *path = xasprintf("%s/%u/cgroup", procfs, pid);
	struct gpu_use fresh = { .card = index };
	char space[4096];
	struct str text;
	struct err ignored;

	if (file_peek(AT_FDCWD, path, space, sizeof(space), &text, &ignored) < 0 ||
	    !gpu_pod_of_cgroup(text, fresh.pod_uid))
		return NULL;
	VEC_EACH (use, uses)
		if (use->card == index && strcmp(use->pod_uid, fresh.pod_uid) == 0)
			return use;
	struct gpu_use *use = VEC_PUSH(uses);
	*use = fresh;
	return use;
}

void gpu_card_read_uses(const struct nvml *nvml, struct nv_device *device, size_t index, const char *procfs,
                        unsigned long long *since_us, gpu_use_list *uses)
{
	process_list processes = { 0 };

	list_processes(nvml->compute_processes, device, &processes);
	list_processes(nvml->graphics_processes, device, &processes);
	if (processes.len == 0)
		return;

	struct samples samples = read_samples(nvml, device, since_us);
	VEC_EACH (process, &processes) {
		struct gpu_use *use = use_of(uses, index, procfs, process->pid);
		if (!use)
			continue;
		int64_t used_bytes = bytes_of(process->used_bytes);
		int busy_pct = busy_pct_of(&samples, process->pid);
		bool bytes_known = used_bytes != GPU_UNKNOWN && use->used_bytes != GPU_UNKNOWN;
		use->used_bytes = bytes_known ? add_saturating(use->used_bytes, used_bytes) : GPU_UNKNOWN;
		use->busy_pct = samples.known ? MIN(use->busy_pct + busy_pct, 100) : GPU_UNKNOWN;
	}
	free(samples.at);
	free(processes.at);
}
