/* What a job asks of its ClusterQueue, and what stands in its way before any quota is looked at. */
#include <inttypes.h>

#include "capacity/policies.h"
#include "capacity/query.h"
#include "capacity/queues/inquiry.h"

static bool covers(const struct quota_holder *queue, const char *resource)
{
	for (size_t i = 0; i < queue->group_count; i++)
		if (strings_contain(&queue->groups[i].resources, resource))
			return true;
	return false;
}

/* Kueue can be told to ignore a resource, or to count it as another. Then no queue would have quota for it.
 */
static bool check_covered(struct inquiry *inquiry, const char *resource)
{
	const struct quota_holder *queue = inquiry->assigner.queue;
	bool counted = is_cpu_or_memory(resource);
	const struct stored *object;

	if (covers(queue, resource))
		return true;
	STORE_EACH (object, inquiry->cluster, KIND_CLUSTER_QUEUE)
		counted |= covers(object->record, resource);
	if (counted)
		return inquiry_hold(inquiry, "resource", "ClusterQueue %s has no quota for %s.", queue->name,
		                    resource);
	return inquiry_doubt(inquiry, "configuration",
	                     "No ClusterQueue has quota for %s: Kueue holds the job back, unless it is set "
	                     "to ignore or transform that.",
	                     resource);
}

/* For a container with a limit and no request, Kueue takes a LimitRange's default, and the API server the
 * limit. */
static struct workload with_default_requests(struct inquiry *inquiry, const struct workload *pod)
{
	struct workload defaulted = *pod;
	struct pod_resources *resources = &defaulted.resources;
	const struct policy *first = policy_find(inquiry->cluster, KIND_LIMIT_RANGE, pod->namespace ?: "");

	if (!first || str_is(str_of(pod->kind), "Pod") || str_is(str_of(pod->kind), "Deployment") ||
	    str_is(str_of(pod->kind), "StatefulSet"))
		return defaulted;
	resources->containers =
		ARENA_NEW(&inquiry->arena, struct container_resources, resources->container_count);
	for (size_t i = 0; i < resources->container_count; i++) {
		struct container_resources *container = &resources->containers[i];

		*container = pod->resources.containers[i];
		container->requests = (struct resources){ 0 };
		resources_fill(&inquiry->arena, &container->requests, &pod->resources.containers[i].requests);
		for (const struct policy *range = first; range; range = range->next)
			for (size_t item = 0; item < range->limit_range.count; item++)
				resources_fill(&inquiry->arena, &container->requests,
				               &range->limit_range.items[item].default_requests);
	}
	return defaulted;
}

static size_t find_leader(const struct assigner *assigner, size_t index)
{
	const char *group = pod_set_annotation(&assigner->sets[index], TOPOLOGY_ANNOTATION("group-name"));

	for (size_t i = 0; group && i < index; i++)
		if (str_is(str_of(pod_set_annotation(&assigner->sets[i], TOPOLOGY_ANNOTATION("group-name"))),
		           group))
			return i;
	return index;
}

static bool add_pod_set(struct inquiry *inquiry, const struct role *role)
{
	struct assigner *assigner = &inquiry->assigner;
	struct pod_set *set = ARENA_PUSH(&inquiry->arena, assigner->sets, assigner->set_count);
	const struct workload pod = with_default_requests(inquiry, &role->pod);
	AUTO_QUERY struct query query;
	bool known = true;

	query_begin(&query, inquiry->cluster, &pod);
	*set = (struct pod_set){ role, .count = role->pod.wanted };
	set->leader = find_leader(assigner, assigner->set_count - 1);
	for (size_t i = 0; i < query.requests.count; i++) {
		const struct resource *request = &query.requests.items[i];

		*ARENA_PUSH(&inquiry->arena, set->requests.items, set->requests.count) =
			(struct resource){ arena_strdup(&inquiry->arena, request->name), request->milli };
		if (request->milli && set->count)
			known &= check_covered(inquiry, request->name);
	}
	if (role->pod.claims.count)
		inquiry_doubt(inquiry, "configuration",
		              "What Kueue charges for resource claims depends on its configuration.");
	return known;
}

static bool has_priority(const struct job *job)
{
	for (size_t i = 0; i < job->role_count; i++)
		if (job->roles[i].pod.priority_class)
			return true;
	return job_setting(job, "labels", "kueue.x-k8s.io/priority-class");
}

static bool check_order(struct inquiry *inquiry)
{
	const struct quota_holder *queue = inquiry->assigner.queue;

	if (!queue->strict_fifo || !queue->pending)
		return true;
	if (!has_priority(inquiry->job) && !queue->orders_by_usage)
		return inquiry_hold(inquiry, "waiting",
		                    "ClusterQueue %s admits strictly in order, and has %" PRId64 " waiting.",
		                    queue->name, queue->pending);
	inquiry_doubt(inquiry, "waiting",
	              "ClusterQueue %s admits strictly in order, and it is not known if the job goes before "
	              "the %" PRId64 " waiting.",
	              queue->name, queue->pending);
	return true;
}

bool find_pod_sets(struct inquiry *inquiry)
{
	bool known = check_order(inquiry);

	for (size_t i = 0; i < inquiry->job->role_count; i++)
		known &= add_pod_set(inquiry, &inquiry->job->roles[i]);
	return known;
}
