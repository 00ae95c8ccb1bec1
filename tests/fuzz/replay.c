/* Stands in for libFuzzer: runs the target once on each file of the directory that it is given. */
#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
	AUTO_DIR DIR *corpus = argc == 2 ? dir_open(AT_FDCWD, argv[1]) : NULL;
	AUTO_BUF struct buf contents = BUF(1 << 20);
	struct err err;
	int count = 0;

	REQUIRE(corpus);
	for (const struct dirent *entry; (entry = readdir(corpus));) {
		if (entry->d_name[0] == '.')
			continue;
		fprintf(stderr, "%s\n", entry->d_name);
		REQUIRE(file_read(dirfd(corpus), entry->d_name, &contents, &err) >= 0 && contents.len > 0);
		/* Of the exact size, so that reading one byte too many is caught. */
		AUTO_FREE uint8_t *input = memcpy(xcalloc(contents.len, 1), contents.at, contents.len);
		LLVMFuzzerTestOneInput(input, contents.len);
		count++;
	}
	REQUIRE(count > 0);
	return 0;
}
