#include "jobs/draft.h"

#include "base/mem.h"
#include "jobs/topology.h"
#include "model/template_check.h"

struct draft draft_of(const char *name, struct field template)
{
	if (!jv_present(template.value))
		at_fail(template, "missing");
	return (struct draft){ name, template, at_copy(template, ""), .count = 1 };
}

struct draft draft_blank(const char *name, struct field source)
{
	return (struct draft){ name, source, reading_keep(source.reading, json_object()), .count = 1 };
}

json_t *draft_spec(struct draft *draft)
{
	return edit_mapping(draft->template, "spec");
}

json_t *draft_container(struct draft *draft)
{
	return json_array_get(json_object_get(draft_spec(draft), "containers"), 0);
}

void draft_count(struct draft *draft, struct field parent, const char *path, int64_t otherwise)
{
	draft->count = at_count(parent, path, otherwise);
	draft->count_path = at(parent, path).path;
}

void draft_label(struct draft *draft, const char *key, const char *value)
{
	edit_text(edit_mapping(draft->template, "metadata.labels"), key, value);
}

void draft_label_number(struct draft *draft, const char *key, int64_t value)
{
	draft_label(draft, key, reading_text(draft->source.reading, "%lld", (long long)value));
}

static const char *keep(struct job *job, const char *text)
{
	return text ? arena_strdup(&job->arena, text) : NULL;
}

void draft_owner(struct draft *draft, const char *key, struct field object)
{
	struct job *job = object.reading->job;

	draft_label(draft, key, name_label(object));
	if (!job->owner_label.key && at_text(object, "metadata.name"))
		job->owner_label = (struct label){ keep(job, key), job->name };
}

void draft_job_labels(struct draft *draft, bool indexed)
{
	draft_label(draft, "job-name", LABEL_PER_REVISION);
	draft_label(draft, "batch.kubernetes.io/job-name", LABEL_PER_REVISION);
	draft_label(draft, "controller-uid", LABEL_PER_REVISION);
	draft_label(draft, "batch.kubernetes.io/controller-uid", LABEL_PER_REVISION);
	draft_label(draft, "batch.kubernetes.io/job-completion-index", indexed ? LABEL_PER_POD : NULL);
}

const char *name_label(struct field object)
{
	return at_text(object, "metadata.name") ?: LABEL_PER_REVISION;
}

void refuse_strays(struct field role)
{
	struct err err;

	if (template_check_strays(role.value, &err) < 0)
		at_fail_within(role, &err);
}

/* A ReplicaSet makes pods of its template as it stands, and a StatefulSet adds claims. */
static int parse_pod(const struct job *job, const struct draft *draft, struct workload *ret, struct err *err)
{
	json_auto_t *set = json_pack("{ss s{ss} s{sO sO*}}", "kind",
	                             draft->claim_templates ? "StatefulSet" : "ReplicaSet", "metadata",
	                             "name", job->name, "spec", "template", draft->template,
	                             "volumeClaimTemplates", draft->claim_templates);
	struct err whole;

	if (workload_from_json(set, job->namespace, ret, &whole) == 0)
		return 0;

	struct str cause = str_of(whole.text);
	str_skip(&cause, "spec.template.");
	return err_set(err, EINVAL, "%s", cause.at);
}

void draft_finish(struct draft *draft)
{
	struct reading *reading = draft->source.reading;
	struct job *job = reading->job;
	struct workload pod;
	struct err err;

	if (reading->failed || job->unknown)
		return;
	if (job->role_count == JOB_MAX_ROLES) {
		reading_give_up(reading, "It has more than %d roles.", JOB_MAX_ROLES);
		return;
	}
	if (draft->count > INT32_MAX) {
		at_fail(draft->source, "more than %d pods", INT32_MAX);
		return;
	}
	if (parse_pod(job, draft, &pod, &err) < 0) {
		at_fail_within(draft->source, &err);
		return;
	}
	pod.kind = job->kind;
	pod.wanted = draft->count;
	pod.objects.count = 0;

	struct role *role = ARENA_PUSH(&job->arena, job->roles, job->role_count);
	*role = (struct role){
		.name = keep(job, draft->name ?: "main"),
		.pod = pod,
		.template = json_incref(reading_copy(reading, draft->template)),
		.count_path = keep(job, draft->count_path),
	};
	topology_group_role(role, draft);
}
