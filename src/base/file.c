#include "base/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"

void fd_drop(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

void dir_drop(DIR **dir)
{
	int saved = errno;

	if (*dir)
		closedir(*dir);
	*dir = NULL;
	errno = saved;
}

DIR *dir_open(int dir, const char *path)
{
	int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);

	if (!stream)
		fd_drop(&fd);
	return stream;
}

const char *dir_next_dir(DIR *dir)
{
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	return NULL;
}

int fd_read(int fd, struct buf *out, struct err *err)
{
	char chunk[16384];

	buf_clear(out);
	for (;;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
		if (got < 0)
			return err_sys(err, "read");
		if (!buf_add(out, chunk, (size_t)got))
			return err_set(err, EFBIG, "larger than the limit of %zu bytes", out->limit);
		if (got == 0)
			return 0;
	}
}

int file_read(int dir, const char *path, struct buf *out, struct err *err)
{
	AUTO_FD int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return err_sys(err, "open %s", path);
	int r = fd_read(fd, out, err);
	return r < 0 && err ? err_wrap(err, "%s", path) : r;
}

int fd_peek(int fd, char *space, size_t size, struct str *out, struct err *err)
{
	ssize_t got = pread(fd, space, size, 0);

	if (got < 0)
		return err_sys(err, "read");
	*out = str_trim((struct str){ space, (size_t)got });
	return 0;
}

int file_peek(int dir, const char *path, char *space, size_t size, struct str *out, struct err *err)
{
	AUTO_FD int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return err_sys(err, "open %s", path);
	int r = fd_peek(fd, space, size, out, err);
	return r < 0 && err ? err_wrap(err, "%s", path) : r;
}

int file_read_int(int dir, const char *path, int64_t *out, struct err *err)
{
	struct str text = { 0 };
	char space[32];
	int r = file_peek(dir, path, space, sizeof(space), &text, err);

	if (r < 0)
		return r;
	if (!str_to_int(text, out))
		return err_set(err, EINVAL, "%s: \"%.*s\" is not an integer", path, STR_ARG(text));
	return 0;
}

int file_write(int dir, const char *path, const char *text, struct err *err)
{
	AUTO_FD int fd = openat(dir, path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	if (fd < 0)
		return err_sys(err, "open %s", path);
	if (write(fd, text, strlen(text)) < 0)
		return err_sys(err, "write %s to %s", text, path);
	return 0;
}

bool file_is_regular(const char *path)
{
	return file_version(path) != 0;
}

uint64_t file_version(const char *path)
{
	struct stat st;

	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return 0;
	int64_t facts[] = { (int64_t)st.st_ino, st.st_size, st.st_ctim.tv_sec, st.st_ctim.tv_nsec };
	return str_hash((struct str){ (const char *)facts, sizeof(facts) }) | 1;
}
