#include <inttypes.h>

#include "capacity/queues/inquiry.h"

static int64_t least_pods(const struct job *job)
{
	const char *least = job_setting(job, "annotations", "kueue.x-k8s.io/job-min-parallelism");
	int64_t pods;

	return job->native && str_ends(str_of(job->kind), "Job") && str_to_int(str_of(least), &pods) &&
	                       pods > 0
	               ? pods
	               : 0;
}

static void admit_whole(struct inquiry *inquiry, enum admission_unit unit)
{
	struct assigner *assigner = &inquiry->assigner;
	struct queue_answer *answer = inquiry->answer;

	assigner->job = inquiry->job;
	const struct assignment assignment = assign_flavors(assigner, least_pods(inquiry->job));
	if (unit == UNIT_PART &&
	    (inquiry->job->stage_count || (assignment.short_of_quota && has_choice(assigner)))) {
		inquiry_doubt(inquiry, "parts",
		              "Kueue admits a %s in parts, which may get different flavors.",
		              inquiry->job->kind);
		return;
	}
	if (!check_assignment(inquiry, &assignment))
		return;
	for (size_t i = 0; i < assigner->set_count; i++) {
		struct role *role = &answer->job.roles[i];

		role->pod = flavored_pod(inquiry, &assignment, i);
		if (assigner->sets[i].count < role->pod.wanted) {
			answer->why = answer->why
			                      ?: arena_printf(&answer->arena,
			                                      "It would run with %" PRId64 " of its %" PRId64
			                                      " pods.",
			                                      assigner->sets[i].count, role->pod.wanted);
			role->pod.wanted = assigner->sets[i].count;
			role->group_size = MIN(role->group_size, role->pod.wanted);
			answer->job.whole = true;
		}
	}
	inquiry->flavored = true;
	if (assigner->set_count == 1)
		answer->most_pods = pods_with_quota(assigner, &assignment);
}

/* Whichever flavor the pods get, they can go nowhere that they cannot with the tolerations of all. */
static void tolerate_all_flavors(struct inquiry *inquiry)
{
	const struct tolerations everything = { &(struct toleration){ "", "Exists", "", "" }, 1 };
	struct queue_answer *answer = inquiry->answer;
	struct tolerations all = { 0 };
	const struct stored *object;

	STORE_EACH (object, inquiry->cluster, KIND_RESOURCE_FLAVOR) {
		const struct tolerations *own =
			&((const struct resource_flavor *)object->record)->tolerations;

		for (size_t i = 0; i < own->count; i++)
			*ARENA_PUSH(&inquiry->arena, all.items, all.count) = own->items[i];
	}
	for (size_t i = 0; i < answer->job.role_count; i++)
		tolerations_add(&answer->arena, &answer->job.roles[i].pod.tolerations,
		                cluster_incomplete(inquiry->cluster, KIND_RESOURCE_FLAVOR) ? &everything
		                                                                           : &all);
}

static void inquire(struct inquiry *inquiry, bool for_count)
{
	struct queue_answer *answer = inquiry->answer;
	const struct job *job = inquiry->job;
	enum admission_unit unit;

	*answer = (struct queue_answer){ .job = *job, .most_pods = INT64_MAX };
	answer->job.arena = (struct arena){ 0 };
	bool routed = job->role_count && route_job(inquiry, &unit);
	if (answer->verdict == QUEUE_NONE)
		return;
	answer->job.roles = memcpy(ARENA_NEW(&answer->arena, struct role, job->role_count), job->roles,
	                           job->role_count * sizeof(*job->roles));
	if (routed && find_pod_sets(inquiry)) {
		if (unit == UNIT_POD && job->role_count == 1)
			admit_one_by_one(inquiry, for_count ? INT32_MAX : job->roles[0].pod.wanted);
		else
			admit_whole(inquiry, unit);
	}
	if (!inquiry->flavored)
		tolerate_all_flavors(inquiry);
	if (answer->verdict == QUEUE_UNDETERMINED) {
		answer->job.doubts = (struct strings){ 0 };
		strings_merge(&answer->arena, &answer->job.doubts, &job->doubts);
		strings_merge(&answer->arena, &answer->job.doubts, &(struct strings){ &answer->why, 1 });
	}
}

void queue_ask(const struct cluster *cluster, const struct job *job, struct queue_answer *ret)
{
	struct inquiry inquiry = { .cluster = cluster, .job = job, .answer = ret };

	inquire(&inquiry, true);
	arena_free(&inquiry.arena);
}

void queue_answer_free(struct queue_answer *answer)
{
	arena_free(&answer->arena);
	*answer = (struct queue_answer){ 0 };
}

/* The usage goes into a record of its own, as a ClusterQueue's never changes. */
static void put_charge(struct cluster *cluster, const struct assigner *assigner, bool one_by_one)
{
	AUTO_FREE char *name = xasprintf("(reserved %zu)", store_count(cluster, KIND_CLUSTER_QUEUE));
	struct stored *into = store_put(cluster, KIND_CLUSTER_QUEUE, "", name);
	struct quota_holder *charge = ARENA_NEW(&into->arena, struct quota_holder, 1);

	into->record = charge;
	*charge = (struct quota_holder){ into->name, "",
		                         .charged_to = arena_strdup(&into->arena, assigner->queue->name) };
	for (const struct flavor_group *group = assigner->groups;
	     group < assigner->groups + assigner->queue->group_count; group++) {
		for (size_t i = 0; i < group->count * group->resources->count; i++) {
			const struct quota_cell *cell = &group->flavors[i / group->resources->count]
			                                         .cells[i % group->resources->count];
			__int128 used = one_by_one ? cell->earlier : cell->assumed;

			if (used)
				*ARENA_PUSH(&into->arena, charge->quotas, charge->quota_count) =
					(struct flavor_quota){ arena_strdup(&into->arena, cell->flavor),
					                       arena_strdup(&into->arena, cell->resource),
					                       .used = (int64_t)MIN(used, INT64_MAX) };
		}
	}
	holder_sort_quotas(charge);
}

void queue_reserve(struct cluster *cluster, const struct job *job)
{
	AUTO_QUEUE_ANSWER struct queue_answer answer;
	struct inquiry inquiry = { .cluster = cluster, .job = job, .answer = &answer };

	inquire(&inquiry, false);
	if (answer.flavor_count)
		put_charge(cluster, &inquiry.assigner, answer.runs);
	arena_free(&inquiry.arena);
}
