#include "host/resctrl.h"

#include <stdio.h>
#include <unistd.h>

const char *const resctrl_class_groups[3] = { "LSR", "LS", "BE" };

int resctrl_open(const char *mount, struct err *err)
{
	AUTO_FD int dir = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0 || faccessat(dir, "schemata", F_OK, 0) < 0)
		return err_set(err, EOPNOTSUPP,
		               "resctrl with cache or bandwidth control is not mounted at %s", mount);
	return fd_take(&dir);
}

/* The file begins "res:/BE". Linux before 5.6 has none. */
static bool group_of(const struct procfs *proc, pid_t thread, char *space, size_t size, struct str *group)
{
	struct str text = { 0 };
	char path[48];

	snprintf(path, sizeof(path), "%d/cpu_resctrl_groups", thread);
	return file_peek(proc->dir, path, space, size, &text, NULL) == 0 && str_next(&text, '\n', group) &&
	       str_skip(group, "res:/");
}

static bool is_koordinators(struct str group)
{
	for (size_t i = 0; i < ARRAY_LEN(resctrl_class_groups); i++)
		if (str_is(group, resctrl_class_groups[i]))
			return true;
	return str_starts(group, RESCTRL_POD_PREFIX);
}

int resctrl_assign(const char *mount, const struct procfs *proc, const char *group, const pid_list *threads,
                   struct err *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s/tasks", mount, group ?: ".");
	AUTO_FD int tasks = -1;
	bool moved = false;

	VEC_EACH (thread, threads) {
		char space[256], id[16];
		struct str now;
		bool known = group_of(proc, *thread, space, sizeof(space), &now);

		if (group ? known && str_is(now, group) : !known || !is_koordinators(now))
			continue;
		if (tasks < 0 && (tasks = open(path, O_WRONLY | O_CLOEXEC)) < 0)
			return err_sys(err, "open %s", path);
		if (write(tasks, id, (size_t)snprintf(id, sizeof(id), "%d\n", *thread)) < 0 && errno != ESRCH)
			return err_sys(err, "write %d to %s", *thread, path);
		moved |= known;
	}
	return moved;
}
