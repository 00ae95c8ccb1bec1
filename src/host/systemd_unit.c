#include "host/systemd_unit.h"

#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/run_origin.h"

#define OUTPUT_BUF BUF(1 << 20)

static const struct {
	const char *name;
	enum knob knob;
} properties[UNIT_PROPERTIES] = {
	[UNIT_CPU_WEIGHT] = { "CPUWeight", KNOB_CPU_WEIGHT },
	[UNIT_CPU_QUOTA] = { "CPUQuota", KNOB_CPU_QUOTA },
	[UNIT_MEMORY_HIGH] = { "MemoryHigh", KNOB_MEMORY_HIGH },
};

/* `output` gets both streams. systemctl gives up by itself if systemd does not answer. */
static int systemctl(const char *const *argv, struct buf *output, struct err *err)
{
	AUTO_FD int file = memfd_create("systemctl", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int status;
	pid_t child;

	if (file < 0)
		return err_sys(err, "run systemctl");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, file, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, file, STDERR_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID); /* out of the reach of Ctrl-C */
	errno = posix_spawnp(&child, argv[0], &actions, &attributes, (char *const *)argv, environ);
	int r = errno ? err_sys(err, "run systemctl") : 0;
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (r < 0)
		return r;
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || lseek(file, 0, SEEK_SET) < 0)
		return err_sys(err, "wait for systemctl");
	r = fd_read(file, output, err);
	if (r == 0 && status != 0)
		return err_set(err, EIO, "systemctl %s: %.*s", argv[1], (int)strcspn(buf_cstr(output), "\n"),
		               buf_cstr(output));
	return r;
}

static int show(const char *name, struct buf *output, struct err *err)
{
	static const char wanted[] =
		"--property=Id,LoadState,ControlGroup,DropInPaths,CPUWeight,CPUQuotaPerSecUSec,MemoryHigh";

	return systemctl((const char *[]){ "systemctl", "show", wanted, "--", name, NULL }, output, err);
}

static int set_property(const char *unit, enum unit_property property, const char *value, struct err *err)
{
	AUTO_FREE char *assignment = xasprintf("%s=%s", properties[property].name, value);
	AUTO_BUF struct buf output = OUTPUT_BUF;

	return systemctl(
		(const char *[]){ "systemctl", "set-property", "--runtime", "--", unit, assignment, NULL },
		&output, err);
}

struct str unit_shown_value(struct str text, const char *key)
{
	for (struct str line; str_next(&text, '\n', &line);)
		if (str_skip(&line, key) && str_skip(&line, "="))
			return str_is(line, "[not set]") || str_is(line, "infinity") ||
			                       str_is(line, "18446744073709551615")
			               ? STR("")
			               : line;
	return STR("");
}

/*
 * The path of a drop-in with the name that set-property gives its own, and with something in it; or NULL. The
 * list quotes a path that has a backslash, as in mnt-my\x2ddisk.
 */
static char *find_drop_in(struct str shown, enum unit_property property)
{
	AUTO_FREE char *name = xasprintf("/50-%s.conf", properties[property].name);

	for (struct str rest = unit_shown_value(shown, "DropInPaths"), word; str_word(&rest, &word);) {
		bool quoted = str_skip(&word, "\"") && str_chop(&word, "\"");
		AUTO_BUF struct buf path = BUF(PATH_MAX);
		struct stat info;

		for (size_t i = 0; i < word.len; i++) {
			i += quoted && word.at[i] == '\\' && i + 1 < word.len;
			buf_putc(&path, word.at[i]);
		}
		if (str_ends(word, name) && stat(buf_cstr(&path), &info) == 0 && info.st_size > 0)
			return xstrdup(buf_cstr(&path));
	}
	return NULL;
}

static void format_quota(int64_t mcpu, char value[UNIT_VALUE_SIZE])
{
	if (mcpu == NO_LIMIT)
		value[0] = '\0';
	else if (mcpu % 10)
		snprintf(value, UNIT_VALUE_SIZE, "%" PRId64 ".%" PRId64 "%%", mcpu / 10, mcpu % 10);
	else
		snprintf(value, UNIT_VALUE_SIZE, "%" PRId64 "%%", mcpu / 10);
}

static int note_originals(struct systemd_unit *unit, struct str shown, struct err *err)
{
	for (enum unit_property property = 0; property < UNIT_PROPERTIES; property++) {
		AUTO_FREE char *drop_in = find_drop_in(shown, property);

		unit->before[property].had_drop_in = drop_in;
		str_copy(unit->before[property].value, UNIT_VALUE_SIZE,
		         unit_shown_value(shown, properties[property].name));
	}
	/* Some releases show "idle" as the number that stands for it. */
	if (strcmp(unit->before[UNIT_CPU_WEIGHT].value, "0") == 0)
		str_copy(unit->before[UNIT_CPU_WEIGHT].value, UNIT_VALUE_SIZE, STR("idle"));

	/* systemctl shows the quota as a time span for people, and the cgroup has it as a number. */
	int64_t mcpu = cgroup_quota_mcpu((struct cgroup){ unit->fs, unit->path });
	if ((mcpu != NO_LIMIT) != (unit_shown_value(shown, "CPUQuotaPerSecUSec").len > 0))
		return err_set(err, EBUSY,
		               "the CPU quota in the cgroup of %s is not the one that systemd has set, so it "
		               "could not be put back",
		               unit->name);
	unit->own_mcpu = mcpu;
	format_quota(mcpu, unit->before[UNIT_CPU_QUOTA].value);
	str_copy(unit->asked[UNIT_CPU_QUOTA].value, UNIT_VALUE_SIZE,
	         str_of(unit->before[UNIT_CPU_QUOTA].value));
	return 0;
}

static void read_file_of(const struct systemd_unit *unit, enum unit_property property,
                         char text[UNIT_VALUE_SIZE])
{
	struct str value = STR("");
	char space[UNIT_VALUE_SIZE];

	knob_peek((struct cgroup){ unit->fs, unit->path }, properties[property].knob, space, sizeof(space),
	          &value, NULL);
	/* Without the controller there is no file, which is no limit too. */
	str_copy(text, UNIT_VALUE_SIZE, str_starts(value, "max") || str_is(value, "-1") ? STR("") : value);
}

int unit_find(const struct cgroupfs *fs, const char *name, struct systemd_unit *out, struct err *err)
{
	AUTO_BUF struct buf output = OUTPUT_BUF;

	*out = (struct systemd_unit){ .fs = fs };
	if (!*name || strpbrk(name, "*?[") || strlen(name) >= UNIT_NAME_SIZE)
		return err_set(err, EINVAL, "\"%.300s\" is not the name of one unit", name);
	/* systemctl would take a number for a job, or for a process whose unit is meant. */
	if (!name[strspn(name, "0123456789")])
		return err_set(err, EINVAL, "%s is a number; for a process, use --pid", name);
	if (access("/run/systemd/system", F_OK) < 0)
		return err_set(err, ENOENT, "systemd does not run this host; use --pid");
	int r = show(name, &output, err);
	if (r < 0)
		return r;
	struct str shown = buf_str(&output);
	struct str path = unit_shown_value(shown, "ControlGroup");

	str_copy(out->name, sizeof(out->name), unit_shown_value(shown, "Id"));
	if (str_is(unit_shown_value(shown, "LoadState"), "not-found"))
		return err_set(err, ENOENT, "there is no unit %s", out->name);
	if (!str_skip(&path, "/"))
		return err_set(err, ESRCH, "%s is not running", out->name);
	if (!str_copy(out->path, sizeof(out->path), path.len ? path : STR(".")))
		return err_set(err, ENAMETOOLONG, "the path of the cgroup of %s is too long", out->name);
	read_file_of(out, UNIT_CPU_QUOTA, out->asked[UNIT_CPU_QUOTA].file);
	return note_originals(out, shown, err);
}

/* systemd asks for a daemon-reload unless drop-ins were made in the order of their names, and this one is
 * first. */
int unit_prepare(const struct systemd_unit *unit, struct err *err)
{
	return set_property(unit->name, UNIT_CPU_QUOTA, unit->before[UNIT_CPU_QUOTA].value, err);
}

/* After a reload, a drop-in of the unit's own may have the last word. So look at the cgroup too. */
static int keep(struct systemd_unit *unit, enum unit_property property, const char *value, struct err *err)
{
	char file[UNIT_VALUE_SIZE];

	read_file_of(unit, property, file);
	if (strcmp(value, unit->asked[property].value) == 0 && strcmp(file, unit->asked[property].file) == 0)
		return 0;
	int r = set_property(unit->name, property, value, err);
	if (r < 0)
		return r;
	str_copy(unit->asked[property].value, UNIT_VALUE_SIZE, str_of(value));
	read_file_of(unit, property, unit->asked[property].file);
	return 0;
}

int unit_set_weight(struct systemd_unit *unit, bool idle, int64_t weight, struct err *err)
{
	AUTO_FREE char *value = xasprintf(
		"%" PRId64, CLAMP(unit->fs->mode == CGROUP_V2 ? weight : weight * 100 / 1024, 1, 10000));

	/* systemd knows "idle" from release 252 on. */
	if (idle && !unit->lacks_idle) {
		unit->lacks_idle = keep(unit, UNIT_CPU_WEIGHT, "idle", NULL) < 0;
		if (!unit->lacks_idle)
			return 0;
	}
	return keep(unit, UNIT_CPU_WEIGHT, value, err);
}

void unit_notice_quota(struct systemd_unit *unit)
{
	int64_t mcpu = cgroup_quota_mcpu((struct cgroup){ unit->fs, unit->path });
	char file[UNIT_VALUE_SIZE];

	read_file_of(unit, UNIT_CPU_QUOTA, file);
	if (mcpu == NO_LIMIT || mcpu == unit->own_mcpu || !*file ||
	    strcmp(file, unit->asked[UNIT_CPU_QUOTA].file) == 0)
		return;
	unit->own_mcpu = mcpu;
	format_quota(mcpu, unit->before[UNIT_CPU_QUOTA].value);
	unit->before[UNIT_CPU_QUOTA].had_drop_in = true;
	unit->before_changed = true;
}

int unit_set_quota(struct systemd_unit *unit, int64_t mcpu, struct err *err)
{
	char value[UNIT_VALUE_SIZE];

	unit_notice_quota(unit);
	/* Drop-ins hold whole percents, so a reload would change any other value. */
	format_quota(mcpu >= unit->own_mcpu ? unit->own_mcpu : MIN(MAX(mcpu - mcpu % 10, 10), unit->own_mcpu),
	             value);
	return keep(unit, UNIT_CPU_QUOTA, value, err);
}

int unit_set_memory_high(struct systemd_unit *unit, int64_t bytes, struct err *err)
{
	int64_t own_bytes = NO_LIMIT;

	str_to_int(str_of(unit->before[UNIT_MEMORY_HIGH].value), &own_bytes);
	AUTO_FREE char *value = xasprintf("%" PRId64, MIN(bytes, own_bytes));
	return keep(unit, UNIT_MEMORY_HIGH, value, err);
}

/*
 * The drop-in that set-property wrote would override later edits of the unit. If it were removed, or had a
 * new time, systemd would ask for a daemon-reload, which reaches every unit. So it stays, empty, until the
 * next boot.
 */
static void empty_drop_in(const char *path)
{
	AUTO_FD int fd = str_starts(str_of(path), "/run/systemd/")
	                         ? open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC)
	                         : -1;
	struct stat info;

	if (fd >= 0 && fstat(fd, &info) == 0 && ftruncate(fd, 0) == 0)
		futimens(fd, (struct timespec[]){ info.st_atim, info.st_mtim });
}

int unit_put_back(const struct systemd_unit *unit, bool memory_too, struct err *err)
{
	AUTO_BUF struct buf output = OUTPUT_BUF;
	int r = show(unit->name, &output, err);

	if (r < 0 || !str_is(unit_shown_value(buf_str(&output), "LoadState"), "loaded"))
		return r;
	for (enum unit_property property = 0; property < UNIT_PROPERTIES; property++) {
		AUTO_FREE char *drop_in = find_drop_in(buf_str(&output), property);

		/* Without a drop-in, we never changed it. */
		if (!drop_in || (property == UNIT_MEMORY_HIGH && !memory_too))
			continue;
		int result = set_property(unit->name, property, unit->before[property].value, err);
		if (result == 0 && !unit->before[property].had_drop_in)
			empty_drop_in(drop_in);
		r = result ?: r;
	}
	return r;
}
