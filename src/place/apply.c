#include "place/apply.h"

#include <unistd.h>

#include "base/clock.h"
#include "place/fields.h"
#include "place/revision.h"

#define NEW_KIND_WAIT_NS (30 * NS_PER_S)
#define POLL_US 200000
#define WARNINGS_MAX_BYTES (64 << 10)

/* What others depend on comes first. */
enum stage {
	STAGE_FOUNDATIONS,
	STAGE_SUPPORT,
	STAGE_GROWTH,
	STAGE_SHRINKING,
	STAGE_COUNT,
};

const char *step_result_name(enum step_result result)
{
	static const char *const names[] = { "not-applied", "created", "configured",
		                             "unchanged",   "failed",  "unknown" };

	return names[result];
}

static bool is_kind(const struct manifest_object *object, const char *kind)
{
	return strcmp(object->kind, kind) == 0;
}

int apply_check(const struct manifest *manifest, struct err *err)
{
	for (size_t i = 0; i < manifest->count; i++) {
		const struct manifest_object *object = &manifest->objects[i];

		if (!*object->name)
			return err_set(err, EINVAL,
			               "%s: to be applied, the %s needs a metadata.name or generateName",
			               object->origin, object->kind);
	}
	return 0;
}

/* Takes out what a server adds to an object, which `kubectl get -o yaml` leaves in people's files too. */
static json_t *without_history(json_t *object)
{
	static const char *const fields[] = { "uid",           "resourceVersion",
		                              "generation",    "creationTimestamp",
		                              "managedFields", "selfLink" };

	json_object_del(object, "status");
	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		json_object_del(json_object_get(object, "metadata"), fields[i]);
	return object;
}

static struct step *add_step(struct apply *apply, const struct plan *plan, size_t source,
                             const struct manifest_object *object, json_t *body)
{
	struct step *step = VEC_PUSH(&apply->steps);

	*step = (struct step){ plan->sources->items[source],  object,
		               .name = object->name,          .locator = &plan->locators[source],
		               .body = without_history(body), .warnings = BUF(WARNINGS_MAX_BYTES) };
	return step;
}

static void add_workload(struct apply *apply, const struct plan *plan, const struct plan_item *item,
                         size_t source)
{
	const struct manifest_job *workload = item->workload;
	const struct plan_share *share = &item->shares[source];

	apply->frees_room |= share->assigned.replicas < share->existing || item->holdings[source].revised;
	for (const struct manifest_object *object = workload->object; object; object = object->next_in_gang) {
		bool as_written = object->first_in_gang || (item->packed && !object->is_workload);
		struct step *step = add_step(apply, plan, source, object,
		                             !as_written ? replicas_scaled(workload, share->assigned)
		                             : object->first_in_gang ? json_deep_copy(object->json)
		                                                     : json_deep_copy(workload->job.object));

		step->namespace = workload->job.namespace;
		step->starts_pods = true;
		if (item->follows)
			continue;
		step->item = item;
		step->holding = &item->holdings[source];
		step->share = share;
		step->replicas = object->first_in_gang ? replicas_portion(object, object->json).replicas
		                                       : share->assigned.replicas;
		step->held = object->first_in_gang && share->existing ? step->replicas : share->existing;
	}
}

static void add_workloads(struct apply *apply, const struct plan *plan, size_t source, enum stage stage)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct plan_share *share = &plan->order[i]->shares[source];

		if (share->chosen &&
		    stage == (share->assigned.replicas < share->existing ? STAGE_SHRINKING : STAGE_GROWTH))
			add_workload(apply, plan, plan->order[i], source);
	}
}

static void add_others(struct apply *apply, const struct plan *plan, size_t source, enum stage stage,
                       const char *namespace)
{
	bool chosen = false;

	for (size_t i = 0; i < plan->count; i++)
		chosen |= plan->items[i].shares[source].chosen;
	for (size_t i = 0; chosen && i < plan->manifest->count; i++) {
		const struct manifest_object *object = &plan->manifest->objects[i];
		bool founds = is_kind(object, "Namespace") || is_kind(object, "CustomResourceDefinition");

		if (!object->is_job && !object->first_in_gang &&
		    stage == (founds ? STAGE_FOUNDATIONS : STAGE_SUPPORT))
			add_step(apply, plan, source, object, json_deep_copy(object->json))->namespace =
				object->namespace ?: namespace;
	}
}

void apply_prepare(struct apply *apply, const struct plan *plan, const char *namespace)
{
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
		for (size_t i = 0; i < plan->sources->count; i++) {
			add_others(apply, plan, i, stage, namespace);
			add_workloads(apply, plan, i, stage);
		}
	}
}

/* Server-side apply needs a name, so an object that has none yet is created. */
static int send_step(const struct apply *apply, struct step *step, const struct location *location,
                     bool dry_run, json_t **ret, struct err *err)
{
	bool creates = step->object->name_is_prefix;
	AUTO_FREE char *path = xasprintf("%s?fieldManager=" FIELD_MANAGER "&fieldValidation=Strict%s%s",
	                                 creates ? location->collection : location->object,
	                                 apply->force_conflicts && !creates ? "&force=true" : "",
	                                 dry_run ? "&dryRun=All" : "");
	struct kube_request request = { creates ? "POST" : "PATCH", path,
		                        .content_type = creates ? KUBE_JSON : KUBE_APPLY_PATCH,
		                        .warnings = &step->warnings };

	return request_json(step->locator->client, request, step->body, ret, err);
}

/* Whether a step before this one will create, in the same cluster, something that passes the test. */
static bool follows(const struct apply *apply, const struct step *step,
                    bool (*provides)(const struct step *earlier, const struct step *step))
{
	for (const struct step *earlier = apply->steps.at; earlier < step; earlier++)
		if (earlier->source == step->source && provides(earlier, step))
			return true;
	return false;
}

static bool provides_kind(const struct step *earlier, const struct step *step)
{
	return defines_kind_of(earlier->body, step->object);
}

static bool provides_namespace(const struct step *earlier, const struct step *step)
{
	return earlier->is_new && is_kind(earlier->object, "Namespace") &&
	       str_is(str_of(step->namespace), earlier->object->name);
}

/* What the server insists on finding before it admits a Pod, or a binding that its author could not grant. */
static bool provides_reference(const struct step *earlier, const struct step *step)
{
	const json_t *spec = json_object_get(step->body, "spec");
	const char *name = earlier->object->name;

	return earlier->is_new &&
	       ((is_kind(earlier->object, "ServiceAccount") && text_is(spec, "serviceAccountName", name)) ||
	        (is_kind(earlier->object, "PriorityClass") && text_is(spec, "priorityClassName", name)) ||
	        (is_kind(earlier->object, "RuntimeClass") && text_is(spec, "runtimeClassName", name)) ||
	        (str_ends(str_of(earlier->object->kind), "Role") &&
	         text_is(step->body, "roleRef.name", name)));
}

/* A dry run needs its namespace to exist, so borrow one: that still shows whether the object is valid. */
static int rehearse_elsewhere(const struct step *step, struct err *err)
{
	AUTO_LOCATION struct location location = { 0 };
	json_auto_t *body = json_deep_copy(step->body), *answer = NULL;

	if (locate(step->locator, step->object, "default", &location, err) < 0)
		return -err->code;
	json_object_del(json_object_get(body, "metadata"), "namespace");

	AUTO_FREE char *path = xasprintf("%s?fieldValidation=Strict&dryRun=All", location.collection);
	int r = request_json(step->locator->client, (struct kube_request){ "POST", path }, body, &answer,
	                     err);
	return r == -EACCES || r == -EEXIST || r == -ENOENT ? 0 : r;
}

static int rehearse(const struct apply *apply, struct step *step, struct err *err)
{
	AUTO_LOCATION struct location location = { 0 };
	json_auto_t *answer = NULL;

	int r = locate(step->locator, step->object, step->namespace, &location, err);
	if (r < 0) {
		step->is_new = step->changes = true;
		return r == -ENOENT && follows(apply, step, provides_kind) ? 0 : r;
	}
	if (!location.namespaced)
		step->namespace = NULL;

	/* Only to tell "created" from "configured" and "unchanged": applying needs no right to read. */
	r = step->object->name_is_prefix
	            ? -ENOENT
	            : request_json(step->locator->client, (struct kube_request){ .path = location.object },
	                           NULL, &step->before, err);
	if (r < 0 && r != -ENOENT && r != -EACCES)
		return r;
	step->is_new = step->changes = r == -ENOENT;
	if (follows(apply, step, provides_namespace))
		return rehearse_elsewhere(step, err);
	r = send_step(apply, step, &location, true, &answer, err);
	step->changes = !json_equal(without_history(step->before), without_history(answer));
	return (r == -EACCES || r == -ENOENT) && follows(apply, step, provides_reference) ? 0 : r;
}

/* Whether an error means that the server looked at the request and said no. */
static bool is_refusal(int error)
{
	return error == -ENOENT || error == -EACCES || error == -EEXIST || error == -EINVAL ||
	       error == -EAGAIN || error == -ESTALE || error == -ENOKEY;
}

void step_fail(struct step *step, enum step_result result, const struct err *err)
{
	step->result = result;
	step->error = xasprintf("%s%s", err->text,
	                        err->code == EEXIST && !step->object->name_is_prefix
	                                ? " (--force-conflicts takes the fields over)"
	                                : "");
}

bool step_stands(const struct step *step)
{
	return step->result == STEP_CREATED || step->result == STEP_CONFIGURED ||
	       step->result == STEP_UNCHANGED;
}

size_t apply_rehearse(struct apply *apply)
{
	size_t failures = 0;
	struct err err;

	VEC_EACH (step, &apply->steps) {
		if (rehearse(apply, step, &err) == 0)
			continue;
		step_fail(step, STEP_FAILED, &err);
		failures++;
		/* Every further step might wait out the same timeout. */
		if (err.code == ETIMEDOUT || err.code == ECONNABORTED)
			break;
	}
	return failures;
}

/* A server takes a moment to serve a kind that was just defined. */
static int await_kind(const struct step *step, struct location *location, struct err *err)
{
	for (int64_t deadline_ns = clock_mono_ns() + NEW_KIND_WAIT_NS;; usleep(POLL_US)) {
		int r = locate(step->locator, step->object, step->namespace, location, err);

		if (r != -ENOENT || clock_mono_ns() >= deadline_ns)
			return r;
	}
}

bool apply_step(const struct apply *apply, struct step *step)
{
	AUTO_LOCATION struct location location = { 0 };
	struct err err;

	if (await_kind(step, &location, &err) < 0) {
		step_fail(step, STEP_FAILED, &err);
		return false;
	}
	if (!location.namespaced)
		step->namespace = NULL;

	int r = send_step(apply, step, &location, false, &step->after, &err);
	json_auto_t *after = json_deep_copy(step->after);
	step->name = text_at(step->after, "metadata.name") ?: step->name;
	if (r < 0)
		step_fail(step, is_refusal(r) ? STEP_FAILED : STEP_UNKNOWN, &err);
	else if (step->is_new)
		step->result = STEP_CREATED;
	else if (json_equal(without_history(step->before), without_history(after)))
		step->result = STEP_UNCHANGED;
	else
		step->result = STEP_CONFIGURED;
	return r == 0;
}

void apply_free(struct apply *apply)
{
	VEC_EACH (step, &apply->steps) {
		json_decref(step->body);
		json_decref(step->before);
		json_decref(step->after);
		json_decref(step->latest);
		free(step->error);
		free(step->unchecked);
		free(step->arrival.cause);
		buf_free(&step->warnings);
	}
	free(apply->steps.at);
}
