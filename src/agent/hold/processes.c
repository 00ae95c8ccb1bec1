/* The scheduling class and OOM score of a batch pod's processes. */
#include <inttypes.h>
#include <stdio.h>

#include "agent/hold/pass.h"

enum {
	REPEATS_MAX = 3, /* a pod that keeps changing its threads back must not keep us busy */
};

/* The score that the runtime gave a container, stored on its cgroup as user.gleaner.oom while ours is in
 * force. */
static bool read_old_score(struct cgroup cg, int64_t *score)
{
	char text[24];

	return cgroup_note_read(cg, "oom", text, sizeof(text)) == 0 && str_to_int(str_of(text), score);
}

static void keep_old_score(struct cgroup cg, int64_t score)
{
	int64_t kept;
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, score);
	if (!read_old_score(cg, &kept))
		cgroup_note_write(cg, "oom", text);
}

static void hold_oom_scores(struct pass *pass, struct cgroup cg)
{
	bool first = pass->rules->oom_first;
	pid_list processes = { 0 };
	int64_t wanted = OOM_FIRST;
	struct err err;

	if (!first && !read_old_score(cg, &wanted))
		return;
	pass_check(pass, cgroup_members(cg, KNOB_PROCESSES, &processes, &err), &err);
	VEC_EACH (process, &processes) {
		int64_t score;

		if (proc_get_oom_score(&pass->agent->proc, *process, &score) < 0 || score == wanted)
			continue;
		if (first)
			keep_old_score(cg, score);
		int r = proc_set_oom_score(&pass->agent->proc, *process, wanted, &err);
		if (r != -ESRCH && r != -ENOENT)
			pass->result.writes += pass_check(pass, r, &err);
	}
	free(processes.at);
	if (!first)
		cgroup_note_write(cg, "oom", NULL);
}

/* A pod that has not started, or has just ended, has no threads. One that keeps using CPU has. */
static bool runs_unseen(struct pass *pass)
{
	struct hold *hold = pass->hold;

	hold->unseen_runs += pass->pod->cpu_ns != hold->unseen_cpu_ns;
	hold->unseen_cpu_ns = pass->pod->cpu_ns;
	return hold->unseen_runs >= 4;
}

static void hold_threads(struct pass *pass)
{
	enum thread_class class = pass->rules->isolation.threads;
	struct err err;

	if (class == THREAD_EXT && pass->pod->floor.relieved)
		class = THREAD_SHORT_SLICE;
	if (class == THREAD_NORMAL && pass->hold->threads_normal)
		return;
	int changed = cgroup_set_thread_class(pass->self.cg, class, &err);
	if (changed != -ESRCH)
		pass->hold->unseen_runs = 0;
	else if (!runs_unseen(pass))
		changed = 0;
	pass->hold->threads_normal = pass_check(pass, changed, &err) && class == THREAD_NORMAL;
	pass->result.writes += changed > 0;
	/* A fork that was under way has copied the old class, and its child is not listed yet. */
	pass->hold->changing_passes = changed > 0 ? pass->hold->changing_passes + 1 : 0;
	pass->result.unfinished |= changed > 0 && pass->hold->changing_passes <= REPEATS_MAX;
}

void hold_processes(struct pass *pass)
{
	hold_threads(pass);
	/* Containers only: the sandbox and the runtime's monitor must outlive them. */
	VEC_EACH (each, &pass->hold->children) {
		struct held_cgroup child;

		pass_child(pass, each, &child);
		if (child.demand || !pass->rules->oom_first)
			hold_oom_scores(pass, child.cg);
	}
}
