#include "agent/budget/waits.h"

#include <unistd.h>

#include "agent/observe/pod_records.h"
#include "base/timestamp.h"
#include "host/thread_waits.h"

#define RELIST_NS (5 * NS_PER_S)
#define PERIOD_NS (100 * NS_PER_MS) /* of a quota */

enum {
	DORMANT_LOOK_TICKS = 5,
	NEAR_LIMIT_PCT = 10, /* a pod that uses less of its limit is seldom throttled */
	NOTABLE_WAIT_MCPU = 15,
	SURGE_MCPU = 50,
	/* Without pressure only a watched service's wait is known, so the others take turns. */
	VISITORS = 2,
	VISIT_TICKS = 3,
};

struct counter {
	int64_t ns, at_ns; /* at_ns is 0 if there is no reading */
	int64_t mcpu;      /* the newest rate */
};

struct watched {
	uint64_t id;
	char path[CGROUP_PATH_SIZE], label[POD_LABEL_SIZE];
	struct cgroup_meter meter;
	int64_t used_mcpu, limit_mcpu; /* in the newest sample */
	struct counter used, wait, throttled;
	struct thread_waits threads;
	container_cgroups children; /* kept open while its throttling is being read */
	int64_t listed_ns;
};

/* The Burstable cgroup's wait, which rises when a service in it that is not watched begins to wait. */
struct lookout {
	bool on; /* some are not watched, and they have not been searched since the last sample */
	struct cgroup_meter meter;
	struct counter wait;
	int64_t used_mcpu, usual_mcpu;
};

struct waits {
	const struct node_view *view;
	struct lookout lookout;
	struct pod_records services; /* of struct service */
	struct watched at[WATCHED_SERVICES_MAX];
	size_t len, ticks;
};

struct service {
	struct pod_record record;
	const struct node_pod *pod; /* only within waits_choose */
	struct cgroup_meter meter;
	struct counter wait;
	int64_t rank;
	bool searched, our_own;
};

typedef VEC(struct service *) service_list;

static uint64_t id_of(const struct node_pod *pod)
{
	return str_hash(str_of(pod->uid));
}

static struct cgroup cgroup_of(const struct waits *waits, const struct watched *watched)
{
	return (struct cgroup){ &waits->view->cgroupfs, watched->path };
}

/* Returns whether that gave a rate. */
static bool advance(struct counter *counter, bool read, int64_t ns, int64_t now_ns, int64_t longest_ns)
{
	int64_t mcpu = read && counter->at_ns
	                       ? rate_mcpu(counter->ns, ns, MIN(now_ns - counter->at_ns, longest_ns))
	                       : UNSET;

	*counter = (struct counter){ ns, read ? now_ns : 0, MAX(mcpu, 0) };
	return mcpu != UNSET;
}

/* Pressure is a mean over the CPUs that the cgroup ran on, so it is scaled by how many it uses. */
static int64_t scale_pressure(int64_t mcpu, int64_t used_mcpu)
{
	return mcpu * MAX(used_mcpu, 1000) / 1000;
}

static const struct watched *find_watched(const struct waits *waits, const struct node_pod *pod)
{
	uint64_t id = id_of(pod);

	for (const struct watched *each = waits->at; each < waits->at + waits->len; each++)
		if (each->id == id)
			return each;
	return NULL;
}

static int64_t look_at(struct waits *waits, struct service *service)
{
	const struct node_view *view = waits->view;
	const struct node_pod *pod = service->pod;
	const struct watched *watched = find_watched(waits, pod);
	int64_t ns = 0;

	if (!view->kernel.cgroup_pressure)
		return watched ? watched->wait.mcpu : 0;
	/* A watched service has been read a moment ago. */
	if (watched && watched->wait.at_ns > service->wait.at_ns + NS_PER_S / 2) {
		advance(&service->wait, true, watched->wait.ns, watched->wait.at_ns, INT64_MAX);
		return scale_pressure(service->wait.mcpu, pod->used[AMOUNT_CPU]);
	}
	if (pod->used[AMOUNT_CPU] == 0 && waits->ticks % DORMANT_LOOK_TICKS)
		return 0;
	bool read = cgroup_wait_ns(pod_cgroup(view, pod), &service->meter, &ns, NULL) == 0;
	advance(&service->wait, read, ns, view->sample.at_ns, INT64_MAX);
	return scale_pressure(service->wait.mcpu, pod->used[AMOUNT_CPU]);
}

static int64_t rank_of(const struct node_pod *pod, int64_t wait_mcpu)
{
	return wait_mcpu < NOTABLE_WAIT_MCPU ? 0
	                                     : wait_mcpu * 100 / adaptive_allowed_mcpu(pod->used[AMOUNT_CPU]);
}

/* A rank fades slowly, so that a service stays watched while a cut keeps its wait down. */
static void rank(struct waits *waits, struct service *service)
{
	int64_t rank_now = rank_of(service->pod, look_at(waits, service));

	service->rank = MAX(rank_now, service->rank * 7 / 8);
}

static int by_rank(const void *a, const void *b)
{
	const struct service *x = *(const struct service *const *)a;
	const struct service *y = *(const struct service *const *)b;

	return COMPARE(y->rank, x->rank) ?: COMPARE(y->pod->used[AMOUNT_CPU], x->pod->used[AMOUNT_CPU]) ?: strcmp(x->pod->uid, y->pod->uid);
}

static int64_t tightest_limit_mcpu(const struct node_pod *pod)
{
	int64_t limit_mcpu = pod->spec ? pod->spec->demand.limit[AMOUNT_CPU] : NO_LIMIT;

	if (pod->spec)
		VEC_EACH (container, &pod->spec->containers)
			if (!container->init)
				limit_mcpu = MIN(limit_mcpu, container->demand.limit[AMOUNT_CPU]);
	return limit_mcpu;
}

static void unwatch(struct watched *watched)
{
	cgroup_meter_close(&watched->meter);
	thread_waits_clear(&watched->threads);
	container_cgroups_clear(&watched->children);
}

static void unwatch_all(struct waits *waits)
{
	for (struct watched *each = waits->at; each < waits->at + waits->len; each++)
		unwatch(each);
	waits->len = 0;
}

static void describe(struct watched *watched, const struct node_pod *pod)
{
	str_copy(watched->path, sizeof(watched->path), str_of(pod->cgroup_path));
	pod_label(pod, watched->label);
	watched->used_mcpu = MAX(pod->used[AMOUNT_CPU], 0);
	watched->used = (struct counter){ pod->cpu_ns, pod->cpu_at_ns };
	watched->limit_mcpu = tightest_limit_mcpu(pod);
}

/* A service that stays keeps its counters. */
static void watch(struct waits *waits, const service_list *pods)
{
	struct watched next[WATCHED_SERVICES_MAX];

	for (size_t i = 0; i < pods->len; i++) {
		const struct node_pod *pod = pods->at[i]->pod;

		next[i] = (struct watched){ id_of(pod), .meter = CGROUP_METER };
		for (struct watched *old = waits->at; old < waits->at + waits->len; old++) {
			if (old->id == next[i].id) {
				next[i] = *old;
				*old = (struct watched){ .meter = CGROUP_METER };
			}
		}
		describe(&next[i], pod);
	}
	unwatch_all(waits);
	memcpy(waits->at, next, pods->len * sizeof(*next));
	waits->len = pods->len;
}

static bool list_children(struct cgroup cg, struct watched *watched, int64_t now_ns)
{
	AUTO_DIR DIR *children = cgroup_list(cg, CTRL_CPU);

	container_cgroups_clear(&watched->children);
	watched->listed_ns = children ? now_ns : 0;
	for (const char *name; children && (name = dir_next_dir(children));) {
		char path[CGROUP_PATH_SIZE];

		*VEC_PUSH(&watched->children) =
			(struct container_cgroup){ .path = xstrdup(cgroup_child(cg, name, path).path),
			                           CGROUP_METER };
	}
	return children;
}

/* A container's quota shows only in its own cgroup. */
static bool read_pod_throttled(struct cgroup cg, struct watched *watched, int64_t now_ns, int64_t *ns)
{
	if ((now_ns - watched->listed_ns >= RELIST_NS && !list_children(cg, watched, now_ns)) ||
	    cgroup_throttled_ns(cg, &watched->meter, ns, NULL) < 0)
		return false;
	VEC_EACH (child, &watched->children) {
		int64_t child_ns = 0;

		if (cgroup_throttled_ns((struct cgroup){ cg.fs, child->path }, &child->meter, &child_ns,
		                        NULL) < 0)
			watched->listed_ns = 0;
		*ns = add_saturating(*ns, child_ns);
	}
	return true;
}

/*
 * The kernel adds to this counter when a throttled period ends, so a reading is held for a while, and what
 * has newly appeared is taken as recent. Erring this way only spares batch work a needless cut.
 */
static int64_t read_throttled(const struct waits *waits, struct watched *watched, int64_t now_ns)
{
	struct counter *counter = &watched->throttled;
	int64_t held_mcpu = now_ns - counter->at_ns <= 2 * PERIOD_NS ? counter->mcpu * 3 / 4 : 0;
	int64_t ns = 0;

	if (now_ns - counter->at_ns > 2 * NS_PER_S)
		counter->at_ns = 0; /* too old to take a rate from */
	bool read = read_pod_throttled(cgroup_of(waits, watched), watched, now_ns, &ns);
	advance(counter, read, ns, now_ns, counter->mcpu ? NS_PER_S : PERIOD_NS);
	counter->mcpu = MAX(counter->mcpu, held_mcpu);
	return counter->mcpu;
}

static bool read_wait(const struct waits *waits, struct watched *watched, int64_t now_ns)
{
	const struct node_view *view = waits->view;
	struct counter *counter = &watched->wait;
	int64_t ns = 0;

	if (!view->kernel.cgroup_pressure)
		return view->kernel.thread_stats &&
		       thread_waits_read(&watched->threads, &view->proc, now_ns, &counter->mcpu);
	bool read = cgroup_wait_ns(cgroup_of(waits, watched), &watched->meter, &ns, NULL) == 0;
	bool known = advance(counter, read, ns, now_ns, INT64_MAX);

	counter->mcpu = scale_pressure(counter->mcpu, watched->used_mcpu);
	return known;
}

/* A service that has only just become busy may wait more than the last sample would allow. */
static void update_used(const struct waits *waits, struct watched *watched, int64_t now_ns)
{
	int64_t ns = 0;
	bool read = cgroup_cpu_ns(cgroup_of(waits, watched), &watched->meter, &ns, NULL) == 0;

	if (now_ns - watched->used.at_ns > PERIOD_NS / 4 &&
	    advance(&watched->used, read, ns, now_ns, INT64_MAX))
		watched->used_mcpu = MAX(watched->used_mcpu, watched->used.mcpu);
}

/* The agent lets services go first, so its own wait is no harm. */
static bool is_our_own(const struct node_view *view, struct service *service)
{
	pid_list processes = { 0 };

	if (!service->searched &&
	    cgroup_members(pod_cgroup(view, service->pod), KNOB_PROCESSES, &processes, NULL) == 0)
		VEC_EACH (process, &processes)
			service->our_own |= *process == getpid();
	free(processes.at);
	service->searched = true;
	return service->our_own;
}

static void let_others_visit(const struct waits *waits, service_list *pods)
{
	size_t regulars = WATCHED_SERVICES_MAX - VISITORS;
	struct service *visitors[VISITORS];

	for (size_t i = 0; i < VISITORS; i++)
		visitors[i] = pods->at[regulars +
		                       (waits->ticks / VISIT_TICKS * VISITORS + i) % (pods->len - regulars)];
	memcpy((void *)&pods->at[regulars], (void *)visitors, sizeof(visitors));
}

static bool class_wait_rose(struct waits *waits, int64_t now_ns)
{
	struct lookout *lookout = &waits->lookout;
	int64_t ns = 0;
	bool read = cgroup_wait_ns(class_cgroup(waits->view, QOS_BURSTABLE), &lookout->meter, &ns, NULL) == 0;

	advance(&lookout->wait, read, ns, now_ns, INT64_MAX);
	int64_t mcpu = scale_pressure(lookout->wait.mcpu, lookout->used_mcpu);
	bool rose = mcpu > lookout->usual_mcpu + SURGE_MCPU;

	lookout->usual_mcpu = MAX(mcpu, lookout->usual_mcpu * 7 / 8);
	return rose;
}

/*
 * Gives the last place to the service whose wait has passed its usual rate by most. The rise has only just
 * shown, so all of that excess is taken as of the last period.
 */
static void watch_surging(struct waits *waits, int64_t now_ns)
{
	struct watched *last = &waits->at[waits->len - 1];
	int64_t most_ns = SURGE_MCPU * PERIOD_NS / 1000;
	int64_t ns_before = 0;
	const struct node_pod *pod, *found = NULL;

	MAP_EACH (pod, &waits->view->pods.by_uid) {
		struct service *service = pod_record_find(&waits->services, pod);
		int64_t ns = 0;

		if (!service || !service->wait.at_ns || pod->batch || !pod->cgroup_path ||
		    find_watched(waits, pod) ||
		    cgroup_wait_ns(pod_cgroup(waits->view, pod), &service->meter, &ns, NULL) < 0)
			continue;
		int64_t usual_ns = add_saturating(
			service->wait.ns,
			mul_saturating(service->wait.mcpu, (now_ns - service->wait.at_ns) / 1000));
		if (ns - usual_ns > most_ns) {
			most_ns = ns - usual_ns;
			ns_before = ns - MIN(most_ns, PERIOD_NS);
			found = pod;
		}
	}
	if (!found)
		return;
	struct service *service = pod_record_find(&waits->services, found);
	int64_t rank_now = rank_of(found, MIN(most_ns, PERIOD_NS) * 1000 / PERIOD_NS);

	service->rank = MAX(service->rank, rank_now);
	unwatch(last);
	*last = (struct watched){ id_of(found), .meter = CGROUP_METER,
		                  .wait = { ns_before, now_ns - PERIOD_NS } };
	describe(last, found);
}

static void post_lookout(struct waits *waits, const service_list *pods)
{
	struct lookout *lookout = &waits->lookout;

	lookout->on = waits->view->kernel.cgroup_pressure && pods->len > WATCHED_SERVICES_MAX;
	lookout->used_mcpu = 0;
	VEC_EACH (each, pods)
		if ((*each)->pod->qos == QOS_BURSTABLE)
			lookout->used_mcpu += MAX((*each)->pod->used[AMOUNT_CPU], 0);
}

void waits_choose(struct waits *waits)
{
	const struct node_view *view = waits->view;
	int64_t now_ns = view->sample.at_ns;
	service_list pods = { 0 };
	const struct node_pod *pod;

	pod_records_prune(&waits->services, &view->pods);
	MAP_EACH (pod, &view->pods.by_uid) {
		if (pod->batch || !pod->cgroup_path)
			continue;
		struct service *service = pod_record_of(&waits->services, pod);
		if (!service->pod)
			service->meter = CGROUP_METER;
		service->pod = pod;
		if (is_our_own(view, service))
			continue;
		rank(waits, service);
		*VEC_PUSH(&pods) = service;
	}
	waits->ticks++;
	post_lookout(waits, &pods);
	sort_array((void *)pods.at, pods.len, sizeof(struct service *), by_rank);
	if (!view->kernel.cgroup_pressure && pods.len > WATCHED_SERVICES_MAX)
		let_others_visit(waits, &pods);
	pods.len = MIN(pods.len, WATCHED_SERVICES_MAX);
	watch(waits, &pods);
	free((void *)pods.at);

	/* The first readings, for the next ones to take a rate from. */
	for (struct watched *each = waits->at; each < waits->at + waits->len; each++) {
		if (each->used_mcpu * 100 / MAX(each->limit_mcpu, 1) >= NEAR_LIMIT_PCT)
			read_throttled(waits, each, now_ns);
		if (!view->kernel.cgroup_pressure)
			thread_waits_choose(&each->threads, cgroup_of(waits, each), &view->proc, now_ns);
		else if (!each->wait.at_ns)
			read_wait(waits, each, now_ns);
	}
}

size_t waits_read(struct waits *waits, int64_t now_ns, struct service_wait out[WATCHED_SERVICES_MAX])
{
	if (waits->lookout.on && class_wait_rose(waits, now_ns)) {
		waits->lookout.on = false;
		watch_surging(waits, now_ns);
	}
	for (size_t i = 0; i < waits->len; i++) {
		struct watched *each = &waits->at[i];
		bool known = read_wait(waits, each, now_ns);

		if (each->wait.mcpu > adaptive_allowed_mcpu(each->used_mcpu))
			update_used(waits, each, now_ns);
		out[i] = (struct service_wait){ each->id, known, each->wait.mcpu,
			                        .used_mcpu = each->used_mcpu };
		/* Throttling is dear to read, and matters only beside a wait. */
		if (each->limit_mcpu != NO_LIMIT &&
		    each->wait.mcpu * 2 > adaptive_allowed_mcpu(each->used_mcpu)) {
			int64_t throttled_mcpu = read_throttled(waits, each, now_ns);

			out[i].throttled_mcpu = MIN(throttled_mcpu, each->wait.mcpu);
		}
	}
	return waits->len;
}

const char *waits_label(const struct waits *waits, size_t index)
{
	return waits->at[index].label;
}

static void clear_service(void *record)
{
	cgroup_meter_close(&((struct service *)record)->meter);
}

struct waits *waits_new(const struct node_view *view)
{
	struct waits *waits = xcalloc(1, sizeof(*waits));

	waits->view = view;
	waits->lookout.meter = CGROUP_METER;
	waits->services = POD_RECORDS(struct service, clear_service);
	return waits;
}

void waits_free(struct waits *waits)
{
	unwatch_all(waits);
	cgroup_meter_close(&waits->lookout.meter);
	pod_records_clear(&waits->services);
	free(waits);
}
