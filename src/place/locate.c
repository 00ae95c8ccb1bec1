#include "place/locate.h"

#include <ctype.h>

enum {
	ANSWER_MAX_BYTES = 64 << 20,
	RETRIES = 3,
};

int request_json(struct kube_client *client, struct kube_request request, json_t **ret, struct err *err)
{
	AUTO_BUF struct buf body = BUF(ANSWER_MAX_BYTES);
	json_error_t error;

	request.max_body_bytes = ANSWER_MAX_BYTES;
	request.retries = RETRIES;
	int r = kube_send_wait(client, &request, &body, err);
	if (r < 0)
		return r;

	json_t *answer = json_loadb(buf_cstr(&body), body.len, JSON_ALLOW_NUL, &error);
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

void locate_workload(const struct manifest_object *object, const char *namespace, struct location *ret)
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

static int discover(struct locator *locator, const char *api_version, struct err *err)
{
	AUTO_BUF struct buf path = BUF(SIZE_MAX / 2);
	json_t *list = NULL;

	put_group(&path, api_version);
	int r = request_json(locator->client, (struct kube_request){ .path = buf_cstr(&path) }, &list, err);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	locator->served = locator->served ?: json_object();
	json_object_set_new(locator->served, api_version, list);
	return 0;
}

int locate(struct locator *locator, const struct manifest_object *object, const char *namespace,
           struct location *ret, struct err *err)
{
	const char *api_version = api_version_of(object);

	if (object->is_workload) {
		locate_workload(object, namespace, ret);
		return 0;
	}
	if (!find_kind(json_object_get(locator->served, api_version), object->kind) &&
	    discover(locator, api_version, err) < 0)
		return -err->code;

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

void locator_free(struct locator *locator)
{
	json_decref(locator->served);
}

void location_free(struct location *location)
{
	free(location->collection);
	free(location->object);
}
