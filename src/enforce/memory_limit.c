#include "enforce/memory_limit.h"

#include "host/cgroup_limits.h"
#include "host/cgroup_usage.h"

/* Each step is checked against the usage anew. Its write is reported by inotify, which prompts the next. */
#define RECLAIM_STEP_BYTES (INT64_C(64) << 20)
#define STOP_SLACK_BYTES (INT64_C(8) << 20)

bool memory_limit_reclaims(struct cgroup cg, int64_t bytes)
{
	int64_t charged_bytes;

	return knob_read_int(cg, KNOB_MEMORY_CHARGED, &charged_bytes, NULL) == 0 && charged_bytes > bytes;
}

static int stop_growth(struct cgroup cg, int64_t charged_bytes, int64_t limit_bytes, struct err *err)
{
	if (charged_bytes + 2 * STOP_SLACK_BYTES >= limit_bytes)
		return 0;
	return cgroup_set_memory_limit(cg, charged_bytes + STOP_SLACK_BYTES, err);
}

int memory_limit_set_safely(struct cgroup cg, int64_t bytes, struct err *err)
{
	__attribute__((cleanup(cgroup_meter_close))) struct cgroup_meter meter = CGROUP_METER;
	struct memory_usage usage = { 0 };
	int64_t limit_bytes = 0, charged_bytes = 0;
	int r = cgroup_get_memory_limit(cg, &limit_bytes, err);

	if (r < 0)
		return r;
	if (bytes >= limit_bytes)
		return cgroup_set_memory_limit(cg, bytes, err);
	r = knob_read_int(cg, KNOB_MEMORY_CHARGED, &charged_bytes, err);
	if (r == 0 && charged_bytes > bytes)
		r = cgroup_memory(cg, &meter, &usage, err);
	if (r < 0)
		return r;
	if (unreclaimable_bytes(usage) > bytes)
		return stop_growth(cg, charged_bytes, limit_bytes, err)
		               ?: err_set(err, -CONTROL_OVER_LIMIT, "%s holds more than its memory limit",
		                          cg.path);
	r = cgroup_set_memory_limit(cg, MAX(bytes, charged_bytes - RECLAIM_STEP_BYTES), err);
	/* v1 refuses if the cgroup has grown meanwhile, or its cache is dirty. */
	if (r == -EBUSY)
		stop_growth(cg, charged_bytes, limit_bytes, NULL);
	return r;
}
