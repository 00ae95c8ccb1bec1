/* What would become of a claim: the work of admission and of the controller that binds volumes. */
#include <inttypes.h>

#include "base/cancel.h"
#include "capacity/volumes/plan.h"

static int smallest_first(const void *left, const void *right)
{
	const struct persistent_volume *a = *(const struct persistent_volume *const *)left;
	const struct persistent_volume *b = *(const struct persistent_volume *const *)right;

	return COMPARE(a->terms.bytes, b->terms.bytes) ?: strcmp(a->name, b->name);
}

/* Notes what reservations took: volumes by name in `taken`, and capacity in the plan. */
static void survey_reserved(struct volume_plan *plan, struct map *taken)
{
	const struct stored *object;

	STORE_EACH (object, plan->cluster, KIND_VOLUME_CLAIM) {
		const struct volume_claim *claim = object->record;

		if (claim->reserved)
			map_put(taken, str_of(claim->spec.volume_name), plan);
		if (claim->capacity) {
			int64_t *bytes = map_get(&plan->reserved_bytes, str_of(claim->capacity))
			                         ?: ARENA_NEW(plan->arena, int64_t, 1);

			*bytes = add_saturating(*bytes, claim->spec.terms.bytes);
			map_put(&plan->reserved_bytes, str_of(claim->capacity), bytes);
		}
	}
}

void claims_survey(struct volume_plan *plan)
{
	struct volume_list *list = &plan->free_volumes;
	const struct stored *object;
	struct map taken = { 0 };

	if (plan->surveyed)
		return;
	plan->surveyed = true;
	if (plan->cluster->reserved_pods)
		survey_reserved(plan, &taken);
	STORE_EACH (object, plan->cluster, KIND_PERSISTENT_VOLUME) {
		const struct persistent_volume *volume = object->record;

		if (volume->terminating || map_get(&taken, str_of(volume->name)))
			continue;
		if (!*volume->claim_ref.name && volume->available)
			*ARENA_PUSH(plan->arena, list->items, list->count) = volume;
		else if (strcmp(volume->claim_ref.namespace, plan->query->pod.namespace) == 0)
			map_put(&plan->promised, str_of(volume->claim_ref.name), (void *)volume);
	}
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers. */
	sort_array(list->items, list->count, sizeof(*list->items), smallest_first);
	map_free(&taken);
}

/* All but the class and the selector. */
static bool is_enough(const struct storage_terms *asked, const struct storage_terms *offered)
{
	return offered->bytes >= asked->bytes && offered->block == asked->block &&
	       !(asked->access_modes & ~offered->access_modes) &&
	       strcmp(offered->attributes_class, asked->attributes_class) == 0;
}

static bool meets_terms(const struct claim_use *claim, const struct persistent_volume *volume)
{
	return is_enough(&claim->spec.terms, &volume->terms) &&
	       strcmp(volume->terms.class, claim->spec.terms.class) == 0;
}

bool claim_matches(const struct claim_use *claim, const struct persistent_volume *volume)
{
	return meets_terms(claim, volume) &&
	       (claim->spec.selector.absent || selector_matches(&claim->spec.selector, &volume->labels));
}

static bool is_promised(const struct volume_plan *plan, const struct claim_use *claim,
                        const struct persistent_volume *volume)
{
	return claim->name && strcmp(volume->claim_ref.name, claim->name) == 0 &&
	       strcmp(volume->claim_ref.namespace, plan->query->pod.namespace) == 0 &&
	       (!*volume->claim_ref.uid ||
	        (claim->record && strcmp(volume->claim_ref.uid, claim->record->uid) == 0));
}

const char *claim_name_of(struct volume_plan *plan, const char *template, int64_t ordinal)
{
	return arena_printf(plan->arena, "%s-%s-%" PRId64, template, plan->query->pod.name ?: "", ordinal);
}

static void set_stuck(struct volume_plan *plan, struct claim_use *claim, const char *predicate)
{
	claim->state = CLAIM_STUCK;
	claim->why = arena_printf(plan->arena, "%s %s", claim->title, predicate);
}

static void set_bound(struct volume_plan *plan, struct claim_use *claim,
                      const struct persistent_volume *volume)
{
	claim->state = CLAIM_BOUND;
	claim->volume = volume;
	claim->driver = volume->driver;
	claim->handle = volume->handle;
	if (volume->reach_unknown)
		plan_doubt(plan, 0, "It is not known which nodes will reach the volume of %s.", claim->title);
}

/* The newest of the defaults, and of those the first by name. */
static const char *default_class(const struct cluster *cluster)
{
	const struct storage_class *chosen = NULL;
	const struct stored *object;

	STORE_EACH (object, cluster, KIND_STORAGE_CLASS) {
		const struct storage_class *class = object->record;

		if (class->is_default && (!chosen || (COMPARE(class->created_s, chosen->created_s)
		                                              ?: strcmp(chosen->name, class->name)) > 0))
			chosen = class;
	}
	return chosen ? chosen->name : "";
}

static void resolve_named_volume(struct volume_plan *plan, struct claim_use *claim)
{
	const struct persistent_volume *volume =
		storage_record(plan->cluster, KIND_PERSISTENT_VOLUME, str_of(claim->spec.volume_name));
	bool bound = claim->record && claim->record->bound;

	if (!volume) {
		if (plan_knows(plan, KIND_PERSISTENT_VOLUME, bound))
			set_stuck(plan, claim, "names a volume that does not exist");
	} else if (bound || is_promised(plan, claim, volume)) {
		set_bound(plan, claim, volume);
	} else if (*volume->claim_ref.name || volume->terminating) {
		set_stuck(plan, claim, "names a volume that is taken");
	} else if (!meets_terms(claim, volume)) {
		set_stuck(plan, claim, "names a volume of another class, size or mode");
	} else if (claim->name) {
		set_bound(plan, claim, volume);
	} else {
		/* Only one replica's claim can have it. */
		claim->state = CLAIM_UNBOUND;
		claim->class = NULL;
		*ARENA_PUSH(plan->arena, claim->matches.items, claim->matches.count) = volume;
	}
}

static void resolve_unbound(struct volume_plan *plan, struct claim_use *claim)
{
	const char *class = claim->spec.terms.class;

	claims_survey(plan);
	const struct persistent_volume *promised = map_get(&plan->promised, str_of(claim->name));
	if (promised && is_promised(plan, claim, promised) &&
	    is_enough(&claim->spec.terms, &promised->terms)) {
		set_bound(plan, claim, promised);
		return;
	}
	if ((*class && !claim->class && !plan_knows(plan, KIND_STORAGE_CLASS, true)) ||
	    !plan_knows(plan, KIND_PERSISTENT_VOLUME, false))
		return;
	claim->state = CLAIM_UNBOUND;
	claim->driver = claim->class ? claim->class->driver : "";
	/* The scheduler no longer looks for a free volume once it has asked for a new one. */
	if (claim_waits(claim) && claim->record && *claim->record->selected_node)
		return;
	for (size_t i = 0; i < plan->free_volumes.count && !cancelled(); i++)
		if (claim_matches(claim, plan->free_volumes.items[i]))
			*ARENA_PUSH(plan->arena, claim->matches.items, claim->matches.count) =
				plan->free_volumes.items[i];
	if (claim->matches.count)
		return;
	if (*class && !claim->class)
		set_stuck(plan, claim,
		          arena_printf(plan->arena, "names StorageClass %s, which does not exist", class));
	else if (!claim_is_provisioned(claim))
		set_stuck(plan, claim, "matches no free volume");
	else if (!claim_waits(claim) && claim->record && claim->record->has_status)
		set_stuck(plan, claim, "is not bound yet");
}

struct claim_use claim_resolve(struct volume_plan *plan, const char *name,
                               const struct claim_template *template)
{
	const struct stored *object =
		name ? store_find(plan->cluster, KIND_VOLUME_CLAIM, plan->query->pod.namespace, name) : NULL;
	const struct volume_claim *record = object ? object->record : NULL;
	struct claim_use claim = {
		.name = name,
		.title = name ? arena_printf(plan->arena, "claim %s", name)
		              : arena_printf(plan->arena, "claim template %s", template->name),
		.record = record,
		.ephemeral = template && template->ephemeral,
		.driver = "",
	};

	if (!record && !template) {
		if (plan_knows(plan, KIND_VOLUME_CLAIM, false))
			set_stuck(plan, &claim, "does not exist");
		return claim;
	}
	claim.spec = record ? record->spec : template->spec;
	if (record && (record->lost || record->terminating)) {
		set_stuck(plan, &claim, record->lost ? "has lost its volume" : "is being deleted");
		return claim;
	}
	if (!(record && record->has_status) && (!claim.spec.terms.bytes || !claim.spec.terms.access_modes)) {
		set_stuck(plan, &claim, "needs a size and an access mode");
		return claim;
	}
	if (!claim.spec.terms.class && record && record->bound)
		claim.spec.terms.class = "";
	if (!claim.spec.terms.class && !plan_knows(plan, KIND_STORAGE_CLASS, false))
		return claim;
	claim.spec.terms.class = claim.spec.terms.class ?: default_class(plan->cluster);
	claim.class = storage_record(plan->cluster, KIND_STORAGE_CLASS, str_of(claim.spec.terms.class));
	if (*claim.spec.volume_name)
		resolve_named_volume(plan, &claim);
	else
		resolve_unbound(plan, &claim);
	return claim;
}
