#include "model/pod_storage.h"

void pod_storage_parse(struct jv object, struct pod_storage *out)
{
	out->has_volumes = jv_present(jv_path(object, "spec.volumes"));
}

void pod_storage_clear(struct pod_storage *storage)
{
	*storage = (struct pod_storage){ 0 };
}
