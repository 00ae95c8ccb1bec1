/*
 * A service under open-loop load, for the guest in virtual time. It has a thread for each CPU, and prints the
 * p99 and p99.9 of its requests in microseconds.
 *
 *   serve KIND REQUESTS_PER_SECOND MILLISECONDS SEED [TRACE_FROM_US]
 *
 *   cpu      300 us of work
 *   rpc      50 us, and a call through a pipe to a back end that works 100 us
 *   redis    a GET from Redis on port 6379
 *   nginx    a GET from nginx on port 80
 *   disk     50 us, and a direct read of 4 KiB from anywhere in the first 256 MiB of /data
 *   cache    300 us, and the same through the page cache
 *   commit   50 us, and a write of 4 KiB to /data, with fsync
 *   spawn    300 us in a new thread. A request that cannot have one counts as taking an hour.
 *
 * With TRACE_FROM_US, the first request that takes so long stops the kernel's trace.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "work.h"

enum {
	CPUS_MAX = 16,
	SAMPLES_MAX = 1 << 18,
	ANSWER_MAX = 4096,
	BLOCK_BYTES = 4096,
	DATA_BLOCKS = 65536,
};

#define FAILED_NS (3600 * S)

struct kind {
	const char *name;
	int64_t work_ns;
	const char *request; /* or NULL if it calls nobody */
	uint16_t port;       /* or 0 for its own back end */
	int data_flags;      /* for opening /data, or 0 */
	bool spawns;
};

static const struct kind kinds[] = {
	{ "cpu", 300 * US },
	{ "rpc", 50 * US, "?" },
	{ "redis", 0, "*2\r\n$3\r\nGET\r\n$3\r\nkey\r\n", 6379 },
	{ "nginx", 0, "GET / HTTP/1.1\r\nHost: guest\r\n\r\n", 80 },
	{ "disk", 50 * US, .data_flags = O_RDONLY | O_DIRECT },
	{ "cache", 300 * US, .data_flags = O_RDONLY | O_NOATIME },
	{ "commit", 50 * US, .data_flags = O_WRONLY | O_CREAT },
	{ "spawn", 300 * US, .spawns = true },
};

static const struct kind *kind;
static int64_t per_second, duration_ns, seed_base, trace_from_ns = INT64_MAX;
static int64_t samples_ns[SAMPLES_MAX];
static _Atomic size_t sample_count;
static pthread_barrier_t all_ready;

struct front_end {
	pthread_t thread;
	bool started;
	int number;
	int request[2], answer[2]; /* read from the first, write to the second */
	int data;
	unsigned short data_seed[3];
};

static void *back_end(void *arg)
{
	const struct front_end *front = arg;

	for (char byte; read(front->request[0], &byte, 1) == 1;) {
		work(100 * US);
		must(write(front->answer[1], &byte, 1) == 1, "answer");
	}
	return NULL;
}

static void connect_to_back_end(struct front_end *front)
{
	struct sockaddr_in address = { AF_INET, htons(kind->port), { htonl(INADDR_LOOPBACK) } };
	pthread_t thread;

	if (!kind->port) {
		must(pipe(front->request) == 0 && pipe(front->answer) == 0, "pipe");
		must(pthread_create(&thread, NULL, back_end, front) == 0, "start a back end");
		return;
	}
	front->request[1] = front->answer[0] = socket(AF_INET, SOCK_STREAM, 0);
	must(connect(front->request[1], (struct sockaddr *)&address, sizeof(address)) == 0, "connect");
}

static void open_data(struct front_end *front)
{
	front->data = open("/data", kind->data_flags, 0600);
	must(front->data >= 0, "open /data");
	posix_fadvise(front->data, 0, 0, POSIX_FADV_RANDOM);
	front->data_seed[1] =
		(unsigned short)getpid(); /* or the last run would have warmed these very blocks */
}

static void use_data(struct front_end *front)
{
	_Alignas(BLOCK_BYTES) char block[BLOCK_BYTES] = "";
	off_t at = (off_t)(erand48(front->data_seed) * DATA_BLOCKS) * BLOCK_BYTES;

	if (kind->data_flags & O_WRONLY)
		must(pwrite(front->data, block, BLOCK_BYTES, at) == BLOCK_BYTES && fsync(front->data) == 0,
		     "write");
	else
		must(pread(front->data, block, BLOCK_BYTES, at) == BLOCK_BYTES, "read");
}

static void *do_work(void *arg)
{
	work(kind->work_ns);
	return arg;
}

/* Each server writes its short answer at once. Returns whether the request was served. */
static bool serve_one(struct front_end *front)
{
	char answer[ANSWER_MAX];
	pthread_t thread;

	if (kind->spawns)
		return pthread_create(&thread, NULL, do_work, NULL) == 0 && pthread_join(thread, NULL) == 0;
	work(kind->work_ns);
	if (kind->data_flags)
		use_data(front);
	if (kind->request)
		must(write(front->request[1], kind->request, strlen(kind->request)) > 0 &&
		             read(front->answer[0], answer, sizeof(answer)) > 0,
		     "call");
	return true;
}

static void stop_trace(int64_t took_ns)
{
	int marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
	int on = open("/sys/kernel/tracing/tracing_on", O_WRONLY);

	trace_from_ns = INT64_MAX;
	dprintf(marker, "this request took %lld us", took_ns / US);
	must(write(on, "0", 1) == 1, "stop the trace");
}

/* Latency counts from the planned arrival, so a stall is charged to every request behind it. */
static void *front_end(void *arg)
{
	struct front_end *front = arg;
	unsigned short seed[3] = { 1, (unsigned short)seed_base, (unsigned short)front->number };

	if (kind->request)
		connect_to_back_end(front);
	if (kind->data_flags)
		open_data(front);
	serve_one(front);
	pthread_barrier_wait(&all_ready);
	int64_t due_ns = now_ns() + 20 * MS;
	int64_t end_ns = due_ns + duration_ns;
	while ((due_ns += (int64_t)(-log(1 - erand48(seed)) * S / (double)per_second)) < end_ns) {
		sleep_until(due_ns);
		int64_t took_ns = serve_one(front) ? now_ns() - due_ns : FAILED_NS;

		samples_ns[sample_count++ % SAMPLES_MAX] = took_ns;
		if (took_ns >= trace_from_ns)
			stop_trace(took_ns);
	}
	/* A thread's exit would disturb the others' last requests. */
	sleep_until(end_ns + 20 * MS);
	return NULL;
}

static int ascending(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

int main(int argc, char **argv)
{
	static struct front_end fronts[CPUS_MAX];
	int cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);

	for (size_t i = 0; argc >= 5 && i < sizeof(kinds) / sizeof(*kinds); i++)
		if (strcmp(argv[1], kinds[i].name) == 0)
			kind = &kinds[i];
	if (!kind || cpus > CPUS_MAX)
		errx(2, "usage: serve KIND PER_SECOND MILLISECONDS SEED [TRACE_FROM_US]");
	per_second = strtol(argv[2], NULL, 10);
	duration_ns = strtol(argv[3], NULL, 10) * MS;
	seed_base = strtol(argv[4], NULL, 10);
	if (argc > 5)
		trace_from_ns = strtol(argv[5], NULL, 10) * US;

	prctl(PR_SET_TIMERSLACK, 1);
	pthread_barrier_init(&all_ready, NULL, cpus);
	for (int i = 0; i < cpus; i++) {
		fronts[i].number = i;
		fronts[i].started = pthread_create(&fronts[i].thread, NULL, front_end, &fronts[i]) == 0;
		must(fronts[i].started || cpus == 1, "start a front end");
	}
	/* Process ids have run out. A service that was running before that would still have its thread. */
	if (!fronts->started)
		front_end(fronts);
	for (int i = 0; i < cpus && fronts[i].started; i++)
		pthread_join(fronts[i].thread, NULL);

	size_t count = sample_count;
	if (count == 0 || count > SAMPLES_MAX)
		errx(1, "%zu requests are too few or too many", count);
	qsort(samples_ns, count, sizeof(*samples_ns), ascending);
	printf("%lld %lld\n", samples_ns[count * 99 / 100] / US, samples_ns[count * 999 / 1000] / US);
	return 0;
}
