/* Which ResourceQuotas a pod is charged to, and how much. */
#include "capacity/devices/devices.h"
#include "capacity/policies.h"
#include "capacity/query.h"

static bool has_cpu_or_memory(const struct resources *list)
{
	return resources_amount(list, "cpu") || resources_amount(list, "memory");
}

static bool has_pod_level(const struct pod_resources *pod)
{
	return pod->requests.count || pod->limits.count;
}

static bool is_best_effort(const struct query *query)
{
	const struct pod_resources *pod = &query->pod.resources;

	if (query->pod.summed)
		return !has_cpu_or_memory(&query->requests);
	if (has_pod_level(pod))
		return !has_cpu_or_memory(&pod->requests) && !has_cpu_or_memory(&pod->limits);
	for (size_t i = 0; i < pod->container_count; i++)
		if (has_cpu_or_memory(&pod->containers[i].requests) ||
		    has_cpu_or_memory(&pod->containers[i].limits))
			return false;
	return true;
}

static bool in_scope(struct query *query, const struct requirement *scope)
{
	const struct workload *pod = &query->pod;
	struct str name = str_of(scope->key);

	if (str_is(name, "PriorityClass")) {
		/* A class that the pod names is known by its name, even if its value is not. */
		bool unknown = query->priority_unknown && (!pod->priority_class || query->priority.class);

		if (unknown)
			query_lack(query, KIND_PRIORITY_CLASS);
		return !unknown && requirement_matches(scope, pod->priority_class);
	}
	if (str_is(name, "CrossNamespacePodAffinity"))
		return pod->crosses_namespaces;

	bool wanted = !str_skip(&name, "Not");
	if (str_is(name, "Terminating")) /* a deadline is not among what is known of a summed pod */
		return !pod->summed && pod->has_deadline == wanted;
	if (str_is(name, "BestEffort")) /* a LimitRange may give it requests */
		return !(wanted && query_lacks(query, KIND_LIMIT_RANGE)) && is_best_effort(query) == wanted;
	return false;
}

static bool applies(struct query *query, const struct policy *quota)
{
	for (size_t i = 0; i < quota->quota.scopes.count; i++)
		if (!in_scope(query, &quota->quota.scopes.items[i]))
			return false;
	return true;
}

/* What a line of a quota counts. */
struct meter {
	const char *resource; /* NULL: nothing of a pod's */
	bool limits;
};

static struct meter meter_of(const char *key)
{
	struct str name = str_of(key);
	bool requests = str_skip(&name, "requests.");
	bool limits = !requests && str_skip(&name, "limits.");
	bool compute = is_cpu_or_memory(name.at) || str_is(name, "ephemeral-storage");
	/* Not names under kubernetes.io, such as the batch resources: the API server charges none of them. */
	bool extended = strchr(name.at, '/') && !strstr(name.at, "kubernetes.io/");

	if (compute || (!limits && str_starts(name, "hugepages-")) || (requests && extended))
		return (struct meter){ name.at, limits };
	return (struct meter){ 0 };
}

static milli_t charge_for(const struct query *query, const char *key)
{
	struct meter meter = meter_of(key);

	if (strcmp(key, "pods") == 0 || strcmp(key, "count/pods") == 0)
		return 1000;
	if (!meter.resource)
		return 0;
	const struct resource *own =
		resources_find(meter.limits ? &query->limits : &query->requests, meter.resource);
	return own ? own->milli : 0;
}

/* A quota on CPU or memory refuses a container that does not state its amount. */
static void require_stated(struct query *query, const struct policy *quota, const char *key)
{
	const struct pod_resources *pod = &query->pod.resources;
	struct meter meter = meter_of(key);

	if (!meter.resource || !is_cpu_or_memory(meter.resource) || has_pod_level(pod) ||
	    query_lacks(query, KIND_LIMIT_RANGE))
		return;
	for (size_t i = 0; i < pod->container_count; i++) {
		const struct container_resources *own = &pod->containers[i];

		if (!resources_find(meter.limits ? &own->limits : &own->requests, meter.resource))
			query_refuse(query, FIT_QUOTA, key,
			             arena_printf(&query->arena, "%s: container %s must specify it",
			                          quota->name, own->name));
	}
}

static struct quota_line line_of(struct query *query, const struct policy *quota, const struct resource *hard,
                                 milli_t charge)
{
	const struct resource *used = resources_find(&quota->quota.used, hard->name);

	if (!used)
		query_leave_out(query, UNCOUNTED_QUOTA_USAGE, NULL);
	return (struct quota_line){ hard, quota->name, hard->name, hard->milli - (used ? used->milli : 0),
		                    charge };
}

/* A few kinds of the core group can also be counted under their bare names. */
static bool counts_objects(const char *key, const char *resource)
{
	struct str name = str_of(key);

	if (str_skip(&name, "count/"))
		return str_is(name, resource);
	return str_is(name, resource) && (str_is(name, "services") || str_is(name, "configmaps") ||
	                                  str_is(name, "secrets") || str_is(name, "replicationcontrollers"));
}

static milli_t objects_charge(const struct workload *workload, const char *key)
{
	milli_t charge = 0;

	for (size_t i = 0; workload->presence != WORKLOAD_UNCHANGED && i < workload->objects.count; i++) {
		const struct made_object *made = &workload->objects.items[i];

		if (counts_objects(key, made->resource) &&
		    (made->per_revision || workload->presence != WORKLOAD_REVISED))
			charge += (milli_t)made->count * 1000;
	}
	return charge;
}

/* The lines that the workload's objects are charged to, once for all its replicas. Scopes are about pods and
 * claims, so a quota that has any counts none of these. */
static size_t object_lines(struct query *query, struct quota_line **ret)
{
	const struct policy *quota = policy_find(query->cluster, KIND_RESOURCE_QUOTA, query->pod.namespace);
	size_t count = 0;

	*ret = NULL;
	for (; quota; quota = quota->next) {
		for (size_t i = 0; !quota->quota.scopes.count && i < quota->quota.hard.count; i++) {
			const struct resource *hard = &quota->quota.hard.items[i];
			milli_t charge = objects_charge(&query->pod, hard->name);

			if (charge > 0)
				*ARENA_PUSH(&query->arena, *ret, count) = line_of(query, quota, hard, charge);
		}
	}
	return count;
}

/* Whether pods run that have all of the template's labels, and the keys of those that its controller adds. */
static bool may_exist(struct query *query)
{
	const struct workload *pod = &query->pod;
	struct selector siblings = { 0 };

	for (size_t i = 0; i < pod->labels.count; i++) {
		const struct label *label = &pod->labels.items[i];

		if (strcmp(label->value, LABEL_PER_REVISION) == 0 || strcmp(label->value, LABEL_PER_POD) == 0)
			*ARENA_PUSH(&query->arena, siblings.items, siblings.count) =
				(struct requirement){ label->key, SELECTOR_EXISTS };
		else
			selector_require(&query->arena, &siblings, label->key, SELECTOR_IN, label->value);
	}
	return siblings.count && (cluster_incomplete(query->cluster, KIND_POD) ||
	                          cluster_count_pods(query->cluster, pod->namespace, &siblings));
}

static void admit_objects(struct query *query)
{
	struct quota_line *lines;
	const struct quota_line *line;
	size_t count = object_lines(query, &lines);

	if (quota_room(lines, count, &line) > 0)
		return;
	/* A CronJob makes a new Job for each run, whether it is new itself or not. */
	bool recurs = str_is(str_of(query->pod.kind), "CronJob") && counts_objects(line->key, "jobs.batch");
	if (query->pod.presence == WORKLOAD_UNCHECKED && !recurs && may_exist(query))
		query_leave_out(
			query, UNCOUNTED_EXISTING,
			arena_printf(
				&query->arena,
				"ResourceQuota %s has too little %s left, unless the workload exists already",
				line->quota, line->key));
	else
		query_refuse(query, FIT_QUOTA, line->key, line->quota);
}

void quota_charge_objects(struct cluster *cluster, struct query *query)
{
	struct quota_line *lines;
	size_t count = object_lines(query, &lines);

	quota_charge(cluster, query->pod.namespace, lines, count, 1);
}

size_t quota_lines(struct query *query, struct quota_line **ret)
{
	const struct policy *quota = policy_find(query->cluster, KIND_RESOURCE_QUOTA, query->pod.namespace);
	size_t count = 0;

	*ret = NULL;
	if (query->pod.stored)
		return 0;
	admit_objects(query);
	if (cluster_incomplete(query->cluster, KIND_RESOURCE_QUOTA))
		query_lack(query, KIND_RESOURCE_QUOTA);
	for (; quota; quota = quota->next) {
		for (size_t i = 0, lines = applies(query, quota) ? quota->quota.hard.count : 0; i < lines;
		     i++) {
			const struct resource *hard = &quota->quota.hard.items[i];
			milli_t charge = charge_for(query, hard->name);

			if (!quota->quota.scopes.count)
				charge += devices_quota_charge(query, hard->name);
			require_stated(query, quota, hard->name);
			if (charge)
				*ARENA_PUSH(&query->arena, *ret, count) = line_of(query, quota, hard, charge);
		}
	}
	return count;
}

int64_t quota_room(const struct quota_line *lines, size_t count, const struct quota_line **ret_tightest)
{
	int64_t least = INT64_MAX;

	*ret_tightest = NULL;
	for (size_t i = 0; i < count; i++) {
		milli_t replicas = MAX(lines[i].remaining, 0) / lines[i].charge;

		if (replicas < least) {
			least = (int64_t)replicas;
			*ret_tightest = &lines[i];
		}
	}
	return least;
}

void quota_charge(struct cluster *cluster, const char *namespace, const struct quota_line *lines,
                  size_t count, int64_t replicas)
{
	for (struct policy *quota = policy_find(cluster, KIND_RESOURCE_QUOTA, namespace); quota;
	     quota = quota->next)
		for (size_t i = 0; i < count; i++)
			if (lines[i].quota ==
			    quota->name) /* from `hard`, as `used` may be unknown and must stay so */
				resources_find(&quota->quota.hard, lines[i].key)->milli -=
					lines[i].charge * replicas;
}

struct quota_bound fit_quota_bound(const struct cluster *cluster, const struct workload *workload,
                                   const char *resource)
{
	const struct policy *quota = policy_find(cluster, KIND_RESOURCE_QUOTA, workload->namespace);
	struct quota_bound lowest = { NULL, INT64_MAX };

	if (!quota)
		return lowest;
	AUTO_QUERY struct query query;
	query_begin(&query, cluster, workload);
	for (; quota; quota = quota->next) {
		for (size_t i = 0; i < quota->quota.hard.count; i++) {
			const struct resource *hard = &quota->quota.hard.items[i];
			struct str name = str_of(hard->name);

			str_skip(&name, "requests.");
			if (str_is(name, resource) && resource_amount(hard) < lowest.amount &&
			    applies(&query, quota))
				lowest = (struct quota_bound){ quota->name, resource_amount(hard) };
		}
	}
	return lowest;
}
