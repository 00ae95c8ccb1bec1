#include "agent/budget/cpusets.h"

#include "agent/enforce/cpu_pools.h"
#include "base/worker.h"
#include "host/cgroup_limits.h"
#include "host/cpuset_narrowing.h"

struct job {
	struct cpuset_job work;
	struct cpusets *cpusets;
	uint64_t generation;
};

static struct cpuset_job job_for(const struct node_view *view, bool were_narrowed)
{
	struct cpuset_job job = {
		.fs = view->cgroupfs,
		.pinned = view->kubelet_cpus.pinned,
		.shared = view->kubelet_cpus.shared,
		.were_narrowed = were_narrowed,
	};

	str_copy(job.best_effort, sizeof(job.best_effort), str_of(view->kubepods.path[QOS_BEST_EFFORT]));
	return job;
}

static int result_of(const struct err *outcome, struct err *err)
{
	return outcome->code ? err_set(err, outcome->code, "%s", outcome->text) : 0;
}

static void work(void *arg)
{
	cpuset_job_run(&((struct job *)arg)->work);
}

static void on_done(void *arg)
{
	AUTO_FREE struct job *job = arg;
	struct cpusets *cpusets = job->cpusets;
	bool took_effect = !job->work.err.code && !job->work.fs.read_only;

	cpusets->writing = false;
	cpusets->err = job->work.err;
	if (job->work.widened)
		journal_add(cpusets->context->journal, LEVEL_INFO, "suppress",
		            "widened %d cpusets of BestEffort pods that another program, such as koordlet, "
		            "had narrowed",
		            job->work.widened);
	if (took_effect && job->work.widen)
		cpusets->widened_generation = job->generation;
	if (took_effect && !job->work.narrow) {
		cpusets->restored_generation = job->generation;
		cpusets->narrowed = false;
	}
}

int cpusets_set(struct cpusets *cpusets, const struct cpuset *cpus, struct err *err)
{
	const struct context *context = cpusets->context;
	const struct node_view *view = context->view;
	uint64_t generation = view->kubepods_generation;
	bool widen = context->config->gleaner.widen_cpusets && cpusets->widened_generation != generation;

	if (cpusets->writing || !context->writer->acting || !view->kernel.cpuset ||
	    (!cpus && !widen && cpusets->restored_generation == generation))
		return result_of(&cpusets->err, err);
	struct job *job = xcalloc(1, sizeof(*job));
	*job = (struct job){ job_for(view, cpusets->narrowed), cpusets, generation };
	job->work.widen = widen;
	if (cpus) {
		job->work.narrow = cpusets->narrowed = true;
		job->work.cpus = *cpus;
		cpusets->restored_generation = 0;
	}
	cpusets->writing = true;
	worker_add(context->worker, work, on_done, job);
	return result_of(&cpusets->err, err);
}

int cpusets_restore_now(const struct node_view *view, bool were_narrowed, struct err *err)
{
	struct cpuset_job job = job_for(view, were_narrowed);

	cpuset_job_run(&job);
	return result_of(&job.err, err);
}

static void add_list(struct cpuset *set, const char *list)
{
	struct cpuset cpus = cpuset_of(list);

	cpuset_union(set, &cpus);
}

void cpusets_reserved(const struct context *context, struct cpuset *excluded, struct cpuset *lsr)
{
	const struct node_view *view = context->view;
	const struct node_pod *pod;
	struct cpuset reachable;
	struct err err;

	*lsr = *excluded = (struct cpuset){ 0 };
	if (cgroup_get_cpus(class_cgroup(view, QOS_BEST_EFFORT), KNOB_CPUSET_EFFECTIVE, &reachable, &err) ==
	            0 &&
	    !cpuset_is_empty(&reachable)) {
		*excluded = topology_online(&view->topology);
		cpuset_subtract(excluded, &reachable);
	}
	cpuset_union(excluded, &view->kubelet_cpus.pinned);
	if (view->node) {
		add_list(excluded, view->node->reserved_cpus);
		add_list(excluded, view->node->exclusive_system_cpus);
	}
	MAP_EACH (pod, &view->pods.by_uid) {
		const char *list = scheduled_cpus(context, pod);

		if (list && (pod->spec->raw_qos == KOORD_QOS_LSE || pod->spec->raw_qos == KOORD_QOS_LSR))
			add_list(pod->spec->raw_qos == KOORD_QOS_LSE ? excluded : lsr, list);
	}
}
