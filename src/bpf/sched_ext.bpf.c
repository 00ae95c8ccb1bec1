/*
 * Gleaner's sched_ext scheduler. It takes only threads that have SCHED_EXT, which are the batch threads.
 * The kernel runs them in a class below every ordinary thread, so a service displaces one at once, and
 * services stay with the kernel's own scheduler.
 *
 * Each CPU has a queue, in the order of its pods' weighted CPU time. A CPU also takes from another's queue
 * when that has an earlier thread, or its own has none. Threads of a cgroup that is past its quota wait in
 * one more queue, in the order of the time at which they may go on.
 */
#include "bpf/sched_ext_account.h"
#include "bpf/sched_ext_siblings.h"
#include "bpf/sched_ext_spread.h"

#define SLICE_NS (5 * MS)
#define OVERDUE_NS (10000 * MS) /* the watchdog unloads a scheduler that leaves a thread waiting for 30 s */
#define RESCAN_NS MS
#define TIMER_NS (4 * MS)
#define RESTING_TIMER_NS (100 * MS)
#define PAUSE_GRAIN ((1ULL << 22) - 1) /* pauses end on a grid of 4 ms */

enum {
	/* These bound the work that one decision does, since interrupts are off meanwhile. */
	RELEASE_MAX = 16,
	QUEUES_TRIED_MAX = 4,

	QUICK_TIMERS = 50,
};

struct timer {
	struct bpf_timer timer;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct timer);
} timers SEC(".maps");

/* How many more times the timer is to fire quickly. */
__u32 quick_timers;

static __always_inline void keep_timer_quick(void)
{
	if (READ_ONCE(quick_timers) < QUICK_TIMERS / 2)
		quick_timers = QUICK_TIMERS;
}

/* Wakes an idle CPU that the thread may use, and returns it; or returns a negative number. */
static __always_inline __s32 wake_idle_cpu(const struct task_struct *thread)
{
	__s32 cpu = scx_bpf_pick_idle_cpu(thread->cpus_ptr, 0);
	struct sched_ext_cpu *state = cpu_state(cpu);

	if (!state)
		return -1;
	/* The kernel no longer lists it as idle, and will again only after it has looked for work. */
	state->next_scan_ns = 0;
	scx_bpf_kick_cpu(cpu, SCX_KICK_IDLE);
	return is_vacant(state) ? -1 : cpu;
}

static __always_inline __u64 waited_ns(const struct task_struct *thread)
{
	return (bpf_jiffies64() - thread->scx.runnable_at) * settings.jiffy_ns;
}

/* Among threads whose pause ends together, the one that has waited longest comes first. */
static __always_inline __u64 pause_key(const struct task_struct *thread, __u64 pause_ns)
{
	return ((bpf_ktime_get_ns() + pause_ns) | PAUSE_GRAIN) - MIN(waited_ns(thread) >> 13, PAUSE_GRAIN);
}

/* For the thread that this CPU is running. */
static __always_inline void bill_running(struct task_struct *thread, struct sched_ext_cpu *cpu,
                                         struct bill *due)
{
	__u64 total_ns = thread->se.sum_exec_runtime;

	bill(thread, total_ns - cpu->billed_ns, due);
	cpu->billed_ns = total_ns;
}

static __always_inline bool pause_is_over(const struct task_struct *thread, __u64 now_ns)
{
	return !is_before(now_ns, thread->scx.dsq_vtime | PAUSE_GRAIN);
}

SEC("struct_ops/select_cpu")
int select_cpu(const __u64 *arguments)
{
	struct task_struct *thread = ARGUMENT(struct task_struct *, 0);
	bool is_idle = false;
	__s32 cpu = scx_bpf_select_cpu_dfl(thread, ARGUMENT(__s32, 1), ARGUMENT(__u64, 2), &is_idle);
	const struct sched_ext_cpu *state = cpu_state(cpu);

	if (!state || !is_vacant(state) || !may_run_on(thread, state->heir))
		return cpu;
	scx_bpf_kick_cpu(cpu, SCX_KICK_IDLE); /* so that it is listed as idle again */
	return (__s32)state->heir;
}

SEC("struct_ops/enqueue")
int enqueue(const __u64 *arguments)
{
	struct task_struct *thread = ARGUMENT(struct task_struct *, 0);
	struct bill due = { thread->scx.dsq_vtime, 0 };
	__s32 cpu = scx_bpf_task_cpu(thread);
	struct sched_ext_cpu *state = cpu_state(cpu);

	if (!state)
		return 0;
	__u64 slice_ns = state->slice_left_ns;

	state->slice_left_ns = 0;
	keep_timer_quick();
	/* A displaced thread keeps its place. */
	if (slice_ns < MS / 4) {
		bill(thread, 0, &due);
		slice_ns = SLICE_NS;
	}
	/* A vacant CPU must choose once more, to hand this thread over too. */
	if (is_vacant(state) && !runnable_services(rq_of(thread)))
		scx_bpf_kick_cpu(cpu, 0);
	if (due.pause_ns) {
		queue_insert(thread, PAUSED_QUEUE, slice_ns, pause_key(thread, due.pause_ns));
		return 0;
	}
	/* An idle CPU that a thread has been put on is woken by the kernel. */
	__s32 idle_cpu = rq_of(thread)->curr->pid ? wake_idle_cpu(thread) : -1;
	queue_insert(thread, idle_cpu >= 0 ? idle_cpu : cpu, slice_ns, due.key);
	return 0;
}

/* Puts a thread first in its CPU's queue, for a moment's run whatever its quota. */
static __always_inline void hurry(struct bpf_iter_scx_dsq *cursor, struct task_struct *thread)
{
	__s32 cpu = scx_bpf_task_cpu(thread);

	scx_bpf_dsq_move_set_slice(cursor, MOMENT_NS);
	if (queue_move(cursor, thread, cpu, vtime_now - (1ULL << 60)))
		scx_bpf_kick_cpu(cpu, SCX_KICK_IDLE);
}

/* A thread that is paused again can slip past hurry_overdue, so this looks for overdue ones too. */
__attribute__((noinline)) int release_paused(__u64 now_ns)
{
	struct task_struct *thread;
	struct bill due = { 0 };

	if (scx_bpf_dsq_nr_queued(PAUSED_QUEUE) <= 0)
		return 0;
	QUEUE_CURSOR(cursor, PAUSED_QUEUE);
	for (int count = 0; count < RELEASE_MAX && (thread = bpf_iter_scx_dsq_next(&cursor)); count++) {
		if (!pause_is_over(thread, now_ns))
			break;
		__s32 cpu = scx_bpf_task_cpu(thread);

		bill(thread, 0, &due);
		if (waited_ns(thread) >= OVERDUE_NS)
			hurry(&cursor, thread);
		else if (due.pause_ns)
			queue_move(&cursor, thread, PAUSED_QUEUE, pause_key(thread, due.pause_ns));
		else if (queue_move(&cursor, thread, cpu, due.key))
			scx_bpf_kick_cpu(cpu, SCX_KICK_IDLE);
	}
	return 0;
}

/* The key of the first thread in a queue that may run on this CPU, or `limit` if that is earlier. */
__attribute__((noinline)) __u64 first_key(__u32 queue, __u32 cpu, __u64 limit)
{
	struct task_struct *thread;

	if (scx_bpf_dsq_nr_queued(queue) <= 0)
		return limit;
	QUEUE_CURSOR(cursor, queue);
	for (int count = 0; count < LOOK_MAX && (thread = bpf_iter_scx_dsq_next(&cursor)); count++)
		if (may_run_on(thread, cpu))
			return is_before(thread->scx.dsq_vtime, limit) ? thread->scx.dsq_vtime : limit;
	return limit;
}

/* Starts the first thread of a queue that may run on this CPU. Those past their quota are set aside. */
__attribute__((noinline)) int run_from(__u32 queue, __u32 cpu)
{
	struct task_struct *thread;
	struct bill due = { 0 };

	QUEUE_CURSOR(cursor, queue);
	for (int count = 0; count < LOOK_MAX && (thread = bpf_iter_scx_dsq_next(&cursor)); count++) {
		if (!may_run_on(thread, cpu))
			continue;
		__u64 key = thread->scx.dsq_vtime;

		bill(thread, 0, &due);
		if (due.pause_ns && thread->scx.slice != MOMENT_NS) {
			queue_move(&cursor, thread, PAUSED_QUEUE, pause_key(thread, due.pause_ns));
		} else if (queue_run_on(&cursor, thread, cpu)) {
			if (is_before(vtime_now, key))
				vtime_now = key;
			return true;
		}
	}
	return false;
}

struct scan {
	__u32 cpu, first, tried;
	bool found;
};

static long scan_queue(__u32 step, struct scan *scan)
{
	__u32 queue = (scan->first + step) % settings.cpus;

	if (scx_bpf_dsq_nr_queued(queue) <= 0)
		return 0;
	scan->found = run_from(queue, scan->cpu);
	return scan->found || ++scan->tried >= QUEUES_TRIED_MAX;
}

/* Where the kernel has ext_server, a CPU that services have filled for a second offers us 50 ms of theirs. */
static __always_inline bool service_is_runnable(__u32 cpu)
{
	const struct rq *rq = bpf_per_cpu_ptr(&runqueues, cpu);

	return rq && bpf_core_field_exists(rq->ext_server) && runnable_services(rq);
}

SEC("struct_ops/dispatch")
int dispatch(const __u64 *arguments)
{
	__u32 cpu = ARGUMENT(__s32, 0);
	struct task_struct *last = ARGUMENT(struct task_struct *, 1);
	struct sched_ext_cpu *state = cpu_state(cpu);

	if (!state || service_is_runnable(cpu) || (settings.avoid_busy_siblings && has_busy_sibling(cpu)))
		return 0;
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 never = vtime_now + (1ULL << 62);
	struct bill due = { never, 1 };

	if (is_before(now_ns, state->vacant_until_ns) && stay_vacant(cpu, state))
		return 0;
	release_paused(now_ns);
	if (last && last->scx.flags & SCX_TASK_QUEUED && state->runs_batch)
		bill_running(last, state, &due);
	__u32 other = state->next_compared++ % settings.cpus;
	__u64 last_key = due.pause_ns ? never : due.key;
	__u64 own_key = first_key(cpu, cpu, last_key + 1);

	/* A thread loses its caches when it moves, so the other must be clearly earlier. */
	__u64 margin = 2 * SLICE_NS * WEIGHT_SCALE / DEFAULT_WEIGHT;
	if (other != cpu && first_key(other, cpu, own_key - margin) != own_key - margin &&
	    run_from(other, cpu))
		return 0;
	if (own_key != last_key + 1 && run_from(cpu, cpu))
		return 0;
	if (last && !due.pause_ns) {
		last->scx.slice = SLICE_NS;
		if (is_before(vtime_now, due.key))
			vtime_now = due.key;
		return 0;
	}
	if (is_before(now_ns, state->next_scan_ns))
		return 0;
	struct scan scan = { cpu, other };
	bpf_loop(settings.cpus, scan_queue, &scan, 0);
	if (!scan.found)
		state->next_scan_ns = now_ns + RESCAN_NS;
	return 0;
}

SEC("struct_ops/running")
int running(const __u64 *arguments)
{
	struct task_struct *thread = ARGUMENT(struct task_struct *, 0);
	__s32 cpu = scx_bpf_task_cpu(thread);
	struct sched_ext_cpu *state = cpu_state(cpu);

	if (state) {
		state->runs_batch = true;
		state->billed_ns = thread->se.sum_exec_runtime;
	}
	if (thread->scx.slice == MOMENT_NS)
		scx_bpf_kick_cpu(cpu, SCX_KICK_PREEMPT);
	return 0;
}

SEC("struct_ops/tick")
int tick(const __u64 *arguments)
{
	struct task_struct *thread = ARGUMENT(struct task_struct *, 0);
	struct sched_ext_cpu *state = cpu_state(scx_bpf_task_cpu(thread));
	struct bill due = { 0 };

	keep_timer_quick();
	if (state && state->runs_batch)
		bill_running(thread, state, &due);
	if (due.pause_ns)
		thread->scx.slice = 0;
	return 0;
}

SEC("struct_ops/stopping")
int stopping(const __u64 *arguments)
{
	struct task_struct *thread = ARGUMENT(struct task_struct *, 0);
	struct sched_ext_cpu *state = cpu_state(scx_bpf_task_cpu(thread));
	bool runnable = ARGUMENT(__u8, 1);
	struct bill due = { 0 };

	if (!state || !state->runs_batch)
		return 0;
	state->runs_batch = false;
	bill_running(thread, state, &due);
	if (runnable && thread->scx.slice) {
		/* With some of its slice left, the kernel would keep it on this CPU, out of the others'
		 * reach. */
		state->slice_left_ns = due.pause_ns ? 0 : thread->scx.slice;
		thread->scx.slice = 0;
	}
	return 0;
}

/* A thread may give itself another policy. The loader sees the count, and gives it SCHED_EXT again. */
SEC("struct_ops/disable")
int disable(const __u64 *arguments)
{
	struct task_struct *thread = ARGUMENT(struct task_struct *, 0);
	struct sched_ext_pod *pod = thread->flags & PF_EXITING ? 0 : pod_of(thread);

	if (pod) {
		__sync_fetch_and_add(&pod->escapes, 1);
		__sync_fetch_and_add(&status.escapes, 1);
	}
	return 0;
}

/* Finds an idle CPU for the first thread of a queue. Returns whether the queue has any. */
__attribute__((noinline)) int call_for(__u64 queue)
{
	if (scx_bpf_dsq_nr_queued(queue) <= 0)
		return false;
	bpf_rcu_read_lock();
	{
		QUEUE_CURSOR(cursor, queue);
		struct task_struct *thread = bpf_iter_scx_dsq_next(&cursor);

		if (thread && (queue != PAUSED_QUEUE || pause_is_over(thread, bpf_ktime_get_ns())) &&
		    wake_idle_cpu(thread) < 0)
			scx_bpf_kick_cpu(queue == PAUSED_QUEUE ? scx_bpf_task_cpu(thread) : (__s32)queue,
			                 SCX_KICK_IDLE);
	}
	bpf_rcu_read_unlock();
	return true;
}

static long call_for_cpu(__u32 cpu, __u32 *waiting)
{
	*waiting |= call_for(cpu);
	return 0;
}

/* An idle CPU makes no decisions, so this wakes one when a pause is over or a queue is not being served. */
static int on_timer(void *map, __u32 *key, struct timer *timer)
{
	__u32 waiting = call_for(PAUSED_QUEUE);

	bpf_loop(settings.cpus, call_for_cpu, &waiting, 0);
	quick_timers -= quick_timers > 0;
	bpf_timer_start(&timer->timer, waiting || quick_timers ? TIMER_NS : RESTING_TIMER_NS, 0);
	return 0;
}

/* The loader marks it sleepable, as libbpf 1.1 knows no section for that. */
SEC("struct_ops/init")
int init(const __u64 *arguments)
{
	struct timer *timer = bpf_map_lookup_elem(&timers, &(__u32){ 0 });
	__s32 result = scx_bpf_create_dsq(PAUSED_QUEUE, -1);

	for (__u32 cpu = 0; cpu < settings.cpus && result == 0; cpu++)
		result = scx_bpf_create_dsq(cpu, -1);
	if (result || !timer)
		return result ?: -1;
	bpf_timer_init(&timer->timer, &timers, CLOCK_MONOTONIC);
	bpf_timer_set_callback(&timer->timer, on_timer);
	return bpf_timer_start(&timer->timer, TIMER_NS, 0); /* fails if either of those did */
}

SEC("struct_ops/exit")
int on_exit(const __u64 *arguments)
{
	const struct scx_exit_info *info = ARGUMENT(struct scx_exit_info *, 0);

	bpf_probe_read_kernel_str(status.reason, sizeof(status.reason), info->reason);
	bpf_probe_read_kernel_str(status.message, sizeof(status.message), info->msg);
	status.ended = true;
	return 0;
}

SEC(".struct_ops")
struct sched_ext_ops scheduler = {
	.select_cpu = (void *)select_cpu,
	.enqueue = (void *)enqueue,
	.dispatch = (void *)dispatch,
	.tick = (void *)tick,
	.running = (void *)running,
	.stopping = (void *)stopping,
	.disable = (void *)disable,
	.init = (void *)init,
	.exit = (void *)on_exit,
	.flags = SCX_OPS_SWITCH_PARTIAL | SCX_OPS_ENQ_LAST | SCX_OPS_ENQ_EXITING,
	.name = SCHED_EXT_NAME,
};

static long hurry_queue(__u32 index, void *unused)
{
	__u64 queue = index == settings.cpus ? PAUSED_QUEUE : index;
	struct task_struct *thread;

	bpf_rcu_read_lock();
	{
		QUEUE_CURSOR(cursor, queue);
		while ((thread = bpf_iter_scx_dsq_next(&cursor)))
			if (waited_ns(thread) >= OVERDUE_NS)
				hurry(&cursor, thread);
	}
	bpf_rcu_read_unlock();
	return 0;
}

/*
 * The loader runs this every few seconds. A pod with very many threads and a small limit or share would keep
 * some waiting until the watchdog unloads us. Those get a moment on a CPU, and then wait as before.
 */
SEC("syscall")
int hurry_overdue(void *unused)
{
	bpf_loop(settings.cpus + 1, hurry_queue, 0, 0);
	return 0;
}
