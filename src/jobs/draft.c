#include "jobs/draft.h"

#include "base/mem.h"

struct draft draft_of(const char *name, struct field template)
{
	if (!jv_present(template.value))
		at_fail(template, "missing");
	at_has(template, "metadata.labels.any");
	at_has(template, "spec.any");
	return (struct draft){ name, template, at_copy(template, ""), .count = 1 };
}

void draft_count(struct draft *draft, struct field replicas, int64_t otherwise)
{
	draft->count = at_count(replicas, "", otherwise);
	draft->count_path = replicas.path;
}

json_t *json_make(json_t *object, const char *path)
{
	struct str rest = str_of(path), key;

	while (str_next(&rest, '.', &key)) {
		if (!json_is_object(json_object_getn(object, key.at, key.len)))
			json_object_setn_new(object, key.at, key.len, json_object());
		object = json_object_getn(object, key.at, key.len);
	}
	return object;
}

void draft_label(struct draft *draft, const char *key, const char *value)
{
	if (value)
		json_object_set_new(json_make(draft->template, "metadata.labels"), key, json_string(value));
}

const char *name_label(struct field object)
{
	return at_text(object, "metadata.name") ?: LABEL_PER_REVISION;
}

static const char *keep(struct job *job, const char *text)
{
	return text ? arena_strdup(&job->arena, text) : NULL;
}

/* A ReplicaSet makes pods of its template as it stands, so the role is read as one. */
static int parse_pod(const struct job *job, const struct draft *draft, struct workload *ret, struct err *err)
{
	json_auto_t *set =
		json_pack("{ss s{ss} s{sO sO*}}", "kind", "ReplicaSet", "metadata", "name", job->name, "spec",
	                  "template", draft->template, "volumeClaimTemplates", draft->claim_templates);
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
	*ARENA_PUSH(&job->arena, job->roles, job->role_count) = (struct role){
		.name = keep(job, draft->name ?: "main"),
		.pod = pod,
		.template = json_incref(draft->template),
		.count_path = keep(job, draft->count_path),
		.topology_key = keep(job, draft->topology_key),
		.group_size = draft->group_size,
		.group_set = draft->group_set,
		.exclusive = draft->exclusive,
	};
}
