#include "fuzz.h"

#include <dlfcn.h>
#include <ftw.h>
#include <sys/stat.h>

static char directory[256];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*run)(struct str input);

	if (!run) {
		char name[64];

		snprintf(name, sizeof(name), "fuzz_%s", getenv("GLEANER_FUZZ_TARGET") ?: "");
		for (char *dash; (dash = strchr(name, '-'));)
			*dash = '_';
		run = (void (*)(struct str))dlsym(RTLD_DEFAULT, name);
	}
	REQUIRE(run);
	run((struct str){ (const char *)data, size });
	return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
	abort();
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *at)
{
	return remove(path);
}

static void remove_directory(void)
{
	nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_directory(void)
{
	if (!*directory) {
		snprintf(directory, sizeof(directory), "%s/gleaner-fuzz.XXXXXX", getenv("TMPDIR") ?: "/tmp");
		REQUIRE(mkdtemp(directory));
		atexit(remove_directory);
	}
	return directory;
}

const char *fuzz_file(const char *name, struct str contents)
{
	static char path[512];

	snprintf(path, sizeof(path), "%s/%s", fuzz_directory(), name);
	FILE *file = fopen(path, "we");
	for (char *slash = path + strlen(directory); !file && (slash = strchr(slash + 1, '/'));
	     *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	file = file ?: fopen(path, "we");
	REQUIRE(file && fwrite(contents.at, 1, contents.len, file) == contents.len && fclose(file) == 0);
	return path;
}

FILE *fuzz_stream(struct str contents)
{
	FILE *stream = fmemopen((void *)contents.at, contents.len, "r");

	REQUIRE(stream);
	return stream;
}

struct str fuzz_part(struct str *rest)
{
	struct str part;

	return str_next(rest, '\f', &part) ? part : STR("");
}
