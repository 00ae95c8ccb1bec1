#include "capacity/store.h"

#include "capacity/devices/devices.h"
#include "capacity/queues/queues.h"
#include "capacity/standing.h"
#include "capacity/volumes/volumes.h"

/* The record is the whole object as JSON text, without what the server adds. */
static int keep_text(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err)
{
	json_auto_t *json = jv_to_json(object);

	(void)kind, (void)err;
	json_object_del(json_object_get(json, "metadata"), "managedFields");
	AUTO_FREE char *text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15));
	into->record = arena_strdup(&into->arena, text);
	return 0;
}

static store_parser *const parsers[KIND_COUNT] = {
	[KIND_PERSISTENT_VOLUME... KIND_VOLUME_ATTACHMENT] = volumes_parse_object,
	[KIND_RESOURCE_CLAIM... KIND_DEVICE_TAINT_RULE] = devices_parse_object,
	[KIND_DISRUPTION_BUDGET] = standing_parse_budget,
	[KIND_CLUSTER_QUEUE... KIND_TOPOLOGY] = queues_parse_object,
	[KIND_TRAINING_RUNTIME... KIND_CLUSTER_SERVING_RUNTIME] = keep_text,
};

static struct stored_row *row_of(const struct cluster *cluster, enum cluster_kind kind, uint32_t id)
{
	return intern_row(&cluster->kinds[kind].stored, id);
}

static char *key_of(enum cluster_kind kind, const char *namespace, const char *name)
{
	return cluster_kinds[kind].namespaced ? xasprintf("%s/%s", namespace, name) : xstrdup(name);
}

static void remove_row(struct cluster *cluster, enum cluster_kind kind, uint32_t id)
{
	struct stored *object = row_of(cluster, kind, id)->object;

	if (!--object->holders) {
		arena_free(&object->arena);
		free(object);
	}
	intern_release(&cluster->kinds[kind].stored, id);
}

const struct stored *store_find(const struct cluster *cluster, enum cluster_kind kind, const char *namespace,
                                const char *name)
{
	AUTO_FREE char *key = key_of(kind, namespace, name);
	uint32_t id = intern_find(&cluster->kinds[kind].stored, str_of(key));

	return id ? row_of(cluster, kind, id)->object : NULL;
}

const struct stored *store_next(const struct cluster *cluster, enum cluster_kind kind, uint32_t *id)
{
	const struct intern *stored = &cluster->kinds[kind].stored;

	while (++*id <= stored->highest)
		if (stored->texts[*id])
			return row_of(cluster, kind, *id)->object;
	return NULL;
}

struct stored *store_put(struct cluster *cluster, enum cluster_kind kind, const char *namespace,
                         const char *name)
{
	struct kind_state *state = &cluster->kinds[kind];
	AUTO_FREE char *key = key_of(kind, namespace, name);
	struct stored *object = xcalloc(1, sizeof(*object));

	/* Copied first, as they may belong to the object that this one replaces. */
	object->namespace = cluster_kinds[kind].namespaced ? arena_strdup(&object->arena, namespace) : "";
	object->name = arena_strdup(&object->arena, name);
	object->holders = 1;

	uint32_t id = intern_hold(&state->stored, str_of(key));
	if (intern_holders(&state->stored, id) > 1)
		remove_row(cluster, kind, id);
	*row_of(cluster, kind, id) = (struct stored_row){ object, state->epoch };
	return object;
}

int store_set(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id, struct jv object,
              struct err *err)
{
	return parsers[kind](kind, object, store_put(cluster, kind, id->namespace, id->name), err);
}

void store_delete(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id)
{
	uint32_t found = intern_find(&cluster->kinds[kind].stored, id->key);

	if (found)
		remove_row(cluster, kind, found);
}

void store_sweep(struct cluster *cluster, enum cluster_kind kind)
{
	INTERN_EACH (id, &cluster->kinds[kind].stored)
		if (row_of(cluster, kind, id)->epoch != cluster->kinds[kind].epoch)
			remove_row(cluster, kind, id);
}

void store_unshare(struct cluster *cluster, enum cluster_kind kind)
{
	intern_unshare(&cluster->kinds[kind].stored);
	INTERN_EACH (id, &cluster->kinds[kind].stored)
		row_of(cluster, kind, id)->object->holders++;
}
