#include "cluster/deployments.h"

#include "base/mem.h"
#include "base/timestamp.h"

const struct cluster_kind_info owner_kinds[OWNER_KINDS] = {
	[OWNER_DEPLOYMENT] = { "Deployment", "apps/v1", "deployments", true },
	[OWNER_REPLICA_SET] = { "ReplicaSet", "apps/v1", "replicasets", true },
};

/* UIDs and revisions are only ever compared, so their hashes will do. */
struct owner {
	uint64_t uid, controller_uid;
	/* The Deployment controller gives a Deployment the revision of the ReplicaSet with its template. */
	uint64_t revision;
	unsigned list;
	char key[];
};

static char *key_of(struct jv metadata)
{
	return xasprintf("%s/%s", jv_cstr(jv_get(metadata, "namespace")), jv_cstr(jv_get(metadata, "name")));
}

static const struct owner *find(const struct map *owners, const char *namespace, const char *name)
{
	AUTO_FREE char *key = xasprintf("%s/%s", namespace, name);

	return map_get(owners, str_of(key));
}

void deployments_set(struct deployments *deployments, enum owner_kind kind, struct jv object)
{
	struct jv metadata = jv_get(object, "metadata"), reference;
	AUTO_FREE char *key = key_of(metadata);
	size_t key_size = strlen(key) + 1;
	struct owner *owner = xcalloc(1, sizeof(*owner) + key_size);

	memcpy(owner->key, key, key_size);
	owner->list = deployments->list[kind];
	owner->uid = str_hash(jv_str(jv_get(metadata, "uid")));
	owner->revision = str_hash(
		jv_str(jv_get(jv_get(metadata, "annotations"), "deployment.kubernetes.io/revision")));
	JV_EACH (reference, jv_get(metadata, "ownerReferences"))
		if (jv_true(jv_get(reference, "controller")))
			owner->controller_uid = str_hash(jv_str(jv_get(reference, "uid")));
	free(map_remove(&deployments->owners[kind], str_of(key)));
	map_put(&deployments->owners[kind], str_of(owner->key), owner);
}

void deployments_delete(struct deployments *deployments, enum owner_kind kind, struct jv object)
{
	AUTO_FREE char *key = key_of(jv_get(object, "metadata"));

	free(map_remove(&deployments->owners[kind], str_of(key)));
}

void deployments_list_begin(struct deployments *deployments, enum owner_kind kind)
{
	deployments->list[kind]++;
}

void deployments_list_end(struct deployments *deployments, enum owner_kind kind)
{
	struct map kept = { 0 };
	struct owner *owner;

	MAP_EACH (owner, &deployments->owners[kind]) {
		if (owner->list == deployments->list[kind])
			map_put(&kept, str_of(owner->key), owner);
		else
			free(owner);
	}
	map_free(&deployments->owners[kind]);
	deployments->owners[kind] = kept;
}

void deployments_free(struct deployments *deployments)
{
	for (enum owner_kind kind = 0; kind < OWNER_KINDS; kind++) {
		struct owner *owner;

		MAP_EACH (owner, &deployments->owners[kind])
			free(owner);
		map_free(&deployments->owners[kind]);
	}
}

int64_t deployments_unschedulable(const struct deployments *deployments, const struct cluster *cluster,
                                  const char *namespace, const char *name, int64_t before_ns)
{
	const struct owner *deployment = find(&deployments->owners[OWNER_DEPLOYMENT], namespace, name);
	AUTO_ARENA struct arena arena = { 0 };
	struct unschedulable_pod *pods;
	int64_t count = 0;

	if (!deployment)
		return -ENOENT;
	for (size_t i = cluster_unschedulable(&arena, cluster, namespace, &pods); i-- > 0;) {
		const struct owner *set =
			find(&deployments->owners[OWNER_REPLICA_SET], namespace, pods[i].owner_name);

		count += set && set->uid == str_hash(str_of(pods[i].owner_uid)) &&
		         set->controller_uid == deployment->uid && set->revision == deployment->revision &&
		         mul_saturating(pods[i].since_s, NS_PER_S) < before_ns;
	}
	return count;
}
