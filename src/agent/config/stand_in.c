#include "agent/config/stand_in.h"

/* The eviction features stay on: with them would go the cap on pods that have no memory limit. */
static struct config cautious(struct config config, const char *why)
{
	config.unknown = why;
	config.colocation.enable = false;
	config.gleaner.widen_cpusets = false;
	config.threshold.satisfaction_lower_pct = config.threshold.satisfaction_upper_pct = UNSET;
	for (int i = 0; i < AMOUNTS; i++)
		config.threshold.used[i].upper_pct = config.threshold.allocatable[i].upper_pct = UNSET;
	return config;
}

/* The real settings may forbid BPF programs. */
static void load_no_program(struct own_settings *settings)
{
	if (settings->isolation == ISOLATION_AUTO || settings->isolation == ISOLATION_PREEMPT)
		settings->isolation = ISOLATION_WITHOUT_BPF;
}

struct config stand_in_for_bad_file(const struct config *base)
{
	struct config config = cautious(*base, "the config file was refused");

	load_no_program(&config.gleaner);
	return config;
}

/* For a line that kills, where 0 is none. */
static int64_t more_lenient_pct(int64_t a, int64_t b)
{
	return a && b ? MAX(a, b) : 0;
}

struct config stand_in_for_unknown_pool(const struct config_file *file)
{
	if (!file->lists[NODE_CONFIGS_TOP].len && !file->lists[NODE_CONFIGS_COLOCATION].len)
		return file->cluster;
	struct config config = cautious(file->cluster, "the Node's labels are not known yet");
	struct own_settings *own = &config.gleaner;

	/* The API server may be down, and the emergency kill needs none: it acts where every pool would. */
	VEC_EACH (pool, &file->lists[NODE_CONFIGS_TOP]) {
		own->memory_kill_pct =
			more_lenient_pct(own->memory_kill_pct, pool->config.gleaner.memory_kill_pct);
		if (pool->config.gleaner.isolation != file->cluster.gleaner.isolation)
			load_no_program(own);
	}
	return config;
}
