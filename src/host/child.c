#include "host/child.h"

#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/timestamp.h"

static void add_children(const struct procfs *proc, const char *process, pid_list *out)
{
	AUTO_FREE char *path = xasprintf("%s/task", process);
	AUTO_DIR DIR *threads = dir_open(proc->dir, path);
	AUTO_BUF struct buf text = BUF((size_t)MEMBERS_MAX * 8);

	for (const char *thread; threads && (thread = dir_next_dir(threads));) {
		AUTO_FREE char *file = xasprintf("%s/children", thread);
		int64_t id;

		if (file_read(dirfd(threads), file, &text, NULL) < 0)
			continue;
		for (struct str rest = buf_str(&text), word;
		     out->len < MEMBERS_MAX && str_word(&rest, &word);)
			if (str_to_int(word, &id) && id > 0)
				*VEC_PUSH(out) = (pid_t)id;
	}
}

static bool is_stranger(const struct child *child, pid_t process)
{
	VEC_EACH (stranger, &child->strangers)
		if (*stranger == process)
			return true;
	return false;
}

/* /proc may be that of another PID namespace, whose numbers would name other processes here. */
static bool proc_is_ours(const struct procfs *proc)
{
	char link[16];
	ssize_t len = readlinkat(proc->dir, "self", link, sizeof(link));
	int64_t id;

	return len > 0 && str_to_int((struct str){ link, (size_t)len }, &id) && id == getpid();
}

void child_family(const struct child *child, pid_list *out)
{
	pid_list own = { 0 };
	bool visible = proc_is_ours(child->proc);

	out->len = 0;
	if (!child->ended)
		*VEC_PUSH(out) = child->pid;
	if (!visible)
		return;
	add_children(child->proc, "self", &own);
	VEC_EACH (process, &own)
		if (*process != child->pid && !is_stranger(child, *process))
			*VEC_PUSH(out) = *process;
	free(own.at);
	for (size_t i = 0; i < out->len; i++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", out->at[i]);
		add_children(child->proc, name, out);
	}
}

__attribute__((noreturn)) static void become(char **argv, int prepared, struct err *err)
{
	int status = CHILD_OUR_FAILURE;

	if (prepared == 0) {
		execvp(argv[0], argv);
		status = errno == ENOENT ? CHILD_NOT_FOUND : CHILD_CANNOT_RUN;
		err_sys(err, "%s", argv[0]);
	}
	str_defuse(err->text);
	dprintf(STDERR_FILENO, "gleaner: %s\n", err->text);
	_exit(status);
}

int child_start(const struct procfs *proc, char **argv, int (*prepare)(void *arg, struct err *err), void *arg,
                struct child *out, struct err *err)
{
	struct child child = { .proc = proc };
	pid_t parent = getpid();
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	/* While SIGCHLD is ignored, the kernel throws exit statuses away. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	AUTO_FD int signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals < 0)
		return err_sys(err, "watch for signals");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	add_children(proc, "self", &child.strangers);

	child.pid = fork();
	if (child.pid < 0) {
		free(child.strangers.at);
		return err_sys(err, "start %s", argv[0]);
	}
	if (child.pid == 0) {
		/* SIGKILL is the one signal that we cannot pass on. */
		if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
			_exit(CHILD_OUR_FAILURE);
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &before, NULL);
		become(argv, prepare(arg, err), err);
	}
	child.signals = fd_take(&signals);
	*out = child;
	return 0;
}

void child_close(struct child *child)
{
	fd_drop(&child->signals);
	free(TAKE(child->strangers.at));
}

/* Takes a signal's default action on this process. */
static void suffer(int number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	sigprocmask(SIG_BLOCK, &one, NULL);
}

static bool is_job_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static void reap(struct child *child)
{
	int status;

	for (pid_t process; (process = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
		if (process != child->pid)
			continue;
		if (!WIFSTOPPED(status)) {
			child->ended = true;
			child->wait_status = status;
		} else if (is_job_stop(WSTOPSIG(status))) {
			/* The shell waits for us. Not so after SIGSTOP, whose sender will continue only the
			 * command. */
			suffer(WSTOPSIG(status));
		}
	}
}

/* The terminal signals the whole process group, and the command is in it. */
static bool command_has_it(const struct child *child, const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;

	if (info->ssi_code == SI_KERNEL)
		return number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_job_stop(number);
	return (pid_t)info->ssi_pid == child->pid;
}

void child_wait(struct child *child, int64_t timeout_ns)
{
	struct timespec timeout = { MAX(timeout_ns, 0) / NS_PER_S, MAX(timeout_ns, 0) % NS_PER_S };
	struct signalfd_siginfo info;

	if (ppoll(&(struct pollfd){ .fd = child->signals, .events = POLLIN }, 1, &timeout, NULL) <= 0)
		return;
	while (read(child->signals, &info, sizeof(info)) == sizeof(info)) {
		bool own = (pid_t)info.ssi_pid == getpid(); /* SIGPIPE from a message of ours */

		if (info.ssi_signo == SIGCHLD)
			reap(child);
		else if (!child->ended && !own && !command_has_it(child, &info))
			kill(child->pid, (int)info.ssi_signo);
	}
}

int child_exit_alike(const struct child *child)
{
	if (WIFEXITED(child->wait_status))
		return WEXITSTATUS(child->wait_status);
	prctl(PR_SET_DUMPABLE, 0); /* our core would replace the command's */
	suffer(WTERMSIG(child->wait_status));
	return 128 + WTERMSIG(child->wait_status); /* pid 1 survives its own signals */
}
