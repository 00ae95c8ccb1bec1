/* The two documents that configure the agent: the YAML file and a NodeSLO's spec. */
#include "config/config.h"

#include <stdio.h>

#include "config/keys.h"
#include "base/file.h"
#include "base/yaml.h"

#define MAX_FILE_BYTES (1 << 20)
/* Deep enough to name resourceQOSStrategy.beClass.memoryQOS. */
#define MAX_NAMED_DEPTH 3

static int read_text(const char *name, struct str text, bool allow_empty, struct config_reader *reader,
                     struct err *err)
{
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };

	if (yaml_parse(text.at, text.len, name, &docs, err) < 0)
		return -err->code;
	if (docs.count == 0 && allow_empty)
		return 0;
	if (docs.count == 0)
		return err_set(err, ENODATA, "%s: the file is empty; write {} to return to the defaults",
		               name);
	if (docs.count > 1)
		return err_set(err, EINVAL, "%s:%d: a second YAML document; the config is a single one", name,
		               docs.docs[1].line);
	if (config_read(reader, docs.docs[0].value, err) < 0)
		return err_wrap(err, "%s:%d", name, yaml_line(&docs.docs[0], "%s", reader->path));
	return 0;
}

int config_read_file(const char *path, bool allow_empty, struct config_reader *reader, struct err *err)
{
	AUTO_BUF struct buf text = BUF(MAX_FILE_BYTES);

	if (file_read(AT_FDCWD, path, &text, err) < 0)
		return -err->code;
	return read_text(path, buf_str(&text), allow_empty, reader, err);
}

int config_parse(const char *name, const char *text, size_t len, struct config *config, struct err *err)
{
	struct config_reader reader = { .config = *config };

	if (read_text(name, (struct str){ text, len }, true, &reader, err) < 0)
		return -err->code;
	*config = reader.config;
	return 0;
}

int config_load(const char *path, struct config *config, struct err *err)
{
	struct config_reader reader = { .config = *config };

	if (config_read_file(path, true, &reader, err) < 0)
		return -err->code;
	*config = reader.config;
	return 0;
}

/* koord-manager writes every block, most of them switched off. Those ask nothing of us. */
static bool asks_nothing(const json_t *value)
{
	return json_is_null(value) || (json_is_array(value) && json_array_size(value) == 0) ||
	       str_is(str_of(json_string_value(value)), "0") ||
	       json_is_false(json_object_get(value, "enable")) ||
	       str_is(str_of(json_string_value(json_object_get(value, "policy"))), "none");
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_NAMED_DEPTH deep
static void name_ignored(json_t *ignored, const char *path, const json_t *value, int depth)
{
	const char *name;
	json_t *member;

	if (asks_nothing(value))
		return;
	if (!json_is_object(value) || depth == MAX_NAMED_DEPTH || json_object_get(value, "enable") ||
	    json_object_get(value, "policy")) {
		config_ignore(ignored, "%s", path);
		return;
	}
	json_object_foreach ((json_t *)value, name, member) {
		char inner[160];

		snprintf(inner, sizeof(inner), "%s.%s", path, name);
		name_ignored(ignored, inner, member, depth + 1);
	}
}

int config_read_nodeslo(const json_t *spec, struct threshold_settings *out, json_t *ignored, struct err *err)
{
	struct config_reader reader = { .config.threshold = threshold_defaults(),
		                        .lenient = true,
		                        .ignored = ignored };
	json_auto_t *document = json_object();
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)spec, name, value) {
		if (strcmp(name, CONFIG_THRESHOLD_BLOCK) == 0)
			json_object_set(document, name, value);
		else
			name_ignored(ignored, name, value, 1);
	}
	if (config_read(&reader, document, err) < 0)
		return err_wrap(err, "NodeSLO");
	*out = reader.config.threshold;
	return 0;
}
