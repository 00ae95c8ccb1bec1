#include "place/locate.h"

#include <ctype.h>

#include "place/fields.h"

enum {
	ANSWER_MAX_BYTES = 64 << 20,
	RETRIES = 3,
};

int request_json(struct kube_client *client, struct kube_request request, const json_t *body, json_t **ret,
                 struct err *err)
{
	/* At 17 digits, an unquoted `cpu: 0.1` would arrive as a little more, and round up to 101m. */
	AUTO_FREE char *sent = body ? json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
	AUTO_BUF struct buf received = BUF(ANSWER_MAX_BYTES);
	json_error_t error;

	request.max_body_bytes = ANSWER_MAX_BYTES;
	request.body = sent;
	/* A second POST could create a second object. */
	request.retries =
		str_is(str_of(request.method), "POST") && !strstr(request.path, "dryRun=") ? 0 : RETRIES;
	int r = kube_send_wait(client, &request, &received, err);
	if (r < 0)
		return r;

	json_t *answer = json_loadb(buf_cstr(&received), received.len, JSON_ALLOW_NUL, &error);
	if (!answer)
		return err_set(err, EBADMSG, "the answer is not JSON: %s", error.text);
	*ret = answer;
	return 0;
}

static const char *api_version_of(const struct manifest_object *object)
{
	return json_string_value(json_object_get(object->json, "apiVersion"));
}

static void put_group(struct buf *path, const char *api_version)
{
	const char *slash = strchr(api_version, '/');
	AUTO_FREE char *group = slash ? str_dup((struct str){ api_version, slash - api_version }) : NULL;

	buf_puts(path, group ? "/apis/" : "/api");
	kube_escape(path, group ?: "");
	buf_putc(path, '/');
	kube_escape(path, slash ? slash + 1 : api_version);
}

static struct location location_of(const struct manifest_object *object, const char *namespace,
                                   const char *plural)
{
	AUTO_BUF struct buf path = BUF(SIZE_MAX / 2);
	struct location location = { .namespaced = namespace != NULL };

	put_group(&path, api_version_of(object));
	if (namespace) {
		buf_puts(&path, "/namespaces/");
		kube_escape(&path, namespace);
	}
	buf_putc(&path, '/');
	kube_escape(&path, plural);
	location.collection = xstrdup(buf_cstr(&path));
	buf_putc(&path, '/');
	kube_escape(&path, object->name);
	location.object = xstrdup(buf_cstr(&path));
	return location;
}

/* Every cluster keeps these kinds in the same place. */
static void locate_workload(const struct manifest_object *object, const char *namespace, struct location *ret)
{
	AUTO_FREE char *plural = xasprintf("%ss", object->kind);

	for (char *c = plural; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	*ret = location_of(object, namespace, plural);
}

static const json_t *find_kind(const json_t *list, const char *kind)
{
	const json_t *resource;
	size_t i;

	json_array_foreach (json_object_get(list, "resources"), i, resource) {
		const char *name = json_string_value(json_object_get(resource, "name"));

		/* Subresources, such as "pods/status", repeat their parent's kind. */
		if (name && !strchr(name, '/') &&
		    str_is(str_of(json_string_value(json_object_get(resource, "kind"))), kind))
			return resource;
	}
	return NULL;
}

static char *discovery_path(const struct manifest_object *object)
{
	struct buf path = BUF(SIZE_MAX / 2);

	put_group(&path, api_version_of(object));
	return path.at;
}

char *locator_question(const struct locator *locator, const struct manifest_object *object)
{
	return object->is_workload || json_object_get(locator->served, api_version_of(object))
	               ? NULL
	               : discovery_path(object);
}

void locator_learn(struct locator *locator, const struct manifest_object *object, json_t *answer)
{
	locator->served = locator->served ?: json_object();
	json_object_set_new(locator->served, api_version_of(object), answer ?: json_object());
}

int locate(struct locator *locator, const struct manifest_object *object, const char *namespace,
           struct location *ret, struct err *err)
{
	/* A kind that was missing may have been defined since. */
	if (!object->is_workload &&
	    !find_kind(json_object_get(locator->served, api_version_of(object)), object->kind)) {
		AUTO_FREE char *path = discovery_path(object);
		json_t *list = NULL;

		int r = request_json(locator->client, (struct kube_request){ .path = path }, NULL, &list,
		                     err);
		if (r < 0 && r != -ENOENT)
			return r;
		locator_learn(locator, object, list);
	}
	return locate_known(locator, object, namespace, ret, err);
}

int locate_known(const struct locator *locator, const struct manifest_object *object, const char *namespace,
                 struct location *ret, struct err *err)
{
	const char *api_version = api_version_of(object);

	if (object->is_workload) {
		locate_workload(object, namespace, ret);
		return 0;
	}

	const json_t *resource = find_kind(json_object_get(locator->served, api_version), object->kind);
	if (!resource)
		return err_set(err, ENOENT, "the cluster has no kind %s in %s", object->kind, api_version);

	bool namespaced = json_is_true(json_object_get(resource, "namespaced"));
	if (namespaced && !namespace)
		return err_set(err, EINVAL,
		               "it names no namespace, and the contexts differ; use --namespace");
	*ret = location_of(object, namespaced ? namespace : NULL,
	                   json_string_value(json_object_get(resource, "name")));
	return 0;
}

bool defines_kind_of(const json_t *definition, const struct manifest_object *object)
{
	struct str api_version = str_of(api_version_of(object));

	return text_is(definition, "kind", "CustomResourceDefinition") &&
	       text_is(definition, "spec.names.kind", object->kind) &&
	       str_skip(&api_version, text_at(definition, "spec.group") ?: "") &&
	       str_starts(api_version, "/");
}

char *core_path(const char *namespace, const char *rest)
{
	struct buf path = BUF(SIZE_MAX / 2);

	buf_puts(&path, "/api/v1/namespaces/");
	kube_escape(&path, namespace);
	buf_printf(&path, "%s%s", *rest ? "/" : "", rest);
	return path.at;
}

void locator_free(struct locator *locator)
{
	json_decref(locator->served);
}

void location_free(struct location *location)
{
	free(location->collection);
	free(location->object);
}
