#include "jobs/jobs.h"

#include <ctype.h>

#include "base/mem.h"
#include "jobs/gang.h"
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

static bool is_daemon_set(const json_t *object)
{
	return str_is(str_of(json_string_value(json_object_get(object, "kind"))), "DaemonSet");
}

/* The first extended resource, such as a GPU, that a container of the object's template has a limit for. */
static const char *device_of(const json_t *object)
{
	const json_t *pod =
		json_object_get(json_object_get(json_object_get(object, "spec"), "template"), "spec");
	json_t *container, *amount;
	const char *name;
	size_t i;

	json_array_foreach (json_object_get(pod, "containers"), i, container)
		json_object_foreach (json_object_get(json_object_get(container, "resources"), "limits"), name,
		                     amount)
			if (strchr(name, '/') && !strstr(name, "kubernetes.io/"))
				return name;
	return NULL;
}

/* Nothing but an apiVersion, a kind and metadata, with no spec that has slipped into that. */
static bool is_bare(const json_t *object)
{
	const json_t *metadata = json_object_get(object, "metadata");

	return json_object_size(object) == 3 && metadata && !json_object_get(metadata, "spec");
}

bool job_is_made_of(const struct kind *kind, const json_t *object)
{
	if (!kind || !kind->makes_no_pods)
		return (kind && kind->read == native_read) || !is_bare(object);
	/* A DaemonSet comes with the workloads uncounted, unless it would take their devices on every node.
	 */
	return !kind->kind && is_daemon_set(object) && device_of(object);
}

static void give_up_on_kind(struct reading *reading, const struct kind *kind)
{
	const struct job *job = reading->job;
	const char *closest = catalog_closest(job->api_version, job->kind);

	if (kind)
		reading_give_up(reading,
		                "It would take %.100s on every node that it runs on, which is not counted.",
		                device_of(job->object) ?: "room");
	else if (closest)
		reading_give_up(reading, "%.100s (%.100s) is not a known kind; did you mean %s?", job->kind,
		                job->api_version, closest);
	else
		reading_give_up(
			reading,
			"%.100s (%.100s) is not a known kind, and may make pods. Describe it with --kinds.",
			job->kind, job->api_version);
}

/* "pytorchjobs.kubeflow.org", as a quota counts the object itself. */
static const char *resource_of(struct reading *reading, const struct kind *kind)
{
	char *name = arena_strdup(&reading->scratch, kind->kind);
	struct str stem = str_of(name);

	for (char *c = name; *c; c++)
		*c = (char)tolower((unsigned char)*c);

	const char *ending = str_ends(stem, "s") ? "es" : str_chop(&stem, "y") ? "ies" : "s";
	return reading_text(reading, "%.*s%s%s%s", STR_ARG(stem), ending, *kind->group ? "." : "",
	                    kind->group);
}

static void charge_objects(struct reading *reading)
{
	struct job *job = reading->job;
	struct role *role = job->roles;

	while (role < job->roles + job->role_count - 1 && !role->pod.wanted)
		role++;
	for (size_t i = 0; i < reading->objects.count; i++)
		workload_makes(&role->pod, reading->objects.items[i].resource,
		               reading->objects.items[i].count);
}

static void drop_roles(struct job *job)
{
	struct job pods = { .roles = job->roles,
		            .role_count = job->role_count,
		            .stages = job->stages,
		            .stage_count = job->stage_count };

	job_free(&pods);
	job->role_count = job->stage_count = 0;
}

/* Hands the job over, unless its reading has failed. */
static int conclude(struct reading *reading, struct job *ret, struct err *err)
{
	struct job *job = reading->job;

	if (reading->failed) {
		*err = reading->err;
		return -EINVAL;
	}
	if (!job->role_count)
		reading_give_up(reading, "%s",
		                job->doubts.count ? job->doubts.items[0] : "No pod was found in it.");
	if (job->unknown) {
		drop_roles(job);
		job->doubts.count = 0;
		job->whole = true;
	} else {
		charge_objects(reading);
	}
	if (job->suspended && !job->native)
		reading_note(reading, "It is suspended: the count is for when it is resumed.");
	*ret = *job;
	*job = (struct job){ 0 };
	return 0;
}

static int read_object(const struct kind *kind, json_t *object, const char *namespace, json_t *beside,
                       const struct cluster *cluster, struct job *ret, struct err *err)
{
	AUTO_JOB struct job job = { .object = json_incref(object),
		                    .beside = json_incref(beside),
		                    .whole = !kind || !kind->divisible };
	AUTO_READING struct reading reading = reading_begin(&job, cluster);
	struct field root = reading_view(&reading, object, "");

	read_identity(root, namespace, &job);
	if (!kind || kind->makes_no_pods) {
		give_up_on_kind(&reading, kind);
		return conclude(&reading, ret, err);
	}
	if (kind->read)
		kind->read(root);
	else
		rules_read(kind, root);
	if (!job.native)
		reading_makes(&reading, resource_of(&reading, kind), 1);
	job.suspended |= kind->suspend && at_true(root, kind->suspend);
	return conclude(&reading, ret, err);
}

int job_read(const struct kind *kind, json_t *object, const char *namespace, const struct cluster *cluster,
             struct job *ret, struct err *err)
{
	return read_object(kind, object, namespace, NULL, cluster, ret, err);
}

int job_read_among(const struct kind *kind, json_t *object, const char *namespace, json_t *beside,
                   struct job *ret, struct err *err)
{
	return read_object(kind, object, namespace, beside, NULL, ret, err);
}

int job_read_gang(json_t *members, const char *namespace, json_t *beside, struct job *ret, struct err *err)
{
	AUTO_JOB struct job job = { .object = json_incref(json_array_get(members, 0)),
		                    .beside = json_incref(beside),
		                    .whole = true };
	AUTO_READING struct reading reading = reading_begin(&job, NULL);

	read_identity(reading_view(&reading, job.object, ""), namespace, &job);
	gang_read_members(&reading, members);
	return conclude(&reading, ret, err);
}

const struct job *job_in_cluster(const struct job *job, const struct cluster *cluster, struct job *scratch)
{
	struct err err;

	if (!job->per_cluster)
		return job;
	if (read_object(catalog_find(NULL, job->api_version, job->kind), job->object, job->namespace,
	                job->beside, cluster, scratch, &err) < 0) {
		*scratch = (struct job){ .api_version = job->api_version,
			                 .kind = job->kind,
			                 .namespace = job->namespace,
			                 .name = job->name,
			                 .object = json_incref(job->object),
			                 .whole = true };
		scratch->unknown =
			arena_printf(&scratch->arena, "Its pods cannot be worked out: %s.", err.text);
	}
	scratch->per_cluster = false;
	return scratch;
}

/* `path` is as a field's: "spec.workerGroupSpecs[0].replicas". Mappings on the way are made. */
static int set_count(json_t *object, const char *path, int64_t count)
{
	const char *last = strrchr(path, '.');
	struct str rest = { path, last ? (size_t)(last - path) : 0 }, step, key;
	int64_t index;

	while (rest.len && str_next(&rest, '.', &step) && str_next(&step, '[', &key)) {
		AUTO_FREE char *name = str_dup(key);

		object = edit_mapping(object, name);
		if (str_chop(&step, "]") && str_to_int(step, &index))
			object = json_array_get(object, (size_t)index);
	}
	return json_object_set_new(object, last ? last + 1 : path, json_integer(count));
}

/* Of equals, the last: workers are listed after what leads them. */
static const struct role *largest_scalable(const struct job *job)
{
	const struct role *largest = NULL;

	for (size_t i = 0; i < job->role_count; i++)
		if (job->roles[i].count_path && (!largest || job->roles[i].pod.wanted >= largest->pod.wanted))
			largest = &job->roles[i];
	return largest;
}

static void scale_native(struct job *job, int64_t replicas)
{
	struct role *role = job->roles;

	if (role->topology_key && replicas &&
	    (role->group_size == role->pod.wanted || replicas % role->group_size))
		role->group_size = replicas;
	role->pod.wanted = replicas;
}

int job_scale(const struct kind *kind, struct job *job, int64_t replicas, struct err *err)
{
	if (job->native) {
		scale_native(job, replicas);
		return 0;
	}

	const struct role *role = largest_scalable(job);
	json_auto_t *copy = json_deep_copy(job->object);
	struct job scaled;
	if (!role || set_count(copy, role->count_path, replicas) < 0)
		return err_set(err, EINVAL, "%s %s has no field that scales it", job->kind, job->name);
	if (job_read_among(kind, copy, job->namespace, job->beside, &scaled, err) < 0)
		return -EINVAL;
	job_free(job);
	*job = scaled;
	return 0;
}
