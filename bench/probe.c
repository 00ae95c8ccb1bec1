/*
 * Open-loop latency probe. Each thread serves Poisson arrivals. Latency counts from the scheduled arrival, so
 * requests queued behind a stall are charged for it. Prints p50, p99 and p99.9 in microseconds.
 *
 *   probe cpu   THREADS SECONDS PER_SECOND WORK_US   a request is that much CPU time
 *   probe cache THREADS SECONDS PER_SECOND LOADS     that many dependent loads, scattered over 4 MiB
 *   probe redis THREADS SECONDS PER_SECOND PORT      a GET of one of key:0 to key:9999, each 1,024 bytes
 *
 * Redis is at the IPv4 address in PROBE_HOST, or else on the loopback.
 */
#include <arpa/inet.h>
#include <math.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/mem.h"
#include "host/own_cpu.h"

enum {
	CHAIN_LINKS = (4 << 20) / 64,
	REDIS_KEYS = 10000,
	REDIS_REPLY_BYTES = sizeof("$1024\r\n\r\n") - 1 + 1024,
};

struct link {
	struct link *next;
} __attribute__((aligned(64)));

struct worker {
	const struct kind *kind;
	double seconds, per_second, argument;
	pthread_t thread;
	unsigned short seed[3];
	int socket;
	struct link *chain, *at;
	int64_t *latency_ns;
	size_t count, room;
	bool failed;
};

struct kind {
	const char *name;
	bool (*prepare)(struct worker *);
	bool (*serve)(struct worker *);
};

static bool serve_cpu(struct worker *worker)
{
	int64_t done_ns = own_cpu_ns() + (int64_t)(worker->argument * NS_PER_US);

	while (own_cpu_ns() < done_ns)
		for (volatile int i = 0; i < 500; i++)
			;
	return true;
}

/* Sattolo's shuffle gives a single cycle, in an order that no prefetcher follows. */
static bool prepare_cache(struct worker *worker)
{
	struct link *chain = aligned_alloc(sizeof(*chain), CHAIN_LINKS * sizeof(*chain));

	for (size_t i = 0; chain && i < CHAIN_LINKS; i++) {
		size_t other = i ? (size_t)nrand48(worker->seed) % i : 0;

		chain[i].next = &chain[i];
		struct link *next = chain[other].next;
		chain[other].next = chain[i].next;
		chain[i].next = next;
	}
	worker->chain = worker->at = chain;
	return chain;
}

static bool serve_cache(struct worker *worker)
{
	for (int i = 0; i < (int)worker->argument; i++)
		worker->at = worker->at->next;
	return true;
}

static bool prepare_redis(struct worker *worker)
{
	struct sockaddr_in server = { AF_INET,
		                      htons((uint16_t)worker->argument),
		                      { htonl(INADDR_LOOPBACK) } };
	const char *host = getenv("PROBE_HOST");

	if (host && inet_pton(AF_INET, host, &server.sin_addr) != 1)
		return false;
	worker->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	return connect(worker->socket, (struct sockaddr *)&server, sizeof(server)) == 0 &&
	       setsockopt(worker->socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) == 0 &&
	       setsockopt(worker->socket, SOL_SOCKET, SO_RCVTIMEO, DELAY(5 * NS_PER_S),
	                  sizeof(struct timeval)) == 0;
}

static bool serve_redis(struct worker *worker)
{
	char text[REDIS_REPLY_BYTES];
	int len = snprintf(text, sizeof(text), "GET key:%ld\r\n", nrand48(worker->seed) % REDIS_KEYS);

	return send(worker->socket, text, (size_t)len, MSG_NOSIGNAL) == len &&
	       recv(worker->socket, text, sizeof(text), MSG_WAITALL) == sizeof(text);
}

static void *work(void *arg)
{
	struct worker *worker = arg;

	prctl(PR_SET_TIMERSLACK, 1);
	worker->failed = worker->kind->prepare && !worker->kind->prepare(worker);
	int64_t due_ns = clock_mono_ns();
	int64_t end_ns = due_ns + (int64_t)(worker->seconds * NS_PER_S);

	while (!worker->failed && worker->count < worker->room) {
		due_ns += (int64_t)(-log(1 - erand48(worker->seed)) * NS_PER_S / worker->per_second);
		if (due_ns >= end_ns)
			break;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
		                &(struct timespec){ due_ns / NS_PER_S, due_ns % NS_PER_S }, NULL);
		worker->failed = !worker->kind->serve(worker);
		worker->latency_ns[worker->count++] = clock_mono_ns() - due_ns;
	}
	free(worker->chain);
	return NULL;
}

static bool parse_plan(char **argv, int64_t *threads, struct worker *plan)
{
	static const struct kind kinds[] = {
		{ "cpu", NULL, serve_cpu },
		{ "cache", prepare_cache, serve_cache },
		{ "redis", prepare_redis, serve_redis },
	};

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if (strcmp(argv[1], kinds[i].name) == 0)
			plan->kind = &kinds[i];
	return plan->kind && str_to_int(str_of(argv[2]), threads) && *threads > 0 &&
	       str_to_double(str_of(argv[3]), &plan->seconds) && plan->seconds > 0 &&
	       str_to_double(str_of(argv[4]), &plan->per_second) && plan->per_second > 0 &&
	       str_to_double(str_of(argv[5]), &plan->argument);
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static double quantile_us(const int64_t *sorted_ns, size_t count, size_t per_mille)
{
	size_t rank = count * per_mille / 1000;

	return (double)sorted_ns[rank] / NS_PER_US;
}

int main(int argc, char **argv)
{
	struct worker plan = { 0 };
	int64_t threads;
	size_t count = 0;
	bool failed = false;

	if (argc != 6 || !parse_plan(argv, &threads, &plan)) {
		fputs("usage: probe cpu|cache|redis THREADS SECONDS PER_SECOND WORK_US|LOADS|PORT\n", stderr);
		return 2;
	}
	plan.room = (size_t)(plan.seconds * plan.per_second * 2) + 1000;
	AUTO_FREE struct worker *workers = xcalloc((size_t)threads, sizeof(*workers));
	AUTO_FREE int64_t *all = xcalloc((size_t)threads * plan.room, sizeof(*all));

	/* The same arrivals in every run, so that runs differ only in what else the machine does. */
	for (int64_t i = 0; i < threads; i++) {
		workers[i] = plan;
		workers[i].seed[0] = (unsigned short)(i + 1);
		workers[i].latency_ns = all + (size_t)i * plan.room;
		if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
			abort();
	}
	for (int64_t i = 0; i < threads; i++) {
		pthread_join(workers[i].thread, NULL);
		memmove(all + count, workers[i].latency_ns, workers[i].count * sizeof(*all));
		count += workers[i].count;
		failed |= workers[i].failed;
	}
	if (failed || count == 0) {
		fputs("probe: a request failed, or there was none\n", stderr);
		return 1;
	}
	sort_array(all, count, sizeof(*all), ascending);
	printf("%.1f %.1f %.1f\n", quantile_us(all, count, 500), quantile_us(all, count, 990),
	       quantile_us(all, count, 999));
	return 0;
}
