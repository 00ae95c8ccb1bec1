/* What the API server demands of the claims that are yet to be made. */
#include "capacity/policies.h"
#include "capacity/volumes/plan.h"

static bool is_new(const struct claim_use *claim)
{
	return claim->spec.terms.class && (claim->record ? !claim->record->has_status : !claim->name);
}

static void check_size(struct volume_plan *plan, struct claim_use *claim)
{
	const int64_t bytes = claim->spec.terms.bytes;

	if (!is_new(claim))
		return;
	if (cluster_incomplete(plan->cluster, KIND_LIMIT_RANGE))
		query_lack(plan->query, KIND_LIMIT_RANGE);
	for (const struct policy *range =
	             policy_find(plan->cluster, KIND_LIMIT_RANGE, plan->query->pod.namespace);
	     range; range = range->next) {
		const struct resource *max = resources_find(&range->limit_range.claim_max, "storage");

		if (bytes < resources_amount(&range->limit_range.claim_min, "storage") ||
		    (max && bytes > resource_amount(max))) {
			claim->state = CLAIM_STUCK;
			claim->why = arena_printf(plan->arena, "%s breaks LimitRange %s", claim->title,
			                          range->name);
		}
	}
}

static bool in_scopes(const struct selector *scopes, const struct claim_use *claim)
{
	const char *attributes = claim->spec.terms.attributes_class;

	for (size_t i = 0; i < scopes->count; i++)
		if (strcmp(scopes->items[i].key, "VolumeAttributesClass") != 0 ||
		    !requirement_matches(&scopes->items[i], *attributes ? attributes : NULL))
			return false;
	return true;
}

static int64_t charge_for(const struct policy *quota, const char *key, const struct claim_use *claims,
                          size_t count)
{
	int64_t charge = 0;

	for (size_t i = 0; i < count; i++) {
		const struct storage_terms *terms = &claims[i].spec.terms;
		struct str name = str_of(key), of_class = name;

		if (!is_new(&claims[i]) || !in_scopes(&quota->quota.scopes, &claims[i]))
			continue;
		if (*terms->class && str_skip(&of_class, terms->class) &&
		    str_skip(&of_class, ".storageclass.storage.k8s.io/"))
			name = of_class;
		if (str_is(name, "persistentvolumeclaims") ||
		    strcmp(key, "count/persistentvolumeclaims") == 0)
			charge++;
		else if (str_is(name, "requests.storage"))
			charge = add_saturating(charge, terms->bytes);
	}
	return charge;
}

static void add_line(struct volume_plan *plan, const struct policy *quota, const struct resource *hard)
{
	struct query *query = plan->query;
	const struct resource *used = resources_find(&quota->quota.used, hard->name);
	const struct fit_limit limit = { FIT_QUOTA, hard->name, quota->name };
	struct claim_quota line = {
		.quota = quota->name,
		.key = hard->name,
		.once = charge_for(quota, hard->name, plan->shared, plan->shared_count),
		.each = charge_for(quota, hard->name, plan->own, plan->own_count),
	};

	if (!line.once && !line.each)
		return;
	if (!used)
		query_leave_out(query, UNCOUNTED_QUOTA_USAGE, NULL);
	milli_t free = (hard->milli - (used ? used->milli : 0)) / 1000 - line.once;
	line.free = (int64_t)CLAMP(free, -1, INT64_MAX);
	*ARENA_PUSH(plan->arena, plan->quotas, plan->quota_count) = line;

	const char *name = arena_printf(plan->arena, "%s of quota %s", line.key, line.quota);
	if (line.once && line.free < 0)
		query_need_shared(query, (struct shared_need){ name, 1, 0, limit });
	else if (line.each && !plan->ordinal_count)
		query_need_shared(query, (struct shared_need){ name, line.each, line.free, limit });
}

void admit_claims(struct volume_plan *plan)
{
	for (size_t i = 0; i < plan->shared_count; i++)
		check_size(plan, &plan->shared[i]);
	for (size_t i = 0; i < plan->own_count; i++)
		check_size(plan, &plan->own[i]);
	for (const struct policy *quota =
	             policy_find(plan->cluster, KIND_RESOURCE_QUOTA, plan->query->pod.namespace);
	     quota; quota = quota->next)
		for (size_t i = 0; i < quota->quota.hard.count; i++)
			add_line(plan, quota, &quota->quota.hard.items[i]);
}

void claim_quotas_charge(struct cluster *cluster, const struct volume_plan *plan, int64_t fresh_replicas)
{
	for (size_t i = 0; i < plan->quota_count; i++) {
		const struct claim_quota *line = &plan->quotas[i];
		int64_t charge = add_saturating(line->once, mul_saturating(line->each, fresh_replicas));

		quota_charge(cluster, plan->query->pod.namespace,
		             &(struct quota_line){ .quota = line->quota, .key = line->key, .charge = 1000 },
		             1, charge);
	}
}
