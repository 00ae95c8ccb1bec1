/* The rules that tie a job's pods to each other, within a role and between roles. */
#include <string.h>

#include "capacity/nominated.h"
#include "capacity/packing/reduction.h"
#include "capacity/pod_filters.h"

/* --- Partitions. --- */

/* `values` has a number for each node, and is numbered afresh. Equal partitions are one. */
static const struct partition *partition_of(struct reduction *reduction, uint32_t *values, const char *key)
{
	const size_t slots = reduction->problem.slots;
	uint32_t highest = 0, count = 0;

	for (size_t slot = 0; slot < slots; slot++)
		highest = MAX(highest, values[slot]);
	AUTO_FREE uint32_t *numbers = xcalloc((size_t)highest + 1, sizeof(*numbers));
	for (size_t slot = 0; slot < slots; slot++)
		if (values[slot])
			values[slot] = numbers[values[slot]] = numbers[values[slot]] ?: ++count;
	for (size_t i = 0; i < reduction->partition_count; i++)
		if (memcmp(reduction->partitions[i]->domains, values, slots * sizeof(*values)) == 0)
			return reduction->partitions[i];

	struct partition *partition = ARENA_NEW(&reduction->arena, struct partition, 1);
	*partition = (struct partition){ key, values, (size_t)count + 1 };
	return *ARENA_PUSH(&reduction->arena, reduction->partitions, reduction->partition_count) = partition;
}

static const struct partition *partition_by_label(struct reduction *reduction, const char *key)
{
	for (size_t i = 0; i < reduction->partition_count; i++)
		if (str_is(str_of(reduction->partitions[i]->key), key))
			return reduction->partitions[i];

	struct postings postings = label_index_postings(&reduction->cluster->node_labels, key);
	uint32_t *values = ARENA_NEW(&reduction->arena, uint32_t, reduction->problem.slots);
	for (uint32_t i = 0; i < postings.len; i++)
		values[postings.at[i].owner] = postings.at[i].value;
	return partition_of(reduction, values, key);
}

/* Here 0 is a domain like any other. Without `domains`, each node is one. */
static const struct partition *partition_by_number(struct reduction *reduction, const uint32_t *domains)
{
	uint32_t *values = ARENA_NEW(&reduction->arena, uint32_t, reduction->problem.slots);

	for (uint32_t slot = 0; slot < reduction->problem.slots; slot++)
		values[slot] = 1 + (domains ? domains[slot] : slot);
	return partition_of(reduction, values, NULL);
}

static void require_label(struct reduction *reduction, size_t role, const struct partition *partition)
{
	for (size_t slot = 0; slot < reduction->problem.slots; slot++)
		if (!partition->domains[slot])
			reduction->problem.room[role][slot] = 0;
}

/* --- Pod affinity, anti-affinity and spreads. --- */

static bool same_array(const void *a, const void *b, size_t bytes)
{
	return a == b || (a && b && memcmp(a, b, bytes) == 0);
}

/* Roles that have the same rule carry one tie, which says more than one for each would. */
static void add_tie(struct reduction *reduction, struct tie new)
{
	struct problem *problem = &reduction->problem;
	const size_t bound = new.partition->bound;

	for (struct tie *tie = problem->ties; tie < problem->ties + problem->tie_count; tie++) {
		if (tie->kind == new.kind && tie->kind != TIE_GROUPS && tie->partition == new.partition &&
		    tie->matched == new.matched &&
		    tie->max_skew == new.max_skew &&same_array(tie->running, new.running,
		                                               bound * sizeof(*new.running)) &&
		    same_array(tie->counted, new.counted, bound) &&
		    same_array(tie->counts_on, new.counts_on, problem->slots)) {
			tie->carriers |= new.carriers;
			return;
		}
	}
	*ARENA_PUSH(&reduction->arena, problem->ties, problem->tie_count) = new;
}

/* The roles that a rule is about. */
struct selection {
	role_set sure;
	role_set unsure; /* it depends on a label's value that their controller has yet to choose */
};

static void select_role(struct selection *selection, const struct selector *selector,
                        const struct labels *labels, size_t role, bool own)
{
	bool unsure = false;

	for (const struct requirement *each = selector->items; each < selector->items + selector->count;
	     each++) {
		const char *value = labels_get(labels, each->key);

		if (!own && each->values.count && label_is_generated(value))
			unsure = true;
		else if (!requirement_matches(each, value))
			return;
	}
	*(unsure ? &selection->unsure : &selection->sure) |= ROLE(role);
}

/* Without a term, the selector is about the role's own namespace. */
static struct selection select_roles(struct reduction *reduction, size_t role,
                                     const struct selector *selector, const struct pod_term *term)
{
	struct query *query = &reduction->queries[role];
	struct selection selection = { 0 };

	ROLE_EACH (other, selector->absent ? 0 : reduction->roles) {
		const struct workload *pod = &reduction->queries[other].pod;

		if (!pod->summed && (term ? term_covers(query, term, pod->namespace)
		                          : strcmp(query->pod.namespace, pod->namespace) == 0))
			select_role(&selection, selector, &pod->labels, other, other == role);
	}
	if (selection.unsure)
		query_leave_out(query, UNCOUNTED_GENERATED_LABELS, NULL);
	return selection;
}

/* The running pods of some groups in each domain. Without `counts_on`, those on any node count. */
static const int32_t *count_running(struct reduction *reduction, const struct partition *partition,
                                    const uint8_t *groups, const uint8_t *counts_on)
{
	AUTO_ARENA struct arena scratch = { 0 };
	const int32_t *pods = groups_count(&scratch, reduction->cluster, groups);
	int32_t *running = ARENA_NEW(&reduction->arena, int32_t, partition->bound);

	for (size_t slot = 0; slot < reduction->problem.slots; slot++)
		if (partition->domains[slot] && (!counts_on || counts_on[slot]))
			running[partition->domains[slot]] += pods[slot];
	return running;
}

static void add_anti_affinity(struct reduction *reduction, size_t role, const struct pod_term *term)
{
	if (!term_decidable(&reduction->queries[role], term))
		return;

	role_set matched = select_roles(reduction, role, &term->pods, term).sure;
	/* A pod that names its node never meets the scheduler. */
	ROLE_EACH (other, matched)
		matched &= reduction->queries[other].pod.node_name ? ~ROLE(other) : ~(role_set)0;
	if (matched)
		add_tie(reduction, (struct tie){ TIE_APART, partition_by_label(reduction, term->topology_key),
		                                 ROLE(role), matched });
}

/* A pod counts for affinity only if it matches every term. */
static void add_affinity(struct reduction *reduction, size_t role)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct query *query = &reduction->queries[role];
	const struct pod_terms *terms = &query->pod.affinity;
	uint8_t *groups = groups_all(&scratch, reduction->cluster);
	role_set sure = reduction->roles, possible = sure;

	for (const struct pod_term *term = terms->items; term < terms->items + terms->count; term++) {
		if (!term_decidable(query, term))
			return;
		struct selection selection = select_roles(reduction, role, &term->pods, term);
		sure &= selection.sure;
		possible &= selection.sure | selection.unsure;
		term_select_groups(query, term, groups);
	}
	reduction->helped |= possible & ~ROLE(role) ? ROLE(role) : 0;
	for (size_t i = 0; sure == possible && i < terms->count; i++) {
		const struct partition *partition =
			partition_by_label(reduction, terms->items[i].topology_key);

		require_label(reduction, role, partition);
		add_tie(reduction, (struct tie){ TIE_NEAR, partition, ROLE(role), sure,
		                                 count_running(reduction, partition, groups, NULL) });
	}
}

/* Nominated pods count for a spread only while the scheduler looks at their node, which no tie can say. */
static void doubt_nominees(struct query *query, const uint8_t *groups)
{
	for (size_t i = 0; query->nominations && i < query->nominations->count; i++) {
		const struct nominee *nominee = &query->nominations->items[i];

		if (groups[nominee->group] && query->fitting[nominee->slot])
			query_leave_out(query, UNCOUNTED_NOMINATED,
			                "a spread counts pods that are nominated to a node");
	}
}

static void add_spread(struct reduction *reduction, size_t role, const struct spread *spread,
                       const uint8_t *labelled)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct query *query = &reduction->queries[role];

	if (spread->pods.absent || !pods_decidable(query, &spread->pods))
		return;

	const uint8_t *groups =
		groups_staying(&scratch, reduction->cluster, query->pod.namespace, &spread->pods);
	doubt_nominees(query, groups);
	/* kube-scheduler counts no bound pod for an empty selector. */
	if (!spread->pods.count)
		return;

	struct selection selection = select_roles(reduction, role, &spread->pods, NULL);
	reduction->helped |= (selection.sure | selection.unsure) & ~ROLE(role) ? ROLE(role) : 0;
	if (selection.unsure)
		return;

	const struct partition *partition = partition_by_label(reduction, spread->topology_key);
	uint8_t *counts_on = ARENA_NEW(&reduction->arena, uint8_t, query->slots);
	uint8_t *counted = ARENA_NEW(&reduction->arena, uint8_t, partition->bound);
	int64_t domains = 0;
	for (size_t slot = 0; slot < query->slots; slot++) {
		counts_on[slot] = spread_counts_on(query, spread, labelled, slot);
		domains += counts_on[slot] && !counted[partition->domains[slot]];
		counted[partition->domains[slot]] |= counts_on[slot];
	}
	add_tie(reduction,
	        (struct tie){ TIE_SPREAD, partition, ROLE(role), selection.sure,
	                      count_running(reduction, partition, groups, counts_on), counts_on,
	                      domains >= MAX(spread->min_domains, 1) ? counted : NULL, spread->max_skew });
}

static void add_pod_rules(struct reduction *reduction, size_t role)
{
	struct query *query = &reduction->queries[role];
	const struct workload *pod = &query->pod;

	if (pod->summed || pod->node_name)
		return;
	for (size_t i = 0; i < pod->anti_affinity.count; i++)
		add_anti_affinity(reduction, role, &pod->anti_affinity.items[i]);
	if (pod->affinity.count)
		add_affinity(reduction, role);

	const uint8_t *labelled = require_spread_keys(query);
	for (size_t i = 0; i < pod->spreads.count; i++)
		add_spread(reduction, role, &pod->spreads.items[i], labelled);
}

/* --- Host ports. --- */

static bool ports_clash(const struct host_ports *a, const struct host_ports *b)
{
	for (const struct host_port *x = a->items; x < a->items + a->count && !cancelled(); x++)
		for (const struct host_port *y = b->items; y < b->items + b->count; y++)
			if (x->port == y->port && strcmp(x->protocol, y->protocol) == 0 &&
			    (strcmp(x->ip, y->ip) == 0 || strcmp(x->ip, HOST_IP_ANY) == 0 ||
			     strcmp(y->ip, HOST_IP_ANY) == 0))
				return true;
	return false;
}

static void add_host_ports(struct reduction *reduction, size_t role)
{
	role_set clashing = 0;

	ROLE_EACH (other, reduction->roles)
		if (ports_clash(&reduction->queries[role].pod.host_ports,
		                &reduction->queries[other].pod.host_ports))
			clashing |= ROLE(other);
	if (clashing & ~ROLE(role))
		add_tie(reduction, (struct tie){ TIE_APART, partition_by_number(reduction, NULL), ROLE(role),
		                                 clashing });
}

/* --- Groups. --- */

static bool same_key(const struct role *a, const struct role *b)
{
	return b->topology_key && strcmp(a->topology_key, b->topology_key) == 0;
}

/* Returns the roles whose groups go with this one's. */
static role_set add_groups(struct reduction *reduction, size_t first)
{
	const struct role *roles = reduction->job->roles, *own = &roles[first];
	int32_t *sizes = ARENA_NEW(&reduction->arena, int32_t, JOB_MAX_ROLES);
	struct tie tie = { TIE_GROUPS, partition_by_label(reduction, own->topology_key), .sizes = sizes };
	role_set rivals = 0;

	ROLE_EACH (role, reduction->roles) {
		const struct role *other = &roles[role];
		const int32_t pods = reduction->problem.wanted[role];

		if (!same_key(own, other))
			continue;
		if (role != first && (!own->group_set || other->group_set != own->group_set)) {
			rivals |= other->exclusive ? ROLE(role) : 0;
			continue;
		}
		sizes[role] = other->group_size > 0 ? (int32_t)MIN(other->group_size, pods) : pods;
		tie.groups = MAX(tie.groups, ((int64_t)pods + sizes[role] - 1) / sizes[role]);
		tie.carriers |= ROLE(role);
		tie.exclusive |= other->exclusive;
		require_label(reduction, role, tie.partition);
	}
	add_tie(reduction, tie);
	if (tie.exclusive && rivals)
		add_tie(reduction, (struct tie){ TIE_APART, tie.partition, tie.carriers, rivals });
	return tie.carriers;
}

static bool gathers_by(const struct query *query, const char *name)
{
	for (size_t i = 0; name && i < query->gathering_count; i++)
		if (str_is(str_of(query->gatherings[i].name), name))
			return true;
	return false;
}

/* All the pods that share a claim that is yet to be made are one group. */
static void add_gathering(struct reduction *reduction, size_t role, const struct gathering *gathering)
{
	int32_t *sizes = ARENA_NEW(&reduction->arena, int32_t, JOB_MAX_ROLES);
	struct tie tie = { TIE_GROUPS, .carriers = ROLE(role), .groups = 1, .sizes = sizes };

	ROLE_EACH (other, reduction->roles) {
		sizes[other] = reduction->problem.wanted[other];
		tie.carriers |= gathers_by(&reduction->queries[other], gathering->name) ? ROLE(other) : 0;
	}
	if (tie.carriers & (ROLE(role) - 1))
		return; /* an earlier role has added it */
	tie.partition = partition_by_number(reduction, gathering->domains);
	add_tie(reduction, tie);
}

/* A filter's own cap on the role's pods in each domain, such as the volumes that a zone has for them. */
static void add_cap(struct reduction *reduction, size_t role, const struct rule *rule)
{
	const size_t slots = reduction->problem.slots;
	const struct partition *partition = partition_by_number(reduction, rule->domains);
	const int32_t pods = reduction->problem.wanted[role];
	int32_t *running = ARENA_NEW(&reduction->arena, int32_t, partition->bound);
	uint8_t *everywhere = memset(ARENA_NEW(&reduction->arena, uint8_t, slots), 1, slots);

	for (size_t slot = 0; slot < slots; slot++) {
		int64_t cap = rule->min + rule->max_skew - rule->pods[rule->domains[slot]];

		running[partition->domains[slot]] = pods - (int32_t)CLAMP(cap, 0, pods);
	}
	add_tie(reduction, (struct tie){ TIE_SPREAD, partition, ROLE(role), ROLE(role), running, everywhere,
	                                 NULL, pods });
}

/* --- All in one domain. --- */

static bool draws_all_together(const struct problem *problem, const struct tie *tie)
{
	const role_set others = problem_roles(problem) & ~tie->carriers;

	if (tie->kind == TIE_GROUPS)
		return !others && tie->groups == 1;
	return tie->kind == TIE_NEAR && !tie_has_running(tie) &&
	       (!others || (others == tie->matched && problem_pods(problem, others) == 1));
}

/* Domains can then be searched one by one, which is far less work than all at once. */
static const struct partition *finest_shared(const struct problem *problem)
{
	const struct partition *finest = NULL;

	for (const struct tie *tie = problem->ties; tie < problem->ties + problem->tie_count; tie++)
		if (draws_all_together(problem, tie) && (!finest || tie->partition->bound > finest->bound))
			finest = tie->partition;
	return finest;
}

void add_ties(struct reduction *reduction)
{
	const struct job *job = reduction->job;
	role_set grouped = 0;

	ROLE_EACH (role, reduction->roles) {
		const struct query *query = &reduction->queries[role];

		if (cancelled())
			return;
		add_pod_rules(reduction, role);
		add_host_ports(reduction, role);
		if (job->roles[role].topology_key && !(grouped & ROLE(role)))
			grouped |= add_groups(reduction, role);
		for (size_t i = 0; i < query->gathering_count; i++)
			add_gathering(reduction, role, &query->gatherings[i]);
		for (size_t i = 0; i < query->rule_count; i++)
			if (query->causes[query->rules[i].cause].reason != FIT_POD_ANTI_AFFINITY)
				add_cap(reduction, role, &query->rules[i]);
	}
	reduction->problem.within = job->topology_key ? partition_by_label(reduction, job->topology_key)
	                                              : finest_shared(&reduction->problem);
}
