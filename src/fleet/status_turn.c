#include "fleet/status_turn.h"

#include "base/mem.h"
#include "model/quantity.h"

static const char *const summaries[] = { "nodeSummary", "resourceSummary" };

static uint64_t mix(uint64_t path, struct str step)
{
	uint64_t both[] = { path, str_hash(step) };

	return str_hash((struct str){ (const char *)both, sizeof(both) });
}

/* A sum over the numbers in `value`, so that order does not matter, nor a zero that Go would leave out. */
static uint64_t digest(const json_t *value, uint64_t path)
{
	struct quantity amount = quantity_of(json_integer_value(value), QUANTITY_DECIMAL);
	struct err err;
	uint64_t sum = 0;
	const char *key;
	json_t *child;
	size_t index;

	json_object_foreach ((json_t *)value, key, child)
		sum += digest(child, mix(path, str_of(key)));
	json_array_foreach (value, index, child)
		sum += mix(path + index, STR("[]")) + digest(child, mix(path + index, STR("")));
	if (json_is_string(value) && quantity_parse(str_of(json_string_value(value)), &amount, &err) < 0)
		return mix(path, str_of(json_string_value(value)));
	return amount.nano ? mix(path, (struct str){ (const char *)&amount.nano, sizeof(amount.nano) }) : sum;
}

uint64_t status_digest(const json_t *status)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < ARRAY_LEN(summaries); i++) {
		const json_t *summary = json_object_get(status, summaries[i]);

		if (json_is_object(summary))
			sum += mix(i, STR("{}")) + digest(summary, i);
	}
	return sum;
}

static json_t *replacement(json_t *from, json_t *to)
{
	if (!json_is_object(to))
		return to ? json_incref(to) : json_null();

	json_t *patch = json_object(), *child;
	const char *key;

	json_object_foreach (from, key, child)
		json_object_set_new(patch, key, json_null());
	json_object_foreach (to, key, child)
		json_object_set_new(patch, key, replacement(json_object_get(from, key), child));
	return patch;
}

json_t *status_patch(const json_t *from, const json_t *to)
{
	json_t *patch = json_object();

	for (size_t i = 0; i < ARRAY_LEN(summaries); i++)
		json_object_set_new(
			patch, summaries[i],
			replacement(json_object_get(from, summaries[i]), json_object_get(to, summaries[i])));
	return patch;
}

/* The times are in whole seconds, so another writer wins a tie. As text, they sort as they should. */
bool status_written_by_replica(struct jv cluster)
{
	struct str latest[2] = { STR(""), STR("") }; /* of others, and of fleets */
	struct jv entry;

	JV_EACH (entry, jv_path(cluster, "metadata.managedFields")) {
		struct jv fields = jv_path(entry, "fieldsV1.f:status");
		struct str time = jv_str(jv_get(entry, "time"));
		struct str *known = &latest[str_is(jv_str(jv_get(entry, "manager")), STATUS_MANAGER)];

		if ((jv_present(jv_get(fields, "f:nodeSummary")) ||
		     jv_present(jv_get(fields, "f:resourceSummary"))) &&
		    str_compare(time, *known) > 0)
			*known = time;
	}
	return str_compare(latest[1], latest[0]) > 0;
}

void status_turn_observe(struct status_turn *turn, uint64_t stored, uint64_t ours, bool by_replica)
{
	bool changed = turn->observed && stored != turn->stored;
	bool by_us = stored == turn->sent[0] || stored == turn->sent[1];

	turn->observed = true;
	turn->stored = stored;
	if (!changed)
		return;
	turn->sent[0] = turn->sent[1] = 0;
	/* Whoever wipes the summaries, as Karmada can while a cluster joins, makes no claim to them. */
	turn->standing_back = stored != 0 && !by_us;
	turn->for_replica = by_replica;
	turn->baseline = ours;
	turn->diverged_ns = 0;
}

void status_turn_sent(struct status_turn *turn, uint64_t ours)
{
	if (ours != turn->sent[0])
		turn->sent[1] = turn->sent[0];
	turn->sent[0] = ours;
}

bool status_turn_is_ours(struct status_turn *turn, uint64_t ours, int64_t now_ns)
{
	if (turn->standing_back) {
		/* Another replica counts as we do, so any lasting difference shows that it has gone. */
		turn->baseline = turn->baseline ?: ours;
		if (ours == 0 || (ours == turn->baseline && !turn->for_replica) || ours == turn->stored)
			turn->diverged_ns = 0;
		else if (turn->diverged_ns == 0)
			turn->diverged_ns = now_ns;
		else if (now_ns - turn->diverged_ns >=
		         (turn->for_replica ? STATUS_REPLICA_PATIENCE_NS : STATUS_PATIENCE_NS))
			turn->standing_back = false;
	}
	return !turn->standing_back && ours != 0 && ours != turn->stored;
}
