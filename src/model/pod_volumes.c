#include "model/pod_volumes.h"

#include "base/mem.h"
#include "model/field.h"

/* Volumes that tie a pod to some nodes, count against a node's limit, or exclude other pods. */
static const char *const limiting_volumes[] = {
	"persistentVolumeClaim",
	"ephemeral",
	"awsElasticBlockStore",
	"gcePersistentDisk",
	"azureDisk",
	"azureFile",
	"cinder",
	"vsphereVolume",
	"portworxVolume",
	"iscsi",
	"rbd",
};

static bool has_limiting_volume(struct jv volumes)
{
	struct jv volume;

	JV_EACH (volume, volumes)
		for (size_t i = 0; i < ARRAY_LEN(limiting_volumes); i++)
			if (jv_present(jv_get(volume, limiting_volumes[i])))
				return true;
	return false;
}

int pod_volumes_parse(struct arena *arena, struct jv spec, struct pod_volumes *volumes, struct err *err)
{
	struct jv list;

	(void)arena;
	if (field_objects(spec, "volumes", &list, err) < 0)
		return -EINVAL;
	volumes->any |= has_limiting_volume(list);
	return 0;
}

int pod_volumes_parse_templates(struct arena *arena, struct jv spec, struct pod_volumes *volumes,
                                struct err *err)
{
	(void)arena, (void)err;
	volumes->any |= jv_len(jv_get(spec, "volumeClaimTemplates")) > 0;
	return 0;
}
