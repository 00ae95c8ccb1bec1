/* ResctrlCollector: the cache and memory traffic of each class's resctrl group. The kernel does the counting.
 */
#include <stdio.h>
#include <unistd.h>

#include "agent/collect/collectors.h"
#include "base/prom.h"

#define OCCUPANCY "koordlet_resctrl_llc_occupancy"
#define BANDWIDTH "koordlet_resctrl_memory_bandwidth"

static const char *const groups[] = { "LSR", "LS", "BE" };

struct resctrl_usage {
	bool monitored;
};

/* `group` is "." for the root. */
static char *monitors_of(const struct agent_options *options, const char *group)
{
	return options->resctrl ? xasprintf("%s/%s/mon_data", options->resctrl, group)
	                        : xasprintf("%s/fs/resctrl/%s/mon_data", options->sysfs, group);
}

static bool is_monitored(const struct agent_options *options, const char *group)
{
	AUTO_FREE char *path = monitors_of(options, group);

	return access(path, F_OK) == 0;
}

static void sync_usage(void *state, const struct context *context, const struct config *config,
                       struct control_report *report)
{
	struct resctrl_usage *usage = state;
	bool wanted = config->gleaner.features[FEATURE_RESCTRL_COLLECTOR];
	int found = 0;

	usage->monitored = wanted && is_monitored(context->options, ".");
	for (size_t i = 0; usage->monitored && i < ARRAY_LEN(groups); i++)
		found += is_monitored(context->options, groups[i]);
	if (!wanted)
		control_report_set(report, STANDING_OFF, "the gate ResctrlCollector is off");
	else if (!usage->monitored)
		control_report_set(report, STANDING_UNSUPPORTED,
		                   "resctrl is not mounted, or has no monitors");
	else
		control_report_set(report, STANDING_IN_FORCE, "reading %d of the groups LSR, LS and BE",
		                   found);
}

/* A counter that the hardware cannot give reads "Unavailable" or "Error", and has no series. */
static void write_group(const struct agent_options *options, const char *group, const char *name,
                        const char *file, const char *type_label, struct buf *out)
{
	AUTO_FREE char *path = monitors_of(options, group);
	AUTO_DIR DIR *caches = dir_open(AT_FDCWD, path);

	for (const char *cache; caches && (cache = dir_next_dir(caches));) {
		AUTO_FREE char *counter = xasprintf("%s/%s", cache, file);
		struct str digits = str_of(cache);
		struct err ignored;
		int64_t id, bytes;

		if (!str_skip(&digits, "mon_L3_") || !str_to_int(digits, &id) ||
		    file_read_int(dirfd(caches), counter, &bytes, &ignored) < 0)
			continue;
		AUTO_FREE char *cache_id = xasprintf("%lld", (long long)id);
		prom_int(out, name,
		         PROM_LABELS("node", options->node_name, "cache_id", cache_id, "qos", group,
		                     type_label, file),
		         bytes);
	}
}

static void write_usage(const void *state, const struct context *context, struct buf *out)
{
	const struct resctrl_usage *usage = state;

	if (!usage->monitored)
		return;
	prom_family(out, OCCUPANCY, PROM_GAUGE, "Bytes of a last-level cache that a class holds.");
	for (size_t i = 0; i < ARRAY_LEN(groups); i++)
		write_group(context->options, groups[i], OCCUPANCY, "llc_occupancy", NULL, out);
	prom_family(out, BANDWIDTH, PROM_GAUGE, "Bytes that a class has moved between a cache and memory.");
	for (size_t i = 0; i < ARRAY_LEN(groups); i++) {
		write_group(context->options, groups[i], BANDWIDTH, "mbm_local_bytes", "mb_type", out);
		write_group(context->options, groups[i], BANDWIDTH, "mbm_total_bytes", "mb_type", out);
	}
}

const struct node_control resctrl_collector = { "resctrlCollector", sizeof(struct resctrl_usage), sync_usage,
	                                        .metrics = write_usage, .external = true };
