#include "place/held.h"

#include "capacity/queues/queues.h"
#include "place/fields.h"
#include "place/own_pods.h"
#include "place/revision.h"
#include "place/rollout.h"

static const struct role *old_role(const struct holding *holding, size_t role)
{
	const struct job *old = &holding->old;

	if (old->role_count == 1 && holding->job->role_count == 1)
		return old->roles;
	for (size_t i = 0; i < old->role_count; i++)
		if (str_equal(str_of(old->roles[i].name), str_of(holding->job->roles[role].name)))
			return &old->roles[i];
	return NULL;
}

const struct workload *held_pod(const struct holding *holding, size_t role)
{
	return &(old_role(holding, role) ?: &holding->job->roles[role])->pod;
}

static bool is_revised(const struct plan_item *item, const struct holding *holding)
{
	const struct manifest_object *object = item->workload->object;

	if (object->first_in_gang || !rollout_replaces_pods(object, holding->live))
		return false;
	if (!holding->live)
		return holding->outdated_pod;
	if (!item->packed && rollout_unfinished(holding->live))
		return true;
	if (object->is_workload)
		return revision_changes(object->json, holding->live);
	for (size_t i = 0; i < holding->job->role_count; i++) {
		const struct role *old = old_role(holding, i);

		if (old && revision_template_changes(holding->job->roles[i].template, old->template))
			return true;
	}
	return false;
}

static void find_pods(const struct manifest_object *object, struct holding *holding,
                      const struct cluster *cluster)
{
	const char *namespace = holding->job->namespace;
	struct selector selector =
		replicas_named_by_status(object)
			? replicas_selector_by_status(&holding->arena, holding->live)
			: replicas_selector(&holding->arena, object, object->name, holding->job);

	holding->finds_pods = object->first_in_gang || !selector.absent;
	if (object->first_in_gang)
		holding->bound = own_pods_of_gang(&holding->arena, cluster, namespace, object);
	else if (!selector.absent)
		holding->bound = own_pods_find(&holding->arena, cluster, namespace, &selector);
}

/* If that cannot be read, the pods are taken to be like the file's. */
static void read_old(const struct manifest_job *workload, struct holding *holding,
                     const struct cluster *cluster)
{
	const struct kind *rules = workload->object->rules;
	const struct job *job = &workload->job;
	struct err ignored;

	if (holding->outdated_pod)
		job_read(catalog_find(NULL, "v1", "Pod"), holding->outdated_pod, job->namespace, NULL,
		         &holding->old, &ignored);
	else if (holding->live && job->per_cluster)
		job_read(rules, holding->live, job->namespace, cluster, &holding->old, &ignored);
	else if (holding->live && !workload->object->first_in_gang)
		job_read_among(rules, holding->live, job->namespace, job->beside, &holding->old, &ignored);
}

static void read_holding(const struct plan_item *item, struct holding *holding, const struct source *source,
                         const struct cluster *cluster)
{
	const struct manifest_object *object = item->workload->object;
	const struct job *job = &item->workload->job;

	holding->job = cluster ? job_in_cluster(job, cluster, &holding->per_cluster) : job;
	if (!cluster || object->name_is_prefix || !(holding->live || source->is_snapshot))
		return;
	find_pods(object, holding, cluster);
	read_old(item->workload, holding, cluster);
	holding->revised = is_revised(item, holding);
}

void held_read(struct plan *plan)
{
	for (struct plan_item *item = plan->items; item < plan->items + plan->count; item++) {
		for (size_t i = 0; i < plan->sources->count; i++) {
			struct source *source = plan->sources->items[i];

			read_holding(item, &item->holdings[i], source,
			             holding_is_known(plan, item, i) ? source_cluster(source, NULL) : NULL);
		}
	}
}

/* A snapshot may have left the workload's own object out. */
static enum workload_presence presence_of(const struct manifest_object *object, const struct holding *holding,
                                          const struct source *source)
{
	if (holding->live)
		return holding->revised && !rollout_unfinished(holding->live) ? WORKLOAD_REVISED
		                                                              : WORKLOAD_UNCHANGED;
	return source->is_snapshot && !object->name_is_prefix ? WORKLOAD_UNCHECKED : WORKLOAD_NEW;
}

static void copy_job(const struct plan *plan, struct plan_item *item, size_t source)
{
	const struct holding *holding = &item->holdings[source];
	struct plan_share *share = &item->shares[source];

	share->job = answer_job(holding->job, plan->options);
	share->job.per_cluster = false;
	share->job.whole |= item->packed;
	share->job.roles = ARENA_NEW(&share->arena, struct role, share->job.role_count);
	for (size_t i = 0; i < share->job.role_count; i++) {
		share->job.roles[i] = holding->job->roles[i];
		share->job.roles[i].pod.presence =
			presence_of(item->workload->object, holding, plan->sources->items[source]);
	}
}

static int64_t replicas_held(const struct manifest_object *object, const struct holding *holding)
{
	if (object->is_workload && !object->first_in_gang)
		return replicas_portion(object, holding->live).replicas;
	return job_pods(holding->old.role_count ? &holding->old : holding->job);
}

void held_count(const struct plan *plan, struct plan_item *item, size_t source, const struct site *site)
{
	const struct manifest_object *object = item->workload->object;
	const struct holding *holding = &item->holdings[source];
	struct plan_share *share = &item->shares[source];

	copy_job(plan, item, source);
	share->bound = holding->bound;

	int64_t bound = (int64_t)share->bound.count,
		held = holding->live ? replicas_held(object, holding) : bound;
	share->existing = (int32_t)MIN(held, INT32_MAX);
	share->assigned = (struct portion){ share->existing, -1 };
	share->replaces = holding->revised && bound > 0;
	if (!holding_is_known(plan, item, source) || object->name_is_prefix || !(holding->live || bound))
		return;

	struct pending_count pending = { 0 };
	for (const struct manifest_object *member = object; member; member = member->next_in_gang)
		own_pods_pending(site->cluster, share->job.namespace, member->name, &pending);
	share->waiting = pending.waiting;
	if (holding->live && !item->packed)
		share->unbound = MAX(replicas_outstanding(object, holding->live, share->existing) - bound -
		                             pending.nominated,
		                     0);
}

void held_release(struct plan_item *item, size_t source, struct site *site, size_t count)
{
	const struct holding *holding = &item->holdings[source];
	struct plan_share *share = &item->shares[source];
	struct pod_ids leaving = pod_ids_slice(share->bound, 0, count);
	int64_t by_role[JOB_MAX_ROLES];

	own_pods_by_role(site->cluster, holding->job, leaving, by_role);
	for (size_t i = 0; i < holding->job->role_count; i++)
		site_refund(site, held_pod(holding, i),
		            holding->job->role_count == 1 ? (int64_t)count : by_role[i]);
	site_remove(site, leaving);
	share->bound = pod_ids_slice(share->bound, count, share->bound.count);
	if (share->replaces && !item->packed)
		share->unbound += (int64_t)count;
	share->replaces = false;
}

/* Kueue keeps a job suspended until it admits it. */
static bool is_kept_in_queue(const struct holding *holding, const struct site *site)
{
	AUTO_QUEUE_ANSWER struct queue_answer answer = { 0 };

	if (json_is_true(member_at(holding->live, "spec.suspend")) && holding->old.role_count)
		queue_ask(site->cluster, &holding->old, &answer);
	return answer.verdict == QUEUE_HOLDS;
}

void held_reserve(struct plan_item *item, size_t source, struct site *site)
{
	const struct manifest_object *object = item->workload->object;
	const struct holding *holding = &item->holdings[source];
	struct plan_share *share = &item->shares[source];

	if (!share->unbound)
		return;
	/* Quotas count a pod from its creation on. */
	site_refund(site, held_pod(holding, 0), MIN(share->waiting, share->unbound));
	/* What an update has room for is known only once the old pods are left out. */
	if (share->replaces && !is_native(object, "StatefulSet"))
		return;

	/* No cluster gets more than is wanted in all. */
	int64_t most =
		replicas_left_open(item->workload) ? INT64_MAX : item->wanted - (int64_t)share->bound.count;
	int64_t needed = CLAMP(most, 0, share->unbound);
	share->reserved = is_kept_in_queue(holding, site) ? 0 : site_reserve(site, share->job.roles, needed);
	/* Without a selector, pods that run cannot be told from those that wait. */
	if (share->reserved < needed && (holding->finds_pods || is_native(object, "Pod")))
		share->stuck = share->unbound - share->reserved;
}
