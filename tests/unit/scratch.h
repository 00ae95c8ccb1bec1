/* A temporary directory for each test, as cmocka's state, and files in it. Include after cmocka.h. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"

static inline int scratch_setup(void **state)
{
	*state = xasprintf("%s/gleaner-test.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	return mkdtemp(*state) ? 0 : -1;
}

static inline int scratch_remove_entry(const char *path, const struct stat *info, int type, struct FTW *at)
{
	return remove(path);
}

static inline int scratch_remove(const char *path)
{
	return nftw(path, scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline int scratch_teardown(void **state)
{
	int rc = scratch_remove(*state);
	free(*state);
	return rc;
}

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_setup, scratch_teardown)

static inline void scratch_make_parents(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		(void)mkdir(path, 0700);
	}
}

/* Replaces a file in one step, making its directories first. */
static inline __attribute__((format(printf, 2, 3))) void scratch_write(const char *text,
                                                                       const char *path_format, ...)
{
	char path[512];
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	scratch_make_parents(path);
	AUTO_FREE char *draft = xasprintf("%s.new", path);
	FILE *file = fopen(draft, "we");
	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
	assert_int_equal(rename(draft, path), 0);
}
