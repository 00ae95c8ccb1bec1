#include "admit/fallback.h"

#include "admit/edit.h"
#include "admit/names.h"
#include "base/mem.h"
#include "base/timestamp.h"
#include "capacity/cluster.h"
#include "model/amount.h"

#define DEFAULT_MAX_WAIT_NS (300 * NS_PER_S)
#define DEFAULT_MAX_EVICTIONS 3

static const char *const mode_names[] = {
	[FALLBACK_NO_ROOM] = "no-room",
	[FALLBACK_AFTER_WAIT] = "after-wait",
	[FALLBACK_NEVER] = "never",
};

static int64_t ignore(const char *key, const char *text, const char *expected, struct err *slip)
{
	err_set(slip, EINVAL, "%s: \"%.40s\" is ignored; expected %s", key, text, expected);
	return UNSET;
}

static int64_t parse_mode(const char *text, struct err *slip)
{
	if (!text)
		return UNSET;
	for (size_t mode = 0; mode < ARRAY_LEN(mode_names); mode++)
		if (str_is(str_trim(str_of(text)), mode_names[mode]))
			return (int64_t)mode;
	return ignore(FALLBACK_KEY, text, "no-room, after-wait or never", slip);
}

static int64_t parse_wait(const char *text, struct err *slip)
{
	int64_t ns;

	if (!text)
		return UNSET;
	if (duration_parse(str_trim(str_of(text)), &ns) && ns >= NS_PER_S)
		return ns;
	return ignore(MAX_WAIT_KEY, text, "a time of 1s or more, such as 90s, 10m or 2h", slip);
}

static int64_t parse_evictions(const char *text, struct err *slip)
{
	int64_t count;

	if (!text)
		return UNSET;
	if (str_to_int(str_trim(str_of(text)), &count) && count >= 1)
		return count;
	return ignore(MAX_EVICTIONS_KEY, text, "a whole number, 1 or more", slip);
}

struct fallback fallback_of(const json_t *object, struct err *slip)
{
	return (struct fallback){
		.mode = parse_mode(meta_setting(object, FALLBACK_KEY), slip),
		.max_wait_ns = parse_wait(meta_setting(object, MAX_WAIT_KEY), slip),
		.max_evictions = parse_evictions(meta_setting(object, MAX_EVICTIONS_KEY), slip),
	};
}

static int64_t first_set(int64_t own, int64_t shared, int64_t otherwise)
{
	return own != UNSET ? own : shared != UNSET ? shared : otherwise;
}

struct fallback fallback_complete(struct fallback own, const struct cluster *cluster, const char *namespace,
                                  struct err *slip)
{
	int64_t mode = parse_mode(cluster_namespace_setting(cluster, namespace, FALLBACK_KEY), slip);
	int64_t wait_ns = parse_wait(cluster_namespace_setting(cluster, namespace, MAX_WAIT_KEY), slip);
	int64_t evictions =
		parse_evictions(cluster_namespace_setting(cluster, namespace, MAX_EVICTIONS_KEY), slip);

	return (struct fallback){
		.mode = first_set(own.mode, mode, FALLBACK_NO_ROOM),
		.max_wait_ns = first_set(own.max_wait_ns, wait_ns, DEFAULT_MAX_WAIT_NS),
		.max_evictions = first_set(own.max_evictions, evictions, DEFAULT_MAX_EVICTIONS),
	};
}
