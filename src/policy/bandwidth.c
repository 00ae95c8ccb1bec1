#include "policy/bandwidth.h"

#include <math.h>

#include "base/timestamp.h"
#include "policy/arith.h"

#define LEAST_FLOOR_PCT 1
#define FULL_PCT 95
#define DEAD_BAND_PCT 3
#define PEAK_HALF_LIFE_NS NS_PER_S
#define SHORTEST_INTERVAL_NS (50 * NS_PER_MS)
/* Some drivers fetch the link's counters from the card only once a second. */
#define COUNTER_LAG_NS (2 * NS_PER_S)
#define BURST_NS (100 * NS_PER_US)
#define LONGEST_PACKET_NS (1200 * NS_PER_US)
#define LARGEST_PACKET_BYTES (INT64_C(72) << 10) /* 64 KiB from TCP, with the headers of each segment */
#define QUEUE_NS (20 * NS_PER_MS)
#define LEAST_QUEUE_BYTES (INT64_C(128) << 10) /* two of the largest packets that TCP hands down */
#define FRAME_HEADER_BYTES 32

const char *const direction_names[DIRECTIONS] = { "egress", "ingress" };

static int64_t rate_of(struct bandwidth bandwidth, int64_t link_bps)
{
	return bandwidth.is_pct ? amount_pct(link_bps, bandwidth.value) : bandwidth.value;
}

struct bandwidth_bounds bandwidth_bounds(const struct network_qos *qos, enum direction direction,
                                         int64_t link_bps, int64_t threshold_pct)
{
	link_bps = CLAMP(link_bps, LEAST_RATE_BPS, MOST_RATE_BPS);
	int64_t request_bps =
		rate_of(direction == EGRESS ? qos->egress_request : qos->ingress_request, link_bps);
	int64_t limit_bps = rate_of(direction == EGRESS ? qos->egress_limit : qos->ingress_limit, link_bps);
	/* Koordinator writes a limit of 0 where none was given. */
	int64_t ceiling_bps = limit_bps ? CLAMP(limit_bps, LEAST_RATE_BPS, link_bps) : link_bps;
	int64_t floor_bps = MAX(request_bps, amount_pct(link_bps, LEAST_FLOOR_PCT));

	return (struct bandwidth_bounds){ link_bps, amount_pct(link_bps, threshold_pct),
		                          CLAMP(floor_bps, LEAST_RATE_BPS, ceiling_bps), ceiling_bps };
}

static int64_t rate_bps(int64_t bytes, int64_t interval_ns)
{
	return amount_clamp((__int128)bytes * 8 * NS_PER_S / interval_ns);
}

static int64_t bytes_in(int64_t bps, int64_t interval_ns)
{
	return amount_clamp((__int128)bps * interval_ns / 8 / NS_PER_S);
}

void traffic_meter_add(struct traffic_meter *meter, const struct bandwidth_bounds *bounds,
                       struct traffic_sample sample)
{
	struct traffic_sample last = meter->last;
	int64_t interval_ns = sample.at_ns - last.at_ns;
	int64_t link_bytes = sample.link_bytes - last.link_bytes;
	int64_t batch_bytes = sample.batch_bytes - last.batch_bytes;

	if (last.at_ns && interval_ns < (link_bytes ? SHORTEST_INTERVAL_NS : COUNTER_LAG_NS))
		return;
	meter->last = sample;
	if (!last.at_ns || link_bytes < 0 || batch_bytes < 0)
		return;
	meter->services_bps = rate_bps(MAX(link_bytes - batch_bytes, 0), interval_ns);

	/* On a full link, what services get says nothing of what they want. So they are given all of it. */
	int64_t full_bps = amount_pct(bounds->link_bps, FULL_PCT);
	bool crowded = bounds->threshold_bps < full_bps && rate_bps(link_bytes, interval_ns) >= full_bps &&
	               meter->services_bps > meter->peak_bps;
	double faded_bps = (double)meter->peak_bps * exp2(-(double)interval_ns / PEAK_HALF_LIFE_NS);

	meter->peak_bps = crowded ? bounds->link_bps
	                          : MIN(MAX(meter->services_bps, (int64_t)faded_bps), bounds->link_bps);
	meter->measured = true;
}

int64_t bandwidth_budget_bps(const struct traffic_meter *meter, const struct bandwidth_bounds *bounds,
                             int64_t current_bps)
{
	int64_t spare_bps = meter->measured ? bounds->threshold_bps - meter->peak_bps : current_bps;
	int64_t budget_bps = CLAMP(spare_bps, bounds->floor_bps, bounds->ceiling_bps);
	bool between = MIN(budget_bps, current_bps) > bounds->floor_bps &&
	               MAX(budget_bps, current_bps) < bounds->ceiling_bps;

	return between && llabs(budget_bps - current_bps) < amount_pct(current_bps, DEAD_BAND_PCT)
	               ? current_bps
	               : budget_bps;
}

/* A packet that is larger is cut into frames. That costs so much CPU that it pays only on a slow link. */
int64_t bandwidth_burst_bytes(int64_t link_bps, int64_t mtu_bytes)
{
	int64_t frames_bytes = 2 * (mtu_bytes + FRAME_HEADER_BYTES);

	if (bytes_in(link_bps, LONGEST_PACKET_NS) < LARGEST_PACKET_BYTES)
		return frames_bytes;
	return MAX(MAX(bytes_in(link_bps, BURST_NS), LARGEST_PACKET_BYTES), frames_bytes);
}

/* A power of two, so that it seldom changes. */
int64_t bandwidth_queue_bytes(int64_t rate_bps)
{
	int64_t bytes = LEAST_QUEUE_BYTES;

	while (bytes < MOST_QUEUE_BYTES && 2 * bytes <= bytes_in(rate_bps, QUEUE_NS))
		bytes *= 2;
	return bytes;
}
