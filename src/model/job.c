#include "model/job.h"

#include "base/mem.h"

int64_t job_pods(const struct job *job)
{
	int64_t pods = 0;

	for (size_t i = 0; i < job->role_count; i++)
		pods = add_saturating(pods, job->roles[i].pod.wanted);
	return pods;
}

static void free_roles(struct job *job)
{
	for (size_t i = 0; i < job->role_count; i++) {
		workload_free(&job->roles[i].pod);
		json_decref(job->roles[i].template);
	}
}

void job_free(struct job *job)
{
	for (size_t i = 0; i < job->stage_count; i++)
		free_roles(&job->stages[i]);
	free_roles(job);
	json_decref(job->object);
	json_decref(job->beside);
	arena_free(&job->arena);
	*job = (struct job){ 0 };
}
