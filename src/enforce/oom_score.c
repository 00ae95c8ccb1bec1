#include "enforce/oom_score.h"

#include <inttypes.h>
#include <stdio.h>

#include "host/threads.h"
#include "model/amount.h"

static bool read_note(struct cgroup cg, int64_t *score)
{
	char text[24];

	return cgroup_note_read(cg, "oom", text, sizeof(text)) == 0 && str_to_int(str_of(text), score);
}

static void note_once(struct cgroup cg, int64_t score)
{
	int64_t noted;
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, score);
	if (!read_note(cg, &noted))
		cgroup_note_write(cg, "oom", text);
}

int oom_score_set(struct cgroup cg, const struct procfs *proc, int64_t score, struct err *err)
{
	bool restoring = score == UNSET;
	pid_list processes = { 0 };
	bool changed = false;

	if (restoring && !read_note(cg, &score))
		return 0;
	int result = cgroup_members(cg, KNOB_PROCESSES, &processes, err);
	VEC_EACH (process, &processes) {
		int64_t current;
		struct err cause;

		if (proc_get_oom_score(proc, *process, &current) < 0 || current == score)
			continue;
		if (!restoring)
			note_once(cg, current);
		int r = proc_set_oom_score(proc, *process, score, &cause);
		changed |= r == 0;
		if (r < 0 && r != -ESRCH && r != -ENOENT)
			result = err_set(err, cause.code, "%s", cause.text);
	}
	free(processes.at);
	if (restoring && result == 0)
		cgroup_note_write(cg, "oom", NULL);
	return result < 0 ? result : changed;
}
