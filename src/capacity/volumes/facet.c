/* What is kept of a bound pod's volumes. Each is a letter for its kind and a terminated name. A disk's name
 * starts with its kind and whether it is read-only, and its monitors follow, up to an empty one. */
#include "capacity/volumes/plan.h"

void held_pack(struct buf *facet, const struct held *held)
{
	const struct disk *disk = &held->disk;

	if (held->kind != HELD_DISK) {
		buf_printf(facet, "%c%s%c", held->kind, held->name, 0);
		return;
	}
	buf_printf(facet, "%c%c%c%s%c", HELD_DISK, '0' + disk->kind, disk->read_only ? 'r' : 'w', disk->id,
	           0);
	for (size_t i = 0; i < disk->monitors.count; i++)
		if (*disk->monitors.items[i])
			buf_printf(facet, "%s%c", disk->monitors.items[i], 0);
	buf_putc(facet, 0);
}

bool held_next(struct arena *arena, struct str *facet, struct held *ret)
{
	const char *at = facet->at;

	if (!facet->len)
		return false;
	const char *entry = next_packed(&at);
	*ret = (struct held){ (enum held_kind)entry[0], entry + 1 };
	if (ret->kind == HELD_DISK) {
		ret->disk = (struct disk){ (enum disk_kind)(entry[1] - '0'), entry + 3,
			                   .read_only = entry[2] == 'r' };
		for (const char *monitor; *(monitor = next_packed(&at));)
			*ARENA_PUSH(arena, ret->disk.monitors.items, ret->disk.monitors.count) = monitor;
	}
	*facet = (struct str){ at, facet->len - (size_t)(at - facet->at) };
	return true;
}

static void pack_disk(struct buf *facet, enum disk_kind kind, struct jv source)
{
	AUTO_ARENA struct arena arena = { 0 };

	held_pack(facet, &(struct held){ HELD_DISK, .disk = disk_parse(&arena, kind, source) });
}

void volumes_pack_pod(struct buf *facet, const char *namespace, struct jv pod)
{
	struct jv volume, source;
	struct str field;

	JV_EACH (volume, jv_get(jv_get(pod, "spec"), "volumes")) {
		JV_EACH_MEMBER (field, source, volume) {
			if (jv_type(source) != JV_OBJECT)
				continue;
			if (str_equal(field, STR("persistentVolumeClaim")))
				buf_printf(facet, "%c%s/%s%c", HELD_CLAIM, namespace,
				           jv_cstr(jv_get(source, "claimName")), 0);
			else if (str_equal(field, STR("ephemeral")))
				buf_printf(facet, "%c%s/%s-%s%c", HELD_EPHEMERAL, namespace,
				           jv_cstr(jv_path(pod, "metadata.name")),
				           jv_cstr(jv_get(volume, "name")), 0);
			else if (disk_kind_of(field))
				pack_disk(facet, disk_kind_of(field), source);
		}
	}
}

struct pod_volumes volumes_of_bound(struct arena *arena, const struct cluster *cluster,
                                    const struct pod_row *row)
{
	struct str facet = pod_facet(cluster, row, FACET_VOLUMES);
	struct pod_volumes volumes = { .any = facet.len };
	struct held held;

	/* A copy, as the caller may remove the pod. */
	facet.at = memcpy(ARENA_NEW(arena, char, facet.len), facet.at, facet.len);
	while (held_next(arena, &facet, &held)) {
		if (held.kind == HELD_DISK)
			*ARENA_PUSH(arena, volumes.disks, volumes.disk_count) = held.disk;
		else if (held.kind != HELD_ATTACHMENT &&
		         !strings_contain(&volumes.claims, strchr(held.name, '/') + 1))
			*ARENA_PUSH(arena, volumes.claims.items, volumes.claims.count) =
				strchr(held.name, '/') + 1;
	}
	return volumes;
}
