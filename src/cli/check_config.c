#include "cli/check_config.h"

#include "agent/evict/loops.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "config/file.h"

enum {
	WARNINGS_MAX_BYTES = 2048
};

/* An entry's warnings are those that it adds to the file's own. `entry` is NULL for the latter. */
static void warn_of_loops(const char *path, const struct config_file *file, const struct node_config *entry)
{
	AUTO_BUF struct buf of_cluster = BUF(WARNINGS_MAX_BYTES);
	AUTO_BUF struct buf lines = BUF(WARNINGS_MAX_BYTES);

	if (entry)
		eviction_loop_warnings(&file->cluster, &of_cluster);
	eviction_loop_warnings(entry ? &entry->config : &file->cluster, &lines);
	for (struct str rest = buf_str(&lines), line; rest.len && str_next(&rest, '\n', &line);) {
		if (!entry)
			output_note("%s: warning: %.*s", path, STR_ARG(line));
		else if (!memmem(buf_cstr(&of_cluster), of_cluster.len, line.at, line.len))
			output_note("%s: warning: in pool %s, %.*s", path, entry->name, STR_ARG(line));
	}
}

int check_config(const char *path)
{
	AUTO_CONFIG_FILE struct config_file file = { 0 };
	struct config defaults = config_defaults();
	struct err err;

	if (!path)
		return output_error("--check-config needs the name of a file");
	int r = config_file_read(path, false, &defaults, &file, &err);
	if (r == -ENODATA) {
		output_note("%s: warning: it is empty, so an agent would start on the defaults", path);
		return EXIT_YES;
	}
	if (r < 0)
		return output_error("%s", err.text);
	for (size_t i = 0; i < json_array_size(file.ignored); i++)
		output_note("%s: warning: Gleaner does not act on %s", path,
		            json_string_value(json_array_get(file.ignored, i)));
	warn_of_loops(path, &file, NULL);
	for (int list = 0; list < NODE_CONFIG_LISTS; list++)
		VEC_EACH (entry, &file.lists[list])
			warn_of_loops(path, &file, entry);
	output_line("%s is valid", path);
	return EXIT_YES;
}
