/*
 * CPICollector: each container's cycles and instructions over ten seconds, once a minute. A container takes
 * two descriptors on each CPU, so on a large node the containers take turns.
 */
#include <sys/resource.h>

#include "agent/collect/collectors.h"
#include "base/clock.h"
#include "base/prom.h"
#include "base/worker.h"
#include "host/perf_counters.h"

#define WINDOW_NS (10 * NS_PER_S)
#define ROUND_NS (60 * NS_PER_S)

enum {
	DESCRIPTORS_MAX = 16384
};

struct subject {
	char pod_uid[POD_UID_SIZE], container_id[CONTAINER_ID_SIZE];
	char *cgroup_path;
	struct perf_counters counters;
	int64_t opened_ns;
	bool counted;
	struct cycle_counts counts; /* in a window of exactly WINDOW_NS */
};

typedef VEC(struct subject) subjects;

/* One pass over all containers. It is the worker's while the collector is busy. */
struct round {
	const struct cgroupfs *fs;
	struct cpuset cpus;
	subjects subjects;
	size_t turn_size;
	size_t from, to; /* the subjects that are being counted; those before them are done */
	struct err check, error;
	bool abandoned;
};

struct cpi {
	struct worker *worker; /* its own, so that no write of a limit waits behind thousands of counters */
	struct round *round;   /* NULL between rounds */
	bool busy;
	int64_t turn_due_ns, round_due_ns;
	subjects results; /* of the last whole round */
	struct err check, error;
};

static void subjects_clear(subjects *list)
{
	VEC_EACH (subject, list) {
		perf_counters_close(&subject->counters);
		free(subject->cgroup_path);
	}
	free(list->at);
	*list = (subjects){ 0 };
}

static void end_turn(struct round *round)
{
	for (; round->from < round->to; round->from++) {
		struct subject *subject = &round->subjects.at[round->from];

		subject->counted = perf_counters_read(&subject->counters, &subject->counts);
		double scale = WINDOW_NS / (double)MAX(clock_mono_ns() - subject->opened_ns, 1);
		subject->counts.cycles *= scale;
		subject->counts.instructions *= scale;
		perf_counters_close(&subject->counters);
	}
}

/* On the worker: ends one turn and begins the next. */
static void take_turn(void *job)
{
	struct round *round = ((struct cpi *)job)->round;

	end_turn(round);
	if (round->abandoned ||
	    (round->to == 0 && perf_counters_check(cpuset_next(&round->cpus, 0), &round->check) < 0))
		return;
	for (; round->to < MIN(round->subjects.len, round->from + round->turn_size); round->to++) {
		struct subject *subject = &round->subjects.at[round->to];
		struct err err;

		if (perf_counters_open((struct cgroup){ round->fs, subject->cgroup_path }, &round->cpus,
		                       &subject->counters, &err) < 0 &&
		    err.code != ENOENT)
			round->error = err;
		subject->opened_ns = clock_mono_ns();
	}
}

static void turn_taken(void *job)
{
	struct cpi *cpi = job;

	cpi->busy = false;
	cpi->turn_due_ns = clock_mono_ns() + WINDOW_NS;
	cpi->check = cpi->round->check;
	if (cpi->round->from < cpi->round->to)
		return;
	subjects_clear(&cpi->results);
	cpi->results = cpi->round->subjects;
	cpi->error = cpi->round->error;
	free(TAKE(cpi->round));
}

static void add_containers(const struct node_view *view, const struct node_pod *pod, subjects *list)
{
	AUTO_DIR DIR *children = cgroup_list(pod_cgroup(view, pod), CTRL_CPU);

	for (const char *name; children && (name = dir_next_dir(children));) {
		const struct container *container = pod_container_of(pod, name);
		char path[CGROUP_PATH_SIZE];

		if (!container)
			continue;
		struct subject *subject = VEC_PUSH(list);
		memcpy(subject->pod_uid, pod->uid, sizeof(pod->uid));
		memcpy(subject->container_id, container->id, sizeof(container->id));
		subject->cgroup_path = xstrdup(cgroup_child(pod_cgroup(view, pod), name, path).path);
	}
}

static struct round *round_new(const struct node_view *view)
{
	struct round *round = xcalloc(1, sizeof(*round));
	struct rlimit limit = { 0 };
	const struct node_pod *pod;

	getrlimit(RLIMIT_NOFILE, &limit);
	round->fs = &view->cgroupfs;
	round->cpus = topology_online(&view->topology);
	round->turn_size =
		MIN(limit.rlim_cur / 4, DESCRIPTORS_MAX) / COUNTERS_PER_CPU / MAX(view->topology.n_cpus, 1);
	round->turn_size = MAX(round->turn_size, 1);
	MAP_EACH (pod, &view->pods.by_uid)
		if (pod->cgroup_path)
			add_containers(view, pod, &round->subjects);
	return round;
}

static void start_turn(struct cpi *cpi, struct event_base *base)
{
	cpi->worker = cpi->worker ?: worker_new(base);
	cpi->busy = true;
	worker_add(cpi->worker, take_turn, turn_taken, cpi);
}

static void clear_cpi(void *state)
{
	struct cpi *cpi = state;

	worker_free(cpi->worker);
	if (cpi->round)
		subjects_clear(&cpi->round->subjects);
	free(cpi->round);
	subjects_clear(&cpi->results);
	*cpi = (struct cpi){ 0 };
}

static void stop(struct cpi *cpi, struct event_base *base)
{
	if (cpi->busy || !cpi->worker)
		return;
	if (!cpi->round) {
		clear_cpi(cpi);
		return;
	}
	cpi->round->abandoned = true;
	start_turn(cpi, base);
}

static void report_cpi(const struct cpi *cpi, struct control_report *report)
{
	size_t counted = 0;

	VEC_EACH (subject, &cpi->results)
		counted += subject->counted;
	if (cpi->check.code)
		control_report_set(report, STANDING_UNSUPPORTED, "%s", cpi->check.text);
	else if (cpi->error.code)
		control_report_set(report,
		                   cpi->error.code == EOPNOTSUPP ? STANDING_UNSUPPORTED : STANDING_FAILING,
		                   "%s", cpi->error.text);
	else if (cpi->results.len && !counted)
		control_report_set(report, STANDING_FAILING, "none of %zu containers could be counted",
		                   cpi->results.len);
	else if (cpi->turn_due_ns)
		control_report_set(report, STANDING_IN_FORCE, "containers counted in the last round: %zu",
		                   counted);
}

static void sync_cpi(void *state, const struct context *context, const struct config *config,
                     struct control_report *report)
{
	struct cpi *cpi = state;
	int64_t now_ns = clock_mono_ns();

	if (!config->gleaner.features[FEATURE_CPI_COLLECTOR]) {
		stop(cpi, context->base);
		control_report_set(report, STANDING_OFF, "the gate CPICollector is off");
		return;
	}
	if (!cpi->round && now_ns >= cpi->round_due_ns && (context->view->pods_live || cpi->worker)) {
		cpi->round = round_new(context->view);
		cpi->round_due_ns = now_ns + ROUND_NS;
		start_turn(cpi, context->base);
	} else if (cpi->round && !cpi->busy && now_ns >= cpi->turn_due_ns) {
		start_turn(cpi, context->base);
	}
	report_cpi(cpi, report);
}

static void write_cpi(const void *state, const struct context *context, struct buf *out)
{
	static const char name[] = "koordlet_container_cpi";
	const struct cpi *cpi = state;

	if (!cpi->results.len || !context->config->gleaner.features[FEATURE_CPI_COLLECTOR])
		return;
	prom_family(out, name, PROM_GAUGE, "A container's cycles and instructions in ten seconds.");
	VEC_EACH (subject, &cpi->results) {
		const struct node_pod *pod = pods_find(&context->view->pods, subject->pod_uid);
		const struct container *container =
			pod && pod->spec ? pod_container_by_id(pod->spec, subject->container_id) : NULL;
		AUTO_BUF struct buf stem = BUF(4096);

		if (!subject->counted || !container)
			continue;
		AUTO_FREE char *id = xasprintf("%s://%s", container->runtime, container->id);
		prom_stem(&stem, name,
		          PROM_LABELS("node", context->options->node_name, "pod_uid", pod->spec->uid,
		                      "pod_name", pod->spec->name, "pod_namespace", pod->spec->namespace,
		                      "container_id", id, "container_name", container->name));
		prom_real_from(out, &stem, PROM_LABELS("cpi_field", "cycles"), subject->counts.cycles);
		prom_real_from(out, &stem, PROM_LABELS("cpi_field", "instructions"),
		               subject->counts.instructions);
	}
}

const struct node_control cpi_collector = { "cpiCollector", sizeof(struct cpi), sync_cpi,
	                                    clear_cpi,      write_cpi,          .external = true };
