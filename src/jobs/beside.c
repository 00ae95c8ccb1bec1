#include "jobs/beside.h"

#include "base/mem.h"
#include "jobs/catalog.h"

static char *key_of(struct str group, const char *kind, const char *namespace, const char *name)
{
	bool is_global = str_starts(str_of(kind), "Cluster");

	return xasprintf("%.*s/%s/%s/%s", STR_ARG(group), kind, is_global ? "" : namespace, name);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

void beside_add(json_t *beside, json_t *object, const char *namespace)
{
	const json_t *metadata = json_object_get(object, "metadata");
	const char *own = text_at(metadata, "namespace");
	AUTO_FREE char *key = key_of(api_group(text_at(object, "apiVersion")), text_at(object, "kind"),
	                             *own ? own : namespace, text_at(metadata, "name"));

	json_object_set(beside, key, object);
}

json_t *beside_find(const json_t *beside, const char *group, const char *kind, const char *namespace,
                    const char *name)
{
	AUTO_FREE char *key = name ? key_of(str_of(group), kind, namespace, name) : NULL;

	return json_object_get(beside, key);
}
