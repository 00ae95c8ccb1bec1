#include "cli/gpu_table.h"

#include "cli/table.h"
#include "model/quantity.h"

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "-";
}

static void number_cell(struct table *table, const json_t *object, const char *key, const char *unit)
{
	const json_t *value = json_object_get(object, key);

	if (json_is_integer(value))
		table_cell(table, "%lld%s", json_integer_value(value), unit);
	else
		table_cell(table, "-");
}

static void bytes_cell(struct table *table, const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	char text[QUANTITY_TEXT_SIZE];

	table_cell(table, "%s", json_is_integer(value) ? bytes_format(json_integer_value(value), text) : "-");
}

/* A MIG instance has few of a card's fields. */
static void add_row(struct table *table, const json_t *item, const char *model)
{
	bool healthy = json_is_true(json_object_get(item, "healthy"));

	number_cell(table, item, "minor", "");
	table_cell(table, "%s", model);
	bytes_cell(table, item, "memoryBytes");
	bytes_cell(table, item, "memoryUsedBytes");
	number_cell(table, item, "busyPercent", "%");
	number_cell(table, item, "numaNode", "");
	table_cell(table, "%s", text_of(item, "busID"));
	table_cell(table, "%s", healthy ? "healthy" : "unhealthy");
	table_colour(table, healthy ? COLOUR_GREEN : COLOUR_RED);
	table_cell(table, "%s", text_of(item, "uuid"));
	table_end_row(table);
}

void gpu_table_print(const json_t *gpus)
{
	AUTO_TABLE struct table table = { .indent = 2 };
	const char *state = text_of(gpus, "state");
	json_t *cards = json_object_get(gpus, "cards"), *card, *instance;
	size_t i, slot;

	if (strcmp(state, "ready") == 0)
		output_line("GPUs: %zu, driver %s", json_array_size(cards), text_of(gpus, "driver"));
	else
		output_line("GPUs: %s", strcmp(state, "absent") == 0 ? "none found" : state);
	if (json_is_string(json_object_get(gpus, "error")))
		output_line("  %s", text_of(gpus, "error"));
	if (json_array_size(cards) == 0)
		return;

	table_header(&table, "MINOR\tMODEL\tMEMORY\tUSED\tBUSY\tNUMA\tPCI\tHEALTH\tUUID");
	json_array_foreach (cards, i, card) {
		add_row(&table, card, text_of(card, "model"));
		json_array_foreach (json_object_get(card, "instances"), slot, instance)
			add_row(&table, instance, "  MIG instance");
	}
	table_print(&table);
	json_array_foreach (cards, i, card)
		if (json_is_string(json_object_get(card, "reason")))
			output_line("  %s: %s: %s", text_of(card, "uuid"), text_of(card, "reason"),
			            text_of(card, "message"));
}
