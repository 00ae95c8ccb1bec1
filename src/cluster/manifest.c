#include "cluster/manifest.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/map.h"
#include "jobs/beside.h"
#include "jobs/gang.h"

static const struct {
	const char *kind, *api_version;
} workload_kinds[] = {
	{ "Pod", "v1" },
	{ "Deployment", "apps/v1" },
	{ "StatefulSet", "apps/v1" },
	{ "ReplicaSet", "apps/v1" },
	{ "Job", "batch/v1" },
	{ "CronJob", "batch/v1" },
};

/* Kinds are only unique within a group: Volcano has a Job too, and OpenKruise a StatefulSet. */
static bool is_custom_group(const char *api_version)
{
	return memchr(api_version, '.', strcspn(api_version, "/")) != NULL;
}

static int fail_at(const struct manifest_object *object, const char *field, struct err *err)
{
	return err_wrap(err, "%s:%d", object->file, yaml_line(object->doc, "%s%s", object->path, field));
}

/* A near miss must not pass as some other kind, or its replicas would silently go uncounted. */
static int classify(struct manifest_object *object, const char *api_version, struct err *err)
{
	if (is_custom_group(api_version))
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(workload_kinds); i++) {
		const char *kind = workload_kinds[i].kind, *served = workload_kinds[i].api_version;

		if (strcasecmp(object->kind, kind) != 0)
			continue;
		if (strcmp(object->kind, kind) != 0) {
			err_set(err, EINVAL, "unknown kind \"%s\"; did you mean %s?", object->kind, kind);
			return fail_at(object, "kind", err);
		}
		if (strcmp(api_version, served) != 0) {
			err_set(err, EINVAL, "a %s has apiVersion %s, not \"%s\"", kind, served, api_version);
			return fail_at(object, "apiVersion", err);
		}
		object->is_workload = true;
	}
	return 0;
}

/* `field` is a key, or "metadata." and a key. Null and "" count as absent, as in Kubernetes. */
static int read_text(const struct manifest_object *object, const char *field, const char **ret,
                     struct err *err)
{
	struct str key = str_of(field);
	const json_t *parent =
		str_skip(&key, "metadata.") ? json_object_get(object->json, "metadata") : object->json;
	const json_t *value = json_object_get(parent, key.at);

	if (value && !json_is_null(value) && !json_is_string(value)) {
		err_set(err, EINVAL, "%s is not a string; put it in quotes", field);
		return fail_at(object, field, err);
	}
	if (json_string_length(value) > 0)
		*ret = json_string_value(value);
	return 0;
}

/* No escaping keeps these from steering a URL. */
static bool is_dots(const char *name)
{
	return str_is(str_of(name), ".") || str_is(str_of(name), "..");
}

static int read_identity(struct manifest_object *object, const struct catalog *catalog, struct err *err)
{
	const char *api_version = NULL, *prefix = "";

	if (read_text(object, "apiVersion", &api_version, err) < 0 ||
	    read_text(object, "kind", &object->kind, err) < 0 ||
	    read_text(object, "metadata.generateName", &prefix, err) < 0 ||
	    read_text(object, "metadata.name", &object->name, err) < 0 ||
	    read_text(object, "metadata.namespace", &object->namespace, err) < 0)
		return -err->code;
	object->name_is_prefix = !object->name && *prefix;
	object->name = object->name ?: prefix;
	if (!object->kind || !api_version)
		return err_set(err, EINVAL, "%s: not a Kubernetes object: it has no %s", object->origin,
		               object->kind ? "apiVersion" : "kind");
	if (classify(object, api_version, err) < 0)
		return -err->code;
	object->rules = catalog_find(catalog, api_version, object->kind);
	object->is_job = job_is_made_of(object->rules, object->json);
	object->is_unknown = object->is_job && !object->rules;
	if (is_dots(object->name) || is_dots(object->namespace))
		return err_set(err, EINVAL, "%s: \".\" and \"..\" are not names", object->origin);
	if (object->is_job && !object->is_unknown && !*object->name)
		return err_set(err, EINVAL, "%s: the %s has no metadata.name", object->origin, object->kind);
	return 0;
}

static int add_object(struct manifest *manifest, const struct manifest_object *found, struct err *err)
{
	int line = *found->path ? yaml_line(found->doc, "%.*s", (int)strlen(found->path) - 1, found->path)
	                        : found->doc->line;

	if (manifest->count == MANIFEST_MAX_OBJECTS)
		return err_set(err, EFBIG, "%s:%d: more than %d objects", found->file, line,
		               MANIFEST_MAX_OBJECTS);
	if (!json_is_object(found->json))
		return err_set(err, EINVAL, "%s:%d: not a Kubernetes object, with an apiVersion and a kind",
		               found->file, line);

	struct manifest_object *object =
		vec_push(&manifest->objects, &manifest->count, &manifest->capacity, sizeof(*object));
	*object = *found;
	object->path = xstrdup(found->path);
	object->origin = xasprintf("%s:%d", found->file, line);
	int r = read_identity(object, manifest->catalog, err);
	manifest->job_count += object->is_job;
	return r;
}

/* The API server leaves the kind off the items of a typed list, such as a DeploymentList. */
static void inherit_kind(json_t *item, const json_t *list, struct str item_kind)
{
	if (item_kind.len == 0 || !json_is_object(item) || json_object_get(item, "kind"))
		return;
	json_object_set_new(item, "kind", json_stringn(item_kind.at, item_kind.len));
	json_object_set(item, "apiVersion", json_object_get(list, "apiVersion"));
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than YAML_MAX_DEPTH */
static int add_value(struct manifest *manifest, const struct manifest_object *found, struct err *err)
{
	struct str kind = str_of(json_string_value(json_object_get(found->json, "kind")));
	bool bare = json_is_array(found->json); /* as `jq .items` leaves it */
	json_t *items = bare ? found->json : json_object_get(found->json, "items"), *item;
	size_t i;

	if (!bare && !(str_chop(&kind, "List") && (json_is_array(items) || json_is_null(items))))
		return add_object(manifest, found, err);
	json_array_foreach (items, i, item) {
		AUTO_FREE char *path = xasprintf("%s%s[%zu].", found->path, bare ? "" : "items", i);
		struct manifest_object inner = { item, .file = found->file, .doc = found->doc, .path = path };

		inherit_kind(item, found->json, kind);
		if (add_value(manifest, &inner, err) < 0)
			return -err->code;
	}
	return 0;
}

/* Takes `docs` over. */
static int add_file(struct manifest *manifest, const char *name, struct yaml_docs docs, struct err *err)
{
	struct manifest_file *file = VEC_PUSH(&manifest->files);

	*file = (struct manifest_file){ xstrdup(name), docs };
	for (size_t i = 0; i < docs.count; i++) {
		struct manifest_object found = { docs.docs[i].value, .file = file->name, .doc = &docs.docs[i],
			                         .path = "" };

		if (add_value(manifest, &found, err) < 0)
			return -err->code;
	}
	return 0;
}

int manifest_parse(struct manifest *manifest, const char *name, const char *data, size_t len, struct err *err)
{
	struct yaml_docs docs = { 0 };
	int r = yaml_parse(data, len, name, &docs, err);

	return r < 0 ? r : add_file(manifest, name, docs, err);
}

static int read_file(struct manifest *manifest, const char *path, struct err *err)
{
	struct yaml_docs docs = { 0 };
	bool piped = strcmp(path, "-") == 0;
	const char *name = piped ? "stdin" : path;
	int r = piped ? yaml_read(stdin, name, &docs, err) : yaml_load(path, &docs, err);

	return r < 0 ? r : add_file(manifest, name, docs, err);
}

static int is_manifest_name(const struct dirent *entry)
{
	struct str name = str_of(entry->d_name);

	return !str_starts(name, ".") &&
	       (str_ends(name, ".yaml") || str_ends(name, ".yml") || str_ends(name, ".json"));
}

static int read_directory(struct manifest *manifest, const char *path, struct err *err)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(path, &entries, is_manifest_name, alphasort), r = 0;

	if (count < 0)
		return err_sys(err, "read %s", path);
	if (count == 0)
		return err_set(err, ENOENT, "%s holds no .yaml, .yml or .json file", path);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *file =
			xasprintf("%s%s%s", path, str_ends(str_of(path), "/") ? "" : "/", entries[i]->d_name);

		if (r == 0)
			r = read_file(manifest, file, err);
		free(entries[i]);
	}
	return r;
}

int manifest_read(struct manifest *manifest, const char *path, struct err *err)
{
	struct stat status;

	if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return read_directory(manifest, path, err);
	return read_file(manifest, path, err);
}

static int refuse_twins(const struct manifest *manifest, const char *namespace, struct err *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct map seen = { 0 };
	int r = 0;

	for (struct manifest_object *object = manifest->objects;
	     object < manifest->objects + manifest->count && r == 0; object++) {
		if (!manifest_counts(object) || object->is_unknown || object->name_is_prefix)
			continue;

		const char *key = arena_printf(&arena, "%s/%s/%s/%s", object->rules->group ?: "", object->kind,
		                               object->namespace ?: namespace ?: "", object->name);
		const struct manifest_object *twin = map_put(&seen, str_of(key), object);
		if (twin)
			r = err_set(err, EINVAL, "%s: %s %s is already at %s", object->origin, object->kind,
			            object->name, twin->origin);
	}
	map_free(&seen);
	return r;
}

/* Only the first member of a gang stays a job. */
static void link_gangs(struct manifest *manifest, const char *namespace)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct map latest = { 0 };

	manifest->job_count = 0;
	for (struct manifest_object *object = manifest->objects; object < manifest->objects + manifest->count;
	     object++) {
		AUTO_FREE char *key =
			object->is_workload
				? gang_key(object->json, object->namespace ?: namespace, manifest->beside)
				: NULL;
		struct manifest_object *before =
			key ? map_put(&latest, str_of(arena_strdup(&arena, key)), object) : NULL;

		object->first_in_gang = object->next_in_gang = NULL;
		if (before) {
			object->first_in_gang = before->first_in_gang = before->first_in_gang ?: before;
			before->next_in_gang = object;
		}
		object->is_job = manifest_counts(object) && !before;
		manifest->job_count += object->is_job;
	}
	map_free(&latest);
}

int manifest_check(struct manifest *manifest, const char *namespace, struct err *err)
{
	struct manifest_object *objects = manifest->objects;
	const char *file = manifest->files.len == 1 ? manifest->files.at[0].name : "the files";

	if (manifest->count == 0)
		return err_set(err, EINVAL, "no objects in %s", file);
	if (manifest->job_count == 0)
		return err_set(err, EINVAL,
		               "no Pod, Deployment, StatefulSet, ReplicaSet, Job or CronJob in %s, nor an "
		               "operator's job; "
		               "%s is a %s (%s)",
		               file, objects->origin, objects->kind,
		               json_string_value(json_object_get(objects->json, "apiVersion")));
	json_decref(manifest->beside);
	manifest->beside = json_object();
	for (size_t i = 0; i < manifest->count; i++) {
		beside_add(manifest->beside, objects[i].json, namespace ?: "default");
		objects[i].beside = manifest->beside;
	}
	link_gangs(manifest, namespace ?: "default");
	return refuse_twins(manifest, namespace, err);
}

/* For an error that starts with the path of a field. */
static int fail_within(const struct manifest_object *object, struct err *err)
{
	AUTO_FREE char *field = str_dup((struct str){ err->text, strcspn(err->text, ": ") });

	err_wrap(err, "%s %s", object->kind, object->name);
	return fail_at(object, field, err);
}

int manifest_to_workload(const struct manifest_object *object, const char *namespace, struct workload *ret,
                         struct err *err)
{
	return workload_from_json(object->json, namespace, ret, err) < 0 ? fail_within(object, err) : 0;
}

/* Each member is read by itself first, so that an error names its line. */
static int gang_to_job(const struct manifest_object *first, const char *namespace, struct job *ret,
                       struct err *err)
{
	json_auto_t *members = json_array();

	for (const struct manifest_object *member = first; member; member = member->next_in_gang) {
		AUTO_WORKLOAD struct workload alone = { 0 };

		if (manifest_to_workload(member, namespace, &alone, err) < 0)
			return -err->code;
		json_array_append(members, member->json);
	}
	return job_read_gang(members, namespace, first->beside, ret, err) < 0 ? fail_within(first, err) : 0;
}

int manifest_to_job(const struct manifest_object *object, const char *namespace, struct job *ret,
                    struct err *err)
{
	if (object->next_in_gang)
		return gang_to_job(object, namespace, ret, err);
	if (job_read_among(object->rules, object->json, namespace, object->beside, ret, err) < 0)
		return fail_within(object, err);
	return 0;
}

void manifest_clear(struct manifest *manifest)
{
	for (size_t i = 0; i < manifest->count; i++) {
		free(manifest->objects[i].origin);
		free(manifest->objects[i].path);
	}
	VEC_EACH (file, &manifest->files) {
		free(file->name);
		yaml_docs_free(&file->docs);
	}
	json_decref(manifest->beside);
	free(manifest->objects);
	free(manifest->files.at);
	*manifest = (struct manifest){ 0 };
}
