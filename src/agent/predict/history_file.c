#include "agent/predict/history_file.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/predict/history_text.h"
#include "agent/predict/koordlet_checkpoint.h"
#include "base/file.h"

/* koordlet, should it come back, removes files that end like this. */
#define DRAFT HISTORY_FILE ".tmp"

/* Opening a pipe or a device could hang, or never reach an end. */
static int read_plain_file(int dir, const char *name, struct buf *out, struct err *err)
{
	struct stat status;

	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return err_sys(err, "stat");
	return S_ISREG(status.st_mode) ? file_read(dir, name, out, err)
	                               : err_set(err, EINVAL, "it is not a plain file");
}

/* Returns whether any could be read. One that cannot leaves its own model cold. */
static bool load_koordlets(DIR *dir, const struct prediction_settings *settings, int64_t unix_s,
                           struct history *history)
{
	AUTO_BUF struct buf text = BUF(KOORDLET_CHECKPOINT_MAX_BYTES);
	bool any = false;
	struct err err;

	for (const struct dirent *entry; (entry = readdir(dir));) {
		struct usage_model *model = history_model(history, str_of(entry->d_name));

		if (model && read_plain_file(dirfd(dir), entry->d_name, &text, &err) == 0)
			any |= koordlet_checkpoint_parse(buf_str(&text), settings, unix_s, model);
	}
	return any;
}

enum history_origin history_load(const char *directory, const struct prediction_settings *settings,
                                 int64_t unix_s, struct history **out, struct err *err)
{
	AUTO_BUF struct buf text = BUF(HISTORY_MAX_BYTES);
	AUTO_DIR DIR *dir = dir_open(AT_FDCWD, directory);
	int r = dir ? read_plain_file(dirfd(dir), HISTORY_FILE, &text, err)
	            : err_sys(err, "open %s", directory);

	if (r == 0 && history_parse(buf_str(&text), unix_s, out, err) == 0)
		return HISTORY_OWN;
	*out = history_new();
	if (!dir)
		return HISTORY_NO_DIRECTORY;
	if (r != -ENOENT)
		return HISTORY_LOST;
	return load_koordlets(dir, settings, unix_s, *out) ? HISTORY_KOORDLET : HISTORY_NEW;
}

int history_save(const char *directory, struct str text, bool set_aside, struct err *err)
{
	AUTO_FD int dir = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return err_sys(err, "open %s", directory);
	unlinkat(dir, DRAFT, 0);
	AUTO_FD int fd = openat(dir, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0)
		errno = ENOSPC; /* what a short write means */
	if (fd >= 0 && write(fd, text.at, text.len) == (ssize_t)text.len && fsync(fd) == 0 &&
	    (!set_aside || renameat(dir, HISTORY_FILE, dir, HISTORY_SET_ASIDE) == 0 || errno == ENOENT) &&
	    renameat(dir, DRAFT, dir, HISTORY_FILE) == 0)
		return 0;
	int r = err_sys(err, "write %s/" HISTORY_FILE, directory);
	unlinkat(dir, DRAFT, 0);
	return r;
}
