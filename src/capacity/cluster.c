#include "capacity/cluster.h"

#include <stdio.h>

#include "capacity/pod_reading.h"
#include "capacity/policies.h"
#include "capacity/store.h"
#include "model/field.h"

/* The rows of kind_state.unreadable. */
struct unreadable {
	uint32_t epoch;
	bool blinding; /* nothing can be counted without the object */
	char why[300];
};

struct cluster *cluster_new(void)
{
	struct cluster *cluster = xcalloc(1, sizeof(*cluster));

	for (int kind = 0; kind < KIND_COUNT; kind++) {
		cluster->kinds[kind].unreadable.row_bytes = sizeof(struct unreadable);
		cluster->kinds[kind].stored.row_bytes = sizeof(struct stored_row);
	}
	cluster->nodes.row_bytes = sizeof(struct node_row);
	cluster->amounts.row_bytes = sizeof(struct amounts_row);
	cluster->pods.row_bytes = sizeof(struct pod_row);
	cluster->groups.row_bytes = sizeof(struct group_row);
	label_index_init(&cluster->node_labels);
	label_index_init(&cluster->group_labels);
	columns_grow(cluster);
	return cluster;
}

void cluster_free(struct cluster *cluster)
{
	if (!cluster)
		return;
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		cluster_list_begin(cluster, kind);
		policies_sweep(cluster, kind);
		store_sweep(cluster, kind);
		map_free(&cluster->kinds[kind].policies);
		intern_free(&cluster->kinds[kind].stored);
		intern_free(&cluster->kinds[kind].unreadable);
	}
	columns_free(cluster);
	label_index_free(&cluster->node_labels);
	label_index_free(&cluster->group_labels);
	intern_free(&cluster->nodes);
	intern_free(&cluster->taint_sets);
	intern_free(&cluster->amounts);
	intern_free(&cluster->pods);
	intern_free(&cluster->groups);
	intern_free(&cluster->facets);
	intern_free(&cluster->owners);
	free(cluster->pending.at);
	arena_free(&cluster->scratch);
	free(cluster);
}

struct cluster *cluster_copy(const struct cluster *cluster)
{
	struct cluster *copy = xmemdup(cluster, 1, sizeof(*cluster));

	for (int kind = 0; kind < KIND_COUNT; kind++) {
		intern_unshare(&copy->kinds[kind].unreadable);
		policies_unshare(copy, kind);
		store_unshare(copy, kind);
	}
	columns_unshare(copy);
	label_index_unshare(&copy->node_labels);
	label_index_unshare(&copy->group_labels);
	intern_unshare(&copy->nodes);
	intern_unshare(&copy->taint_sets);
	intern_unshare(&copy->amounts);
	intern_unshare(&copy->pods);
	intern_unshare(&copy->groups);
	intern_unshare(&copy->facets);
	intern_unshare(&copy->owners);
	VEC_UNSHARE(&copy->pending);
	copy->scratch = (struct arena){ 0 };
	return copy;
}

/* Begins a change. */
static int identify(struct cluster *cluster, enum cluster_kind kind, struct jv object, struct object_id *ret,
                    struct err *err)
{
	struct jv metadata = jv_get(object, "metadata");
	struct arena *arena = &cluster->scratch;

	arena_reset(arena);
	*ret = (struct object_id){ .namespace = "" };
	if (field_text(arena, metadata, "name", &ret->name, err) < 0)
		return field_within(err, "metadata");
	if (!*ret->name)
		return err_set(err, EINVAL, "metadata.name: missing");
	ret->key = str_of(ret->name);
	if (!cluster_kinds[kind].namespaced)
		return 0;

	if (field_text(arena, metadata, "namespace", &ret->namespace, err) < 0)
		return field_within(err, "metadata");
	if (!*ret->namespace)
		ret->namespace = "default";
	size_t prefix = strlen(ret->namespace);
	char *key = ARENA_NEW(arena, char, prefix + 1 + ret->key.len + 1);
	memcpy(key, ret->namespace, prefix);
	key[prefix] = '/';
	memcpy(key + prefix + 1, ret->name, ret->key.len);
	ret->key = (struct str){ key, prefix + 1 + ret->key.len };
	return 0;
}

static void forget_unreadable(struct kind_state *state, const struct object_id *id)
{
	uint32_t entry = intern_find(&state->unreadable, id->key);

	if (entry)
		intern_release(&state->unreadable, entry);
}

static void delete_object(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id)
{
	if (kind == KIND_NODE)
		nodes_delete(cluster, id);
	else if (kind == KIND_POD)
		pods_delete(cluster, id);
	else if (kind >= KIND_FIRST_STORED)
		store_delete(cluster, kind, id);
	else
		policies_delete(cluster, kind, id);
}

static int set_object(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id,
                      struct jv object, struct err *err)
{
	if (kind == KIND_NODE)
		return nodes_set(cluster, id, object, err);
	if (kind == KIND_POD)
		return pods_set(cluster, id, object, err);
	if (kind >= KIND_FIRST_STORED)
		return store_set(cluster, kind, id, object, err);
	return policies_set(cluster, kind, id, object, err);
}

int cluster_add(struct cluster *cluster, enum cluster_kind kind, struct jv object, struct err *err)
{
	struct kind_state *state = &cluster->kinds[kind];
	struct object_id id;

	if (identify(cluster, kind, object, &id, err) < 0)
		return err_wrap(err, "%s", cluster_kinds[kind].kind);
	forget_unreadable(state, &id);
	if (set_object(cluster, kind, &id, object, err) == 0)
		return 0;

	delete_object(cluster, kind, &id);
	uint32_t entry = intern_hold(&state->unreadable, id.key);
	struct unreadable *unreadable = intern_row(&state->unreadable, entry);
	unreadable->epoch = state->epoch;
	err_wrap(err, "%s %.200s", cluster_kinds[kind].kind, id.key.at);
	if (kind == KIND_NODE || (kind == KIND_POD && err->code == E2BIG)) {
		unreadable->blinding = true;
		snprintf(unreadable->why, sizeof(unreadable->why), "cannot read %s", err->text);
		str_defuse(unreadable->why);
	}
	return -err->code;
}

int cluster_set(struct cluster *cluster, enum cluster_kind kind, struct jv object, struct err *err)
{
	cluster->kinds[kind].seen = true;
	return cluster_add(cluster, kind, object, err);
}

int cluster_set_read(struct cluster *cluster, struct jv pod, struct pod_reading *reading, struct err *err)
{
	struct object_id id;

	cluster->kinds[KIND_POD].seen = true;
	if (identify(cluster, KIND_POD, pod, &id, err) < 0)
		return err_wrap(err, "%s", cluster_kinds[KIND_POD].kind);
	forget_unreadable(&cluster->kinds[KIND_POD], &id);
	pods_put(cluster, &id, pod, reading);
	return 0;
}

void cluster_delete(struct cluster *cluster, enum cluster_kind kind, struct jv object)
{
	struct object_id id;
	struct err nameless;

	if (identify(cluster, kind, object, &id, &nameless) < 0)
		return;
	forget_unreadable(&cluster->kinds[kind], &id);
	delete_object(cluster, kind, &id);
}

void cluster_list_begin(struct cluster *cluster, enum cluster_kind kind)
{
	cluster->kinds[kind].epoch++;
	cluster->kinds[kind].seen = true;
}

void cluster_list_end(struct cluster *cluster, enum cluster_kind kind)
{
	struct kind_state *state = &cluster->kinds[kind];

	if (kind == KIND_NODE)
		nodes_sweep(cluster);
	else if (kind == KIND_POD)
		pods_sweep(cluster);
	else if (kind >= KIND_FIRST_STORED)
		store_sweep(cluster, kind);
	else
		policies_sweep(cluster, kind);
	INTERN_EACH (entry, &state->unreadable) {
		const struct unreadable *unreadable = intern_row(&state->unreadable, entry);

		if (unreadable->epoch != state->epoch)
			intern_release(&state->unreadable, entry);
	}
	state->forbidden = false;
}

void cluster_forbid(struct cluster *cluster, enum cluster_kind kind)
{
	cluster_list_begin(cluster, kind);
	cluster_list_end(cluster, kind);
	cluster->kinds[kind].forbidden = true;
}

bool cluster_forbidden(const struct cluster *cluster, enum cluster_kind kind)
{
	return cluster->kinds[kind].forbidden;
}

bool cluster_incomplete(const struct cluster *cluster, enum cluster_kind kind)
{
	return cluster->kinds[kind].forbidden || cluster->kinds[kind].unreadable.count;
}

bool cluster_has_seen(const struct cluster *cluster, enum cluster_kind kind)
{
	return cluster->kinds[kind].seen;
}

static const struct policy *policy_named(const struct cluster *cluster, enum cluster_kind kind,
                                         const char *namespace, const char *name)
{
	const struct policy *policy =
		policy_find(cluster, kind, cluster_kinds[kind].namespaced ? namespace : name);

	while (policy && strcmp(policy->name, name) != 0)
		policy = policy->next;
	return policy;
}

bool cluster_has(const struct cluster *cluster, enum cluster_kind kind, const char *namespace,
                 const char *name)
{
	if (kind >= KIND_FIRST_STORED)
		return store_find(cluster, kind, namespace, name);
	return policy_named(cluster, kind, namespace, name);
}

const struct resource *cluster_quota_used(const struct cluster *cluster, const char *namespace,
                                          const char *quota, const char *key)
{
	const struct policy *policy = policy_named(cluster, KIND_RESOURCE_QUOTA, namespace, quota);

	return policy ? resources_find(&policy->quota.used, key) : NULL;
}

const char *cluster_why_unknown(const struct cluster *cluster)
{
	if (cluster_forbidden(cluster, KIND_NODE))
		return "may not list nodes";
	for (enum cluster_kind kind = KIND_NODE; kind <= KIND_POD; kind++) {
		INTERN_EACH (entry, &cluster->kinds[kind].unreadable) {
			const struct unreadable *unreadable =
				intern_row(&cluster->kinds[kind].unreadable, entry);

			if (unreadable->blinding)
				return unreadable->why;
		}
	}
	return NULL;
}

void cluster_doubt(struct cluster *cluster, const char *why)
{
	str_copy(cluster->doubt, sizeof(cluster->doubt), str_of(why));
}
