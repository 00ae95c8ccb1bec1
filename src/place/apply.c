#include "place/apply.h"

#include <unistd.h>

#include "base/clock.h"

#define NEW_KIND_WAIT_NS (30 * NS_PER_S)
#define POLL_US 200000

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

		if (!*object->name || object->name_is_prefix)
			return err_set(err, EINVAL, "%s: to be applied, the %s needs a metadata.name",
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

static bool is_chosen(const struct plan_share *share)
{
	return share->fit.accuracy != FIT_UNKNOWN && (share->assigned.replicas > 0 || share->live);
}

static struct step *add_step(struct apply *apply, const struct plan *plan, size_t source,
                             const struct manifest_object *object, json_t *body)
{
	struct step *step = VEC_PUSH(&apply->steps);

	*step = (struct step){ plan->sources->items[source], object, .locator = &apply->locators[source],
		               .body = without_history(body) };
	return step;
}

static void add_workloads(struct apply *apply, const struct plan *plan, size_t source, enum stage stage)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct manifest_workload *workload = plan->items[i].workload;
		const struct plan_share *share = &plan->items[i].shares[source];

		if (!is_chosen(share) ||
		    stage != (share->assigned.replicas < share->existing ? STAGE_SHRINKING : STAGE_GROWTH))
			continue;

		struct step *step = add_step(apply, plan, source, workload->object,
		                             replicas_scaled(workload->object, share->assigned));
		step->namespace = workload->workload.namespace;
		step->share = share;
	}
}

static void add_others(struct apply *apply, const struct plan *plan, size_t source, enum stage stage,
                       const struct manifest *manifest, const char *namespace)
{
	bool chosen = false;

	for (size_t i = 0; i < plan->count; i++)
		chosen |= is_chosen(&plan->items[i].shares[source]);
	for (size_t i = 0; chosen && i < manifest->count; i++) {
		const struct manifest_object *object = &manifest->objects[i];
		bool founds = is_kind(object, "Namespace") || is_kind(object, "CustomResourceDefinition");

		if (!object->is_workload && stage == (founds ? STAGE_FOUNDATIONS : STAGE_SUPPORT))
			add_step(apply, plan, source, object, json_deep_copy(object->json))->namespace =
				object->namespace ?: namespace;
	}
}

void apply_prepare(struct apply *apply, const struct plan *plan, const struct manifest *manifest,
                   const char *namespace)
{
	apply->locator_count = plan->sources->count;
	apply->locators = xcalloc(apply->locator_count, sizeof(*apply->locators));
	for (size_t i = 0; i < plan->sources->count; i++)
		apply->locators[i].client = plan->sources->items[i]->client;
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
		for (size_t i = 0; i < plan->sources->count; i++) {
			add_others(apply, plan, i, stage, manifest, namespace);
			add_workloads(apply, plan, i, stage);
		}
	}
}

static int send_body(const struct step *step, const json_t *body, struct kube_request request, json_t **ret,
                     struct err *err)
{
	/* At 17 digits, an unquoted `cpu: 0.1` would arrive as a little more, and round up to 101m. */
	AUTO_FREE char *text = json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15));

	request.body = text;
	return request_json(step->locator->client, request, ret, err);
}

static int patch(const struct apply *apply, const struct step *step, const struct location *location,
                 bool dry_run, json_t **ret, struct err *err)
{
	AUTO_FREE char *path =
		xasprintf("%s?fieldManager=gleaner&fieldValidation=Strict%s%s", location->object,
	                  apply->force_conflicts ? "&force=true" : "", dry_run ? "&dryRun=All" : "");

	return send_body(step, step->body,
	                 (struct kube_request){ "PATCH", path, .content_type = KUBE_APPLY_PATCH }, ret, err);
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

static bool is_named(const json_t *parent, const char *key, const char *name)
{
	return str_is(str_of(json_string_value(json_object_get(parent, key))), name);
}

static bool provides_kind(const struct step *earlier, const struct step *step)
{
	return is_kind(earlier->object, "CustomResourceDefinition") &&
	       is_named(json_object_get(json_object_get(earlier->body, "spec"), "names"), "kind",
	                step->object->kind);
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
	       ((is_kind(earlier->object, "ServiceAccount") && is_named(spec, "serviceAccountName", name)) ||
	        (is_kind(earlier->object, "PriorityClass") && is_named(spec, "priorityClassName", name)) ||
	        (is_kind(earlier->object, "RuntimeClass") && is_named(spec, "runtimeClassName", name)) ||
	        (str_ends(str_of(earlier->object->kind), "Role") &&
	         is_named(json_object_get(step->body, "roleRef"), "name", name)));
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
	int r = send_body(step, body, (struct kube_request){ "POST", path }, &answer, err);
	return r == -EACCES || r == -EEXIST || r == -ENOENT ? 0 : r;
}

static int rehearse(const struct apply *apply, struct step *step, struct err *err)
{
	AUTO_LOCATION struct location location = { 0 };
	json_auto_t *answer = NULL;

	int r = locate(step->locator, step->object, step->namespace, &location, err);
	if (r < 0) {
		step->is_new = true;
		return r == -ENOENT && follows(apply, step, provides_kind) ? 0 : r;
	}
	if (!location.namespaced)
		step->namespace = NULL;

	/* Only to tell "created" from "configured" and "unchanged": applying needs no right to read. */
	r = request_json(step->locator->client, (struct kube_request){ .path = location.object },
	                 &step->before, err);
	if (r < 0 && r != -ENOENT && r != -EACCES)
		return r;
	step->is_new = r == -ENOENT;
	if (follows(apply, step, provides_namespace))
		return rehearse_elsewhere(step, err);
	r = patch(apply, step, &location, true, &answer, err);
	return (r == -EACCES || r == -ENOENT) && follows(apply, step, provides_reference) ? 0 : r;
}

/* Whether an error means that the server looked at the request and said no. */
static bool is_refusal(int error)
{
	return error == -ENOENT || error == -EACCES || error == -EEXIST || error == -EINVAL ||
	       error == -EAGAIN || error == -ESTALE || error == -ENOKEY;
}

static void fail(struct step *step, enum step_result result, const struct err *err)
{
	step->result = result;
	step->error = xasprintf("%s%s", err->text,
	                        err->code == EEXIST ? " (--force-conflicts takes the fields over)" : "");
}

size_t apply_rehearse(struct apply *apply)
{
	size_t failures = 0;
	struct err err;

	VEC_EACH (step, &apply->steps) {
		if (rehearse(apply, step, &err) == 0)
			continue;
		fail(step, STEP_FAILED, &err);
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
	json_auto_t *after = NULL;
	struct err err;

	if (await_kind(step, &location, &err) < 0) {
		fail(step, STEP_FAILED, &err);
		return false;
	}
	if (!location.namespaced)
		step->namespace = NULL;

	int r = patch(apply, step, &location, false, &after, &err);
	if (r < 0)
		fail(step, is_refusal(r) ? STEP_FAILED : STEP_UNKNOWN, &err);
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
		free(step->error);
	}
	for (size_t i = 0; i < apply->locator_count; i++)
		locator_free(&apply->locators[i]);
	free(apply->steps.at);
	free(apply->locators);
}
