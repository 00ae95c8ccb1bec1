#include "agent/enforce/slow_writes.h"

#include "base/worker.h"

struct slow_job {
	/* For the thread. The descriptors outlive the worker. */
	struct cgroupfs fs;
	struct procfs proc;
	char path[CGROUP_PATH_SIZE];
	char *text;
	struct slow_write write;
	int result;
	struct err err;

	/* For the event loop. */
	slow_job_done_fn *done;
	void *owner;
};

static void work(void *arg)
{
	struct slow_job *job = arg;

	job->result = slow_write_make(&job->write, &job->fs, &job->proc, &job->err);
}

static void finish(void *arg)
{
	AUTO_FREE struct slow_job *job = arg;

	if (job->done)
		job->done(job->owner, &job->write, job->result, &job->err);
	free(job->text);
}

struct slow_job *slow_job_start(const struct context *context, const struct slow_write *write,
                                slow_job_done_fn *done, void *owner)
{
	struct slow_job *job = xcalloc(1, sizeof(*job));

	*job = (struct slow_job){ context->view->cgroupfs, context->view->proc, .write = *write, .done = done,
		                  .owner = owner };
	str_copy(job->path, sizeof(job->path), str_of(write->path));
	job->write.path = job->path;
	job->write.text = job->text = write->text ? xstrdup(write->text) : NULL;
	worker_add(context->worker, work, finish, job);
	return job;
}

void slow_job_abandon(struct slow_job *job)
{
	job->done = NULL;
}
