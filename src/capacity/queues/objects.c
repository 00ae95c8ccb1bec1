#include "capacity/queues/objects.h"

#include "capacity/queues/queues.h"
#include "model/field.h"
#include "model/quantity.h"

/* Kueue's own limits, or above. */
enum {
	GROUPS_MAX = 16,
	GROUP_MEMBERS_MAX = 256, /* flavors, and resources */
};

static int by_flavor_and_resource(const void *left, const void *right)
{
	const struct flavor_quota *a = left, *b = right;

	return strcmp(a->flavor, b->flavor) ?: strcmp(a->resource, b->resource);
}

void holder_sort_quotas(struct quota_holder *holder)
{
	sort_array(holder->quotas, holder->quota_count, sizeof(*holder->quotas), by_flavor_and_resource);
}

static struct flavor_quota *find_quota(const struct quota_holder *holder, const char *flavor,
                                       const char *resource)
{
	return holder->quota_count
	               ? bsearch(&(struct flavor_quota){ flavor, resource }, holder->quotas,
	                         holder->quota_count, sizeof(*holder->quotas), by_flavor_and_resource)
	               : NULL;
}

const struct flavor_quota *holder_quota(const struct quota_holder *holder, const char *flavor,
                                        const char *resource)
{
	return find_quota(holder, flavor, resource);
}

/* Leaves *ret alone if the field is absent. */
static int parse_amount(struct jv object, const char *key, const char *resource, int64_t *ret,
                        struct err *err)
{
	struct jv value = jv_get(object, key);
	struct quantity quantity;

	if (!jv_present(value))
		return 0;
	if (quantity_from_jv(value, &quantity, err) < 0)
		return err_wrap(err, "%s", key);
	if (quantity.nano < 0)
		return err_set(err, EINVAL, "%s: must not be negative", key);
	*ret = strcmp(resource, "cpu") == 0 ? quantity_milli_ceil(quantity) : quantity_ceil(quantity);
	return 0;
}

static int parse_flavor_quotas(struct arena *arena, struct jv object, struct resource_group *group,
                               struct quota_holder *holder, struct err *err)
{
	const char **flavor = ARENA_PUSH(arena, group->flavors.items, group->flavors.count);
	struct jv resources, item;
	size_t index = 0;

	if (field_text(arena, object, "name", flavor, err) < 0 ||
	    field_objects(object, "resources", &resources, err) < 0)
		return -EINVAL;
	JV_EACH (item, resources) {
		struct flavor_quota *quota = ARENA_PUSH(arena, holder->quotas, holder->quota_count);

		*quota = (struct flavor_quota){ *flavor, .borrowing_limit = NO_LIMIT,
			                        .lending_limit = NO_LIMIT };
		if (field_text(arena, item, "name", &quota->resource, err) < 0 ||
		    parse_amount(item, "nominalQuota", quota->resource, &quota->nominal, err) < 0 ||
		    parse_amount(item, "borrowingLimit", quota->resource, &quota->borrowing_limit, err) < 0 ||
		    parse_amount(item, "lendingLimit", quota->resource, &quota->lending_limit, err) < 0)
			return field_within(err, "resources[%zu]", index);
		index++;
	}
	return 0;
}

static int parse_group(struct arena *arena, struct jv object, struct quota_holder *holder, struct err *err)
{
	struct resource_group *group = ARENA_PUSH(arena, holder->groups, holder->group_count);
	struct jv flavors, item;

	if (strings_parse(arena, object, "coveredResources", &group->resources, err) < 0 ||
	    field_objects(object, "flavors", &flavors, err) < 0)
		return -EINVAL;
	if (MAX(group->resources.count, jv_len(flavors)) > GROUP_MEMBERS_MAX)
		return err_set(err, EINVAL, ": more than %d resources or flavors", GROUP_MEMBERS_MAX);
	JV_EACH (item, flavors)
		if (parse_flavor_quotas(arena, item, group, holder, err) < 0)
			return field_within(err, "flavors[%zu]", group->flavors.count - 1);
	return 0;
}

/* Each version has its own name for the cohort above. */
static int parse_quotas(struct arena *arena, struct jv spec, struct quota_holder *holder, struct err *err)
{
	static const char *const parents[] = { "cohortName", "cohort", "parentName", "parent" };
	struct jv groups, item;

	holder->parent = "";
	for (size_t i = 0; i < ARRAY_LEN(parents) && !*holder->parent; i++)
		if (field_text(arena, spec, parents[i], &holder->parent, err) < 0)
			return -EINVAL;
	if (field_objects(spec, "resourceGroups", &groups, err) < 0)
		return -EINVAL;
	if (jv_len(groups) > GROUPS_MAX)
		return err_set(err, EINVAL, "resourceGroups: more than %d", GROUPS_MAX);
	JV_EACH (item, groups)
		if (parse_group(arena, item, holder, err) < 0)
			return field_within(err, "resourceGroups[%zu]", holder->group_count - 1);
	holder_sort_quotas(holder);
	return 0;
}

static bool is_set(struct jv object, const char *path, const char *value)
{
	return str_is(jv_str(jv_path(object, path)), value);
}

/* Neither absent nor its default. */
static bool differs(struct jv object, const char *path, const char *usual)
{
	return jv_str(jv_path(object, path)).len && !is_set(object, path, usual);
}

static int parse_checks(struct arena *arena, struct jv spec, struct quota_holder *queue, struct err *err)
{
	struct jv item;

	JV_EACH (item, jv_get(spec, "admissionChecks"))
		ARENA_PUSH(arena, queue->checks, queue->check_count)->name =
			arena_strdup(arena, jv_cstr(item));
	JV_EACH (item, jv_path(spec, "admissionChecksStrategy.admissionChecks")) {
		struct admission_check *check = ARENA_PUSH(arena, queue->checks, queue->check_count);

		if (field_text(arena, item, "name", &check->name, err) < 0 ||
		    strings_parse(arena, item, "onFlavors", &check->flavors, err) < 0)
			return field_within(err, "admissionChecksStrategy.admissionChecks");
	}
	return 0;
}

static int parse_policies(struct arena *arena, struct jv spec, struct quota_holder *queue, struct err *err)
{
	queue->strict_fifo = is_set(spec, "queueingStrategy", "StrictFIFO");
	queue->orders_by_usage =
		is_set(spec, "admissionScope.admissionMode", "UsageBasedAdmissionFairSharing");
	queue->seeks_own_quota = is_set(spec, "flavorFungibility.whenCanBorrow", "TryNextFlavor");
	queue->stops_at_preemption = differs(spec, "flavorFungibility.whenCanPreempt", "TryNextFlavor");
	queue->shuns_borrowing = is_set(spec, "flavorFungibility.preference", "PreemptionOverBorrowing");
	queue->preempts_within = differs(spec, "preemption.withinClusterQueue", "Never");
	queue->reclaims = differs(spec, "preemption.reclaimWithinCohort", "Never");
	queue->preempts_to_borrow = differs(spec, "preemption.borrowWithinCohort.policy", "Never");
	if (differs(spec, "stopPolicy", "None"))
		queue->inactive = "it is stopped";
	if (selector_parse(arena, spec, "namespaceSelector", &queue->namespaces, err) < 0)
		return -EINVAL;
	return parse_checks(arena, spec, queue, err);
}

static int parse_status(struct arena *arena, struct jv status, struct quota_holder *queue, struct err *err)
{
	/* Quota is taken from when it is reserved, which may be before the workload is admitted. */
	const char *key =
		jv_present(jv_get(status, "flavorsReservation")) ? "flavorsReservation" : "flavorsUsage";
	struct jv flavor, resource, condition;

	JV_EACH (flavor, jv_get(status, key)) {
		JV_EACH (resource, jv_get(flavor, "resources")) {
			struct flavor_quota *quota = find_quota(queue, jv_cstr(jv_get(flavor, "name")),
			                                        jv_cstr(jv_get(resource, "name")));

			if (quota && parse_amount(resource, "total", quota->resource, &quota->used, err) < 0)
				return field_within(err, "%s", key);
		}
	}
	JV_EACH (condition, jv_get(status, "conditions"))
		if (!queue->inactive && is_set(condition, "type", "Active") &&
		    is_set(condition, "status", "False"))
			queue->inactive = arena_printf(arena, "its status says %.100s",
			                               jv_cstr(jv_get(condition, "reason")));
	queue->shares_fairly = jv_present(jv_get(status, "fairSharing"));
	return field_int(status, "pendingWorkloads", 0, INT32_MAX, &queue->pending, err);
}

static int parse_holder(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err)
{
	struct quota_holder *holder = ARENA_NEW(&into->arena, struct quota_holder, 1);
	struct jv spec = jv_get(object, "spec");

	into->record = holder;
	holder->name = into->name;
	if (parse_quotas(&into->arena, spec, holder, err) < 0)
		return field_within(err, "spec");
	if (kind == KIND_COHORT)
		return 0;
	if (parse_policies(&into->arena, spec, holder, err) < 0)
		return field_within(err, "spec");
	if (jv_present(jv_path(object, "metadata.deletionTimestamp")))
		holder->inactive = "it is being deleted";
	if (parse_status(&into->arena, jv_get(object, "status"), holder, err) < 0)
		return field_within(err, "status");
	return 0;
}

static int parse_local_queue(struct jv spec, struct stored *into, struct err *err)
{
	struct local_queue *queue = ARENA_NEW(&into->arena, struct local_queue, 1);

	into->record = queue;
	queue->stopped = differs(spec, "stopPolicy", "None");
	return field_text(&into->arena, spec, "clusterQueue", &queue->cluster_queue, err);
}

static int parse_flavor(struct jv spec, struct stored *into, struct err *err)
{
	struct resource_flavor *flavor = ARENA_NEW(&into->arena, struct resource_flavor, 1);
	struct jv taints, item;

	into->record = flavor;
	if (labels_parse(&into->arena, spec, "nodeLabels", &flavor->node_labels, err) < 0 ||
	    tolerations_parse(&into->arena, spec, &flavor->tolerations, err) < 0 ||
	    field_text(&into->arena, spec, "topologyName", &flavor->topology, err) < 0 ||
	    field_objects(spec, "nodeTaints", &taints, err) < 0)
		return -EINVAL;
	JV_EACH (item, taints)
		if (taint_parse(&into->arena, item,
		                ARENA_PUSH(&into->arena, flavor->taints, flavor->taint_count), err) < 0)
			return field_within(err, "nodeTaints[%zu]", flavor->taint_count - 1);
	return 0;
}

static int parse_topology(struct jv spec, struct stored *into, struct err *err)
{
	struct strings *levels = ARENA_NEW(&into->arena, struct strings, 1);
	struct jv list, item;

	into->record = levels;
	if (field_objects(spec, "levels", &list, err) < 0)
		return -EINVAL;
	JV_EACH (item, list)
		if (field_text(&into->arena, item, "nodeLabel",
		               ARENA_PUSH(&into->arena, levels->items, levels->count), err) < 0)
			return field_within(err, "levels[%zu]", levels->count - 1);
	return 0;
}

int queues_parse_object(enum cluster_kind kind, struct jv object, struct stored *into, struct err *err)
{
	static int (*const spec_parsers[KIND_COUNT])(struct jv, struct stored *, struct err *) = {
		[KIND_LOCAL_QUEUE] = parse_local_queue,
		[KIND_RESOURCE_FLAVOR] = parse_flavor,
		[KIND_TOPOLOGY] = parse_topology,
	};

	if (!spec_parsers[kind])
		return parse_holder(kind, object, into, err);
	return spec_parsers[kind](jv_get(object, "spec"), into, err) < 0 ? field_within(err, "spec") : 0;
}
