#include "host/preempter.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timestamp.h"
#include "base/worker.h"
#include "bpf/preempt.h"
#include "host/bpf_object.h"
#include "host/topology.h"

extern const unsigned char preempt_object[];
extern const unsigned int preempt_object_len;

enum {
	STACK_BYTES = 256 << 10, /* only a page or two of it is ever touched */
	DELAY_MAX_US = 2000,
	STOP_EVENT = -1,
};

/* TIF_NEED_RESCHED before Linux 6.13; and from then on, wherever it and TIF_NEED_RESCHED_LAZY have been. */
#if defined(__x86_64__)
#define NEED_RESCHED 0x08
#define NEED_RESCHED_OR_LAZY 0x38
#elif defined(__aarch64__)
#define NEED_RESCHED 0x02
#define NEED_RESCHED_OR_LAZY 0
#else
#define NEED_RESCHED 0
#define NEED_RESCHED_OR_LAZY 0
#endif

struct cpu_thread {
	int cpu, doorbell;
	struct ring_buffer *ring;
	struct preempt_cpu *shared;
	pthread_t thread;
	bool started;
};

struct preempter {
	struct loaded_bpf bpf;
	int stop; /* an eventfd */
	size_t possible_cpus;
	struct preempt_cpu *shared; /* the program's map `cpus` */
	struct cpu_thread *threads; /* one for each possible CPU, started if it is online */
};

static void bind_to_cpu(int cpu)
{
	cpu_set_t only[CPUSET_MAX_CPUS / CPU_SETSIZE] = { 0 };

	CPU_SET_S(cpu, sizeof(only), only);
	sched_setaffinity(0, sizeof(only), only);
}

/* Being woken and going back to sleep is the whole job. */
static void *answer_doorbell(void *arg)
{
	const struct cpu_thread *self = arg;

	bind_to_cpu(self->cpu);
	for (struct epoll_event event = { 0 }; event.data.fd != STOP_EVENT;) {
		uint32_t delay_us = __atomic_load_n(&self->shared->delay_us, __ATOMIC_RELAXED);

		/* The kubelet may have taken this CPU from our cpuset, and given it back. */
		if (sched_getcpu() != self->cpu)
			bind_to_cpu(self->cpu);
		ring_buffer__consume(self->ring);
		if (delay_us)
			nanosleep(&(struct timespec){ .tv_nsec = MIN(delay_us, DELAY_MAX_US) * NS_PER_US },
			          NULL);
		__atomic_store_n(&self->shared->pending, 0, __ATOMIC_RELEASE);
		if (epoll_wait(ring_buffer__epoll_fd(self->ring), &event, 1, -1) < 0 && errno != EINTR)
			break;
	}
	return NULL;
}

static int ignore_record(void *ctx, void *data, size_t size)
{
	(void)ctx, (void)data, (void)size;
	return 0;
}

static int make_doorbell(void)
{
	return bpf_map_create(BPF_MAP_TYPE_RINGBUF, "doorbell", 0, 0, getpagesize(), NULL);
}

static int start_real_time_thread(struct cpu_thread *self)
{
	pthread_attr_t attributes;

	thread_attributes_init(&attributes, STACK_BYTES);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
	pthread_attr_setschedparam(&attributes, &(struct sched_param){ .sched_priority = 1 });
	errno = pthread_create(&self->thread, &attributes, answer_doorbell, self);
	self->started = errno == 0;
	pthread_attr_destroy(&attributes);
	return self->started ? 0 : -1;
}

static int serve_cpu(struct preempter *preempter, int cpu, struct err *err)
{
	struct cpu_thread *self = &preempter->threads[cpu];

	*self = (struct cpu_thread){ cpu, make_doorbell(), .shared = &preempter->shared[cpu] };
	if (self->doorbell >= 0)
		self->ring = ring_buffer__new(self->doorbell, ignore_record, NULL, NULL);
	if (!self->ring ||
	    epoll_ctl(ring_buffer__epoll_fd(self->ring), EPOLL_CTL_ADD, preempter->stop,
	              &(struct epoll_event){ EPOLLIN, { .fd = STOP_EVENT } }) < 0 ||
	    bpf_map_update_elem(bpf_map__fd(loaded_bpf_map(&preempter->bpf, "doorbells")), &cpu,
	                        &self->doorbell, BPF_ANY) < 0)
		return err_sys(err, "make a ring buffer for CPU %d", cpu);
	if (start_real_time_thread(self) < 0)
		return err_sys(err, "start a real-time thread");
	pthread_setname_np(self->thread, "gleaner-preempt");
	return 0;
}

static size_t shared_bytes(const struct preempter *preempter)
{
	return preempter->possible_cpus * sizeof(*preempter->shared);
}

/*
 * Where preemption is lazy, another CPU may not pick until its next tick. A kernel that we cannot follow may
 * pick the batch thread again unseen; a lazy one of those is recent, and ends its short slice on time.
 */
static struct preempt_settings choose_settings(bool follows_picks)
{
	uint32_t will_pick = follows_picks ? NEED_RESCHED : 0;

	if (kernel_has_function("resched_curr_lazy"))
		return (struct preempt_settings){ gettid(), NEED_RESCHED_OR_LAZY, 0 };
	return (struct preempt_settings){ gettid(), will_pick, will_pick };
}

static int load(struct preempter *preempter, bool follows_picks, struct err *err)
{
	struct preempt_settings settings = choose_settings(follows_picks);
	struct loaded_bpf *bpf = &preempter->bpf;

	if (loaded_bpf_open(bpf, preempt_object, preempt_object_len, &settings, sizeof(settings), err) < 0)
		return -err->code;
	struct bpf_map *doorbells = loaded_bpf_map(bpf, "doorbells");
	AUTO_FD int model = make_doorbell();

	loaded_bpf_use(bpf, "on_pick", follows_picks);
	preempter->possible_cpus = bpf_map__max_entries(loaded_bpf_map(bpf, "cpus"));
	if (model < 0 || bpf_map__set_inner_map_fd(doorbells, model) < 0 ||
	    bpf_map__set_max_entries(doorbells, preempter->possible_cpus) < 0)
		return err_sys(err, "make a ring buffer");
	if (loaded_bpf_load(bpf, err) < 0)
		return -err->code;
	void *shared = mmap(NULL, shared_bytes(preempter), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    bpf_map__fd(loaded_bpf_map(bpf, "cpus")), 0);
	if (shared == MAP_FAILED)
		return err_sys(err, "map the program's state");
	preempter->shared = shared;
	return 0;
}

static int start(struct preempter *preempter, bool follows_picks, struct err *err)
{
	struct cpuset online;

	preempter->stop = eventfd(0, EFD_CLOEXEC);
	if (preempter->stop < 0)
		return err_sys(err, "make an eventfd");
	if (topology_read_online("/sys", &online, err) < 0 || load(preempter, follows_picks, err) < 0)
		return -err->code;
	preempter->threads = xcalloc(preempter->possible_cpus, sizeof(*preempter->threads));
	CPUSET_EACH (cpu, &online)
		if ((size_t)cpu < preempter->possible_cpus && serve_cpu(preempter, cpu, err) < 0)
			return -err->code;
	return loaded_bpf_attach(&preempter->bpf, err);
}

static int try_start(bool follows_picks, struct preempter **out, struct err *err)
{
	struct preempter *preempter = xcalloc(1, sizeof(*preempter));
	int r = start(preempter, follows_picks, err);

	if (r < 0)
		preempter_stop(preempter);
	else
		*out = preempter;
	return r;
}

/* Following the scheduler's picks saves needless wake-ups of our threads. Not every kernel allows it. */
int preempter_start(struct preempter **out, struct err *err)
{
	int r = bpf_check_allowed(err);

	if (r < 0 || try_start(true, out, err) == 0)
		return r;
	return try_start(false, out, err);
}

void preempter_stop(struct preempter *preempter)
{
	if (!preempter)
		return;
	eventfd_write(preempter->stop, 1);
	for (size_t cpu = 0; preempter->threads && cpu < preempter->possible_cpus; cpu++) {
		struct cpu_thread *each = &preempter->threads[cpu];

		if (each->started)
			pthread_join(each->thread, NULL);
		ring_buffer__free(each->ring);
		if (each->shared)
			fd_drop(&each->doorbell);
	}
	if (preempter->shared)
		munmap(preempter->shared, shared_bytes(preempter));
	loaded_bpf_close(&preempter->bpf);
	fd_drop(&preempter->stop);
	free(preempter->threads);
	free(preempter);
}

int64_t preempter_count(const struct preempter *preempter)
{
	uint64_t count = 0;

	for (size_t cpu = 0; cpu < preempter->possible_cpus; cpu++)
		count += __atomic_load_n(&preempter->shared[cpu].preemptions, __ATOMIC_RELAXED);
	return (int64_t)count;
}
