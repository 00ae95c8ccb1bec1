/* Descriptors and small files. `dir` is a directory descriptor or AT_FDCWD. */
#pragma once

#include <dirent.h>
#include <fcntl.h>

#include "base/buf.h"
#include "base/err.h"

/* Closes *fd if it is open, sets it to -1 and leaves errno alone. */
void fd_drop(int *fd);
#define AUTO_FD __attribute__((cleanup(fd_drop)))

static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

void dir_drop(DIR **dir);
#define AUTO_DIR __attribute__((cleanup(dir_drop)))
/* NULL, with errno set, on failure. */
DIR *dir_open(int dir, const char *path);
/* The name of the next subdirectory, or NULL. */
const char *dir_next_dir(DIR *dir);

/* Replace the buffer's contents with the file's. -EFBIG past the buffer's limit. */
int file_read(int dir, const char *path, struct buf *out, struct err *err);
int fd_read(int fd, struct buf *out, struct err *err);

/* For kernel files: the start of the file, at most `size` bytes, trimmed, in one read and no allocation. */
int file_peek(int dir, const char *path, char *space, size_t size, struct str *out, struct err *err);
/* The same from the beginning of a file that is kept open. */
int fd_peek(int fd, char *space, size_t size, struct str *out, struct err *err);
/* A kernel file that holds one integer. */
int file_read_int(int dir, const char *path, int64_t *out, struct err *err);
/* One write to a file that must exist. */
int file_write(int dir, const char *path, const char *text, struct err *err);

/* Unlike a pipe, such a file can be read again. */
bool file_is_regular(const char *path);
/* Changes whenever the file is rewritten, replaced, or reached through a link that moved, as a Secret's is. 0
 * unless it is a regular file. */
uint64_t file_version(const char *path);
