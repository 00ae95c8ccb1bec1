/* The filters that look at the pods in a node's topology domain. A constraint that the replicas themselves
 * do not match only rules nodes out; one that they match also becomes a rule for counting replicas. */
#include "capacity/pod_filters.h"

#include "base/cancel.h"
#include "capacity/nominated.h"
#include "capacity/policies.h"

struct topology {
	const char *key;
	uint32_t *domains;
	uint8_t *repelling; /* groups whose anti-affinity on this key matches the pod; NULL if there are none
	                     */
};

static size_t domain_bound(const struct query *query)
{
	return intern_bound(&query->cluster->node_labels.values);
}

static struct topology *topology_of(struct query *query, const char *key)
{
	for (size_t i = 0; i < query->topology_count; i++)
		if (strcmp(query->topologies[i].key, key) == 0)
			return &query->topologies[i];

	struct postings postings = label_index_postings(&query->cluster->node_labels, key);
	struct topology *topology = ARENA_PUSH(&query->arena, query->topologies, query->topology_count);
	topology->key = arena_strdup(&query->arena, key);
	topology->domains = ARENA_NEW(&query->arena, uint32_t, query->slots);
	for (uint32_t i = 0; i < postings.len; i++)
		topology->domains[postings.at[i].owner] = postings.at[i].value;
	return topology;
}

const uint32_t *query_domains(struct query *query, const char *topology_key)
{
	return topology_of(query, topology_key)->domains;
}

bool label_is_generated(const char *value)
{
	return str_is(str_of(value), LABEL_PER_REVISION) || str_is(str_of(value), LABEL_PER_POD);
}

/* Whether pods that may be of this very revision are running: those with all of the template's labels. */
static bool revision_uncertain(struct query *query)
{
	if (query->revision == REVISION_UNCHECKED) {
		struct selector siblings = { 0 };

		for (size_t i = 0; i < query->pod.labels.count; i++) {
			const struct label *label = &query->pod.labels.items[i];

			if (!label_is_generated(label->value))
				selector_require(&query->arena, &siblings, label->key, SELECTOR_IN,
				                 label->value);
			else
				*ARENA_PUSH(&query->arena, siblings.items, siblings.count) =
					(struct requirement){ label->key, SELECTOR_EXISTS };
		}
		query->revision = cluster_count_pods(query->cluster, query->pod.namespace, &siblings)
		                          ? REVISION_UNCERTAIN
		                          : REVISION_NEW;
	}
	return query->revision == REVISION_UNCERTAIN;
}

bool pods_decidable(struct query *query, const struct selector *selector)
{
	for (size_t i = 0; i < selector->count; i++) {
		struct str value = str_of(labels_get(&query->pod.labels, selector->items[i].key));

		if (selector->items[i].values.count &&
		    (str_is(value, LABEL_PER_POD) ||
		     (str_is(value, LABEL_PER_REVISION) && revision_uncertain(query)))) {
			query_leave_out(query, UNCOUNTED_GENERATED_LABELS, NULL);
			return false;
		}
	}
	return true;
}

bool term_decidable(struct query *query, const struct pod_term *term)
{
	for (size_t i = 0; i < term->namespace_selector.count; i++) {
		if (strcmp(term->namespace_selector.items[i].key, NAMESPACE_NAME_LABEL) != 0 &&
		    !policies_listed(query->cluster, KIND_NAMESPACE)) {
			query_lack(query, KIND_NAMESPACE);
			return false;
		}
	}
	return pods_decidable(query, &term->pods);
}

struct term_context {
	const struct query *query;
	const struct pod_term *term;
};

static bool covers(const void *context, const char *name)
{
	const struct term_context *of = context;
	const struct policy *namespace = policy_find(of->query->cluster, KIND_NAMESPACE, name);
	struct labels fresh = { &(struct label){ NAMESPACE_NAME_LABEL, name }, 1 };

	return pod_term_covers(of->term, of->query->pod.namespace, name,
	                       namespace ? &namespace->namespace.labels : &fresh);
}

bool term_covers(const struct query *query, const struct pod_term *term, const char *namespace)
{
	return covers(&(struct term_context){ query, term }, namespace);
}

static bool matches_replicas(const struct query *query, const struct pod_term *term)
{
	return selector_matches(&term->pods, &query->pod.labels) &&
	       term_covers(query, term, query->pod.namespace);
}

void term_select_groups(const struct query *query, const struct pod_term *term, uint8_t *groups)
{
	const struct cluster *cluster = query->cluster;
	size_t count = intern_bound(&cluster->groups);

	label_index_select(&cluster->group_labels, &term->pods, groups, count);
	label_index_filter(&cluster->group_labels, GROUP_NAMESPACE, covers,
	                   &(struct term_context){ query, term }, groups, count);
}

/* Sets the mask for the nodes whose domain has one of the pods. False if there is no such node. */
static bool mark_occupied(struct query *query, const char *key, const int32_t *pods, uint8_t *mask)
{
	AUTO_FREE uint8_t *occupied = xcalloc(domain_bound(query), 1);
	const uint32_t *domains = query_domains(query, key);
	uint8_t any = 0;

	for (size_t slot = 0; slot < query->slots; slot++)
		if (pods[slot] && domains[slot])
			any = occupied[domains[slot]] = 1;
	for (size_t slot = 0; slot < query->slots; slot++)
		mask[slot] = occupied[domains[slot]];
	return any;
}

static void avoid_groups(struct query *query, const char *key, const uint8_t *groups, enum fit_reason reason)
{
	AUTO_ARENA struct arena arena = { 0 };
	uint8_t *mask = ARENA_NEW(&arena, uint8_t, query->slots);

	nominations_avoid(query, groups, key, reason, key);
	if (!mark_occupied(query, key, groups_count(&arena, query->cluster, groups), mask))
		return;
	for (size_t slot = 0; slot < query->slots; slot++)
		mask[slot] ^= 1;
	query_narrow_by_pods(query, mask, query_cause(query, reason, NULL, key), groups, key);
}

static void require_key(struct query *query, const char *key, uint8_t *mask)
{
	label_index_require(&query->cluster->node_labels, &(struct requirement){ key, SELECTOR_EXISTS }, mask,
	                    query->slots);
}

static void filter_spread(struct query *query, const struct spread *spread, const uint8_t *labelled)
{
	AUTO_ARENA struct arena scratch = { 0 };
	const struct cluster *cluster = query->cluster;
	struct rule rule =
		rule_new(&query->arena, query_domains(query, spread->topology_key), domain_bound(query));
	/* kube-scheduler counts no bound pod for an empty selector. */
	const struct selector *counted =
		spread->pods.count ? &spread->pods : &(struct selector){ .absent = true };
	const uint8_t *groups = groups_staying(&scratch, cluster, query->pod.namespace, counted);
	const int32_t *pods = groups_count(&scratch, cluster, groups);
	bool counts_replicas = selector_matches(counted, &query->pod.labels);

	rule.max_skew = spread->max_skew;
	rule.cause = query_cause(query, FIT_TOPOLOGY_SPREAD, NULL, spread->topology_key);
	for (size_t slot = 0; slot < query->slots; slot++) {
		if (spread_counts_on(query, spread, labelled, slot)) {
			rule.counted[rule.domains[slot]] = 1;
			rule.pods[rule.domains[slot]] += pods[slot];
		}
	}
	rule_settle(&rule, spread->min_domains);
	nominations_spread(query, spread, &rule, counts_replicas);
	if (counts_replicas) {
		*ARENA_PUSH(&query->arena, query->rules, query->rule_count) = rule;
		return;
	}

	uint8_t *mask = ARENA_NEW(&scratch, uint8_t, query->slots);
	for (size_t slot = 0; slot < query->slots; slot++)
		mask[slot] = rule.pods[rule.domains[slot]] - rule.min <= rule.max_skew;
	query_narrow_by_pods(query, mask, rule.cause, groups, spread->topology_key);
}

const uint8_t *require_spread_keys(struct query *query)
{
	const struct spreads *spreads = &query->pod.spreads;
	uint8_t *labelled = memset(ARENA_NEW(&query->arena, uint8_t, query->slots), 1, query->slots);

	for (size_t i = 0; i < spreads->count; i++) {
		const char *key = spreads->items[i].topology_key;

		require_key(query, key, labelled);
		query_narrow(query, labelled, query_cause(query, FIT_TOPOLOGY_SPREAD, NULL, key));
	}
	return labelled;
}

static void filter_spreads(struct query *query)
{
	const struct spreads *spreads = &query->pod.spreads;
	const uint8_t *labelled = require_spread_keys(query);

	for (size_t i = 0; i < spreads->count && !cancelled(); i++)
		if (!spreads->items[i].pods.absent && pods_decidable(query, &spreads->items[i].pods))
			filter_spread(query, &spreads->items[i], labelled);
}

/* A pod counts for affinity only if it matches every term. */
static void filter_affinity(struct query *query)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct pod_terms *terms = &query->pod.affinity;
	uint8_t *groups = groups_all(&arena, query->cluster),
		*mask = ARENA_NEW(&arena, uint8_t, query->slots);
	bool own = true, found = false;

	for (size_t i = 0; i < terms->count; i++) {
		if (cancelled() || !term_decidable(query, &terms->items[i]))
			return;
		term_select_groups(query, &terms->items[i], groups);
		own &= matches_replicas(query, &terms->items[i]);
	}
	const int32_t *pods = groups_count(&arena, query->cluster, groups);
	for (size_t i = 0; i < terms->count; i++)
		found |= mark_occupied(query, terms->items[i].topology_key, pods, mask);

	query->gathers = own && !found;
	for (size_t i = 0; i < terms->count; i++) {
		const char *key = terms->items[i].topology_key;

		if (query->gathers)
			require_key(query, key, memset(mask, 1, query->slots));
		else
			mark_occupied(query, key, pods, mask);
		query_narrow_by_pods(query, mask, query_cause(query, FIT_POD_AFFINITY, NULL, key), groups,
		                     key);
	}
}

static void filter_anti_affinity(struct query *query, const struct pod_term *term)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (!term_decidable(query, term))
		return;
	uint8_t *groups = groups_all(&arena, query->cluster);
	term_select_groups(query, term, groups);
	avoid_groups(query, term->topology_key, groups, FIT_POD_ANTI_AFFINITY);
	if (!matches_replicas(query, term))
		return;

	struct rule rule = rule_one_each(&query->arena, query_domains(query, term->topology_key),
	                                 domain_bound(query), query->slots);
	rule.cause = query_cause(query, FIT_POD_ANTI_AFFINITY, NULL, term->topology_key);
	*ARENA_PUSH(&query->arena, query->rules, query->rule_count) = rule;
}

/* Whether a running pod's term is known to match the replicas. One that cannot match them is not even noted
 * as undecided, or any pod in the cluster could turn every answer into an upper bound. */
static bool repels(struct query *query, const struct pod_term *term)
{
	for (size_t i = 0; i < term->pods.count; i++) {
		const char *value = labels_get(&query->pod.labels, term->pods.items[i].key);

		if (!label_is_generated(value) && !requirement_matches(&term->pods.items[i], value))
			return false;
	}
	if (term->namespace_selector.absent && !strings_contain(&term->namespaces, query->pod.namespace))
		return false;
	/* A key that no node has keeps nothing out. */
	return label_index_postings(&query->cluster->node_labels, term->topology_key).len &&
	       term_decidable(query, term) && matches_replicas(query, term);
}

/* Notes the groups under this key of the index whose term matches the pod. */
static void find_repelling(struct query *query, const char *key)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct cluster *cluster = query->cluster;
	struct postings postings = label_index_postings(&cluster->group_labels, key);
	uint8_t *repelling = NULL;

	for (uint32_t i = 0; i < postings.len; i++) {
		uint32_t value = postings.at[i].value;

		if (i == 0 || value != postings.at[i - 1].value) {
			if (cancelled())
				return;
			arena_reset(&arena);
			struct pod_term term = group_unpack_term(
				&arena, intern_text(&cluster->group_labels.values, value).at);

			repelling = NULL;
			if (!repels(query, &term))
				continue;
			struct topology *topology = topology_of(query, term.topology_key);
			if (!topology->repelling)
				topology->repelling =
					ARENA_NEW(&query->arena, uint8_t, intern_bound(&cluster->groups));
			repelling = topology->repelling;
		}
		if (repelling)
			repelling[postings.at[i].owner] = 1;
	}
}

static void filter_existing_anti_affinity(struct query *query)
{
	find_repelling(query, GROUP_ANTI_AFFINITY);
	for (size_t i = 0; i < query->pod.labels.count; i++)
		find_repelling(query, group_anti_affinity_key(&query->arena, query->pod.labels.items[i]));
	for (size_t i = 0; i < query->topology_count && !cancelled(); i++)
		if (query->topologies[i].repelling)
			avoid_groups(query, query->topologies[i].key, query->topologies[i].repelling,
			             FIT_EXISTING_ANTI_AFFINITY);
}

void filter_by_pods(struct query *query)
{
	const struct workload *pod = &query->pod;

	if (pod->summed || pod->node_name)
		return;
	if (pod->spreads.count)
		filter_spreads(query);
	if (pod->affinity.count)
		filter_affinity(query);
	for (size_t i = 0; i < pod->anti_affinity.count && !cancelled(); i++)
		filter_anti_affinity(query, &pod->anti_affinity.items[i]);
	filter_existing_anti_affinity(query);
}
