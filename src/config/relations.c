#include "config/relations.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/mem.h"

/* How one key of resourceUsedThresholdWithBE, when it is set, depends on another. */
static const struct relation {
	const char *key;
	enum {
		NEEDS,
		BELOW,
		AT_MOST
	} how;
	const char *other;
} relations[] = {
	{ "cpuEvictBESatisfactionLowerPercent", NEEDS, "cpuEvictBESatisfactionUpperPercent" },
	{ "cpuEvictBESatisfactionUpperPercent", NEEDS, "cpuEvictBESatisfactionLowerPercent" },
	{ "cpuEvictBESatisfactionLowerPercent", AT_MOST, "cpuEvictBESatisfactionUpperPercent" },
	{ "memoryEvictLowerPercent", BELOW, "memoryEvictThresholdPercent" },
	{ "cpuEvictLowerPercent", BELOW, "cpuEvictThresholdPercent" },
	{ "cpuEvictLowerPercent", NEEDS, "cpuEvictThresholdPercent" },
	{ "cpuEvictThresholdPercent", NEEDS, "evictEnabledPriorityThreshold" },
	{ "cpuAllocatableEvictLowerPercent", BELOW, "cpuAllocatableEvictThresholdPercent" },
	{ "cpuAllocatableEvictLowerPercent", NEEDS, "cpuAllocatableEvictThresholdPercent" },
	{ "cpuAllocatableEvictThresholdPercent", NEEDS, "cpuAllocatableEvictLowerPercent" },
	{ "cpuAllocatableEvictThresholdPercent", NEEDS, "allocatableEvictPriorityThreshold" },
	{ "memoryAllocatableEvictLowerPercent", BELOW, "memoryAllocatableEvictThresholdPercent" },
	{ "memoryAllocatableEvictLowerPercent", NEEDS, "memoryAllocatableEvictThresholdPercent" },
	{ "memoryAllocatableEvictThresholdPercent", NEEDS, "memoryAllocatableEvictLowerPercent" },
	{ "memoryAllocatableEvictThresholdPercent", NEEDS, "allocatableEvictPriorityThreshold" },
};

static int64_t threshold_value(const struct config *config, const char *name)
{
	const struct config_key *key =
		config_key_named(config_key_named(config_keys, CONFIG_THRESHOLD_BLOCK)->keys, name);
	int64_t value;

	memcpy(&value, (const char *)config + key->offset, sizeof(value));
	return value;
}

static void blame(struct config_reader *reader, const char *block, const char *key)
{
	snprintf(reader->path + reader->entry_len, sizeof(reader->path) - reader->entry_len, "%s%s.%s",
	         reader->entry_len ? "." : "", block, key);
}

static int check_relation(struct config_reader *reader, const struct relation *relation, struct err *err)
{
	int64_t value = threshold_value(&reader->config, relation->key);
	int64_t other = threshold_value(&reader->config, relation->other);

	blame(reader, CONFIG_THRESHOLD_BLOCK, relation->key);
	if (value == UNSET || (relation->how == NEEDS) != (other == UNSET))
		return 0;
	if (relation->how == NEEDS && reader->lenient) {
		config_ignore(reader->ignored, "%s without %s", reader->path, relation->other);
		return 0;
	}
	if (relation->how == NEEDS)
		return err_set(err, EINVAL, "%s does nothing without %s", reader->path, relation->other);
	if (value < other || (value == other && relation->how == AT_MOST))
		return 0;
	return err_set(err, EINVAL, "%s (%" PRId64 ") must be %s %s (%" PRId64 ")", reader->path, value,
	               relation->how == BELOW ? "below" : "at most", relation->other, other);
}

static int check_kill(struct config_reader *reader, struct err *err)
{
	int64_t kill_pct = reader->config.gleaner.memory_kill_pct;
	int64_t evict_pct = reader->config.threshold.used[AMOUNT_MEMORY].upper_pct;

	if (kill_pct == 0 || kill_pct > evict_pct)
		return 0;
	blame(reader, "gleaner", "memoryKillPercent");
	return err_set(err, EINVAL,
	               "%s (%" PRId64 ") must be above memoryEvictThresholdPercent (%" PRId64 ")",
	               reader->path, kill_pct, evict_pct);
}

static int check_cache_ranges(struct config_reader *reader, struct err *err)
{
	static const char *const classes[] = {
		[CLASS_LSR] = "lsrClass", [CLASS_LS] = "lsClass", [CLASS_BE] = "beClass"
	};

	for (enum qos_class class = 0; class < ARRAY_LEN(classes); class ++) {
		const struct resctrl_qos *qos = &reader->config.qos.resources.of[class].resctrl;

		if (!qos->enable || qos->cat_start_pct < qos->cat_end_pct)
			continue;
		blame(reader, "resourceQOSStrategy", classes[class]);
		return err_set(err, EINVAL,
		               "%s.resctrlQOS.catRangeStartPercent (%" PRId64
		               ") must be below catRangeEndPercent (%" PRId64 ")",
		               reader->path, qos->cat_start_pct, qos->cat_end_pct);
	}
	return 0;
}

int config_check_relations(struct config_reader *reader, struct err *err)
{
	for (size_t i = 0; i < ARRAY_LEN(relations); i++)
		if (check_relation(reader, &relations[i], err) < 0)
			return -err->code;
	return check_kill(reader, err) ?: check_cache_ranges(reader, err);
}
