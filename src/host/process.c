#include "host/process.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
	/* Of /proc/PID/stat, as proc(5) numbers them. */
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_FLAGS = 9,
	FIELD_START = 22,
	FLAG_KERNEL_THREAD = 0x00200000, /* PF_KTHREAD */
	IO_WHO_THREAD = 1,               /* IOPRIO_WHO_PROCESS */
	PROCESSES_MAX = 1 << 22,
};

bool task_stat_parse(struct str text, struct task *out)
{
	/* A process chooses its own name, which may hold spaces and brackets. */
	const char *open = text.len ? memchr(text.at, '(', text.len) : NULL;
	const char *close = text.len ? memrchr(text.at, ')', text.len) : NULL;
	struct str fields[FIELD_START + 1];
	struct task task = { 0 };
	int64_t id, parent, flags;

	if (!open || !close || close < open)
		return false;
	struct str rest = { close + 1, text.len - (size_t)(close + 1 - text.at) };
	for (int field = FIELD_STATE; field <= FIELD_START; field++)
		if (!str_word(&rest, &fields[field]))
			return false;
	if (!str_to_int(str_trim((struct str){ text.at, (size_t)(open - text.at) }), &id) ||
	    !str_to_int(fields[FIELD_PARENT], &parent) || !str_to_int(fields[FIELD_FLAGS], &flags) ||
	    !str_to_int(fields[FIELD_START], &task.start_ticks) || id <= 0 || id > INT32_MAX || parent < 0 ||
	    parent > INT32_MAX)
		return false;
	task.id = (pid_t)id;
	task.parent = (pid_t)parent;
	task.kernel_thread = flags & FLAG_KERNEL_THREAD;
	task.ended = str_is(fields[FIELD_STATE], "Z") || str_is(fields[FIELD_STATE], "X");
	str_copy(task.name, sizeof(task.name), (struct str){ open + 1, (size_t)(close - open - 1) });
	*out = task;
	return true;
}

bool task_read(const struct procfs *proc, pid_t id, struct task *out)
{
	/* The file one level up would add up the times of all threads. */
	AUTO_FREE char *path = xasprintf("%d/task/%d/stat", id, id);
	struct str text = { 0 };
	char space[1024];

	return file_peek(proc->dir, path, space, sizeof(space), &text, NULL) == 0 &&
	       task_stat_parse(text, out);
}

bool task_is(const struct procfs *proc, pid_t id, int64_t start_ticks)
{
	struct task task;

	return task_read(proc, id, &task) && task.start_ticks == start_ticks;
}

static void list_ids(const struct procfs *proc, const char *path, pid_list *out)
{
	AUTO_DIR DIR *dir = dir_open(proc->dir, path);
	int64_t id;

	out->len = 0;
	for (const char *name; dir && out->len < PROCESSES_MAX && (name = dir_next_dir(dir));)
		if (str_to_int(str_of(name), &id))
			*VEC_PUSH(out) = (pid_t)id;
}

void process_threads(const struct procfs *proc, pid_t process, pid_list *out)
{
	AUTO_FREE char *path = xasprintf("%d/task", process);

	list_ids(proc, path, out);
}

static int by_parent(const void *a, const void *b)
{
	return COMPARE(((const struct task *)a)->parent, ((const struct task *)b)->parent);
}

void process_list_all(const struct procfs *proc, task_list *out)
{
	pid_list ids = { 0 };
	struct task task;

	out->len = 0;
	list_ids(proc, ".", &ids);
	VEC_EACH (id, &ids)
		if (task_read(proc, *id, &task))
			*VEC_PUSH(out) = task;
	free(ids.at);
	sort_array(out->at, out->len, sizeof(*out->at), by_parent);
}

const struct task *process_first_child(const task_list *all, pid_t parent)
{
	size_t low = 0, high = all->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all->at[middle].parent < parent)
			low = middle + 1;
		else
			high = middle;
	}
	return all->at + low;
}

/* Whether a list such as "cpu,cpuacct" has the name. */
static bool lists(struct str names, const char *name)
{
	for (struct str each; str_next(&names, ',', &each);)
		if (str_is(each, name))
			return true;
	return false;
}

struct str cgroup_path_in(struct str text, const char *controller)
{
	for (struct str line, id, names; str_next(&text, '\n', &line);) {
		if (!str_next(&line, ':', &id) || !str_next(&line, ':', &names))
			continue;
		if ((controller ? lists(names, controller) : str_is(id, "0")) && str_skip(&line, "/") &&
		    line.len)
			return line;
	}
	return STR(".");
}

char *process_cgroup(const struct procfs *proc, const struct cgroupfs *fs, pid_t process,
                     const char *controller)
{
	AUTO_FREE char *path = process ? xasprintf("%d/cgroup", process) : xstrdup("self/cgroup");
	AUTO_BUF struct buf text = BUF(64 << 10);

	if (file_read(proc->dir, path, &text, NULL) < 0)
		return NULL;
	return str_dup(cgroup_path_in(buf_str(&text), fs->mode == CGROUP_V2 ? NULL : controller));
}

int thread_io_priority(pid_t thread)
{
	int priority = (int)syscall(SYS_ioprio_get, IO_WHO_THREAD, thread);

	/* For a thread that has no class, some kernels report a level that they would not take back. */
	return priority >= 0 && priority >> IO_CLASS_SHIFT == 0 ? 0 : priority;
}

int thread_set_io_priority(pid_t thread, int priority, struct err *err)
{
	return syscall(SYS_ioprio_set, IO_WHO_THREAD, thread, priority) < 0
	               ? err_sys(err, "set the I/O priority")
	               : 0;
}
