#include "agent/predict/keeper.h"

#include "agent/predict/history_text.h"
#include "base/clock.h"
#include "base/worker.h"

struct job {
	struct keeper *keeper; /* not for the thread */
	const char *directory;
	struct err err;

	struct prediction_settings settings;
	int64_t unix_s;
	struct history *history;
	enum history_origin origin;

	struct buf text;
	bool set_aside;
};

static struct job *job_new(struct keeper *keeper)
{
	const struct context *context = keeper->context;
	struct job *job = xcalloc(1, sizeof(*job));

	*job = (struct job){ keeper,
		             context->options->state_dir,
		             .settings = context->config->gleaner.prediction,
		             .unix_s = clock_wall_ns() / NS_PER_S,
		             .text = BUF(HISTORY_MAX_BYTES),
		             .set_aside = keeper->set_aside };
	keeper->worker = keeper->worker ?: worker_new(context->base);
	keeper->busy = true;
	return job;
}

static void load(void *arg)
{
	struct job *job = arg;

	job->origin = history_load(job->directory, &job->settings, job->unix_s, &job->history, &job->err);
}

static void on_loaded(void *arg)
{
	AUTO_FREE struct job *job = arg;
	struct keeper *keeper = job->keeper;
	struct journal *journal = keeper->context->journal;

	keeper->busy = false;
	keeper->history = job->history;
	keeper->origin = job->origin;
	keeper->set_aside = job->origin == HISTORY_LOST;
	if (job->origin == HISTORY_LOST)
		journal_add(journal, LEVEL_WARN, "offer",
		            "prediction: %s/" HISTORY_FILE " %s set aside as " HISTORY_SET_ASIDE
		            ", and the history starts again: %s",
		            job->directory, keeper->context->writer->dry_run ? "would be" : "is",
		            job->err.text);
	else if (job->origin == HISTORY_NO_DIRECTORY)
		journal_add(journal, LEVEL_WARN, "offer",
		            "prediction: the history will not outlive this agent: %s", job->err.text);
	else if (job->origin != HISTORY_NEW)
		journal_add(journal, LEVEL_INFO, "offer",
		            "prediction: read the history of %zu pods from %s in %s", job->history->pods.len,
		            job->origin == HISTORY_OWN ? HISTORY_FILE : "koordlet's checkpoints",
		            job->directory);
}

void keeper_load(struct keeper *keeper)
{
	if (keeper->history || keeper->busy)
		return;
	if (keeper->context->options->state_dir) {
		struct job *job = job_new(keeper);

		worker_add(keeper->worker, load, on_loaded, job);
	} else {
		keeper->history = history_new();
		keeper->origin = HISTORY_NO_DIRECTORY;
	}
}

static void save(void *arg)
{
	struct job *job = arg;

	if (job->text.overflowed)
		err_set(&job->err, EFBIG, "the history is too large to save");
	else
		history_save(job->directory, buf_str(&job->text), job->set_aside, &job->err);
}

static void on_saved(void *arg)
{
	AUTO_FREE struct job *job = arg;
	struct keeper *keeper = job->keeper;
	bool failed = job->err.code;

	buf_free(&job->text);
	keeper->busy = false;
	keeper->error = job->err;
	keeper->saves += !failed;
	keeper->set_aside &= failed;
	if (failed)
		err_wrap(&job->err, "prediction");
	journal_complain(keeper->context->journal, &keeper->complaint, "offer",
	                 failed ? job->err.text : NULL);
}

bool keeper_has_directory(const struct keeper *keeper)
{
	return keeper->origin != HISTORY_NO_DIRECTORY;
}

void keeper_save(struct keeper *keeper)
{
	if (!keeper->history || keeper->busy || !keeper_has_directory(keeper) ||
	    !keeper->context->writer->acting)
		return;
	struct job *job = job_new(keeper);

	history_format(&job->text, keeper->history, job->unix_s);
	worker_add(keeper->worker, save, on_saved, job);
}

void keeper_drop(struct keeper *keeper)
{
	history_free(TAKE(keeper->history));
}

void keeper_close(struct keeper *keeper)
{
	if (keeper->worker) {
		worker_finish(keeper->worker);
		/* A bad file is replaced only by one that bounds the offer, or the next agent would know
		 * nothing. */
		if (!keeper->set_aside)
			keeper_save(keeper);
		worker_free(TAKE(keeper->worker));
	}
	keeper_drop(keeper);
}
