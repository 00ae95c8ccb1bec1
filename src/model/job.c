#include "model/job.h"

#include "base/mem.h"

int64_t job_pods(const struct job *job)
{
	int64_t pods = 0;

	for (size_t i = 0; i < job->role_count; i++)
		pods = add_saturating(pods, job->roles[i].pod.wanted);
	return pods;
}

void job_free(struct job *job)
{
	for (size_t i = 0; i < job->role_count; i++) {
		workload_free(&job->roles[i].pod);
		json_decref(job->roles[i].template);
	}
	arena_free(&job->arena);
	*job = (struct job){ 0 };
}
