#include "run/isolation.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "config/isolation_choice.h"
#include "enforce/control.h"
#include "host/cgroup_limits.h"

/* A short command is over before this, and does not pay for loading a program. */
#define FIRST_TICK_NS (200 * NS_PER_MS)
#define CHECK_NS (100 * NS_PER_MS)

enum {
	SWEEP_TICKS = 10,
	REQUEST_MCPU = 1000, /* as the scheduler weighs the runs of other Gleaners */
};

static int64_t least_weight(const struct run_isolation *isolation)
{
	return cgroup_weight_for(isolation->cgroup.fs, 0);
}

static struct isolation choose(const struct run_isolation *isolation)
{
	enum isolation_setting setting = isolation->config->gleaner.isolation;
	struct isolation chosen = isolation_chosen(setting, isolation->programs.in_force, isolation->support);

	/* At the root every service is in a sibling, and those do preempt an idle cgroup. No kubelet reads
	 * it. */
	chosen.cpu_idle =
		isolation->support.cpu_idle && setting != ISOLATION_NONE && setting != ISOLATION_SCHED_IDLE;
	return chosen;
}

static struct cgroup outermost(const struct run_isolation *isolation)
{
	return (struct cgroup){ isolation->cgroup.fs, isolation->outermost };
}

static bool has_twins(const struct run_isolation *isolation)
{
	return strcmp(isolation->outermost, isolation->cgroup.path) != 0;
}

/* Without the cpu controller there is no weight, and threads compete alone. */
static int weigh(const struct run_isolation *isolation, struct cgroup cg, struct err *err)
{
	bool idle = isolation->in_force.cpu_idle && isolation->weight == least_weight(isolation);

	if (isolation->unit)
		return unit_set_weight(isolation->unit, idle, isolation->weight, err);
	int r = isolation->in_force.cpu_idle ? control_set(CONTROL_CPU_IDLE, cg, isolation->proc, idle, err)
	                                     : 0;
	if (r >= 0 && !idle)
		r = control_set(CONTROL_CPU_WEIGHT, cg, isolation->proc, isolation->weight, err);
	return r == -ENOENT ? 0 : MIN(r, 0);
}

static int write_weight(const struct run_isolation *isolation, struct err *err)
{
	return weigh(isolation, isolation->cgroup, err)
	               ?: has_twins(isolation) ? weigh(isolation, outermost(isolation), err)
	                                       : 0;
}

/* A fork that is under way has copied the old class, and its child is not listed yet, so we look again. */
static void set_threads(struct run_isolation *isolation)
{
	enum thread_class class = isolation->in_force.threads;

	if (class == THREAD_EXT && isolation->floor.relieved)
		class = THREAD_SHORT_SLICE;
	isolation->look_again =
		control_set(CONTROL_THREAD_CLASS, isolation->cgroup, isolation->proc, class, NULL) > 0;
}

static void update_program(struct run_isolation *isolation, int64_t now_ns)
{
	const struct own_settings *settings = &isolation->config->gleaner;
	struct programs *programs = &isolation->programs;

	programs_update(programs, strongest_program_for(settings->isolation), settings->avoid_busy_siblings,
	                now_ns);
	if (programs->scheduler)
		sched_ext_set_pod(programs->scheduler, &isolation->in_scheduler, isolation->cgroup,
		                  REQUEST_MCPU, NULL);
	else
		sched_ext_forget_pod(NULL, &isolation->in_scheduler);
	if (programs->in_force == isolation->in_force.program)
		return;
	isolation->in_force = choose(isolation);
	set_threads(isolation);
	if (isolation->verbose)
		log_info("the isolation is now %s", isolation_name(isolation->in_force));
}

/* False if there is no figure for the last second. */
static bool sample(struct run_isolation *isolation, int64_t now_ns, struct floor_sample *out)
{
	int64_t capacity_mcpu = sysconf(_SC_NPROCESSORS_ONLN) * 1000;
	int64_t interval_ns = isolation->sampled_ns ? now_ns - isolation->sampled_ns : 0;
	struct quota quota = { NO_LIMIT };
	struct host_cpu host;
	int64_t batch_ns;

	if (proc_cpu(isolation->proc, &host, NULL) < 0 ||
	    cgroup_cpu_ns(isolation->cgroup, &isolation->meter, &batch_ns, NULL) < 0)
		return false;
	int64_t host_mcpu = rate_mcpu(isolation->host_ns, host.busy_ns, interval_ns);

	out->used_mcpu = rate_mcpu(isolation->batch_ns, batch_ns, interval_ns);
	out->node_is_full = floor_node_is_full(host_mcpu - out->used_mcpu, capacity_mcpu);
	out->floor_mcpu = floor_each_mcpu(isolation->config->gleaner.cpu_floor_mcpu, capacity_mcpu, 1);
	if (cgroup_get_quota(isolation->cgroup, &quota, NULL) == 0 && quota.us != NO_LIMIT)
		out->floor_mcpu = MIN(out->floor_mcpu, quota.us * 1000 / quota.period_us);
	isolation->sampled_ns = now_ns;
	isolation->host_ns = host.busy_ns;
	isolation->batch_ns = batch_ns;
	out->waiting = host_mcpu >= FLOOR_BUSY_MCPU && floor_needs_waiting(&isolation->floor, out) &&
	               cgroup_is_waiting(isolation->cgroup, &isolation->meter, isolation->proc,
	                                 &isolation->waiting, now_ns);
	return out->used_mcpu != UNSET;
}

static void keep_floor(struct run_isolation *isolation, int64_t now_ns)
{
	bool was_relieved = isolation->floor.relieved;
	struct floor_demand demand = { 0 };
	struct floor_sample last_second;

	if (!sample(isolation, now_ns, &last_second))
		return;
	floor_step(&isolation->floor, &last_second, &demand);
	if (isolation->floor.relieved != was_relieved)
		set_threads(isolation);
	if (isolation->floor.relieved && !was_relieved && isolation->verbose)
		log_info("the command is starved of CPU, with %" PRId64
		         "m; it is being given its floor of %" PRId64 "m",
		         last_second.used_mcpu, last_second.floor_mcpu);
	if (isolation->weight == least_weight(isolation) && !demand.raise_by)
		return;
	isolation->weight = floor_weight(isolation->weight, demand, least_weight(isolation),
	                                 cgroup_siblings_weight(outermost(isolation)));
	write_weight(isolation, NULL);
}

int run_isolation_start(struct run_isolation *isolation, struct err *err)
{
	const char *path = isolation->cgroup.path;

	str_copy(isolation->outermost, sizeof(isolation->outermost),
	         (struct str){ path, isolation->unit ? strlen(path) : strcspn(path, "/") });
	isolation->meter = CGROUP_METER;
	isolation->weight = least_weight(isolation);
	isolation->in_force = choose(isolation);
	isolation->tick_due_ns = clock_mono_ns() + FIRST_TICK_NS;
	if (isolation->verbose)
		log_info("running in cgroup %s with %s", isolation->cgroup.path,
		         isolation_name(isolation->in_force));
	return write_weight(isolation, err);
}

void run_isolation_take_threads(struct run_isolation *isolation)
{
	if (isolation->in_force.threads != THREAD_NORMAL)
		set_threads(isolation);
}

int64_t run_isolation_step(struct run_isolation *isolation, int64_t now_ns)
{
	struct programs *programs = &isolation->programs;

	if (now_ns >= isolation->check_due_ns) {
		bool had_scheduler = programs->scheduler;

		if ((had_scheduler && programs_check(programs, now_ns)) || isolation->look_again)
			set_threads(isolation);
		if (had_scheduler && !programs->scheduler)
			update_program(isolation, now_ns);
		isolation->check_due_ns = now_ns + CHECK_NS;
	}
	if (now_ns >= isolation->tick_due_ns) {
		isolation->tick_due_ns = now_ns + NS_PER_S;
		keep_floor(isolation, now_ns);
		update_program(isolation, now_ns);
		/* Only a scheduler that we have loaded ourselves tells us of threads that change their class.
		 */
		bool borrowed = programs->in_force == PROGRAM_SCHED_EXT && !programs->scheduler;
		bool sweep = ++isolation->ticks % SWEEP_TICKS == 0;
		if (isolation->in_force.threads != THREAD_NORMAL && (borrowed || sweep))
			set_threads(isolation);
		/* Other runs write a twin's weight too, and a reload may reset a unit's. */
		if (sweep)
			write_weight(isolation, NULL);
	}
	return programs->scheduler || isolation->look_again
	               ? MIN(isolation->tick_due_ns, isolation->check_due_ns)
	               : isolation->tick_due_ns;
}

void run_isolation_free(struct run_isolation *isolation)
{
	programs_unload(&isolation->programs);
	cgroup_meter_close(&isolation->meter);
}
