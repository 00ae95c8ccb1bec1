#include "jobs/jobs.h"

#include "base/mem.h"
#include "jobs/operators.h"

/* An object's own labels and annotations. A value that is not text cannot be one that matters here. */
static struct labels text_members(struct arena *arena, struct jv mapping)
{
	struct labels labels = { 0 };
	struct str key;
	struct jv value;

	JV_EACH_MEMBER (key, value, mapping)
		if (jv_type(value) == JV_STRING)
			*ARENA_PUSH(arena, labels.items, labels.count) =
				(struct label){ arena_strdup(arena, key.at),
				                arena_strdup(arena, jv_cstr(value)) };
	return labels;
}

static void read_identity(struct field object, const char *namespace, struct job *job)
{
	struct arena *arena = &job->arena;
	const char *name = at_text(object, "metadata.name") ?: at_text(object, "metadata.generateName");

	namespace = at_text(object, "metadata.namespace") ?: namespace;
	job->api_version = arena_strdup(arena, at_text(object, "apiVersion") ?: "");
	job->kind = arena_strdup(arena, at_text(object, "kind") ?: "");
	job->name = arena_strdup(arena, name ?: "");
	job->namespace = arena_strdup(arena, namespace && *namespace ? namespace : "default");
	job->labels = text_members(arena, jv_path(object.value, "metadata.labels"));
	job->annotations = text_members(arena, jv_path(object.value, "metadata.annotations"));
}

int job_read(const struct kind *kind, json_t *object, const char *namespace, const struct cluster *cluster,
             struct job *ret, struct err *err)
{
	AUTO_JOB struct job job = { .object = json_incref(object), .whole = true };
	AUTO_READING struct reading reading = reading_begin(&job, cluster);
	struct field root = reading_view(&reading, object, "");

	read_identity(root, namespace, &job);
	if (kind)
		kind->read(root);
	else
		reading_give_up(&reading,
		                "%s (%s) is not a known kind, and may make pods. Describe it with --kinds.",
		                job.kind, job.api_version);
	job.suspended |= kind && kind->suspend && at_true(root, kind->suspend);
	if (reading.failed) {
		*err = reading.err;
		return -EINVAL;
	}
	*ret = job;
	job = (struct job){ 0 };
	return 0;
}

const struct job *job_in_cluster(const struct job *job, const struct cluster *cluster, struct job *scratch)
{
	struct err err;

	if (!job->per_cluster)
		return job;
	if (job_read(catalog_find(NULL, job->api_version, job->kind), job->object, job->namespace, cluster,
	             scratch, &err) < 0) {
		*scratch = (struct job){ .api_version = job->api_version,
			                 .kind = job->kind,
			                 .namespace = job->namespace,
			                 .name = job->name,
			                 .object = json_incref(job->object),
			                 .whole = true };
		scratch->unknown =
			arena_printf(&scratch->arena, "Its pods cannot be worked out: %s.", err.text);
	}
	return scratch;
}

int job_scale(const struct kind *kind, struct job *job, int64_t replicas, struct err *err)
{
	(void)kind;
	if (!job->native)
		return err_set(err, EINVAL, "%s %s has no field that scales it", job->kind, job->name);
	job->roles[0].pod.wanted = replicas;
	return 0;
}
