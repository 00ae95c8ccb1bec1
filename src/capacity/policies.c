#include "capacity/policies.h"

#include "model/field.h"

static int parse_namespace(struct jv object, struct policy *policy, struct err *err)
{
	if (labels_parse(&policy->arena, jv_get(object, "metadata"), "labels", &policy->namespace.labels,
	                 err) < 0)
		return field_within(err, "metadata");
	labels_set(&policy->arena, &policy->namespace.labels, NAMESPACE_NAME_LABEL, policy->name);
	policy->namespace.terminating = str_is(jv_str(jv_path(object, "status.phase")), "Terminating");

	struct str key;
	struct jv value;
	JV_EACH_MEMBER (key, value, jv_path(object, "metadata.annotations"))
		if (str_starts(key, "gleaner.dev/"))
			labels_set(&policy->arena, &policy->namespace.annotations,
			           arena_strdup(&policy->arena, key.at),
			           arena_strdup(&policy->arena, jv_cstr(value)));
	return 0;
}

static int parse_scopes(struct arena *arena, struct jv spec, struct selector *scopes, struct err *err)
{
	struct strings names;
	struct jv expressions, item;

	if (strings_parse(arena, spec, "scopes", &names, err) < 0)
		return -EINVAL;
	for (size_t i = 0; i < names.count; i++)
		*ARENA_PUSH(arena, scopes->items, scopes->count) =
			(struct requirement){ names.items[i], SELECTOR_EXISTS };
	if (field_objects(jv_get(spec, "scopeSelector"), "matchExpressions", &expressions, err) < 0)
		return field_within(err, "scopeSelector");
	JV_EACH (item, expressions) {
		struct requirement *scope = ARENA_PUSH(arena, scopes->items, scopes->count);

		scope->op = selector_op_from_name(jv_cstr(jv_get(item, "operator")));
		if (field_text(arena, item, "scopeName", &scope->key, err) < 0 ||
		    strings_parse(arena, item, "values", &scope->values, err) < 0)
			return field_within(err, "scopeSelector.matchExpressions");
	}
	return 0;
}

static int parse_quota(struct jv object, struct policy *policy, struct err *err)
{
	struct jv spec = jv_get(object, "spec"), status = jv_get(object, "status");
	struct arena *arena = &policy->arena;

	if (resources_parse(arena, status, "hard", &policy->quota.hard, err) < 0 ||
	    resources_parse(arena, status, "used", &policy->quota.used, err) < 0)
		return field_within(err, "status");
	/* Admission enforces status.hard, which the quota controller copies from the spec. */
	if ((!policy->quota.hard.count &&
	     resources_parse(arena, spec, "hard", &policy->quota.hard, err) < 0) ||
	    parse_scopes(arena, spec, &policy->quota.scopes, err) < 0)
		return field_within(err, "spec");
	return 0;
}

static int parse_limit_range_item(struct arena *arena, struct jv object, struct limit_range_item *item,
                                  struct err *err)
{
	if (resources_parse(arena, object, "min", &item->min, err) < 0 ||
	    resources_parse(arena, object, "max", &item->max, err) < 0 ||
	    resources_parse(arena, object, "maxLimitRequestRatio", &item->max_ratio, err) < 0)
		return -EINVAL;
	if (item->per_pod)
		return 0;
	if (resources_parse(arena, object, "default", &item->default_limits, err) < 0 ||
	    resources_parse(arena, object, "defaultRequest", &item->default_requests, err) < 0)
		return -EINVAL;
	/* As the API server does when it stores one. */
	resources_fill(arena, &item->default_limits, &item->max);
	resources_fill(arena, &item->default_requests, &item->default_limits);
	resources_fill(arena, &item->default_requests, &item->min);
	return 0;
}

static int parse_limit_range(struct jv object, struct policy *policy, struct err *err)
{
	struct jv limits, entry;

	if (field_objects(jv_get(object, "spec"), "limits", &limits, err) < 0)
		return field_within(err, "spec");
	JV_EACH (entry, limits) {
		struct str type = jv_str(jv_get(entry, "type"));

		if (str_is(type, "PersistentVolumeClaim") &&
		    (resources_parse(&policy->arena, entry, "min", &policy->limit_range.claim_min, err) < 0 ||
		     resources_parse(&policy->arena, entry, "max", &policy->limit_range.claim_max, err) < 0))
			return field_within(err, "spec.limits");
		if (!str_is(type, "Pod") && !str_is(type, "Container"))
			continue;
		struct limit_range_item *item =
			ARENA_PUSH(&policy->arena, policy->limit_range.items, policy->limit_range.count);
		item->per_pod = str_is(type, "Pod");
		if (parse_limit_range_item(&policy->arena, entry, item, err) < 0)
			return field_within(err, "spec.limits");
	}
	return 0;
}

static int parse_runtime_class(struct jv object, struct policy *policy, struct err *err)
{
	struct jv scheduling = jv_get(object, "scheduling");
	struct arena *arena = &policy->arena;

	if (resources_parse(arena, jv_get(object, "overhead"), "podFixed", &policy->runtime_class.overhead,
	                    err) < 0)
		return field_within(err, "overhead");
	if (labels_parse(arena, scheduling, "nodeSelector", &policy->runtime_class.node_selector, err) < 0 ||
	    tolerations_parse(arena, scheduling, &policy->runtime_class.tolerations, err) < 0)
		return field_within(err, "scheduling");
	return 0;
}

static int parse_priority_class(struct jv object, struct policy *policy, struct err *err)
{
	policy->priority_class.never_preempts = str_is(jv_str(jv_get(object, "preemptionPolicy")), "Never");
	if (field_bool(object, "globalDefault", &policy->priority_class.is_default, err) < 0)
		return -EINVAL;
	return field_int(object, "value", INT32_MIN, INT32_MAX, &policy->priority_class.value, err);
}

static int (*const parsers[KIND_COUNT])(struct jv, struct policy *, struct err *) = {
	[KIND_NAMESPACE] = parse_namespace,           [KIND_RESOURCE_QUOTA] = parse_quota,
	[KIND_LIMIT_RANGE] = parse_limit_range,       [KIND_RUNTIME_CLASS] = parse_runtime_class,
	[KIND_PRIORITY_CLASS] = parse_priority_class,
};

static void policy_free(struct policy *policy)
{
	if (!policy || --policy->holders)
		return;
	policy_free(policy->original);
	arena_free(&policy->arena);
	free(policy);
}

static const char *home_of(const struct object_id *id)
{
	return *id->namespace ? id->namespace : id->name;
}

/* Puts `added`, which may be NULL, in place of the object of that name. The map's key lives in the head of
 * the list, so the list leaves the map while it changes. */
static void replace(struct map *policies, const char *home, const char *name, struct policy *added)
{
	struct policy *head = map_remove(policies, str_of(home)), **link = &head;

	while (*link && strcmp((*link)->name, name) < 0)
		link = &(*link)->next;
	if (*link && strcmp((*link)->name, name) == 0) {
		struct policy *old = *link;

		*link = old->next;
		policy_free(old);
	}
	if (added) {
		added->next = *link;
		*link = added;
	}
	if (head)
		map_put(policies, str_of(head->home), head);
}

int policies_set(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id,
                 struct jv object, struct err *err)
{
	struct policy *policy = xcalloc(1, sizeof(*policy));

	policy->holders = 1;
	policy->home = arena_strdup(&policy->arena, home_of(id));
	policy->name = arena_strdup(&policy->arena, id->name);
	policy->epoch = cluster->kinds[kind].epoch;
	if (parsers[kind](object, policy, err) < 0) {
		policy_free(policy);
		return -EINVAL;
	}
	replace(&cluster->kinds[kind].policies, policy->home, policy->name, policy);
	return 0;
}

void policies_delete(struct cluster *cluster, enum cluster_kind kind, const struct object_id *id)
{
	replace(&cluster->kinds[kind].policies, home_of(id), id->name, NULL);
}

void policies_sweep(struct cluster *cluster, enum cluster_kind kind)
{
	struct kind_state *state = &cluster->kinds[kind];
	VEC(struct policy *) stale = { 0 };
	struct policy *head;

	MAP_EACH (head, &state->policies)
		for (struct policy *policy = head; policy; policy = policy->next)
			if (policy->epoch != state->epoch)
				*VEC_PUSH(&stale) = policy;
	VEC_EACH (policy, &stale)
		replace(&state->policies, (*policy)->home, (*policy)->name, NULL);
	free(stale.at);
}

/* It shares everything with the original but a quota's limits, which reservations lower. */
static struct policy *policy_copy(struct policy *original, enum cluster_kind kind)
{
	struct policy *copy = xcalloc(1, sizeof(*copy));

	memcpy(&copy->home, &original->home, sizeof(*copy) - offsetof(struct policy, home));
	copy->holders = 1;
	copy->original = original;
	original->holders++;
	if (kind == KIND_RESOURCE_QUOTA) {
		copy->quota.hard = (struct resources){ 0 };
		for (size_t i = 0; i < original->quota.hard.count; i++)
			*ARENA_PUSH(&copy->arena, copy->quota.hard.items, copy->quota.hard.count) =
				original->quota.hard.items[i];
	}
	return copy;
}

void policies_unshare(struct cluster *cluster, enum cluster_kind kind)
{
	struct map own = { 0 };
	struct policy *head;

	MAP_EACH (head, &cluster->kinds[kind].policies) {
		struct policy *first = policy_copy(head, kind), *last = first;

		for (struct policy *policy = head->next; policy; policy = policy->next)
			last = last->next = policy_copy(policy, kind);
		map_put(&own, str_of(first->home), first);
	}
	cluster->kinds[kind].policies = own;
}

struct policy *policy_find(const struct cluster *cluster, enum cluster_kind kind, const char *home)
{
	return map_get(&cluster->kinds[kind].policies, str_of(home));
}

bool policies_listed(const struct cluster *cluster, enum cluster_kind kind)
{
	return !cluster_incomplete(cluster, kind) && cluster_has_seen(cluster, kind);
}

const char *cluster_namespace_setting(const struct cluster *cluster, const char *name, const char *key)
{
	const struct policy *policy = policy_find(cluster, KIND_NAMESPACE, name);

	if (!policy)
		return NULL;
	return labels_get(&policy->namespace.annotations, key) ?: labels_get(&policy->namespace.labels, key);
}
