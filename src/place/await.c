#include "place/await.h"

#include "place/fields.h"
#include "place/rollout.h"

#define METADATA_ONLY "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
#define WITH_NODE "spec.nodeName!="
#define WITHOUT_NODE "spec.nodeName=,status.phase=Pending"

static void put_requirement(struct buf *text, const struct requirement *requirement)
{
	enum selector_op op = requirement->op;

	buf_printf(text, "%s%s", op == SELECTOR_DOES_NOT_EXIST ? "!" : "", requirement->key);
	if (op != SELECTOR_IN && op != SELECTOR_NOT_IN)
		return;
	buf_puts(text, op == SELECTOR_IN ? " in (" : " notin (");
	for (size_t i = 0; i < requirement->values.count; i++)
		buf_printf(text, "%s%s", i ? "," : "", requirement->values.items[i]);
	buf_putc(text, ')');
}

/* By the object as it stands: a generated name is in its pods' labels. */
static struct selector selector_of(struct arena *arena, const struct step *step)
{
	AUTO_JOB struct job named = { 0 };
	struct err ignored;

	if (replicas_named_by_status(step->object))
		return replicas_selector_by_status(arena, step->latest);
	if (step->object->name_is_prefix &&
	    job_read(step->object->rules, step->after, step->namespace, source_cluster(step->source, NULL),
	             &named, &ignored) == 0)
		return replicas_selector(arena, step->object, step->name, &named);
	return replicas_selector(arena, step->object, step->name, step->holding->job);
}

static int list(const struct step *step, const char *plural, const char *labels, const char *fields,
                const char *accept, json_t **ret, struct err *err)
{
	AUTO_BUF struct buf rest = BUF(PTRDIFF_MAX);

	buf_printf(&rest, "%s?labelSelector=", plural);
	kube_escape(&rest, labels);
	buf_puts(&rest, "&fieldSelector=");
	kube_escape(&rest, fields);

	AUTO_FREE char *path = core_path(step->namespace, buf_cstr(&rest));
	return request_json(step->locator->client, (struct kube_request){ .path = path, .accept = accept },
	                    NULL, ret, err);
}

static int list_pods(const struct step *step, const char *fields, const char *accept, json_t **ret,
                     struct err *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_BUF struct buf labels = BUF(PTRDIFF_MAX);
	struct selector selector = selector_of(&arena, step);

	if (selector.absent && !is_native(step->object, "Pod"))
		return err_set(err, ENOENT, "no label is known to pick them out");
	if (selector.absent)
		fields = arena_printf(&arena, "%s,metadata.name=%s", fields, step->name);
	for (size_t i = 0; i < selector.count; i++) {
		buf_puts(&labels, i ? "," : "");
		put_requirement(&labels, &selector.items[i]);
	}
	return list(step, "pods", buf_cstr(&labels), fields, accept, ret, err);
}

static bool is_leaving(const json_t *pod)
{
	return member_at(pod, "metadata.deletionTimestamp") != NULL;
}

static int64_t count_pods(const struct step *step, const char *fields, struct err *err)
{
	json_auto_t *pods = NULL;
	const json_t *pod;
	int64_t count = 0;
	size_t i;

	if (list_pods(step, fields, METADATA_ONLY, &pods, err) < 0)
		return -err->code;
	json_array_foreach (member_at(pods, "items"), i, pod)
		count += !is_leaving(pod);
	return count;
}

/* Keeps `latest` up to date, as long as the object is there and may be read. */
static void read_again(struct step *step)
{
	AUTO_LOCATION struct location location = { 0 };
	AUTO_BUF struct buf path = BUF(PTRDIFF_MAX);
	json_t *live = NULL;
	struct err ignored;

	if (locate(step->locator, step->object, step->namespace, &location, &ignored) < 0)
		return;
	buf_printf(&path, "%s/", location.collection);
	kube_escape(&path, step->name);
	if (request_json(step->locator->client, (struct kube_request){ .path = buf_cstr(&path) }, NULL, &live,
	                 &ignored) < 0)
		return;
	json_decref(step->latest);
	step->latest = live;
}

static bool is_awaited(const struct step *step)
{
	return step->share && step_stands(step) && step->replicas > 0 &&
	       !replicas_dormant(step->object, step->holding->job) &&
	       !json_is_true(member_at(step->after, "spec.paused"));
}

/* How many pods there should be by now. */
static int64_t pods_due(const struct step *step, const json_t *live)
{
	const struct plan_share *share = step->share;

	/* A StatefulSet makes each pod only once the one before is ready. */
	if (is_native(step->object, "StatefulSet") &&
	    !text_is(step->after, "spec.podManagementPolicy", "Parallel"))
		return MIN(step->replicas,
		           MAX(count_at(live, "status.readyReplicas", 0) + 1, (int64_t)share->bound.count));
	/* A RayJob's submitter comes only once its cluster is ready. */
	for (size_t i = 0; replicas_named_by_status(step->object) && i < step->holding->job->role_count; i++)
		if (is_ray_submitter(&step->holding->job->roles[i]))
			return step->replicas - step->holding->job->roles[i].pod.wanted;
	if (is_native(step->object, "Job"))
		return replicas_outstanding(step->object, live, step->replicas);
	return step->replicas;
}

/* The old pods of an update have nodes too, so its controller must have made a new one. */
static bool has_begun(const struct step *step, const json_t *live)
{
	if (!live || !step->holding->revised || !step->object->is_workload ||
	    rollout_of(step->object, live, step->replicas).kept == step->replicas)
		return true;
	return count_at(live, "status.observedGeneration", 0) >= count_at(live, "metadata.generation", 0) &&
	       count_at(live, "status.updatedReplicas", 0) > 0;
}

static void look(struct step *step)
{
	read_again(step);

	const json_t *live = step->latest;
	struct arrival *arrival = &step->arrival;
	struct err err;
	/* In this order, a pod that gets its node meanwhile is not missed by both. */
	int64_t waiting = count_pods(step, WITHOUT_NODE, &err),
		bound = waiting < 0 ? waiting : count_pods(step, WITH_NODE, &err);

	if (bound < 0) {
		arrival->state = ARRIVAL_UNSEEN;
		arrival->cause = xstrdup(err.text);
		return;
	}

	bool ended = !is_native(step->object, "Pod") && replicas_finished(live);
	arrival->bound = bound;
	arrival->state = ended || (!waiting && bound >= pods_due(step, live) && has_begun(step, live))
	                         ? ARRIVAL_DONE
	                         : ARRIVAL_PENDING;
}

bool await_look(struct apply *apply)
{
	bool pending = false;

	VEC_EACH (step, &apply->steps) {
		if (is_awaited(step) &&
		    (step->arrival.state == ARRIVAL_UNWATCHED || step->arrival.state == ARRIVAL_PENDING))
			look(step);
		pending |= step->arrival.state == ARRIVAL_PENDING;
	}
	return pending;
}

/* Why a pod that was created has no node, or NULL if there is no such pod. */
static char *why_unscheduled(const struct step *step)
{
	json_auto_t *pods = NULL;
	const json_t *pod;
	struct err ignored;
	bool any = false;
	size_t i;

	list_pods(step, WITHOUT_NODE, NULL, &pods, &ignored);
	json_array_foreach (member_at(pods, "items"), i, pod) {
		const json_t *condition = condition_of(pod, "PodScheduled", "False");

		if (condition && !is_leaving(pod))
			return xasprintf("%s: %s", text_at(condition, "reason") ?: "Unschedulable",
			                 text_at(condition, "message") ?: "");
		any |= !is_leaving(pod);
	}
	return any ? xstrdup("no scheduler has looked at its pods yet") : NULL;
}

/* The latest such Event about the workload, or about an object that its controller has named after it. */
static char *find_failed_create(const struct step *step)
{
	const char *latest = text_at(step->after, "metadata.creationTimestamp") ?: "", *message = NULL;
	json_auto_t *events = NULL;
	const json_t *event;
	struct err ignored;
	size_t i;

	list(step, "events", "", "reason=FailedCreate", NULL, &events, &ignored);
	json_array_foreach (member_at(events, "items"), i, event) {
		struct str name = str_of(text_at(event, "involvedObject.name"));
		const char *time = text_at(event, "lastTimestamp") ?: text_at(event, "metadata.creationTimestamp") ?: "";

		if (str_skip(&name, step->name) && strcmp(time, latest) >= 0 &&
		    (!name.len || (*name.at == '-' && !step->object->is_workload))) {
			latest = time;
			message = text_at(event, "message");
		}
	}
	return message ? xasprintf("FailedCreate: %s", message) : NULL;
}

static void explain(struct step *step, bool frees_room)
{
	const json_t *live = step->latest;
	const json_t *failure = condition_of(live, "ReplicaFailure", "True");
	struct arrival *arrival = &step->arrival;

	arrival->cause = why_unscheduled(step);
	if (arrival->cause)
		return;
	arrival->cause = failure ? xasprintf("%s: %s", text_at(failure, "reason") ?: "FailedCreate",
	                                     text_at(failure, "message") ?: "")
	                         : find_failed_create(step);
	/* Pods that are on their way out hold their quota until they are gone. */
	if (arrival->cause)
		arrival->state = frees_room && strstr(arrival->cause, "exceeded quota") ? ARRIVAL_PENDING
		                                                                        : ARRIVAL_REFUSED;
	else if (json_is_true(member_at(live, "spec.suspend")) ||
	         json_is_true(member_at(live, "spec.runPolicy.suspend")))
		arrival->cause = xstrdup("it has been suspended, as a queue does until it admits a job");
	else
		arrival->cause = xstrdup("its controller has not created the rest");
}

void await_explain(struct apply *apply)
{
	VEC_EACH (step, &apply->steps)
		if (step->arrival.state == ARRIVAL_PENDING)
			explain(step, apply->frees_room);
}
