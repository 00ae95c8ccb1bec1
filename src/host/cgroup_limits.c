#include "host/cgroup_limits.h"

#include <unistd.h>

/* The kernel refuses a quota from 2^44 us, and spells "no limit" on v1 as a number near 2^63. */
#define QUOTA_MAX_US (INT64_C(1) << 43)
#define MEMORY_MAX_BYTES (INT64_C(1) << 62)

int64_t quota_us_for(int64_t mcpu, int64_t period_us)
{
	int64_t us = mul_saturating(mcpu, period_us) / 1000;

	return us >= QUOTA_MAX_US ? NO_LIMIT : MAX(us, QUOTA_MIN_US);
}

static bool parse_limit(struct str word, int64_t *out)
{
	if (str_is(word, "max") || str_is(word, "-1")) {
		*out = NO_LIMIT;
		return true;
	}
	return str_to_int(word, out) && *out >= 0;
}

int knob_read_limit(struct cgroup cg, enum knob knob, int64_t *out, struct err *err)
{
	struct str text = { 0 };
	char space[32];
	int r = knob_peek(cg, knob, space, sizeof(space), &text, err);

	if (r == 0 && !parse_limit(text, out))
		return err_set(err, EINVAL, "%s has a malformed %s", cg.path, knob_file(cg.fs, knob));
	return r;
}

int knob_write_limit(struct cgroup cg, enum knob knob, int64_t value, struct err *err)
{
	if (value == NO_LIMIT)
		return knob_write(cg, knob, cg.fs->mode == CGROUP_V2 || knob == KNOB_PIDS_MAX ? "max" : "-1",
		                  err);
	return knob_write_int(cg, knob, value, err);
}

int cgroup_get_quota(struct cgroup cg, struct quota *out, struct err *err)
{
	struct quota quota = { 0 };
	struct str text = { 0 };
	struct str word;
	char space[64];
	int r = knob_peek(cg, KNOB_CPU_QUOTA, space, sizeof(space), &text, err);

	if (r < 0)
		return r;
	bool valid = str_word(&text, &word) && parse_limit(word, &quota.us);
	if (str_word(&text, &word))
		valid = valid && str_to_int(word, &quota.period_us);
	else if ((r = knob_read_int(cg, KNOB_CPU_PERIOD, &quota.period_us, err)) < 0)
		return r;
	if (!valid || quota.period_us < QUOTA_MIN_US)
		return err_set(err, EINVAL, "%s has a malformed CPU quota", cg.path);
	*out = quota;
	return 0;
}

int cgroup_set_quota(struct cgroup cg, int64_t quota_us, struct err *err)
{
	int r = knob_write_limit(cg, KNOB_CPU_QUOTA, quota_us, err);
	int64_t burst_us = 0;

	/* The kernel refuses a quota below the burst. */
	if (r != -EINVAL || knob_read_int(cg, KNOB_CPU_BURST, &burst_us, NULL) < 0 || burst_us <= quota_us)
		return r;
	r = knob_write_int(cg, KNOB_CPU_BURST, quota_us, err);
	return r < 0 ? r : knob_write_limit(cg, KNOB_CPU_QUOTA, quota_us, err);
}

int64_t cgroup_weight_for(const struct cgroupfs *fs, int64_t request_mcpu)
{
	return cpu_weight_for(fs->mode == CGROUP_V2, request_mcpu);
}

int64_t memory_limit_rounded(int64_t bytes)
{
	return bytes >= MEMORY_MAX_BYTES ? NO_LIMIT : bytes - bytes % getpagesize();
}

int cgroup_get_memory_limit(struct cgroup cg, int64_t *bytes, struct err *err)
{
	int64_t limit = 0;
	int r = knob_read_limit(cg, KNOB_MEMORY_LIMIT, &limit, err);

	if (r == 0)
		*bytes = memory_limit_rounded(limit);
	return r;
}

int cgroup_set_memory_limit(struct cgroup cg, int64_t bytes, struct err *err)
{
	return knob_write_limit(cg, KNOB_MEMORY_LIMIT, memory_limit_rounded(bytes), err);
}

int64_t cgroup_memory_ceiling(struct cgroup cg)
{
	int64_t limit_bytes;
	int64_t high_bytes;

	if (cgroup_get_memory_limit(cg, &limit_bytes, NULL) < 0)
		return NO_LIMIT;
	return knob_read_int(cg, KNOB_MEMORY_HIGH, &high_bytes, NULL) == 0 ? MIN(limit_bytes, high_bytes)
	                                                                   : limit_bytes;
}

int cgroup_get_cpus(struct cgroup cg, enum knob knob, struct cpuset *out, struct err *err)
{
	struct str text = { 0 };
	char space[CPU_LIST_SIZE];
	int r = knob_peek(cg, knob, space, sizeof(space), &text, err);

	return r < 0 ? r : cpuset_parse(text.at, text.len, out, err);
}

int cgroup_set_cpus(struct cgroup cg, const struct cpuset *cpus, struct err *err)
{
	AUTO_FREE char *list = cpuset_format(cpus);

	return knob_write(cg, KNOB_CPUSET, list, err);
}
