#include "cli/workloads.h"

#include "cli/output.h"
#include "convert/convert.h"
#include "kube/client.h"

int workloads_parse_replicas(const char *value, void *target, struct err *err)
{
	struct workloads *workloads = target;

	if (!str_to_int(str_of(value), &workloads->replicas) || workloads->replicas < 0 ||
	    workloads->replicas > INT32_MAX)
		return err_set(err, EINVAL, "\"%s\" is not a whole number from 0 to %d", value, INT32_MAX);
	workloads->has_replicas = true;
	return 0;
}

int workloads_parse_kinds(const char *path, void *target, struct err *err)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };

	if (yaml_load(path, &docs, err) < 0)
		return -err->code;
	if (docs.count == 0)
		return err_set(err, EINVAL, "no kinds in %s", path);
	for (size_t i = 0; i < docs.count; i++)
		if (catalog_add(target, &docs.docs[i], path, err) < 0)
			return -err->code;
	return 0;
}

static void warn_of_units(const struct manifest_object *object)
{
	AUTO_CONVERT_RESULT struct convert_result result = { 0 };

	convert_check_units(object->json, &result);
	VEC_EACH (warning, &result.warnings)
		output_note("%s: %s %s: warning: %s", object->origin, object->kind, object->name, *warning);
}

static int check_object(const struct workloads *workloads, const struct manifest_object *object,
                        struct err *err)
{
	if (workloads->namespace && object->namespace && strcmp(workloads->namespace, object->namespace) != 0)
		return err_set(err, EINVAL, "%s: %s %s is in namespace %s, but --namespace says %s",
		               object->origin, object->kind, object->name, object->namespace,
		               workloads->namespace);
	warn_of_units(object);
	return 0;
}

static void free_jobs(struct workloads *workloads)
{
	while (workloads->job_count)
		job_free(&workloads->jobs[--workloads->job_count].job);
	free(TAKE(workloads->jobs));
}

static int read_jobs(struct workloads *workloads, struct err *err)
{
	const struct manifest *manifest = &workloads->manifest;

	free_jobs(workloads);
	workloads->jobs = xcalloc(manifest->job_count, sizeof(*workloads->jobs));
	for (size_t i = 0; i < manifest->count; i++) {
		const struct manifest_object *object = &manifest->objects[i];

		if (!object->is_job)
			continue;
		struct manifest_job *item = &workloads->jobs[workloads->job_count++];
		*item = (struct manifest_job){ object, .overridden = workloads->has_replicas };
		if (manifest_to_job(object, workloads->namespace, &item->job, err) < 0)
			return -err->code;
		if (item->overridden && job_scale(object->rules, &item->job, workloads->replicas, err) < 0)
			return err_wrap(err, "%s: --replicas", object->origin);
	}
	return 0;
}

int workloads_read(struct workloads *workloads, struct err *err)
{
	struct manifest *manifest = &workloads->manifest;

	if (workloads->namespace && !*workloads->namespace)
		workloads->namespace = NULL;
	if (workloads->files.len == 0)
		return err_set(err, EINVAL, "name the workloads with -f FILE");
	manifest->catalog = &workloads->catalog;
	VEC_EACH (file, &workloads->files)
		if (manifest_read(manifest, *file, err) < 0)
			return -err->code;
	if (manifest_check(manifest, workloads->namespace, err) < 0)
		return -err->code;
	if (workloads->has_replicas && manifest->job_count > 1)
		return err_set(err, EINVAL, "--replicas is for one workload, but there are %zu",
		               manifest->job_count);
	for (const struct manifest_object *object = manifest->objects;
	     object < manifest->objects + manifest->count; object++)
		if (manifest_counts(object) && !object->is_unknown &&
		    check_object(workloads, object, err) < 0)
			return -err->code;
	return read_jobs(workloads, err);
}

static bool needs_namespace(const struct workloads *workloads)
{
	for (size_t i = 0; i < workloads->manifest.count; i++)
		if (manifest_counts(&workloads->manifest.objects[i]) &&
		    !workloads->manifest.objects[i].namespace)
			return true;
	return false;
}

/* One workload has one namespace, so contexts that disagree leave it open. */
static int contexts_namespace(const struct sources *sources, const char **ret, struct err *err)
{
	const struct source *first = NULL;

	for (size_t i = 0; i < sources->count; i++) {
		const struct source *source = sources->items[i];

		if (!source->client)
			continue;
		first = first ?: source;
		const char *one = kube_client_namespace(first->client);
		const char *other = kube_client_namespace(source->client);
		if (strcmp(one, other) != 0)
			return err_set(
				err, EINVAL,
				"context %s has namespace %s and %s has %s; choose one with --namespace",
				first->name, one, source->name, other);
	}
	*ret = first ? kube_client_namespace(first->client) : "default";
	return 0;
}

int workloads_settle(struct workloads *workloads, const struct sources *sources, struct err *err)
{
	if (!workloads->namespace && contexts_namespace(sources, &workloads->namespace, err) < 0)
		return needs_namespace(workloads) ? -err->code : 0;
	if (manifest_check(&workloads->manifest, workloads->namespace, err) < 0)
		return -err->code;
	return read_jobs(workloads, err);
}

void workloads_free(struct workloads *workloads)
{
	free_jobs(workloads);
	free(workloads->files.at);
	manifest_clear(&workloads->manifest);
	catalog_free(&workloads->catalog);
}
