#include "agent/koordinator/device.h"

#include <ctype.h>
#include <limits.h>

#include "base/timestamp.h"
#include "model/quantity.h"

#define LABEL_MAX_LEN 63

const struct report_kind device_kind = { "Device", "scheduling.koordinator.sh/v1alpha1", "devices" };

static json_t *labels_of(const json_t *device)
{
	return json_object_get(json_object_get(device, "metadata"), "labels");
}

static json_t *entries_of(const json_t *device)
{
	return json_object_get(json_object_get(device, "spec"), "devices");
}

static bool is_gpu(const json_t *entry)
{
	return strcmp(report_text(entry, "type"), "gpu") == 0;
}

static bool lists_other_vendor(const json_t *device)
{
	const char *vendor = report_text(labels_of(device), LABEL_VENDOR);
	return vendor[0] && strcmp(vendor, "nvidia") != 0;
}

/* A name that a label cannot hold would get the whole object refused. */
static void set_label(json_t *labels, const char *key, struct str text)
{
	char value[LABEL_MAX_LEN + 1];
	size_t len = 0;

	for (size_t i = 0; i < text.len && len < LABEL_MAX_LEN; i++) {
		char c = text.at[i];
		if (isalnum((unsigned char)c) || (len && (c == '.' || c == '_' || c == '-')))
			value[len++] = c;
		else if (len && c == ' ')
			value[len++] = '-';
	}
	while (len && !isalnum((unsigned char)value[len - 1]))
		len--;
	if (len)
		json_object_set_new(labels, key, json_stringn(value, len));
}

static void set_labels(json_t *device, const struct gpu_set *set)
{
	const char *model = "";
	bool mixed = false;

	for (size_t i = 0; i < set->n_gpus; i++) {
		const char *its = set->gpus[i].card.model;
		mixed |= its[0] && model[0] && strcmp(its, model) != 0;
		model = its[0] ? its : model;
	}
	if (set->n_gpus == 0 || mixed) {
		json_object_del(labels_of(device), LABEL_VENDOR);
		json_object_del(labels_of(device), LABEL_MODEL);
		json_object_del(labels_of(device), LABEL_DRIVER);
	}
	if (set->n_gpus == 0)
		return;
	json_t *labels = report_member_object(report_member_object(device, "metadata"), "labels");
	set_label(labels, LABEL_VENDOR, STR("nvidia"));
	if (!mixed) {
		struct str name = str_of(model);
		str_skip(&name, "NVIDIA ");
		set_label(labels, LABEL_MODEL, name);
		set_label(labels, LABEL_DRIVER, str_of(set->driver));
	}
}

static void set_condition(json_t *entry, const struct gpu_health *health, int64_t unix_s)
{
	json_t *conditions = report_member_array(entry, "conditions");
	json_t *condition = report_find(conditions, "type", "Healthy");
	const char *status = health->offered ? "Unknown" : "False";
	char now[TIMESTAMP_SIZE];

	if (!health->reason[0]) {
		for (size_t i = json_array_size(conditions); i-- > 0;)
			if (json_array_get(conditions, i) == condition)
				json_array_remove(conditions, i);
		if (json_array_size(conditions) == 0)
			json_object_del(entry, "conditions");
		return;
	}
	if (!condition) {
		condition = json_pack("{ss}", "type", "Healthy");
		json_array_append_new(conditions, condition);
	}
	if (strcmp(report_text(condition, "status"), status) != 0)
		json_object_set_new(condition, "lastTransitionTime",
		                    json_string(timestamp_format(unix_s, now)));
	json_object_update_new(condition, json_pack("{ssssss}", "status", status, "reason", health->reason,
	                                            "message", health->message));
}

static void set_resources(json_t *entry, const struct gpu_card *card)
{
	json_t *resources = report_member_object(entry, "resources");
	char memory[QUANTITY_TEXT_SIZE];

	json_object_del(resources, GPU_CORE);
	json_object_del(resources, GPU_MEMORY);
	json_object_del(resources, GPU_MEMORY_RATIO);
	if (!card->partitioned) {
		json_object_update_new(resources,
		                       json_pack("{ssss}", GPU_CORE, "100", GPU_MEMORY_RATIO, "100"));
		if (card->memory_bytes != GPU_UNKNOWN)
			json_object_set_new(
				resources, GPU_MEMORY,
				json_string(quantity_format(quantity_of(card->memory_bytes, QUANTITY_BINARY),
			                                    memory)));
	}
	if (json_object_size(resources) == 0)
		json_object_del(entry, "resources");
}

static json_t *describe_gpu(const json_t *entries, const struct gpu *gpu, int64_t unix_s)
{
	const struct gpu_card *card = &gpu->card;
	struct gpu_health health = gpu_health(gpu);
	json_t *entry = NULL, *before;
	size_t i;

	json_array_foreach (entries, i, before)
		if (!entry && is_gpu(before) && strcmp(report_text(before, "id"), card->uuid) == 0 &&
		    (card->uuid[0] || json_integer_value(json_object_get(before, "minor")) == card->minor))
			entry = json_deep_copy(before);
	entry = entry ?: json_object();

	/* Koordinator's scheduler needs a minor in every entry, so an unknown one is written as -1. */
	json_object_update_new(
		entry, json_pack("{sssisb}", "type", "gpu", "minor", card->minor, "health", health.offered));
	if (card->uuid[0])
		json_object_set_new(entry, "id", json_string(card->uuid));
	set_resources(entry, card);
	if (card->pci_root[0] && card->numa_node != GPU_UNKNOWN)
		json_object_set_new(entry, "topology",
		                    device_topology(card->numa_node, card->pci_root, card->bus_id));
	set_condition(entry, &health, unix_s);
	return entry;
}

/* Appends the entries whose type sorts before `type` (-1), is it (0), or sorts after it (1). */
static void append_sorting(json_t *to, const json_t *device, const char *type, int order)
{
	json_t *entry;
	size_t i;

	json_array_foreach (entries_of(device), i, entry)
		if (COMPARE(strcmp(report_text(entry, "type"), type), 0) == order)
			json_array_append(to, entry);
}

json_t *device_entries(const json_t *device, const char *type)
{
	json_t *entries = json_array();

	append_sorting(entries, device, type, 0);
	return entries;
}

void device_set_entries(json_t *device, const char *type, json_t *entries)
{
	json_t *spec = report_member_object(device, "spec"), *all = json_array();

	append_sorting(all, device, type, -1);
	json_array_extend(all, entries);
	append_sorting(all, device, type, 1);
	json_decref(entries);
	json_object_set_new(spec, "devices", all);
	if (json_array_size(all) == 0)
		json_object_del(spec, "devices");
}

void device_describe(json_t *device, const struct gpu_set *set, int64_t unix_s)
{
	if (set->n_gpus == 0 && lists_other_vendor(device))
		return;

	json_t *entries = json_array();
	for (size_t i = 0; i < set->n_gpus; i++)
		json_array_append_new(entries, describe_gpu(entries_of(device), &set->gpus[i], unix_s));
	device_set_entries(device, "gpu", entries);
	set_labels(device, set);
}

/* A condition keeps its time for as long as it keeps its status. */
static void date_condition(json_t *entry, const json_t *before, int64_t unix_s)
{
	const json_t *old_entry = described_device_in(before, entry);
	const json_t *old = report_find(json_object_get(old_entry, "conditions"), "type", "Healthy");
	json_t *condition = json_array_get(json_object_get(entry, "conditions"), 0);
	const char *since = report_text(old, "lastTransitionTime");
	char now[TIMESTAMP_SIZE];

	if (!since[0] || strcmp(report_text(old, "status"), report_text(condition, "status")) != 0)
		since = timestamp_format(unix_s, now);
	if (condition)
		json_object_set_new(condition, "lastTransitionTime", json_string(since));
}

static void set_described_metadata(json_t *device, const struct described_devices *described)
{
	static const char *const keys[] = { LABEL_VENDOR, LABEL_MODEL, LABEL_DRIVER, LABEL_PARTITION_POLICY };
	json_t *metadata = report_member_object(device, "metadata");
	json_t *labels = report_member_object(metadata, "labels");
	json_t *annotations = report_member_object(metadata, "annotations");

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		json_object_del(labels, keys[i]);
		set_label(labels, keys[i], str_of(report_text(described->labels, keys[i])));
	}
	json_object_del(annotations, ANNOTATION_PARTITIONS);
	if (json_object_size(described->partitions)) {
		AUTO_FREE char *text = json_dumps(described->partitions, JSON_COMPACT);
		json_object_set_new(annotations, ANNOTATION_PARTITIONS, json_string(text));
	}
	/* The API server keeps no empty map, so one would always look like a change. */
	if (json_object_size(labels) == 0)
		json_object_del(metadata, "labels");
	if (json_object_size(annotations) == 0)
		json_object_del(metadata, "annotations");
}

void device_drop_described_metadata(json_t *device)
{
	set_described_metadata(device, &(struct described_devices){ 0 });
}

void device_describe_files(json_t *device, const struct described_devices *described, int64_t unix_s)
{
	json_auto_t *before = device_entries(device, "gpu");
	json_t *entries = json_deep_copy(described->entries) ?: json_array(), *entry;
	size_t i;

	json_array_foreach (entries, i, entry)
		date_condition(entry, before, unix_s);
	device_set_entries(device, "gpu", entries);
	set_described_metadata(device, described);
}

static int small_int(const json_t *parent, const char *key)
{
	const json_t *value = json_object_get(parent, key);
	json_int_t number = json_is_integer(value) ? json_integer_value(value) : GPU_UNKNOWN;
	return number >= 0 && number <= INT_MAX ? (int)number : GPU_UNKNOWN;
}

static struct gpu read_entry(const json_t *entry, int64_t now_ms)
{
	const json_t *topology = json_object_get(entry, "topology");
	const json_t *condition = report_find(json_object_get(entry, "conditions"), "type", "Healthy");
	struct str reason = str_of(report_text(condition, "reason"));
	struct gpu gpu = { .card = gpu_card_unknown(), .fault_ms = now_ms };
	struct gpu_card *card = &gpu.card;
	struct quantity memory;
	struct err ignored;
	int64_t xid;

	str_copy(card->uuid, sizeof(card->uuid), str_of(report_text(entry, "id")));
	str_copy(card->bus_id, sizeof(card->bus_id), str_of(report_text(topology, "busID")));
	str_copy(card->pci_root, sizeof(card->pci_root), str_of(report_text(topology, "pcieID")));
	card->minor = small_int(entry, "minor");
	card->numa_node = small_int(topology, "nodeID");
	if (quantity_parse(str_of(report_text(json_object_get(entry, "resources"), GPU_MEMORY)), &memory,
	                   &ignored) >= 0 &&
	    quantity_floor(memory) > 0)
		card->memory_bytes = quantity_floor(memory);
	card->xid_events = true;
	card->partitioned = !json_object_get(json_object_get(entry, "resources"), GPU_CORE);

	if (str_is(reason, GPU_REASON_LOST))
		card->probe = GPU_PROBE_LOST;
	else if (str_is(reason, GPU_REASON_RESET))
		card->probe = GPU_PROBE_RESET_REQUIRED;
	else if (str_skip(&reason, GPU_REASON_XID) && str_to_int(reason, &xid) && xid >= 0 &&
	         xid <= UINT32_MAX) {
		gpu.faulted = true;
		gpu.xid = (uint32_t)xid;
	}
	return gpu;
}

void device_remember(const json_t *device, struct gpu_set *set, int64_t now_ms)
{
	json_t *entry;
	size_t i;

	if (lists_other_vendor(device))
		return;
	json_array_foreach (entries_of(device), i, entry) {
		if (!is_gpu(entry))
			continue;
		struct gpu gpu = read_entry(entry, now_ms);
		gpu_set_remember(set, &gpu);
	}
}
