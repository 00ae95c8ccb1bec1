#include "policy/cache_share.h"

#include <inttypes.h>

enum {
	AMD_UNLIMITED = 2048,
	AMD_WHOLE = 160, /* Koordinator takes a chiplet's bandwidth as 20 GB/s */
};

struct cache_share cache_share_of(const struct resctrl_qos *qos)
{
	struct cache_share share;

	for (size_t id = 0; id < CACHE_DOMAINS_MAX; id++) {
		share.of[id].start_pct = qos->enable ? (uint8_t)qos->cat_start_pct : 0;
		share.of[id].end_pct = qos->enable ? (uint8_t)qos->cat_end_pct : 100;
		share.of[id].bandwidth_pct = qos->enable && qos->mba_pct ? (uint8_t)qos->mba_pct : 100;
	}
	return share;
}

/* The entry for one cache in "llc" or "mb", or else the one for all. */
static struct jv entry_for(struct jv block, size_t id)
{
	struct jv entry;

	JV_EACH (entry, jv_get(block, "schemataPerCache"))
		if (jv_int(jv_get(entry, "cacheID"), 0) == (int64_t)id)
			return entry;
	return jv_get(block, "schemata");
}

static int read_range(struct jv range, int64_t ends[2], struct err *err)
{
	size_t count = 0;
	struct jv end;

	JV_EACH (end, range)
		ends[count++ % 2] = jv_int(end, -1);
	if (jv_present(range) && (count != 2 || ends[0] < 0 || ends[0] >= ends[1] || ends[1] > 100))
		return err_set(err, EINVAL, "a range must be two rising percentages");
	return 0;
}

int cache_share_narrow(struct cache_share *share, struct str annotation, struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct cache_share narrowed = *share;
	struct jv wish;

	if (jv_parse(parser, annotation, &wish, err) < 0 || jv_type(wish) != JV_OBJECT)
		return err_set(err, EINVAL, "it is not a JSON object");
	for (size_t id = 0; id < CACHE_DOMAINS_MAX; id++) {
		struct jv percent = jv_get(entry_for(jv_get(wish, "mb"), id), "percent");
		int64_t ends[2] = { 0, 100 }, pct = jv_present(percent) ? jv_int(percent, -1) : 0;

		if (read_range(jv_get(entry_for(jv_get(wish, "llc"), id), "range"), ends, err) < 0)
			return -err->code;
		if (pct < 0 || pct > 100)
			return err_set(err, EINVAL, "percent must be from 0 to 100");
		ends[0] = MAX(ends[0], share->of[id].start_pct);
		ends[1] = MIN(ends[1], share->of[id].end_pct);
		if (ends[0] >= ends[1])
			return err_set(err, EPERM, "its range lies outside that of its class");
		narrowed.of[id].start_pct = (uint8_t)ends[0];
		narrowed.of[id].end_pct = (uint8_t)ends[1];
		narrowed.of[id].bandwidth_pct = (uint8_t)MIN(pct ?: 100, share->of[id].bandwidth_pct);
	}
	*share = narrowed;
	return 0;
}

static uint64_t ways_below(int way)
{
	return way >= 64 ? UINT64_MAX : (UINT64_C(1) << way) - 1;
}

/* The kernel takes no fewer than min_ways, so a narrow range grows downwards, or else upwards. */
static uint64_t cache_mask(const struct cache_hardware *hardware, int start_pct, int end_pct)
{
	int least = CLAMP(hardware->min_ways, 1, hardware->ways);
	int end = MAX((hardware->ways * end_pct + 99) / 100, least);
	int start = MIN((hardware->ways * start_pct + 99) / 100, end - least);

	return ways_below(end) & ~ways_below(start);
}

/* As the kernel will read it back. */
static uint64_t bandwidth(const struct cache_hardware *hardware, int64_t pct)
{
	int64_t step = CLAMP(hardware->bandwidth_step, 1, 100);

	if (hardware->amd)
		return pct == 100 ? AMD_UNLIMITED : (uint64_t)MAX(AMD_WHOLE * pct / 100, 1);
	return (uint64_t)MIN((CLAMP(hardware->min_bandwidth, pct, 100) + step - 1) / step * step, 100);
}

static bool reads_as(struct str value, uint64_t wanted, int base)
{
	char text[32];

	return str_copy(text, sizeof(text), str_trim(value)) && strtoull(text, NULL, base) == wanted;
}

static int line_changes(struct str name, struct str domains, const struct cache_hardware *hardware,
                        const struct cache_share *share, struct buf *out, struct err *err)
{
	bool is_cache = str_starts(name, "L3"), any = false;
	struct str domain, number;
	int64_t id;

	if (!(is_cache && hardware->ways) && !(str_is(name, "MB") && hardware->bandwidth_step))
		return 0;
	while (str_next(&domains, ';', &domain)) {
		if (!str_next(&domain, '=', &number) || !str_to_int(str_trim(number), &id) || id < 0)
			return err_set(err, EINVAL, "the %.*s line of its schemata is malformed",
			               STR_ARG(name));
		size_t at = (size_t)MIN(id, CACHE_DOMAINS_MAX - 1);
		uint64_t wanted =
			is_cache ? cache_mask(hardware, share->of[at].start_pct, share->of[at].end_pct)
				 : bandwidth(hardware, share->of[at].bandwidth_pct);

		if (reads_as(domain, wanted, is_cache ? 16 : 10))
			continue;
		if (!any)
			buf_add(out, name.at, name.len);
		buf_printf(out, is_cache ? "%c%" PRId64 "=%" PRIx64 : "%c%" PRId64 "=%" PRIu64,
		           any ? ';' : ':', id, wanted);
		any = true;
	}
	if (any)
		buf_putc(out, '\n');
	return 0;
}

int schemata_changes(struct str schemata, const struct cache_hardware *hardware,
                     const struct cache_share *share, struct buf *out, struct err *err)
{
	struct str line, name;

	while (str_next(&schemata, '\n', &line))
		if (str_next(&line, ':', &name) &&
		    line_changes(str_trim(name), line, hardware, share, out, err) < 0)
			return -err->code;
	return out->overflowed ? err_set(err, EFBIG, "its schemata is too long") : 0;
}
