#include "agent/koordinator/device_rdma.h"

#include "agent/koordinator/device.h"
#include "host/rdma.h"

static json_t *entry_of(const struct rdma_card *card)
{
	json_t *entry = json_pack("{sssssisbs{ss}}", "type", "rdma", "id", card->address.text, "minor",
	                          card->minor, "health", card->active, "resources", RDMA_RESOURCE, "100");
	json_auto_t *functions = json_array();

	if (card->numa_node >= 0)
		json_object_set_new(entry, "topology",
		                    device_topology(card->numa_node, card->pci_root, card->address.text));
	VEC_EACH (function, &card->virtual_functions)
		json_array_append_new(functions, json_pack("{siss}", "minor", -1, "busID", function->text));
	if (json_array_size(functions))
		json_object_set_new(entry, "vfGroups", json_pack("[{sO}]", "vfs", functions));
	return entry;
}

int rdma_entries_read(const char *sysfs, json_t **out, struct err *err)
{
	rdma_cards cards;

	if (rdma_list(sysfs, &cards, err) < 0)
		return -err->code;
	*out = json_array();
	VEC_EACH (card, &cards)
		json_array_append_new(*out, entry_of(card));
	rdma_cards_clear(&cards);
	return 0;
}

/* Koordinator's scheduler goes by minors, which only Mellanox's names give. */
static bool has_minor(const json_t *card)
{
	return json_integer_value(json_object_get(card, "minor")) >= 0;
}

static bool is_ours(const json_t *entry, const json_t *cards)
{
	const char *id = report_text(entry, "id");
	const json_t *card = report_find(cards, "id", id);

	if (card)
		return has_minor(card);
	return id[0] && strcmp(id, report_text(json_object_get(entry, "topology"), "busID")) == 0;
}

void device_describe_rdma(json_t *device, const json_t *cards)
{
	json_auto_t *before = device_entries(device, "rdma");
	json_t *entries = json_array(), *entry, *card;
	size_t i;

	json_array_foreach (cards, i, card) {
		if (!has_minor(card))
			continue;
		entry = json_deep_copy(report_find(before, "id", report_text(card, "id"))) ?: json_object();
		json_object_del(entry, "vfGroups");
		json_object_update_new(entry, json_deep_copy(card));
		json_array_append_new(entries, entry);
	}
	json_array_foreach (before, i, entry)
		if (!is_ours(entry, cards))
			json_array_append(entries, entry);
	if (json_equal(entries, before))
		json_decref(entries);
	else
		device_set_entries(device, "rdma", entries);
}
