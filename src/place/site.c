#include "place/site.h"

#include "capacity/queues/queues.h"
#include "place/own_pods.h"

enum {
	ADDITIONS_MAX = JOB_MAX_ROLES * 3 / 4, /* which leaves roles for the job that needs room */
	SEARCHES_MAX = 256,
};

void site_open(struct site *site, struct cluster *cluster, enum site_mode mode)
{
	*site = (struct site){ .cluster = cluster, .is_copy = cluster && mode != SITE_IN_PLACE };
	if (site->is_copy)
		site->cluster = cluster_copy(cluster);
	if (cluster && mode == SITE_REARRANGING)
		site->base = cluster_copy(cluster);
}

void site_close(struct site *site)
{
	if (site->is_copy)
		cluster_free(site->cluster);
	cluster_free(site->base);
	free(site->additions.at);
}

/* One search takes only so many roles, so older additions stay where they are. */
static void limit_additions(struct site *site)
{
	if (site->additions.len <= ADDITIONS_MAX)
		return;
	cluster_free(site->base);
	site->base = cluster_copy(site->cluster);
	site->additions.len = 0;
}

int64_t site_reserve(struct site *site, struct role *role, int64_t replicas)
{
	int64_t placed = replicas > 0 ? fit_reserve(site->cluster, &role->pod, replicas) : 0;

	if (placed && site->base) {
		struct addition *addition = VEC_PUSH(&site->additions);

		addition->role = *role;
		addition->role.pod.wanted = placed;
		limit_additions(site);
	}
	if (placed)
		role->pod.presence = WORKLOAD_UNCHANGED;
	return placed;
}

static bool has_groups(const struct job *job)
{
	for (size_t i = 0; i < job->role_count; i++)
		if (job->roles[i].topology_key)
			return true;
	return false;
}

void site_reserve_packing(struct site *site, const struct job *job, struct packing *packing)
{
	packing_reserve(site->cluster, job, packing);
	if (!site->base)
		return;
	/* A job that was given domains keeps them. */
	if (job->topology_key || has_groups(job)) {
		packing_reserve(site->base, job, packing);
		return;
	}
	for (size_t i = 0; i < job->role_count; i++)
		*VEC_PUSH(&site->additions) = (struct addition){ job->roles[i], packing, i };
	limit_additions(site);
}

/* A job of the additions' roles, and then those of `job`. */
static struct job join(struct arena *arena, const struct site *site, const struct job *job)
{
	struct job joint = {
		.kind = job->kind, .namespace = job->namespace, .name = job->name, .whole = true
	};

	VEC_EACH (addition, &site->additions)
		*ARENA_PUSH(arena, joint.roles, joint.role_count) = addition->role;
	for (size_t i = 0; i < job->role_count; i++) {
		struct role *role = ARENA_PUSH(arena, joint.roles, joint.role_count);

		*role = job->roles[i];
		if (job->topology_key && role->pod.wanted > 0) {
			role->topology_key = job->topology_key;
			role->group_size = role->pod.wanted;
			role->group_set = 1;
		}
	}
	return joint;
}

static void rename_nodes(const struct addition *addition, const struct placement *nodes)
{
	struct arena *arena = &addition->packing->arena;
	struct placed *items = ARENA_NEW(arena, struct placed, nodes->count);

	for (size_t i = 0; i < nodes->count; i++) {
		items[i] = nodes->items[i];
		items[i].node = arena_strdup(arena, items[i].node);
	}
	addition->packing->roles[addition->role_index] = (struct placement){ items, nodes->count };
}

/* Puts the additions where the packing has them, and so leaves the room of its last roles free. */
static void rearrange(struct site *site, struct job joint, const struct packing *packing)
{
	joint.role_count = site->additions.len;
	cluster_free(site->cluster);
	site->cluster = cluster_copy(site->base);
	packing_reserve(site->cluster, &joint, packing);
	for (size_t i = 0; i < site->additions.len; i++)
		if (site->additions.at[i].packing)
			rename_nodes(&site->additions.at[i], &packing->roles[i]);
}

static enum verdict search(struct site *site, const struct job *joint)
{
	AUTO_PACKING struct packing packing = { 0 };

	if (site->searches++ >= SEARCHES_MAX)
		return VERDICT_UNDETERMINED;
	packing_find(site->base, joint, &packing);
	if (!packing.roles)
		return packing.verdict;
	rearrange(site, *joint, &packing);
	return VERDICT_YES;
}

enum verdict site_make_room(struct site *site, const struct job *job, int64_t room_now)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (!site->additions.len || !job->role_count ||
	    site->additions.len + job->role_count > JOB_MAX_ROLES || (job->topology_key && has_groups(job)))
		return VERDICT_NO;

	struct job joint = join(&arena, site, job);
	int64_t *wanted = &joint.roles[joint.role_count - 1].pod.wanted;
	enum verdict verdict = search(site, &joint);
	if (job->whole || verdict != VERDICT_NO)
		return verdict;

	/* Most often not one more fits, so that is tried first. */
	int64_t fits = room_now, too_many = *wanted;
	for (*wanted = fits + 1; fits + 1 < too_many; *wanted = fits + (too_many - fits) / 2) {
		enum verdict found = search(site, &joint);

		verdict = MAX(verdict, found);
		*(found == VERDICT_YES ? &fits : &too_many) = *wanted;
	}
	return verdict;
}

void site_charge_queue(struct site *site, const struct job *job)
{
	queue_reserve(site->cluster, job);
	if (site->base)
		queue_reserve(site->base, job);
}

void site_refund(struct site *site, const struct workload *pod, int64_t count)
{
	own_pods_refund(site->cluster, pod, count);
	if (site->base)
		own_pods_refund(site->base, pod, count);
}

void site_remove(struct site *site, struct pod_ids pods)
{
	own_pods_remove(site->cluster, pods);
	if (site->base)
		own_pods_remove(site->base, pods);
}
