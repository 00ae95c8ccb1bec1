#include "host/cgroup_usage.h"

#include "base/timestamp.h"

void cgroup_meter_close(struct cgroup_meter *meter)
{
	fd_drop(&meter->cpu);
	fd_drop(&meter->memory);
	fd_drop(&meter->wait);
	fd_drop(&meter->throttle);
}

/* A descriptor dies with its cgroup, so one that fails is closed: the path may be used again. */
static int peek_kept(struct cgroup cg, enum knob knob, int *fd, char *space, size_t size, struct str *text,
                     struct err *err)
{
	if (*fd < 0) {
		int opened = knob_open(cg, knob, err);
		if (opened < 0)
			return opened;
		*fd = opened;
	}
	int r = fd_peek(*fd, space, size, text, err);
	if (r < 0)
		fd_drop(fd);
	return r;
}

static int malformed(struct cgroup cg, enum knob knob, struct err *err)
{
	return err_set(err, EINVAL, "%s/%s is malformed", cg.path, knob_file(cg.fs, knob));
}

bool stat_field(struct str text, const char *key, int64_t *out)
{
	size_t len = strlen(key);

	while (text.len > len) {
		const char *found = memmem(text.at, text.len, key, len);
		if (!found)
			break;
		bool starts_line = found == text.at || found[-1] == '\n';
		struct str rest = { found, text.len - (size_t)(found - text.at) };
		struct str line;
		struct str number;

		str_next(&rest, '\n', &line);
		if (starts_line && str_skip(&line, key) && (str_skip(&line, " ") || str_skip(&line, "\t")))
			return str_word(&line, &number) && str_to_int(number, out) && *out >= 0;
		text = rest;
	}
	return false;
}

/* A counter that v1 gives in nanoseconds and v2 in microseconds. A NULL key is the whole file. */
static int read_counter(struct cgroup cg, enum knob knob, int *fd, const char *v1_key, const char *v2_key,
                        int64_t *ns, struct err *err)
{
	bool v2 = cg.fs->mode == CGROUP_V2;
	const char *key = v2 ? v2_key : v1_key;
	struct str text = { 0 };
	char space[512];
	int64_t value;
	int r = peek_kept(cg, knob, fd, space, sizeof(space), &text, err);

	if (r < 0)
		return r;
	if (key ? !stat_field(text, key, &value) : !str_to_int(text, &value) || value < 0)
		return malformed(cg, knob, err);
	*ns = v2 ? mul_saturating(value, NS_PER_US) : value;
	return 0;
}

int cgroup_cpu_ns(struct cgroup cg, struct cgroup_meter *meter, int64_t *ns, struct err *err)
{
	return read_counter(cg, KNOB_CPU_USAGE, &meter->cpu, NULL, "usage_usec", ns, err);
}

int cgroup_throttled_ns(struct cgroup cg, struct cgroup_meter *meter, int64_t *ns, struct err *err)
{
	return read_counter(cg, KNOB_CPU_STAT, &meter->throttle, "throttled_time", "throttled_usec", ns, err);
}

int cgroup_wait_ns(struct cgroup cg, struct cgroup_meter *meter, int64_t *ns, struct err *err)
{
	char space[PRESSURE_TEXT_SIZE];
	struct str text = { 0 };
	int64_t total_us;
	int r = peek_kept(cg, KNOB_CPU_PRESSURE, &meter->wait, space, sizeof(space), &text, err);

	if (r < 0)
		return r;
	if (!pressure_parse_total(text, &total_us))
		return malformed(cg, KNOB_CPU_PRESSURE, err);
	*ns = mul_saturating(total_us, NS_PER_US);
	return 0;
}

static int64_t stat_or_zero(struct str text, const char *key)
{
	int64_t value;

	return stat_field(text, key, &value) ? value : 0;
}

/* Linux 5.18 added `kernel`, a sum that also takes in pipes and vmalloc. */
static int64_t kernel_bytes_in(struct str text)
{
	static const char *const parts[] = { "kernel_stack", "pagetables", "percpu", "slab_unreclaimable" };
	int64_t bytes = 0;

	if (stat_field(text, "kernel", &bytes))
		bytes = MAX(bytes - stat_or_zero(text, "slab_reclaimable"), 0);
	else
		for (size_t i = 0; i < ARRAY_LEN(parts); i++)
			bytes = add_saturating(bytes, stat_or_zero(text, parts[i]));
	return add_saturating(bytes, stat_or_zero(text, "sock"));
}

bool memory_stat_parse(struct str text, enum cgroup_mode mode, struct memory_usage *out)
{
	static const struct {
		const char *v1, *v2;
		bool cache;
	} fields[] = {
		{ "total_inactive_anon", "inactive_anon", false },
		{ "total_active_anon", "active_anon", false },
		{ "total_unevictable", "unevictable", false },
		{ "total_inactive_file", "inactive_file", true },
		{ "total_active_file", "active_file", true },
	};
	const char *first = mode == CGROUP_V2 ? fields[0].v2 : fields[0].v1;
	const char *start = text.len ? memmem(text.at, text.len, first, strlen(first)) : NULL;
	struct memory_usage usage = { .kernel_bytes = mode == CGROUP_V2 ? kernel_bytes_in(text) : 0 };

	/* The kernel writes the five together, after dozens of lines that need no second look. */
	if (!start)
		return false;
	text = (struct str){ start, text.len - (size_t)(start - text.at) };
	for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
		int64_t bytes;
		if (!stat_field(text, mode == CGROUP_V2 ? fields[i].v2 : fields[i].v1, &bytes))
			return false;
		usage.with_cache_bytes = add_saturating(usage.with_cache_bytes, bytes);
		usage.used_bytes = add_saturating(usage.used_bytes, fields[i].cache ? 0 : bytes);
	}
	*out = usage;
	return true;
}

int cgroup_memory(struct cgroup cg, struct cgroup_meter *meter, struct memory_usage *out, struct err *err)
{
	struct str text = { 0 };
	char space[4096];
	int r = peek_kept(cg, KNOB_MEMORY_STAT, &meter->memory, space, sizeof(space), &text, err);

	if (r < 0)
		return r;
	return memory_stat_parse(text, cg.fs->mode, out) ? 0 : malformed(cg, KNOB_MEMORY_STAT, err);
}

int cgroup_pressure(struct cgroup cg, enum pressure_resource resource, struct pressure *out, struct err *err)
{
	static const enum knob files[] = { KNOB_CPU_PRESSURE, KNOB_MEMORY_PRESSURE, KNOB_IO_PRESSURE };
	char space[PRESSURE_TEXT_SIZE];
	struct str text = { 0 };
	int r = knob_peek(cg, files[resource], space, sizeof(space), &text, err);

	if (r < 0)
		return r;
	return pressure_parse(text, out) ? 0 : malformed(cg, files[resource], err);
}
