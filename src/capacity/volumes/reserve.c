/* Binds the claims of reserved replicas, by making up the objects that the controllers would. */
#include "capacity/volumes/plan.h"

struct reservation {
	struct cluster *cluster;
	struct volume_plan *plan;
	size_t made; /* numbers the made-up names */
};

/* Where a claim gets its storage: a volume that exists, or else a new one, perhaps out of a capacity. */
struct source {
	const char *volume;
	const struct storage_capacity *capacity;
};

static const char *made_up_name(struct reservation *reservation)
{
	return arena_printf(reservation->plan->arena, "(reserved %zu.%zu)",
	                    reservation->cluster->reserved_pods, reservation->made++);
}

/* It replaces any claim of that name, whose strings must not be read afterwards. */
static struct volume_claim *put_claim(struct reservation *reservation, const char *name,
                                      const struct storage_terms *terms, struct source source)
{
	struct arena *scratch = reservation->plan->arena;
	const char *class = arena_strdup(scratch, terms->class ?: ""),
		   *volume = arena_strdup(scratch, source.volume ?: "");
	struct stored *into = store_put(reservation->cluster, KIND_VOLUME_CLAIM,
	                                reservation->plan->query->pod.namespace, name);
	struct volume_claim *claim = ARENA_NEW(&into->arena, struct volume_claim, 1);

	*claim = (struct volume_claim){
		.spec = { .terms = { arena_strdup(&into->arena, class), "", terms->bytes, terms->access_modes,
		                     terms->block },
		          .selector.absent = true,
		          .volume_name = arena_strdup(&into->arena, volume) },
		.uid = "",
		.selected_node = "",
		.has_status = true,
		.bound = *volume,
		.reserved = true,
		.capacity = source.capacity ? arena_strdup(&into->arena, source.capacity->key) : NULL,
	};
	into->record = claim;
	return claim;
}

/* Takes the smallest free volume that the node reaches, or else capacity. */
static struct source take_from(struct pool *pools, size_t count, const struct claim_use *claim, uint32_t slot)
{
	const struct persistent_volume *smallest = NULL, *volume;
	struct pool *best = NULL;

	for (struct pool *pool = pools; pool && pool < pools + count; pool++) {
		if (!node_set_has(pool->nodes, slot))
			continue;
		volume = pool_smallest(pool, claim);
		if (volume ? !smallest || volume->terms.bytes < smallest->terms.bytes
		           : !best && pool_has_capacity(pool, claim)) {
			smallest = volume;
			best = pool;
		}
	}
	if (!best || !pool_take(best, claim, &volume))
		return (struct source){ 0 };
	return volume ? (struct source){ volume->name } : (struct source){ .capacity = best->capacity };
}

static const char *label_of(const struct cluster *cluster, uint32_t slot, const char *key)
{
	struct postings postings = label_index_postings(&cluster->node_labels, key);

	for (uint32_t i = 0; i < postings.len; i++)
		if (postings.at[i].owner == slot)
			return intern_text(&cluster->node_labels.values, postings.at[i].value).at;
	return NULL;
}

/* Makes up the volume that would be provisioned for that node, and returns its name. */
static const char *provision(struct reservation *reservation, const struct claim_use *claim, uint32_t slot)
{
	struct stored *into =
		store_put(reservation->cluster, KIND_PERSISTENT_VOLUME, "", made_up_name(reservation));
	struct arena *arena = &into->arena;
	struct persistent_volume *volume = ARENA_NEW(arena, struct persistent_volume, 1);
	struct node_term *term = ARENA_NEW(arena, struct node_term, 1);

	for (size_t i = 0; i < claim->topology_keys.count && !claim->reach_unknown; i++) {
		const char *key = claim->topology_keys.items[i],
			   *value = label_of(reservation->cluster, slot, key);

		if (value)
			selector_require(arena, &term->labels, arena_strdup(arena, key), SELECTOR_IN,
			                 arena_strdup(arena, value));
	}
	*volume = (struct persistent_volume){
		.name = into->name,
		.terms = { "", "", claim->spec.terms.bytes, claim->spec.terms.access_modes },
		.affinity = { term->labels.count, term, term->labels.count ? 1 : 0 },
		.driver = arena_strdup(arena, claim->driver),
		.handle = into->name,
		.claim_ref = { "", "", "" },
		.reach_unknown = claim->reach_unknown,
	};
	into->record = volume;
	return into->name;
}

/* Free volumes that an earlier claim of the same pod took are still in this one's pools. */
static bool is_taken(const struct strings *taken, struct source source)
{
	return source.volume && strings_contain(taken, source.volume);
}

static void bind_shared(struct reservation *reservation, const int32_t *counts)
{
	struct volume_plan *plan = reservation->plan;
	struct strings taken = { 0 };
	uint32_t first = 0;

	for (uint32_t slot = 0; slot < plan->query->slots; slot++)
		if (counts[slot] &&
		    (!first || (plan->first_nodes && !node_set_has(plan->first_nodes, first))))
			first = slot;
	for (const struct claim_use *claim = plan->shared; claim && claim < plan->shared + plan->shared_count;
	     claim++) {
		struct source source = { 0 };

		if (claim->state == CLAIM_BOUND &&
		    !(claim->record && claim->record->bound && claim->record->has_status))
			put_claim(reservation, claim->name, &claim->spec.terms,
			          (struct source){ claim->volume->name });
		if (claim->state != CLAIM_UNBOUND)
			continue;
		do
			source = take_from(claim->pools, claim->pool_count, claim, first);
		while (is_taken(&taken, source));
		source.volume = source.volume ?: provision(reservation, claim, first);
		*ARENA_PUSH(plan->arena, taken.items, taken.count) = source.volume;
		put_claim(reservation, claim->name, &claim->spec.terms, source);
	}
}

/* Claims that belong to no pod in particular stand for what one replica on the node takes. */
static void take_own(struct reservation *reservation, uint32_t slot)
{
	const struct volume_plan *plan = reservation->plan;

	for (const struct supply *supply = plan->supplies;
	     supply && supply < plan->supplies + plan->supply_count; supply++) {
		for (size_t i = 0; i < supply->claim_count; i++) {
			struct source source =
				take_from(supply->pools, supply->pool_count, supply->claims[i], slot);

			if (source.volume || source.capacity)
				put_claim(reservation, made_up_name(reservation),
				          &supply->claims[i]->spec.terms, source);
		}
	}
}

/* Marks the first claim of each ordinal, so that the next count starts after them. */
static void take_ordinals(struct reservation *reservation, int64_t replicas)
{
	struct volume_plan *plan = reservation->plan;
	const struct workload *pod = &plan->query->pod;
	size_t running = 0;

	if (!plan->own_count || plan->own[0].ephemeral)
		return;
	for (int64_t number = pod->volumes.first_ordinal; replicas > 0; number++) {
		if (running < plan->running_count && plan->running[running] == number) {
			running++;
			continue;
		}
		const char *name = claim_name_of(plan, pod->volumes.templates[0].name, number);
		const struct stored *old =
			store_find(reservation->cluster, KIND_VOLUME_CLAIM, pod->namespace, name);
		const struct claim_spec spec =
			old ? ((const struct volume_claim *)old->record)->spec : plan->own[0].spec;

		put_claim(reservation, name, &spec.terms, (struct source){ spec.volume_name })->has_pod =
			true;
		replicas--;
	}
}

static void pack_facet(const struct volume_plan *plan, struct buf *facet)
{
	const struct workload *pod = &plan->query->pod;

	for (size_t i = 0; i < pod->volumes.claims.count; i++)
		held_pack(facet,
		          &(struct held){ HELD_CLAIM, arena_printf(plan->arena, "%s/%s", pod->namespace,
		                                                   pod->volumes.claims.items[i]) });
	for (size_t i = 0; i < pod->volumes.disk_count; i++)
		held_pack(facet, &(struct held){ HELD_DISK, .disk = pod->volumes.disks[i] });
	for (size_t i = 0; i < plan->own_count; i++) {
		const struct claim_use *claim = &plan->own[i];
		const char *driver = claim->matches.count && !*claim->driver ? claim->matches.items[0]->driver
		                                                             : claim->driver;

		if (*driver)
			held_pack(facet, &(struct held){ HELD_ATTACHMENT, driver });
	}
}

void volumes_reserve(struct cluster *cluster, struct query *query, const int32_t *counts, struct buf *facet)
{
	struct reservation reservation = { cluster, query->volumes };
	int64_t replicas = 0, fresh_replicas = 0;

	for (size_t slot = 0; query->volumes && slot < query->slots; slot++)
		replicas += counts[slot];
	if (!replicas)
		return;

	AUTO_FREE int32_t *fresh = xmemdup(counts, query->slots, sizeof(*counts));
	ordinals_assign(query->volumes, fresh);
	pack_facet(query->volumes, facet);
	for (uint32_t slot = 0; slot < query->slots; slot++) {
		for (int32_t i = 0; i < fresh[slot]; i++)
			take_own(&reservation, slot);
		fresh_replicas += fresh[slot];
	}
	claim_quotas_charge(cluster, query->volumes, fresh_replicas);
	bind_shared(&reservation, counts);
	take_ordinals(&reservation, replicas);
}
