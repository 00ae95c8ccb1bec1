#include "run/user.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/str.h"

/* The largest id means "no change" to the kernel. */
static bool parse_id(const char *text, uint32_t *out)
{
	int64_t id;

	if (!str_to_int(str_of(text), &id) || id < 0 || id >= UINT32_MAX)
		return false;
	*out = (uint32_t)id;
	return true;
}

static int find_group(const char *text, gid_t *out, struct err *err)
{
	const struct group *group = getgrnam(text);

	if (group)
		*out = group->gr_gid;
	else if (!parse_id(text, out))
		return err_set(err, ENOENT, "there is no group \"%s\"", text);
	return 0;
}

static int find_groups(struct run_user *user, struct err *err)
{
	int count = NGROUPS_MAX;

	user->groups.at = xcalloc(NGROUPS_MAX, sizeof(gid_t));
	if (getgrouplist(user->name, user->gid, user->groups.at, &count) < 0)
		return err_set(err, E2BIG, "%s is in more than %d groups", user->name, NGROUPS_MAX);
	user->groups.len = (size_t)count;
	return 0;
}

int run_user_find(const char *text, struct run_user *out, struct err *err)
{
	const char *colon = strchr(text, ':');
	AUTO_FREE char *name = str_dup((struct str){ text, strcspn(text, ":") });
	const struct passwd *entry = getpwnam(name);

	*out = (struct run_user){ 0 };
	if (!entry && !parse_id(name, &out->uid))
		return err_set(err, ENOENT, "there is no user \"%s\"", name);
	entry = entry ?: getpwuid(out->uid);
	if (!entry && !colon)
		return err_set(err, ENOENT, "user %s has no account, so name a group too, as in %s:%s", name,
		               name, name);
	if (entry) {
		out->uid = entry->pw_uid;
		out->gid = entry->pw_gid;
	}
	out->name = xstrdup(entry ? entry->pw_name : name);
	out->home = xstrdup(entry && *entry->pw_dir ? entry->pw_dir : "/");
	out->shell = xstrdup(entry && *entry->pw_shell ? entry->pw_shell : "/bin/sh");
	if (colon && find_group(colon + 1, &out->gid, err) < 0)
		return -err->code;
	if (geteuid() != 0 && (out->uid != geteuid() || out->gid != getegid()))
		return err_set(err, EPERM, "only root can run a command as another user or group");
	return entry ? find_groups(out, err) : 0;
}

static void set_environment(const struct run_user *user)
{
	/* These lead to the caller's own files and sockets. */
	static const char *const personal[] = {
		"MAIL",           "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME",
		"XDG_CACHE_HOME", "XDG_DATA_HOME",   "XDG_STATE_HOME",
		"XAUTHORITY",     "SSH_AUTH_SOCK",   "DBUS_SESSION_BUS_ADDRESS"
	};

	for (size_t i = 0; user->uid != geteuid() && i < ARRAY_LEN(personal); i++)
		unsetenv(personal[i]);
	setenv("HOME", user->home, 1);
	setenv("USER", user->name, 1);
	setenv("LOGNAME", user->name, 1);
	setenv("SHELL", user->shell, 1);
}

int run_user_become(const struct run_user *user, struct err *err)
{
	pid_t parent = getppid();

	set_environment(user);
	if ((geteuid() == 0 && setgroups(user->groups.len, user->groups.at) < 0) ||
	    setresgid(user->gid, user->gid, user->gid) < 0 || setresuid(user->uid, user->uid, user->uid) < 0)
		return err_sys(err, "become user %s", user->name);
	/* A change of user makes the kernel forget to kill the command when Gleaner dies. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		return err_set(err, ESRCH, "gleaner has ended");
	return 0;
}

void run_user_free(struct run_user *user)
{
	free(user->groups.at);
	free(user->name);
	free(user->home);
	free(user->shell);
	*user = (struct run_user){ 0 };
}
