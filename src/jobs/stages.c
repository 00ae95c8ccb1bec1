#include "jobs/stages.h"

#include "base/mem.h"

enum {
	STAGES_MAX = 64
};

struct moment *timeline_at(struct reading *reading, struct timeline *timeline, size_t index)
{
	while (timeline->count <= index) {
		reading_spend(reading, 2 * sizeof(struct moment));
		*ARENA_PUSH(&reading->scratch, timeline->moments, timeline->count) = (struct moment){ 0 };
	}
	return &timeline->moments[index];
}

void timeline_add(struct reading *reading, struct timeline *into, size_t start, const struct timeline *from,
                  int64_t times)
{
	for (size_t i = 0; i < from->count && reading_spend(reading, JOB_MAX_ROLES); i++) {
		int64_t *pods = timeline_at(reading, into, start + i)->pods;

		for (size_t role = 0; role < JOB_MAX_ROLES; role++)
			pods[role] = add_saturating(pods[role],
			                            mul_saturating(from->moments[i].pods[role], times));
	}
}

static bool contains(const struct moment *outer, const struct moment *inner)
{
	for (size_t role = 0; role < JOB_MAX_ROLES; role++)
		if (inner->pods[role] > outer->pods[role])
			return false;
	return true;
}

/* Of equal moments, the first stands for all. */
static bool is_covered(struct reading *reading, const struct timeline *timeline, size_t index)
{
	const struct moment *moment = &timeline->moments[index];

	for (size_t i = 0; i < timeline->count && reading_spend(reading, 8); i++)
		if (contains(&timeline->moments[i], moment) &&
		    (i < index || !contains(moment, &timeline->moments[i])))
			return true;
	return false;
}

/* Devices first, then CPU, then memory, then pods. */
struct weight {
	int64_t amounts[4];
};

static struct weight weigh(const struct job *stage)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct weight weight = { .amounts[3] = job_pods(stage) };

	for (const struct role *role = stage->roles; role < stage->roles + stage->role_count; role++) {
		struct pod_resources pod = pod_resources_copy(&arena, &role->pod.resources);

		pod_resources_default(&arena, &pod);
		struct resources requests = pod_total_requests(&arena, &pod);
		for (size_t i = 0; i < requests.count; i++) {
			const char *name = requests.items[i].name;
			int64_t *sum = &weight.amounts[strchr(name, '/')          ? 0
			                               : strcmp(name, "cpu") == 0 ? 1
			                                                          : 2];

			*sum = add_saturating(
				*sum, mul_saturating(resources_amount(&requests, name), role->pod.wanted));
		}
	}
	return weight;
}

static bool is_heavier(const struct job *one, const struct job *other)
{
	struct weight a = weigh(one), b = weigh(other);

	for (size_t i = 0; i < ARRAY_LEN(a.amounts); i++)
		if (a.amounts[i] != b.amounts[i])
			return a.amounts[i] > b.amounts[i];
	return false;
}

/* Moves the job's roles into a new stage. */
static void set_aside(struct job *job)
{
	*ARENA_PUSH(&job->arena, job->stages, job->stage_count) = (struct job){
		.api_version = job->api_version,
		.kind = job->kind,
		.namespace = job->namespace,
		.name = job->name,
		.labels = job->labels,
		.annotations = job->annotations,
		.roles = TAKE(job->roles),
		.role_count = job->role_count,
		.whole = true,
		.topology_key = job->topology_key,
	};
	job->role_count = 0;
}

static void promote_heaviest(struct job *job)
{
	struct job *heaviest = job->stages;

	for (struct job *stage = job->stages + 1; stage < job->stages + job->stage_count; stage++)
		if (is_heavier(stage, heaviest))
			heaviest = stage;
	job->roles = heaviest->roles;
	job->role_count = heaviest->role_count;
	job->stage_count--;
	memmove(heaviest, heaviest + 1,
	        (size_t)(job->stages + job->stage_count - heaviest) * sizeof(*heaviest));
}

void stages_finish(struct reading *reading, struct draft *drafts, size_t count,
                   const struct timeline *timeline)
{
	struct job *job = reading->job;

	for (size_t i = 0; i < timeline->count && !reading->failed; i++) {
		if (is_covered(reading, timeline, i))
			continue;
		if (job->stage_count == STAGES_MAX) {
			reading_doubt(reading, "Only the first %d of its stages are checked.", STAGES_MAX);
			break;
		}
		for (size_t role = 0; role < count; role++) {
			drafts[role].count = timeline->moments[i].pods[role];
			if (drafts[role].count)
				draft_finish(&drafts[role]);
		}
		if (job->role_count)
			set_aside(job);
	}
	if (job->stage_count)
		promote_heaviest(job);
}
