#include "model/pod_storage.h"

#include "model/pod.h"

enum {
	MOUNTS_MAX = 64
};

void pod_storage_parse(struct jv object, struct pod_storage *out)
{
	static const char *const lists[] = { "spec.containers", "spec.initContainers" };
	struct jv container, mount;

	if (!jv_present(jv_get(jv_path(object, "metadata.annotations"), pod_wish_keys[WISH_BLKIO_QOS])))
		return;
	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		JV_EACH (container, jv_path(object, lists[i]))
			JV_EACH (mount, jv_get(container, "volumeMounts"))
				if (out->mounts.len < MOUNTS_MAX)
					*VEC_PUSH(&out->mounts) = (struct volume_mount){
						str_dup(jv_str(jv_get(container, "name"))),
						str_dup(jv_str(jv_get(mount, "name"))),
						str_dup(jv_str(jv_get(mount, "mountPath"))),
					};
}

void pod_storage_clear(struct pod_storage *storage)
{
	VEC_EACH (mount, &storage->mounts) {
		free(mount->container);
		free(mount->volume);
		free(mount->path);
	}
	free(storage->mounts.at);
	*storage = (struct pod_storage){ 0 };
}
