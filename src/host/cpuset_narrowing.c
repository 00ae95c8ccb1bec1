#include "host/cpuset_narrowing.h"

#include "host/cgroup_limits.h"
#include "host/kubepods.h"

/*
 * A narrowed container carries the note user.gleaner.cpuset, "OWN;OURS;PREVIOUS": the CPUs to go back to,
 * those that we are about to write, and those that they replace, in case we die in between. If it has neither
 * of the last two, the kubelet has set it since, and that is its own now.
 */
struct leaf {
	struct cpuset now, own;
	int note; /* the result of reading it */
};

static void read_own_cpus(struct cgroup cg, struct leaf *leaf)
{
	char note[3 * CPU_LIST_SIZE] = "";
	struct cpuset lists[3] = { 0 };
	struct str list;
	struct err err;

	leaf->own = leaf->now;
	leaf->note = cgroup_note_read(cg, "cpuset", note, sizeof(note));
	struct str rest = str_of(note);
	for (size_t i = 0; i < ARRAY_LEN(lists) && str_next(&rest, ';', &list); i++)
		if (cpuset_parse(list.at, list.len, &lists[i], &err) < 0)
			return;
	if (leaf->note == 0 && (cpuset_equal(&leaf->now, &lists[1]) || cpuset_equal(&leaf->now, &lists[2])))
		leaf->own = lists[0];
}

static int narrow(const struct cpuset_job *job, struct cgroup cg, struct leaf *leaf, struct err *err)
{
	struct cpuset cpus = job->cpus;

	if (cpuset_equal(&leaf->now, &cpus))
		return 0;
	read_own_cpus(cg, leaf);
	if (leaf->note != -EOPNOTSUPP && !cpuset_is_empty(&leaf->own))
		cpuset_intersect(&cpus, &leaf->own);
	if (cpuset_is_empty(&cpus) || cpuset_equal(&leaf->now, &cpus))
		return 0;

	AUTO_FREE char *ours = cpuset_format(&cpus);
	AUTO_FREE char *before = cpuset_format(&leaf->own);
	AUTO_FREE char *now = cpuset_format(&leaf->now);
	AUTO_FREE char *note = xasprintf("%s;%s;%s", before, ours, now);
	cgroup_note_write(cg, "cpuset", note);
	return cgroup_set_cpus(cg, &cpus, err);
}

static int restore(const struct cpuset_job *job, struct cgroup pod, struct cgroup cg, struct leaf *leaf,
                   struct err *err)
{
	int r = 0;

	read_own_cpus(cg, leaf);
	/* On v2 empty means "as the parent", but a cgroup that has processes cannot go back to that. */
	bool as_parent = leaf->note == -EOPNOTSUPP ? job->were_narrowed : cpuset_is_empty(&leaf->own);
	if (as_parent && !cpuset_is_empty(&leaf->now))
		r = cgroup_get_cpus(pod, KNOB_CPUSET_EFFECTIVE, &leaf->own, err);
	if (r == 0 && !cpuset_equal(&leaf->own, &leaf->now)) {
		struct cpuset unpinned = leaf->own;

		cpuset_subtract(&unpinned, &job->pinned);
		r = cgroup_set_cpus(cg, cpuset_is_empty(&unpinned) ? &leaf->own : &unpinned, err);
	}
	if (r == 0 && leaf->note == 0)
		cgroup_note_write(cg, "cpuset", NULL);
	return r;
}

static bool is_narrower(const struct cpuset *set, const struct cpuset *than)
{
	struct cpuset beyond = *set;

	cpuset_subtract(&beyond, than);
	return !cpuset_is_empty(set) && cpuset_is_empty(&beyond) && !cpuset_equal(set, than);
}

static int widen_container(struct cpuset_job *job, struct cgroup cg, struct leaf *leaf, struct err *err)
{
	read_own_cpus(cg, leaf);
	if (!is_narrower(&leaf->own, &job->container_cpus))
		return 0;
	int r = cgroup_set_cpus(cg, &job->container_cpus, err);
	if (r < 0)
		return r;
	job->widened++;
	cgroup_note_write(cg, "cpuset", NULL);
	leaf->now = job->container_cpus;
	return 0;
}

static int widen_parent(struct cpuset_job *job, struct cgroup cg, const struct cpuset *all, struct err *err)
{
	struct cpuset now;
	int r = cgroup_get_cpus(cg, KNOB_CPUSET, &now, err);

	if (r < 0 || !is_narrower(&now, all))
		return r;
	r = cgroup_set_cpus(cg, all, err);
	job->widened += r == 0;
	return r;
}

static int visit(struct cpuset_job *job, struct cgroup pod, const char *name, struct err *err)
{
	char path[CGROUP_PATH_SIZE];
	struct cgroup cg = cgroup_child(pod, name, path);
	struct leaf leaf;
	int r = cgroup_get_cpus(cg, KNOB_CPUSET, &leaf.now, err);

	/* On v1 an empty one is still being set up. */
	if (r < 0 || (cg.fs->mode != CGROUP_V2 && cpuset_is_empty(&leaf.now)))
		return r;
	if (!cpuset_is_empty(&job->container_cpus))
		r = widen_container(job, cg, &leaf, err);
	if (r < 0)
		return r;
	return job->narrow ? narrow(job, cg, &leaf, err) : restore(job, pod, cg, &leaf, err);
}

static void check(struct cpuset_job *job, int r, const struct err *err)
{
	if (r < 0 && !cgroup_gone(r))
		job->err = *err;
}

/*
 * Under the kubelet's static policy koordlet narrows containers alone, which belong on the shared pool.
 * Otherwise it narrows every level, so containers are left alone unless the best-effort cgroup shows it.
 */
static void widen_best_effort(struct cpuset_job *job, struct cgroup best_effort, struct cpuset *all)
{
	char path[CGROUP_PATH_SIZE];
	struct err err;
	int r = cgroup_get_cpus(cgroup_parent(best_effort, path), KNOB_CPUSET_EFFECTIVE, all, &err);

	if (r == 0)
		r = widen_parent(job, best_effort, all, &err);
	check(job, r, &err);
	if (r < 0 || (!job->widened && cpuset_is_empty(&job->shared)))
		return;
	job->container_cpus = *all;
	if (!cpuset_is_empty(&job->shared))
		cpuset_intersect(&job->container_cpus, &job->shared);
}

void cpuset_job_run(struct cpuset_job *job)
{
	struct cgroup best_effort = { &job->fs, job->best_effort };
	struct cpuset all = { 0 };

	if (job->widen)
		widen_best_effort(job, best_effort, &all);
	AUTO_DIR DIR *pods = cgroup_list(best_effort, CTRL_CPUSET);
	for (const char *pod_name; pods && (pod_name = dir_next_dir(pods));) {
		char path[CGROUP_PATH_SIZE];
		char uid[POD_UID_SIZE];
		struct cgroup pod = cgroup_child(best_effort, pod_name, path);
		struct err err;

		if (!kubepods_pod_uid(str_of(pod_name), uid))
			continue;
		if (!cpuset_is_empty(&job->container_cpus))
			check(job, widen_parent(job, pod, &all, &err), &err);
		AUTO_DIR DIR *children = cgroup_list(pod, CTRL_CPUSET);
		for (const char *name; children && (name = dir_next_dir(children));)
			check(job, visit(job, pod, name, &err), &err);
	}
}
