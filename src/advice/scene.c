#include "advice/scene.h"

#include "capacity/nominated.h"
#include "capacity/policies.h"
#include "capacity/recall.h"
#include "capacity/standing.h"

static void find_priority(struct scene *scene, const struct workload *workload)
{
	struct query *query = &scene->query;
	const char *class = workload->priority_class;
	bool known = !query->priority_unknown;

	scene->priority = (int32_t)CLAMP(query->priority.value, INT32_MIN, INT32_MAX);
	if (!workload->stored && class && *class)
		known = standing_class_value(query->cluster, class, &scene->priority);
	if (workload->node_name) {
		scene->unable = "a pod that names its node does not go through the scheduler";
	} else if (query->priority.never_preempts || workload->never_preempts) {
		scene->unable = "its preemptionPolicy is Never";
	} else if (!known) {
		scene->priority = INT32_MAX;
		query_leave_out(query, cluster_kinds[KIND_PRIORITY_CLASS].plural,
		                "its priority is not known, so it is taken to outrank every pod");
	}
}

static void close_failing(struct scene *scene, const uint8_t *passes)
{
	for (size_t slot = 0; slot < scene->query.slots; slot++)
		scene->open[slot] &= passes[slot];
}

static bool is_mendable(const struct query *query, const struct finding *finding)
{
	return finding->groups || finding_counts_volumes(query, finding);
}

static const int64_t *frees_of(struct query *query, uint32_t requests)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct resources list = cluster_amounts(&arena, query->cluster, requests);
	int64_t *frees = ARENA_NEW(&query->arena, int64_t, query->need_count);

	for (size_t i = 0; i < query->need_count; i++)
		if (query->needs[i].limit.reason == FIT_RESOURCE)
			frees[i] = resources_amount(&list, query->needs[i].name);
	return frees;
}

static bool more_important(const struct resident *a, const struct resident *b)
{
	return a->priority != b->priority ? a->priority > b->priority : a->started_s < b->started_s;
}

static int most_important_first(const void *left, const void *right)
{
	const struct resident *a = left, *b = right;

	return more_important(b, a) - more_important(a, b) ?: COMPARE(a->pod, b->pod);
}

/* Goes through the pods in the order in which they lie in memory, twice: to count, then to fill in. */
static void find_residents(struct scene *scene)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct query *query = &scene->query;
	const struct cluster *cluster = query->cluster;
	struct priorities priorities = priorities_begin(&scratch, cluster);
	const int64_t **frees = ARENA_NEW(&scratch, const int64_t *, intern_bound(&cluster->amounts));
	uint32_t *lower = ARENA_NEW(&scratch, uint32_t, cluster_bound_pods(cluster)), count = 0;
	uint32_t *next = ARENA_NEW(&scratch, uint32_t, query->slots);

	INTERN_EACH (pod, &cluster->pods) {
		const struct pod_row *row = pod_row(cluster, pod);

		if (scene->open[row->node] && priorities_of(&priorities, row) < scene->priority) {
			lower[count++] = pod;
			scene->first[row->node + 1]++;
		}
	}
	for (size_t slot = 0; slot < query->slots; slot++) {
		scene->most_residents = MAX(scene->most_residents, scene->first[slot + 1]);
		next[slot] = scene->first[slot];
		scene->first[slot + 1] += scene->first[slot];
	}
	if (priorities.guessed)
		query_leave_out(query, cluster_kinds[KIND_PRIORITY_CLASS].plural,
		                "the priority of some running pods is not known, so they are taken to be "
		                "preemptible");
	scene->residents = ARENA_NEW(&query->arena, struct resident, count);
	for (uint32_t i = 0; i < count; i++) {
		const struct pod_row *row = pod_row(cluster, lower[i]);

		frees[row->requests] = frees[row->requests] ?: frees_of(query, row->requests);
		scene->residents[next[row->node]++] = (struct resident){
			frees[row->requests],         lower[i], row->group, priorities_of(&priorities, row),
			row->started_s ?: UINT32_MAX,

		};
	}
}

void scene_sort(struct scene *scene, size_t slot)
{
	if (!scene->sorted[slot])
		sort_array(scene->residents + scene->first[slot], scene->first[slot + 1] - scene->first[slot],
		           sizeof(*scene->residents), most_important_first);
	scene->sorted[slot] = 1;
}

static bool counts_residents(const struct scene *scene, const uint8_t *groups, uint8_t mark)
{
	const struct tally tally = { .groups = groups, .mark = mark };

	for (size_t i = 0; i < scene->first[scene->query.slots]; i++)
		if (tally_counts(&tally, &scene->residents[i]))
			return true;
	return false;
}

/* Without a label each node is a domain by itself, unless a ReadWriteOncePod claim is taken on all alike. */
static const uint32_t *domains_of(struct query *query, const struct finding *finding)
{
	if (finding->topology_key)
		return query_domains(query, finding->topology_key);

	uint32_t *domains = ARENA_NEW(&query->arena, uint32_t, query->slots);
	bool everywhere = finding_is_exclusive_claim(query, finding);
	for (uint32_t slot = 0; slot < query->slots; slot++)
		domains[slot] = everywhere ? 1 : slot;
	return domains;
}

static void add_tally(struct scene *scene, const struct finding *finding, uint8_t mark, bool near)
{
	struct query *query = &scene->query;
	const struct cluster *cluster = query->cluster;
	const int32_t *on_node = finding->groups ? groups_count(&query->arena, cluster, finding->groups)
	                                         : scene_count_marked(scene, mark);
	struct tally tally = {
		near ? TALLY_NEAR : TALLY_APART,
		finding->groups,
		mark,
		domains_of(query, finding),
		ARENA_NEW(&query->arena, int32_t, intern_bound(&cluster->node_labels.values) + query->slots),
		.finding = finding,
	};

	for (size_t slot = 0; slot < query->slots; slot++) {
		int32_t counted = tally.domains[slot] ? on_node[slot] : 0;

		tally.pods[tally.domains[slot]] += counted;
		scene->anchors += near ? counted : 0;
	}
	/* A node that fails although no pod counts against it fails for good. */
	for (size_t slot = 0; slot < query->slots; slot++)
		scene->open[slot] &= finding->passes[slot] || (!near && tally.pods[tally.domains[slot]]);
	*ARENA_PUSH(&query->arena, scene->tallies, scene->tally_count) = tally;
}

static bool is_self_affine(const struct query *query)
{
	const struct workload *pod = &query->pod;
	const struct policy *namespace = policy_find(query->cluster, KIND_NAMESPACE, pod->namespace);
	struct labels fresh = { &(struct label){ NAMESPACE_NAME_LABEL, pod->namespace }, 1 };

	for (size_t i = 0; i < pod->affinity.count; i++)
		if (!selector_matches(&pod->affinity.items[i].pods, &pod->labels) ||
		    !pod_term_covers(&pod->affinity.items[i], pod->namespace, pod->namespace,
		                     namespace ? &namespace->namespace.labels : &fresh))
			return false;
	return true;
}

static void sort_findings(struct scene *scene)
{
	struct query *query = &scene->query;

	const uint8_t *marks = scene_weigh_volumes(scene);
	scene->self_affine = is_self_affine(query);
	scene->loose = ARENA_NEW(&query->arena, uint8_t, query->finding_count);
	for (size_t i = 0; i < query->finding_count; i++) {
		const struct finding *finding = &query->findings[i];
		enum fit_reason reason = finding_cause(query, finding)->reason;

		if (!is_mendable(query, finding))
			continue;
		bool unmarked = !finding->groups && !marks[i];
		bool live = counts_residents(scene, finding->groups, unmarked ? UINT8_MAX : marks[i]);
		if (reason == FIT_POD_AFFINITY || (live && !unmarked && reason != FIT_TOPOLOGY_SPREAD)) {
			add_tally(scene, finding, marks[i], reason == FIT_POD_AFFINITY);
		} else {
			scene->loose[i] = live;
			close_failing(scene, finding->passes);
		}
	}
}

static const struct spread *spread_of(const struct query *query, const struct rule *rule)
{
	const struct fit_limit *cause = &query->causes[rule->cause];

	for (size_t i = 0; cause->reason == FIT_TOPOLOGY_SPREAD && i < query->pod.spreads.count; i++)
		if (str_is(str_of(cause->detail), query->pod.spreads.items[i].topology_key))
			return &query->pod.spreads.items[i];
	return NULL;
}

static void sort_rules(struct scene *scene)
{
	struct query *query = &scene->query;
	struct arena *arena = &query->arena;

	for (size_t i = 0; i < query->rule_count; i++) {
		struct rule *rule = memcpy(ARENA_NEW(arena, struct rule, 1), &query->rules[i], sizeof(*rule));
		const struct spread *spread = spread_of(query, rule);
		const uint8_t *groups =
			spread ? groups_staying(arena, query->cluster, query->pod.namespace, &spread->pods)
			       : NULL;

		rule->pods = memcpy(ARENA_NEW(arena, int32_t, rule->domain_bound), rule->pods,
		                    rule->domain_bound * sizeof(*rule->pods));
		if (groups && counts_residents(scene, groups, 0))
			*ARENA_PUSH(arena, scene->tallies, scene->tally_count) = (struct tally){
				TALLY_SPREAD, groups, 0, rule->domains, rule->pods, rule, spread->min_domains
			};
		else
			*ARENA_PUSH(arena, scene->rules, scene->rule_count) = *rule;
	}
}

static bool spreads_over_nominees(struct query *query)
{
	for (size_t i = 0; query->nominations && i < query->pod.spreads.count; i++) {
		const uint8_t *groups = groups_staying(&query->arena, query->cluster, query->pod.namespace,
		                                       &query->pod.spreads.items[i].pods);

		for (size_t j = 0; j < query->nominations->count; j++)
			if (groups[query->nominations->items[j].group])
				return true;
	}
	return false;
}

/* A survey judges nominated pods in a spread only for the next replica, so such spreads are left out. */
static void survey(struct query *query, const struct cluster *cluster, const struct workload *workload)
{
	struct workload unspread = *workload;

	survey_begin(query, cluster, workload);
	if (!spreads_over_nominees(query))
		return;
	query_free(query);
	unspread.spreads.count = 0;
	survey_begin(query, cluster, &unspread);
	query_leave_out(query, UNCOUNTED_NOMINATED, "a nominated pod counts for a spread");
}

void scene_survey(struct scene *scene, const struct cluster *cluster, const struct workload *workload)
{
	struct query *query = &scene->query;

	*scene = (struct scene){ .workload = workload };
	survey(query, cluster, workload);
	scene->open = ARENA_NEW(&query->arena, uint8_t, query->slots);
	scene->first = ARENA_NEW(&query->arena, uint32_t, query->slots + 1);
	scene->sorted = ARENA_NEW(&query->arena, uint8_t, query->slots);
	scene->residents = ARENA_NEW(&query->arena, struct resident, 0);
	if (query->refusal.reason)
		return;
	scene->needs = query->needs;
	scene->need_count = query->need_count;
	find_priority(scene, workload);
	scene->open = survey_suitable(query);
	for (size_t i = 0; i < query->finding_count; i++)
		if (!is_mendable(query, &query->findings[i]))
			close_failing(scene, query->findings[i].passes);
}

void scene_settle(struct scene *scene)
{
	sort_findings(scene);
	sort_rules(scene);
}

void scene_begin(struct scene *scene, const struct cluster *cluster, const struct workload *workload)
{
	scene_survey(scene, cluster, workload);
	if (!scene->query.refusal.reason && !scene->unable)
		find_residents(scene);
	scene_settle(scene);
}

void scene_free(struct scene *scene)
{
	query_free(&scene->query);
}

bool scene_counts_on_pods(const struct scene *scene)
{
	const struct query *query = &scene->query;

	for (size_t i = 0; i < query->pod.spreads.count; i++)
		if (cluster_count_pods(query->cluster, query->pod.namespace,
		                       &query->pod.spreads.items[i].pods))
			return true;
	for (size_t i = 0; i < query->finding_count; i++)
		if (finding_cause(query, &query->findings[i])->reason == FIT_POD_AFFINITY && !query->gathers)
			return true;
	return false;
}
