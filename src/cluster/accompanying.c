#include "cluster/accompanying.h"

#include <inttypes.h>

#include "base/json_text.h"

/* Nodes and pods are never made by applying a file beside a workload, and what drivers publish is not either.
 */
static enum cluster_kind kind_of(const struct manifest_object *object)
{
	enum cluster_kind kind =
		cluster_kind_of(json_string_value(json_object_get(object->json, "apiVersion")), object->kind);

	return kind == KIND_NODE || kind == KIND_POD || object->name_is_prefix || !*object->name ? KIND_COUNT
	                                                                                         : kind;
}

/* Their status, which a file lacks, says what is bound, allocated or used. */
static bool has_state(enum cluster_kind kind)
{
	return kind == KIND_PERSISTENT_VOLUME || kind == KIND_VOLUME_CLAIM || kind == KIND_RESOURCE_CLAIM ||
	       kind == KIND_DISRUPTION_BUDGET || kind == KIND_CLUSTER_QUEUE || kind == KIND_LOCAL_QUEUE ||
	       kind == KIND_NAMESPACE;
}

bool accompanying_any(const struct manifest *manifest)
{
	for (size_t i = 0; i < manifest->count; i++)
		if (kind_of(&manifest->objects[i]) != KIND_COUNT)
			return true;
	return false;
}

static bool is_about_pods(struct str key)
{
	return str_is(key, "pods") || str_is(key, "count/pods") ||
	       !(str_starts(key, "count/") || str_starts(key, "services") || str_ends(key, "storage") ||
	         str_ends(key, "claims") || str_is(key, "secrets") || str_is(key, "configmaps") ||
	         str_is(key, "replicationcontrollers") || str_is(key, "resourcequotas"));
}

/* What the quota controller will find in use, as far as that is known: what the cluster's copy says, and else
 * nothing, where nothing can be in use. */
static json_t *quota_usage(const struct cluster *cluster, const char *namespace,
                           const struct manifest_object *quota)
{
	bool is_new = !cluster_has(cluster, KIND_NAMESPACE, NULL, namespace);
	bool has_pods = cluster_incomplete(cluster, KIND_POD) ||
	                cluster_count_pods(cluster, namespace, &(struct selector){ 0 });
	json_t *used = json_object(), *limit;
	const char *key;

	json_object_foreach (json_object_get(json_object_get(quota->json, "spec"), "hard"), key, limit) {
		const struct resource *known = cluster_quota_used(cluster, namespace, quota->name, key);

		if (known)
			json_object_set_new(used, key,
			                    json_sprintf("%" PRId64 ".%03d", (int64_t)(known->milli / 1000),
			                                 (int)(known->milli % 1000)));
		else if (!has_pods && (is_new || is_about_pods(str_of(key))))
			json_object_set_new(used, key, json_string("0"));
	}
	return used;
}

static int add_object(struct cluster *cluster, enum cluster_kind kind, const struct manifest_object *object,
                      const char *namespace, struct err *err)
{
	namespace = object->namespace ?: namespace;
	if (has_state(kind) && cluster_has(cluster, kind, namespace, object->name))
		return 0;
	/* Which ones the cluster has is not known, so this one may well be there. */
	if (cluster_forbidden(cluster, kind) && has_state(kind))
		return 0;

	json_auto_t *created = json_deep_copy(object->json);
	json_object_del(created, "status");
	if (kind == KIND_RESOURCE_QUOTA)
		json_object_set_new(created, "status",
		                    json_pack("{so}", "used", quota_usage(cluster, namespace, object)));
	if (cluster_kinds[kind].namespaced)
		json_object_set_new(json_object_get(created, "metadata"), "namespace", json_text(namespace));

	AUTO_FREE char *text = json_dumps(created, JSON_COMPACT | JSON_REAL_PRECISION(15));
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct jv root;
	if (jv_parse(parser, str_of(text), &root, err) < 0 || cluster_add(cluster, kind, root, err) < 0)
		return err_wrap(err, "%s", object->origin);
	return 0;
}

int accompanying_add(struct cluster *cluster, const struct manifest *manifest, const char *namespace,
                     struct err *err)
{
	/* Namespaces go last, so that a quota can tell that its own is new. */
	for (int last = 0; last <= 1; last++) {
		for (size_t i = 0; i < manifest->count; i++) {
			enum cluster_kind kind = kind_of(&manifest->objects[i]);

			if (kind != KIND_COUNT && (kind == KIND_NAMESPACE) == last &&
			    add_object(cluster, kind, &manifest->objects[i], namespace, err) < 0)
				return -err->code;
		}
	}
	return 0;
}
