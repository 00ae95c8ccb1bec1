#include "host/core_cookies.h"

#include <sys/prctl.h>

#include "base/worker.h"

static int core_call(unsigned long command, pid_t process, unsigned long scope, uint64_t *cookie)
{
	return prctl(PR_SCHED_CORE, command, (unsigned long)process, scope, cookie) < 0 ? -errno : 0;
}

static int get_cookie(pid_t process, uint64_t *cookie)
{
	return core_call(PR_SCHED_CORE_GET, process, PR_SCHED_CORE_SCOPE_THREAD, cookie);
}

bool kernel_has_core_scheduling(void)
{
	uint64_t cookie;

	return get_cookie(0, &cookie) == 0;
}

static bool has_member(const struct core_group *group)
{
	uint64_t cookie = 0;

	return group->member && get_cookie(group->member, &cookie) == 0 && cookie == group->cookie;
}

static struct core_group *find_group(core_cookies *cookies, uint64_t id)
{
	struct core_group *vacant = NULL;

	VEC_EACH (group, cookies)
		if (group->id == id)
			return group;
	VEC_EACH (group, cookies)
		if (!vacant && !has_member(group))
			vacant = group;
	vacant = vacant ?: VEC_PUSH(cookies);
	*vacant = (struct core_group){ id };
	return vacant;
}

struct handover {
	struct core_group *group; /* NULL takes the cookie away */
	pid_list to;
	int result;
};

/* It takes the cookie on itself first, so it is a thread that then ends: the agent must keep none. */
static void *hand_over(void *arg)
{
	struct handover *job = arg;
	struct core_group *group = job->group;
	uint64_t cookie = 0;

	if (group &&
	    (!group->member ||
	     core_call(PR_SCHED_CORE_SHARE_FROM, group->member, PR_SCHED_CORE_SCOPE_THREAD, NULL) < 0 ||
	     get_cookie(0, &cookie) < 0 || cookie != group->cookie))
		job->result = core_call(PR_SCHED_CORE_CREATE, 0, PR_SCHED_CORE_SCOPE_THREAD, NULL)
		                      ?: get_cookie(0, &group->cookie);
	for (size_t i = 0; job->result == 0 && i < job->to.len; i++) {
		int r = core_call(PR_SCHED_CORE_SHARE_TO, job->to.at[i], PR_SCHED_CORE_SCOPE_THREAD_GROUP,
		                  NULL);

		if (r == 0 && group && !has_member(group))
			group->member = job->to.at[i];
		job->result = r == -ESRCH ? 0 : r;
	}
	return NULL;
}

int core_cookies_give(core_cookies *cookies, uint64_t group, const pid_list *processes, struct err *err)
{
	struct handover job = { group ? find_group(cookies, group) : NULL };
	bool needs_member = job.group && !has_member(job.group);
	pthread_t thread;

	VEC_EACH (process, processes) {
		uint64_t cookie = 0;
		int r = get_cookie(*process, &cookie);

		if (r < 0 && r != -ESRCH)
			job.result = r;
		else if (r == 0 && (job.group ? !cookie || cookie != job.group->cookie : cookie != 0))
			*VEC_PUSH(&job.to) = *process;
		else if (r == 0 && needs_member)
			job.group->member = *process;
	}
	if (job.to.len && job.result == 0) {
		if (thread_start(&thread, hand_over, &job))
			pthread_join(thread, NULL);
		else
			job.result = -errno;
	}
	free(job.to.at);
	if (job.result < 0)
		return err_set(err, -job.result, "set a core scheduling cookie: %s%s", strerror(-job.result),
		               job.result == -EPERM ? "; that needs CAP_SYS_PTRACE" : "");
	return job.to.len > 0;
}
