#include "run/limits.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "enforce/control.h"
#include "policy/memory.h"
#include "policy/suppress.h"
#include "run/twins.h"

#define SLOW_NS NS_PER_S

static bool suppresses(const struct run_limits *limits)
{
	return limits->has_quota && limits->config->threshold.enable &&
	       limits->config->gleaner.features[FEATURE_BE_CPU_SUPPRESS];
}

static bool adapts(const struct run_limits *limits)
{
	return suppresses(limits) && limits->config->threshold.suppress_policy == SUPPRESS_ADAPTIVE;
}

static void tell_failure(struct run_limits *limits, const struct err *err)
{
	if (!limits->failure_told)
		log_warn("could not limit the command: %s", err->text);
	limits->failure_told = true;
}

static void apply_quota(struct run_limits *limits, int64_t budget_mcpu)
{
	int64_t mcpu = MIN(budget_mcpu, limits->most_mcpu);
	struct err err;

	limits->budget_mcpu = budget_mcpu;
	if (!limits->has_quota)
		return;
	char space[CGROUP_PATH_SIZE];
	int64_t twins_mcpu = limits->unit ? NO_LIMIT : twins_least_mcpu(cgroup_parent(limits->cgroup, space));
	int r = limits->unit ? unit_set_quota(limits->unit, mcpu, &err)
	                     : control_set(CONTROL_CPU_QUOTA, limits->cgroup, limits->proc,
	                                   MIN(mcpu, twins_mcpu), &err);
	/* v1 refuses a quota above a twin's, which another run may have lowered just now. */
	if (r < 0 && !cgroup_gone(r) && !(r == -EINVAL && twins_mcpu != NO_LIMIT))
		tell_failure(limits, &err);
}

static int64_t wanted_cap_bytes(struct run_limits *limits, int64_t current_bytes)
{
	struct host_memory host;
	struct memory_usage own;
	int64_t charged_bytes;

	if (!limits->config->threshold.enable || proc_memory(limits->proc, &host, NULL) < 0 ||
	    cgroup_memory(limits->cgroup, &limits->meter, &own, NULL) < 0 ||
	    knob_read_int(limits->cgroup, KNOB_MEMORY_CHARGED, &charged_bytes, NULL) < 0)
		return current_bytes;
	int64_t cap_bytes = memory_cap_bytes(&(struct memory_cap_input){
		.cap_pct = limits->config->gleaner.memory_cap_pct,
		.evict_pct = limits->config->gleaner.run_stop_memory_pct,
		.capacity_bytes = host.total_bytes,
		.node_used_bytes = host.used_bytes,
		.pod_used_bytes = unreclaimable_bytes(own),
		.pod_charged_bytes = charged_bytes,
		.current_bytes = current_bytes,
	});

	return cap_bytes;
}

static void apply_memory_cap(struct run_limits *limits)
{
	int64_t current_bytes;
	struct err err;

	if (!limits->caps_memory || cgroup_get_memory_limit(limits->cgroup, &current_bytes, NULL) < 0)
		return;
	int64_t cap_bytes = MIN(wanted_cap_bytes(limits, current_bytes), limits->most_bytes);
	if (control_set(CONTROL_MEMORY_LIMIT, limits->cgroup, limits->proc, cap_bytes, &err) < 0)
		tell_failure(limits, &err);
}

static void update_ceiling(struct run_limits *limits, int64_t host_mcpu, int64_t batch_mcpu)
{
	if (!suppresses(limits) || (adapts(limits) && !(limits->smt && limits->config->gleaner.smt_ceiling)))
		return;
	struct budget_input input = { .capacity_mcpu = limits->capacity_mcpu,
		                      .node_used_mcpu = host_mcpu,
		                      .batch_used_mcpu = batch_mcpu };
	struct budget_terms terms = suppress_budget(&limits->config->threshold, &input);
	int64_t before_us = limits->ceiling_mcpu == NO_LIMIT
	                            ? NO_LIMIT
	                            : limits->ceiling_mcpu * SUPPRESS_PERIOD_US / 1000;
	int64_t quota_us = suppress_quota_us(terms.budget_mcpu, limits->capacity_mcpu, before_us);

	if (quota_us == before_us)
		return;
	limits->ceiling_mcpu = quota_us * 1000 / SUPPRESS_PERIOD_US;
	if (limits->verbose)
		log_info("CPU ceiling %" PRId64 "m: the threshold allows %" PRId64
		         "m and the host's other work uses %" PRId64 "m",
		         limits->ceiling_mcpu, terms.allowed_mcpu, terms.system_mcpu);
}

static void share_limits(struct run_limits *limits, int64_t now_ns)
{
	struct err err;

	if (!limits->origin || twins_update(limits->origin, now_ns, &err) == 0 || limits->twins_told)
		return;
	log_warn("could not keep within the limits of the cgroup that the work came from: %s", err.text);
	limits->twins_told = true;
}

static void slow_step(struct run_limits *limits, int64_t now_ns)
{
	int64_t interval_ns = now_ns - limits->slow_at_ns;
	struct host_cpu host;
	int64_t batch_ns;
	bool known = proc_cpu(limits->proc, &host, NULL) == 0 &&
	             cgroup_cpu_ns(limits->cgroup, &limits->meter, &batch_ns, NULL) == 0;

	if (known && limits->slow_host_ns)
		update_ceiling(limits, rate_mcpu(limits->slow_host_ns, host.busy_ns, interval_ns),
		               rate_mcpu(limits->slow_batch_ns, batch_ns, interval_ns));
	limits->slow_at_ns = now_ns;
	limits->slow_host_ns = known ? host.busy_ns : 0;
	limits->slow_batch_ns = known ? batch_ns : 0;
	share_limits(limits, now_ns);
	apply_quota(limits, adapts(limits) ? limits->budget_mcpu : limits->ceiling_mcpu);
	apply_memory_cap(limits);
}

static void tell_decision(const struct adaptive_decision *decision)
{
	AUTO_FREE char *budget = decision->budget_mcpu == NO_LIMIT
	                                 ? xstrdup("unlimited")
	                                 : xasprintf("%" PRId64 "m", decision->budget_mcpu);

	log_info("CPU budget %s: %s (wait %" PRId64 "m, tolerated %" PRId64 "m)", budget,
	         adaptive_reason(decision->action), decision->wait_mcpu, decision->tolerated_mcpu);
}

static void fast_step(struct run_limits *limits, int64_t now_ns)
{
	int64_t interval_ns = now_ns - limits->driver.stepped_ns;
	struct thread_times processes[BUSY_THREADS_MAX];
	struct service_wait services[BUSY_THREADS_MAX];
	size_t count = busy_threads_sample(&limits->services, limits->proc, limits->cgroup, processes);

	for (size_t i = 0; i < count; i++)
		services[i] =
			(struct service_wait){ processes[i].process, true,
			                       rate_mcpu(0, processes[i].wait_ns, interval_ns),
			                       .used_mcpu = rate_mcpu(0, processes[i].run_ns, interval_ns) };
	limits->driver.capacity_mcpu = limits->capacity_mcpu;
	limits->driver.floor_mcpu =
		limits->capacity_mcpu * MAX(limits->config->threshold.suppress_min_pct, 0) / 100;
	limits->driver.ceiling_mcpu = limits->ceiling_mcpu;
	struct adaptive_decision decision =
		adaptive_driver_step(&limits->driver, limits->cgroup, services, count, now_ns).decision;

	if (decision.budget_mcpu != limits->budget_mcpu)
		apply_quota(limits, decision.budget_mcpu);
	if (limits->verbose && decision.action != ADAPTIVE_HOLD)
		tell_decision(&decision);
	/* For a unit, each change starts systemctl. */
	limits->fast_due_ns = now_ns + MAX(decision.next_ns, limits->unit ? SLOW_NS : 0);
}

void run_limits_start(struct run_limits *limits)
{
	int64_t now_ns = clock_mono_ns();
	int64_t smt_active = 0;

	file_read_int(AT_FDCWD, "/sys/devices/system/cpu/smt/active", &smt_active, NULL);
	limits->smt = smt_active != 0;
	limits->capacity_mcpu = sysconf(_SC_NPROCESSORS_ONLN) * 1000;
	limits->meter = CGROUP_METER;
	limits->ceiling_mcpu = limits->budget_mcpu = NO_LIMIT;
	limits->driver = ADAPTIVE_DRIVER;
	adaptive_driver_start(&limits->driver, limits->cgroup, now_ns);
	/* The first look at the host's threads is dear, and a short command is over before it. */
	limits->fast_due_ns = adapts(limits) ? now_ns + ADAPTIVE_FIRST_STEP_NS : INT64_MAX;
	slow_step(limits, now_ns);
}

int64_t run_limits_step(struct run_limits *limits, int64_t now_ns)
{
	if (now_ns >= limits->slow_at_ns + SLOW_NS)
		slow_step(limits, now_ns);
	if (now_ns >= limits->fast_due_ns)
		fast_step(limits, now_ns);
	return MIN(limits->slow_at_ns + SLOW_NS, limits->fast_due_ns);
}

void run_limits_free(struct run_limits *limits)
{
	cgroup_meter_close(&limits->meter);
	busy_threads_free(&limits->services);
	adaptive_driver_free(&limits->driver);
}
