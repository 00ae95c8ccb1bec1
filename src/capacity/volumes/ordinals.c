/* Finds the ordinals of a StatefulSet that have claims already, as after it was scaled down or deleted. */
#include "base/cancel.h"
#include "capacity/policies.h"
#include "capacity/volumes/plan.h"

struct numbers {
	int64_t *items;
	size_t count;
};

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* Adds the ordinal if a template of the StatefulSet makes a claim of that name. */
static void note_claim(struct volume_plan *plan, const char *claim, struct numbers *found)
{
	const struct workload *pod = &plan->query->pod;

	for (size_t i = 0; i < pod->volumes.template_count; i++) {
		const struct claim_template *template = &pod->volumes.templates[i];
		struct str rest = str_of(claim);
		int64_t ordinal;

		if (!template->ephemeral && str_skip(&rest, template->name) && str_skip(&rest, "-") &&
		    str_skip(&rest, pod->name ?: "") && str_skip(&rest, "-") && str_to_int(rest, &ordinal) &&
		    ordinal >= pod->volumes.first_ordinal && ordinal <= INT32_MAX &&
		    strcmp(claim, claim_name_of(plan, template->name, ordinal)) == 0)
			*ARENA_PUSH(plan->arena, found->items, found->count) = ordinal;
	}
}

static struct numbers find_numbers(struct volume_plan *plan)
{
	const struct persistent_volume *volume;
	const struct stored *object;
	struct numbers found = { 0 };

	STORE_EACH (object, plan->cluster, KIND_VOLUME_CLAIM)
		if (strcmp(object->namespace, plan->query->pod.namespace) == 0)
			note_claim(plan, object->name, &found);
	claims_survey(plan);
	MAP_EACH (volume, &plan->promised)
		if (!*volume->claim_ref.uid)
			note_claim(plan, volume->claim_ref.name, &found);
	sort_array(found.items, found.count, sizeof(*found.items), ascending);
	return found;
}

static bool is_running(struct volume_plan *plan, int64_t ordinal)
{
	const struct workload *pod = &plan->query->pod;
	AUTO_FREE char *key = xasprintf("%s/%s-%d", pod->namespace, pod->name ?: "", (int)ordinal);
	uint32_t id = intern_find(&plan->cluster->pods, str_of(key));
	const struct stored *claim = store_find(plan->cluster, KIND_VOLUME_CLAIM, pod->namespace,
	                                        claim_name_of(plan, pod->volumes.templates[0].name, ordinal));

	return (id && pod_row(plan->cluster, id)->node) ||
	       (claim && ((const struct volume_claim *)claim->record)->has_pod);
}

static void note_odd_driver(struct volume_plan *plan, const char *driver)
{
	if (*driver && !strings_contain(&plan->odd_drivers, driver))
		*ARENA_PUSH(plan->arena, plan->odd_drivers.items, plan->odd_drivers.count) = driver;
}

static const struct supply *supply_of(const struct volume_plan *plan, const struct claim_use *fresh)
{
	for (size_t i = 0; i < plan->supply_count; i++)
		for (size_t claim = 0; claim < plan->supplies[i].claim_count; claim++)
			if (plan->supplies[i].claims[claim] == fresh)
				return &plan->supplies[i];
	return NULL;
}

/* Where an ordinal's claim that has no volume can get one. That is certain only if it takes nothing that the
 * claims of other replicas could run out of. */
static const struct node_set *reach_of_unbound(struct volume_plan *plan, const struct claim_use *claim,
                                               const struct claim_use *fresh, int64_t position)
{
	const struct supply *supply = supply_of(plan, fresh);
	bool alike =
		supply && claim->class == fresh->class && !(claim->record && *claim->record->selected_node);
	bool endless = alike && claim_waits(claim) && !supply->pool_count && !claim->matches.count &&
	               supply->endless->count;
	bool charged = !claim->record &&
	               (policy_find(plan->cluster, KIND_RESOURCE_QUOTA, plan->query->pod.namespace) ||
	                policy_find(plan->cluster, KIND_LIMIT_RANGE, plan->query->pod.namespace));

	if (!endless || charged)
		plan_doubt(plan, position,
		           "Only some claims of the StatefulSet have volumes, and %s may not get one.",
		           claim->title);
	return endless ? provisioning_nodes(plan, claim) : plan->sets.open;
}

static void add_ordinal(struct volume_plan *plan, int64_t number, int64_t position, struct map *attached)
{
	struct ordinal ordinal = { position, plan->sets.open };

	for (size_t i = 0; i < plan->own_count; i++) {
		const struct claim_template *template = &plan->query->pod.volumes.templates[i];
		const struct claim_use *fresh = &plan->own[i];
		const struct claim_use claim =
			template->ephemeral
				? *fresh
				: claim_resolve(plan, claim_name_of(plan, template->name, number), template);
		const struct node_set *nodes =
			claim.state == CLAIM_STUCK     ? plan->sets.none
			: claim.state == CLAIM_BOUND   ? volume_reach(plan, claim.volume, REACH_BOUND)
			: claim.state == CLAIM_UNBOUND ? reach_of_unbound(plan, &claim, fresh, position)
						       : plan->sets.open;

		if (!ordinal.limit || nodes->count < ordinal.nodes->count)
			ordinal.limit =
				claim.why ?: arena_printf(plan->arena, "%s is out of reach", claim.title);
		ordinal.nodes = nodes_in_both(&plan->sets, ordinal.nodes, nodes);
		if (claim.state != CLAIM_STUCK &&
		    (strcmp(claim.driver, fresh->driver) != 0 ||
		     (claim.volume && map_get(attached, str_of(claim.volume->name))))) {
			note_odd_driver(plan, claim.driver);
			note_odd_driver(plan, fresh->driver);
		}
	}
	*ARENA_PUSH(plan->arena, plan->ordinals, plan->ordinal_count) = ordinal;
}

void find_ordinals(struct volume_plan *plan)
{
	const struct pod_volumes *volumes = &plan->query->pod.volumes;
	const struct stored *object;
	struct map attached = { 0 }; /* by the names of volumes */

	/* A StatefulSet's templates come before the ephemeral ones. */
	if (plan->own_count != volumes->template_count || !plan->own_count || volumes->templates[0].ephemeral)
		return;
	plan_knows(plan, KIND_VOLUME_CLAIM, false);

	struct numbers found = find_numbers(plan);
	if (found.count)
		STORE_EACH (object, plan->cluster, KIND_VOLUME_ATTACHMENT)
			map_put(&attached, str_of(((const struct volume_attachment *)object->record)->volume),
			        plan);
	for (size_t i = 0; i < found.count && !cancelled(); i++) {
		int64_t number = found.items[i];

		if (i && found.items[i - 1] == number)
			continue;
		if (is_running(plan, number))
			*ARENA_PUSH(plan->arena, plan->running, plan->running_count) = number;
		else
			add_ordinal(plan, number,
			            number - volumes->first_ordinal - (int64_t)plan->running_count,
			            &attached);
	}
	map_free(&attached);
}
