/* What the API server does to a template on its way to becoming a pod, and why it may refuse. */
#include "capacity/policies.h"
#include "capacity/query.h"
#include "capacity/standing.h"
#include "model/known_fields.h"
#include "model/quantity.h"

static void add_tolerations(struct query *query, const struct tolerations *added)
{
	const struct tolerations *lists[] = { &query->pod.tolerations, added };
	struct tolerations merged = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		for (size_t j = 0; j < lists[i]->count; j++)
			*ARENA_PUSH(&query->arena, merged.items, merged.count) = lists[i]->items[j];
	query->pod.tolerations = merged;
}

/* A pod that says nothing about a node's failure tolerates it for a while. */
static void tolerate_by_default(struct query *query, const char *key)
{
	for (size_t i = 0; i < query->pod.tolerations.count; i++) {
		const struct toleration *own = &query->pod.tolerations.items[i];

		if ((!*own->key || strcmp(own->key, key) == 0) &&
		    (!*own->effect || strcmp(own->effect, "NoExecute") == 0))
			return;
	}
	add_tolerations(query,
	                &(struct tolerations){ &(struct toleration){ key, "Exists", "", "NoExecute" }, 1 });
}

static void admit_namespace(struct query *query)
{
	const struct policy *namespace = policy_find(query->cluster, KIND_NAMESPACE, query->pod.namespace);

	/* One that is missing is taken to come with the workload. */
	if (namespace && namespace->namespace.terminating)
		query_refuse(query, FIT_ADMISSION, NULL, "its namespace is being deleted");
}

static const char *default_priority_class(const struct cluster *cluster)
{
	const struct policy *class, *lowest = NULL;

	MAP_EACH (class, &cluster->kinds[KIND_PRIORITY_CLASS].policies)
		if (class->priority_class.is_default &&
		    (!lowest || class->priority_class.value < lowest->priority_class.value))
			lowest = class;
	return lowest ? lowest->name : NULL;
}

bool cluster_priority(const struct cluster *cluster, const char *class, struct priority *ret)
{
	const char *name = class && *class ? class : default_priority_class(cluster);
	const struct policy *found = name ? policy_find(cluster, KIND_PRIORITY_CLASS, name) : NULL;

	*ret = (struct priority){ 0 };
	if (found)
		*ret = (struct priority){ found->name, found->priority_class.value,
			                  found->priority_class.never_preempts };
	return found || !name;
}

static void admit_priority(struct query *query)
{
	const struct cluster *cluster = query->cluster;
	const char *name = query->pod.priority_class;
	int32_t built_in;

	if (!cluster_priority(cluster, name, &query->priority)) {
		query->priority_unknown = !standing_class_value(cluster, name, &built_in);
		query->priority.value = query->priority_unknown ? 0 : built_in;
	}
	if (!name || !*name) {
		query->pod.priority_class = default_priority_class(cluster);
		query->priority_unknown = cluster_incomplete(cluster, KIND_PRIORITY_CLASS);
	} else if (query->pod.summed || policy_find(cluster, KIND_PRIORITY_CLASS, name)) {
		return;
	} else if (cluster_incomplete(cluster, KIND_PRIORITY_CLASS)) {
		query_lack(query, KIND_PRIORITY_CLASS);
	} else if (policies_listed(cluster, KIND_PRIORITY_CLASS)) {
		query_refuse(query, FIT_ADMISSION, NULL,
		             arena_printf(&query->arena, "there is no PriorityClass %s", name));
	}
}

static void add_node_selector(struct query *query, const struct labels *added)
{
	const struct labels *own = &query->pod.node_selector;
	struct labels merged = { 0 };

	for (size_t i = 0; i < own->count; i++)
		*ARENA_PUSH(&query->arena, merged.items, merged.count) = own->items[i];
	for (size_t i = 0; i < added->count; i++) {
		const struct label *label = &added->items[i];
		const char *value = labels_get(own, label->key);

		if (value && strcmp(value, label->value) != 0)
			query_refuse(query, FIT_ADMISSION, NULL,
			             arena_printf(&query->arena,
			                          "its nodeSelector and its RuntimeClass disagree on %s",
			                          label->key));
		*ARENA_PUSH(&query->arena, merged.items, merged.count) = *label;
	}
	query->pod.node_selector = merged;
}

static void admit_runtime_class(struct query *query)
{
	struct workload *pod = &query->pod;

	if (!pod->runtime_class)
		return;
	const struct policy *class = policy_find(query->cluster, KIND_RUNTIME_CLASS, pod->runtime_class);
	if (class) {
		if (pod->resources.overhead.count &&
		    !resources_equal(&pod->resources.overhead, &class->runtime_class.overhead))
			query_refuse(query, FIT_ADMISSION, NULL,
			             "its overhead is not that of its RuntimeClass");
		pod->resources.overhead = class->runtime_class.overhead;
		add_node_selector(query, &class->runtime_class.node_selector);
		add_tolerations(query, &class->runtime_class.tolerations);
	} else if (policies_listed(query->cluster, KIND_RUNTIME_CLASS)) {
		query_refuse(query, FIT_ADMISSION, NULL,
		             arena_printf(&query->arena, "there is no RuntimeClass %s", pod->runtime_class));
	} else {
		/* It might tolerate any taint, and by selecting nodes remove the domain that holds a spread
		 * back. */
		query_lack(query, KIND_RUNTIME_CLASS);
		add_tolerations(query,
		                &(struct tolerations){ &(struct toleration){ "", "Exists", "", "" }, 1 });
		pod->spreads.count = 0;
	}
}

/* Fills in what `own` lacks. Where ranges disagree the API server may take either, so the least is an upper
 * bound. */
static void apply_defaults(struct query *query, const struct policy *ranges, bool limits,
                           struct resources *own)
{
	size_t given = own->count;

	for (const struct policy *range = ranges; range; range = range->next) {
		for (size_t i = 0; i < range->limit_range.count; i++) {
			const struct limit_range_item *item = &range->limit_range.items[i];
			const struct resources *defaults =
				limits ? &item->default_limits : &item->default_requests;

			for (size_t j = given; j < own->count; j++) {
				const struct resource *rival = resources_find(defaults, own->items[j].name);

				if (rival && rival->milli != own->items[j].milli) {
					own->items[j].milli = MIN(own->items[j].milli, rival->milli);
					query_leave_out(query, UNCOUNTED_LIMIT_RANGE_ORDER, NULL);
				}
			}
			resources_fill(&query->arena, own, defaults);
		}
	}
}

/* The container or pod whose amounts are being checked. */
struct subject {
	const char *name;
	const struct resources *requests, *limits;
};

static void refuse_range(struct query *query, const struct policy *range, const struct subject *subject,
                         const struct resource *bound, const char *rule)
{
	struct quantity amount = { .nano = bound->milli * 1000000, .style = QUANTITY_DECIMAL };
	char text[QUANTITY_TEXT_SIZE];

	if (strcmp(bound->name, "cpu") != 0 && bound->milli % 1024000 == 0)
		amount.style = QUANTITY_BINARY;
	query_refuse(query, FIT_LIMIT_RANGE, bound->name,
	             arena_printf(&query->arena, "%s: %s needs %s %s", range->name, subject->name, rule,
	                          quantity_format(amount, text)));
}

static void check_range(struct query *query, const struct policy *range, const struct limit_range_item *item,
                        const struct subject *subject)
{
	for (size_t i = 0; i < item->min.count; i++) {
		const struct resource *min = &item->min.items[i];
		const struct resource *request = resources_find(subject->requests, min->name);
		const struct resource *limit = resources_find(subject->limits, min->name);

		if (!request || request->milli < min->milli || (limit && limit->milli < min->milli))
			refuse_range(query, range, subject, min, "at least");
	}
	for (size_t i = 0; i < item->max.count; i++) {
		const struct resource *max = &item->max.items[i];
		const struct resource *request = resources_find(subject->requests, max->name);
		const struct resource *limit = resources_find(subject->limits, max->name);

		if (!limit || limit->milli > max->milli || (request && request->milli > max->milli))
			refuse_range(query, range, subject, max, "a limit of at most");
	}
	for (size_t i = 0; i < item->max_ratio.count; i++) {
		const struct resource *ratio = &item->max_ratio.items[i];
		const struct resource *request = resources_find(subject->requests, ratio->name);
		const struct resource *limit = resources_find(subject->limits, ratio->name);

		/* In doubles and in this order, which decides the borderline cases as the API server does. */
		if (!request || !request->milli || !limit || !limit->milli ||
		    (double)limit->milli / (double)request->milli * 1000 > (double)ratio->milli)
			refuse_range(query, range, subject, ratio, "a ratio of limit to request of at most");
	}
}

static void check_ranges(struct query *query, const struct policy *ranges, bool per_pod,
                         const struct subject *subject)
{
	for (const struct policy *range = ranges; range; range = range->next)
		for (size_t i = 0; i < range->limit_range.count; i++)
			if (range->limit_range.items[i].per_pod == per_pod)
				check_range(query, range, &range->limit_range.items[i], subject);
}

static void check_not_above(struct query *query, const char *who, const struct resources *low,
                            const struct resources *high, const char *fault)
{
	for (size_t i = 0; i < low->count; i++) {
		const struct resource *bound = resources_find(high, low->items[i].name);

		if (bound && low->items[i].milli > bound->milli)
			query_refuse(query, FIT_ADMISSION, bound->name,
			             arena_printf(&query->arena, "%s %s", who, fault));
	}
}

static void validate_resources(struct query *query, const struct policy *ranges)
{
	struct pod_resources pod = query->pod.resources;
	struct arena *arena = &query->arena;

	for (size_t i = 0; i < pod.container_count; i++) {
		const struct container_resources *own = &pod.containers[i];
		const char *who = arena_printf(arena, "container %s", own->name);

		check_not_above(query, who, &own->requests, &own->limits, "requests more than its limit");
		if (own->role == CONTAINER_APP)
			check_not_above(query, who, &own->limits, &pod.limits, "has a limit above the pod's");
		check_ranges(query, ranges, false, &(struct subject){ who, &own->requests, &own->limits });
	}

	pod.overhead = (struct resources){ 0 };
	struct resources containers = pod_container_requests(arena, &pod);
	struct resources requests = pod_total_requests(arena, &pod), limits = pod_total_limits(arena, &pod);
	check_not_above(query, "the pod", &pod.requests, &pod.limits, "requests more than its limit");
	check_not_above(query, "the pod", &containers, &pod.requests, "requests less than its containers");
	check_ranges(query, ranges, true, &(struct subject){ "the pod", &requests, &limits });
}

static void admit_resources(struct query *query)
{
	const struct policy *ranges = policy_find(query->cluster, KIND_LIMIT_RANGE, query->pod.namespace);
	struct pod_resources *pod = &query->pod.resources;

	*pod = pod_resources_copy(&query->arena, pod);
	bool late = (pod->requests.count || pod->limits.count) &&
	            cluster_newest_kubelet(query->cluster) >= WHOLE_POD_MINOR;
	if (late)
		pod_resources_default_containers(&query->arena, pod);
	else
		pod_resources_default(&query->arena, pod);
	if (cluster_incomplete(query->cluster, KIND_LIMIT_RANGE)) {
		query_lack(query, KIND_LIMIT_RANGE);
		ranges = NULL;
	}
	for (size_t i = 0; i < pod->container_count; i++) {
		apply_defaults(query, ranges, true, &pod->containers[i].limits);
		apply_defaults(query, ranges, false, &pod->containers[i].requests);
	}
	if (late)
		pod_resources_default_whole(&query->arena, pod);
	if (!query_left_out(query, UNCOUNTED_LIMIT_RANGE_ORDER))
		validate_resources(query, ranges);
}

static void note_unknown_fields(struct query *query, const struct strings *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		query_leave_out(query, UNCOUNTED_UNKNOWN_FIELDS,
		                arena_printf(&query->arena,
		                             "the pod has a field that Gleaner does not know: %s",
		                             paths->items[i]));
}

/* API servers before this version refuse the operators Gt and Lt. */
#define COMPARING_MINOR 35

static void note_new_tolerations(struct query *query)
{
	struct strings unknown = { 0 };
	bool compares = false;

	for (size_t i = 0; i < query->pod.tolerations.count; i++) {
		const struct toleration *own = &query->pod.tolerations.items[i];

		compares |= toleration_compares(own);
		if (!taint_effect_known(own->effect))
			unknown_value(&query->arena, "spec.tolerations[].effect", own->effect, &unknown);
		if (!toleration_op_known(own->op)) {
			unknown_value(&query->arena, "spec.tolerations[].operator", own->op, &unknown);
			/* It may leave out the domain that holds a spread back. */
			query->pod.spreads.count = 0;
		}
	}
	note_unknown_fields(query, &unknown);

	int newest = compares ? cluster_newest_kubelet(query->cluster) : 0;
	if (newest && newest < COMPARING_MINOR)
		query_leave_out(query, UNCOUNTED_VERSION,
		                "Gt and Lt tolerations need Kubernetes 1.35, and every node is older");
}

static bool selects_by_node(const struct selector *pods)
{
	for (size_t i = 0; i < pods->count; i++)
		if (strcmp(pods->items[i].key, "topology.kubernetes.io/zone") == 0 ||
		    strcmp(pods->items[i].key, "topology.kubernetes.io/region") == 0)
			return true;
	return false;
}

/* Since Kubernetes 1.35 a pod gets its node's zone and region as labels when it is bound. */
static void note_topology_labels(struct query *query)
{
	struct workload *pod = &query->pod;
	bool depends = false;

	for (size_t i = 0; i < pod->affinity.count; i++)
		depends |= selects_by_node(&pod->affinity.items[i].pods);
	for (size_t i = 0; i < pod->anti_affinity.count; i++)
		depends |= selects_by_node(&pod->anti_affinity.items[i].pods);
	for (size_t i = 0; i < pod->spreads.count; i++)
		depends |= selects_by_node(&pod->spreads.items[i].pods);
	if (!depends)
		return;
	query_leave_out(query, UNCOUNTED_GENERATED_LABELS,
	                "a pod's zone and region labels come from its node");
	pod->affinity.count = pod->anti_affinity.count = pod->spreads.count = 0;
}

static void note_uncounted(struct query *query)
{
	struct workload *pod = &query->pod;

	if (!pod->node_name && pod->scheduler_name && strcmp(pod->scheduler_name, "default-scheduler") != 0)
		query_leave_out(query, UNCOUNTED_SCHEDULER, NULL);
	if (pod->has_gates)
		query_leave_out(query, UNCOUNTED_GATES, NULL);
	if (pod->node_name)
		query_leave_out(query, UNCOUNTED_NODE_NAME, NULL);
	if (pod->in_pod_group)
		query_leave_out(query, UNCOUNTED_POD_GROUP, NULL);
	note_unknown_fields(query, &pod->unknown_fields);
	note_topology_labels(query);
	if (cluster_incomplete(query->cluster, KIND_POD)) {
		/* The pods that are missing might be the ones that let a replica in. */
		query_lack(query, KIND_POD);
		pod->affinity.count = pod->spreads.count = 0;
	}
}

void admit(struct query *query)
{
	const struct workload *pod = &query->pod;

	note_uncounted(query);
	if (pod->stored) {
		query->priority =
			(struct priority){ pod->priority_class, pod->priority, pod->never_preempts };
	} else {
		admit_namespace(query);
		admit_priority(query);
	}
	tolerate_by_default(query, "node.kubernetes.io/not-ready");
	tolerate_by_default(query, "node.kubernetes.io/unreachable");
	if (!pod->summed && !pod->stored) {
		admit_resources(query);
		admit_runtime_class(query);
	}
	note_new_tolerations(query);
	query->requests = pod_total_requests(&query->arena, &query->pod.resources);
	query->limits = pod_total_limits(&query->arena, &query->pod.resources);
}
