#include "place/pod_check.h"

#include <unistd.h>

#include "base/clock.h"
#include "place/fields.h"
#include "place/trial_pod.h"

/* An API server and the controllers take a moment to act on a new namespace, account, quota or policy. */
#define SETTLE_US 200000
#define POLICY_SETTLE_US 1500000 /* the server compiles its policies once a second */
#define CATCH_UP_NS (20 * NS_PER_S)

#define ENFORCE_LABEL "pod-security.kubernetes.io/enforce"

/* One workload in one cluster. */
struct check {
	const struct apply *apply;
	struct step *step;
	bool provided; /* the file's other objects are there */
};

static bool mentions(const struct err *err, const char *text)
{
	return strstr(err->text, text) != NULL;
}

/* Whether a step creates or changes an object of this kind that the workload's pods can see. NULL is any
 * name. */
static bool provides(const struct check *check, const struct step *other, const char *kind, const char *name)
{
	return other->source == check->step->source && other->changes &&
	       str_ends(str_of(other->object->kind), kind) && (!name || strcmp(other->name, name) == 0) &&
	       (!other->namespace || str_is(str_of(check->step->namespace), other->namespace));
}

static const struct step *provider(const struct check *check, const char *kind, const char *name)
{
	VEC_EACH (other, &check->apply->steps)
		if (provides(check, other, kind, name))
			return other;
	return NULL;
}

static bool brings_policies(const struct check *check)
{
	return provider(check, "AdmissionPolicy", NULL) || provider(check, "AdmissionPolicyBinding", NULL) ||
	       provider(check, "WebhookConfiguration", NULL);
}

/* Whether the file changes the rules by which the pods are judged. */
static bool changes_rules(const struct check *check)
{
	return provider(check, "Namespace", check->step->namespace) || provider(check, "LimitRange", NULL) ||
	       provider(check, "ResourceQuota", NULL) || brings_policies(check);
}

/* The fields in which a pod names an object that has to be there. */
static const struct {
	const char *field, *kind;
} references[] = {
	{ "serviceAccountName", "ServiceAccount" },
	{ "serviceAccount", "ServiceAccount" },
	{ "priorityClassName", "PriorityClass" },
	{ "runtimeClassName", "RuntimeClass" },
};

/* Takes out the names of objects that the file has yet to create. */
static void drop_awaited(const struct check *check, json_t *spec)
{
	for (size_t i = 0; i < ARRAY_LEN(references); i++) {
		const char *name = text_at(spec, references[i].field);
		const struct step *step = name ? provider(check, references[i].kind, name) : NULL;

		if (step && step->is_new)
			json_object_del(spec, references[i].field);
	}
}

static int get(const struct check *check, const char *rest, json_t **ret, struct err *err)
{
	AUTO_FREE char *path = core_path(check->step->namespace, rest);

	return request_json(check->step->locator->client, (struct kube_request){ .path = path }, NULL, ret,
	                    err);
}

static int check_account(const struct check *check, const json_t *pod, struct err *err)
{
	const char *name = text_at(pod, "spec.serviceAccountName") ?: text_at(pod, "spec.serviceAccount");
	AUTO_BUF struct buf rest = BUF(PTRDIFF_MAX);
	json_auto_t *account = NULL;

	if (!name || !*name || strcmp(name, "default") == 0)
		return 0;
	buf_puts(&rest, "serviceaccounts/");
	kube_escape(&rest, name);
	if (get(check, buf_cstr(&rest), &account, err) != -ENOENT)
		return 0;
	return err_set(err, EACCES, "serviceaccount \"%s\" not found in namespace %s", name,
	               check->step->namespace);
}

/* The workload's own dry run warns of pods that break the Pod Security level of its namespace. */
static int check_warnings(const struct check *check, struct err *err)
{
	const char *warning = strstr(buf_cstr(&check->step->warnings), "would violate PodSecurity");
	json_auto_t *namespace = NULL;

	if (!warning || get(check, "", &namespace, err) < 0)
		return 0;

	const char *level =
		json_string_value(json_object_get(member_at(namespace, "metadata.labels"), ENFORCE_LABEL));
	AUTO_FREE char *about_level = xasprintf("would violate PodSecurity \\\"%s:", level ?: "");
	if (!str_starts(str_of(warning), about_level))
		return 0;

	/* The header is a quoted string. */
	AUTO_BUF struct buf text = BUF(sizeof(err->text));
	for (; *warning && *warning != '"' && *warning != '\r'; warning++)
		buf_putc(&text, *(warning += warning[0] == '\\' && warning[1]));
	return err_set(err, EACCES, "%s", buf_cstr(&text));
}

static void leave_unchecked(const struct check *check, const struct err *why)
{
	free(check->step->unchecked);
	check->step->unchecked = xstrdup(why->text);
}

static int dry_run(const struct check *check, const json_t *pod, struct err *err)
{
	AUTO_FREE char *path = core_path(check->step->namespace, "pods?dryRun=All");
	json_auto_t *answer = NULL;

	return request_json(check->step->locator->client, (struct kube_request){ "POST", path }, pod, &answer,
	                    err);
}

static bool is_by_policy(const struct err *err)
{
	return mentions(err, "AdmissionPolicy") || mentions(err, "admission webhook");
}

/* Quota is the last check, so such a pod has passed all the others. */
static bool quota_will_have_room(const struct check *check, const struct err *err)
{
	const struct plan_share *share = check->step->share;
	bool adds_pods = share->assigned.replicas - share->existing + share->unbound > share->waiting;

	return mentions(err, "exceeded quota") &&
	       (!adds_pods || check->apply->frees_room || replicas_dormant(check->step->object, &share->job));
}

/* Whether the refusal is of the trial, and says nothing of the controller's pods. */
static bool is_inconclusive(const struct check *check, const struct err *err)
{
	return mentions(err, "does not support dry run") || mentions(err, TRIAL_IMAGE) ||
	       (err->code == EINVAL && !is_by_policy(err) && !check->step->object->is_workload);
}

static int check_pod(const struct check *check, const struct job *job, json_t *pod, struct err *err)
{
	struct err other;

	if (!check->provided)
		drop_awaited(check, member_at(pod, "spec"));
	/* A new namespace cannot be asked yet, and new rules may let in what is refused now. */
	if (!check->provided && changes_rules(check))
		return check_account(check, pod, err);
	if (dry_run(check, pod, err) == 0 || quota_will_have_room(check, err))
		return 0;
	if (err->code == EACCES && mentions(err, "cannot create resource \"pods\"")) {
		leave_unchecked(check, err);
		return check_account(check, pod, err) ?: check_warnings(check, err);
	}
	if (is_inconclusive(check, err)) {
		leave_unchecked(check, err);
		return 0;
	}
	if (!is_by_policy(err))
		return -err->code;
	trial_pod_adopt(pod, job);
	return dry_run(check, pod, &other) == 0 || quota_will_have_room(check, &other) ? 0 : -err->code;
}

static bool is_catching_up(const struct err *err)
{
	return mentions(err, "not found") || mentions(err, "was found") ||
	       mentions(err, "status unknown for quota");
}

static int check_role(const struct check *check, const struct job *job, const struct role *role,
                      struct err *err)
{
	for (int64_t deadline_ns = clock_mono_ns() + CATCH_UP_NS;; usleep(SETTLE_US)) {
		json_auto_t *pod = trial_pod(job, role);
		int r = check_pod(check, job, pod, err);
		/* Every namespace gets its default account, but not at once. */
		bool may_pass = check->provided ? is_catching_up(err)
		                                : mentions(err, "serviceaccount \"default\" not found");

		if (r == 0 || !may_pass || clock_mono_ns() >= deadline_ns)
			return r;
	}
}

static int check_job(const struct check *check, const struct job *job, struct err *err)
{
	for (const struct role *role = job->roles; role < job->roles + job->role_count; role++) {
		if ((job->native || role->pod.wanted > 0) && check_role(check, job, role, err) < 0)
			return job->role_count > 1 ? err_wrap(err, "its %s pods would be refused", role->name)
			                           : err_wrap(err, "its pods would be refused");
	}
	return 0;
}

/* A Pod has had its own dry run. The first member of a gang answers for all. */
static bool makes_pods(const struct step *step)
{
	const struct plan_share *share = step->share;

	return share && step->object->is_job &&
	       (step->object->next_in_gang || !is_native(step->object, "Pod")) &&
	       share->assigned.replicas > 0 && (step->changes || share->unbound > share->waiting);
}

static bool passes(const struct check *check)
{
	const struct job *job = check->step->holding->job;
	struct err err = { 0 };
	int r = check_job(check, job, &err);

	for (size_t i = 0; r == 0 && i < job->stage_count; i++)
		r = check_job(check, &job->stages[i], &err);
	if (r < 0)
		step_fail(check->step, STEP_FAILED, &err);
	return r == 0;
}

size_t pod_check_before(struct apply *apply)
{
	size_t failures = 0;

	VEC_EACH (step, &apply->steps)
		failures += makes_pods(step) && !passes(&(struct check){ apply, step });
	return failures;
}

static bool was_provided_for(const struct check *check)
{
	for (size_t i = 0; i < ARRAY_LEN(references); i++)
		if (provider(check, references[i].kind, NULL))
			return true;
	return changes_rules(check);
}

size_t pod_check_again(struct apply *apply)
{
	size_t failures = 0;
	useconds_t slept_us = 0;

	VEC_EACH (step, &apply->steps) {
		struct check check = { apply, step, true };

		if (!makes_pods(step) || !was_provided_for(&check))
			continue;

		useconds_t settle_us = MAX(brings_policies(&check) ? POLICY_SETTLE_US : SETTLE_US, slept_us);
		usleep(settle_us - slept_us);
		slept_us = settle_us;
		failures += !passes(&check);
	}
	return failures;
}
