#include "config/file.h"

#include <stdio.h>

#include "base/file.h"
#include "base/yaml.h"
#include "config/keys.h"
#include "model/field.h"

#define MAX_FILE_BYTES (1 << 20)
#define MAX_NAME_BYTES 63

static const struct {
	const char *path;
	const struct config_key *keys; /* of an entry */
} lists[NODE_CONFIG_LISTS] = {
	[NODE_CONFIGS_COLOCATION] = { "colocation." CONFIG_NODE_CONFIGS, config_colocation_keys },
	[NODE_CONFIGS_TOP] = { CONFIG_NODE_CONFIGS, config_keys },
};

/* A pool's name is also a label's value and part of a DaemonSet's name. */
static bool is_dns_label(struct str name)
{
	return name.len && name.len <= MAX_NAME_BYTES && !str_starts(name, "-") && !str_ends(name, "-") &&
	       strspn(name.at, "abcdefghijklmnopqrstuvwxyz0123456789-") == name.len;
}

static int check_pool(const struct config_file *file, const struct node_config *pool, struct err *err)
{
	if (!is_dns_label(str_of(pool->name)))
		return err_set(
			err, EINVAL,
			"name: a pool needs one of at most %d lower-case letters, digits and inner '-'",
			MAX_NAME_BYTES);
	VEC_EACH (other, &file->lists[NODE_CONFIGS_TOP])
		if (other != pool && strcmp(other->name, pool->name) == 0)
			return err_set(err, EINVAL, "name: an earlier pool is named %s too", pool->name);
	if (pool->selector.absent)
		return err_set(err, EINVAL, "nodeSelector: a pool needs one; {} selects every node");
	return 0;
}

static int read_name_and_selector(struct arena *arena, const json_t *entry, struct node_config *out,
                                  struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	AUTO_FREE char *text = json_dumps(entry, JSON_COMPACT);
	struct jv object;

	if (jv_parse(parser, str_of(text), &object, err) < 0 ||
	    field_text(arena, object, "name", &out->name, err) < 0 ||
	    selector_parse(arena, object, "nodeSelector", &out->selector, err) < 0)
		return -err->code;
	for (size_t i = 0; i < out->selector.count; i++) {
		if (!out->selector.items[i].key[0])
			return err_set(err, EINVAL, "nodeSelector: a label's key is missing");
		if (out->selector.items[i].op >= SELECTOR_GT)
			return err_set(err, EINVAL, "nodeSelector: a label selector has no Gt or Lt");
	}
	return 0;
}

/* reader->path names the entry. */
static int read_entry(struct config_file *file, enum node_config_list list, const json_t *entry,
                      struct config_reader *reader, struct err *err)
{
	struct node_config *out = VEC_PUSH(&file->lists[list]);
	const char *path = arena_strdup(&file->arena, reader->path);

	out->settings = json_copy((json_t *)entry);
	json_object_del(out->settings, "name");
	json_object_del(out->settings, "nodeSelector");
	reader->config = file->cluster;
	if (config_read(reader, lists[list].keys, out->settings, err) < 0)
		return -err->code;
	out->config = reader->config;
	if (read_name_and_selector(&file->arena, entry, out, err) < 0 ||
	    (list == NODE_CONFIGS_TOP && check_pool(file, out, err) < 0))
		return field_within(err, "%s", path);
	/* Koordinator needs neither. */
	if (!out->name[0])
		out->name = path;
	if (out->selector.absent)
		config_ignore(file->ignored, "%s without nodeSelector", path);
	return 0;
}

static int read_list(struct config_file *file, enum node_config_list list, const json_t *block,
                     struct config_reader *reader, struct err *err)
{
	const json_t *entries = json_object_get(block, CONFIG_NODE_CONFIGS);

	if (!entries || json_is_null(entries))
		return 0;
	snprintf(reader->path, sizeof(reader->path), "%s", lists[list].path);
	if (!json_is_array(entries) || json_array_size(entries) > CONFIG_MAX_NODE_CONFIGS)
		return err_set(err, EINVAL, "%s must be a list of at most %d entries", reader->path,
		               CONFIG_MAX_NODE_CONFIGS);
	for (size_t i = 0; i < json_array_size(entries); i++) {
		snprintf(reader->path, sizeof(reader->path), "%s[%zu]", lists[list].path, i);
		if (read_entry(file, list, json_array_get(entries, i), reader, err) < 0)
			return -err->code;
	}
	return 0;
}

static int read_document(struct config_file *file, const char *name, const struct yaml_doc *doc,
                         struct err *err)
{
	struct config_reader reader = { .config = file->cluster, .ignored = file->ignored };
	int r = config_read(&reader, config_keys, doc->value, err);

	file->cluster = reader.config;
	r = r
	            ?: read_list(file, NODE_CONFIGS_COLOCATION, json_object_get(doc->value, "colocation"),
	                         &reader, err);
	r = r ?: read_list(file, NODE_CONFIGS_TOP, doc->value, &reader, err);
	return r < 0 ? err_wrap(err, "%s:%d", name, yaml_line(doc, "%s", reader.path)) : 0;
}

static int read_text(const char *name, struct str text, bool allow_empty, const struct config *base,
                     struct config_file *out, struct err *err)
{
	AUTO_CONFIG_FILE struct config_file file = { .cluster = *base, .ignored = json_array() };
	AUTO_YAML_DOCS struct yaml_docs docs = { 0 };

	if (yaml_parse_strict(text.at, text.len, name, &docs, err) < 0)
		return -err->code;
	if (docs.count == 0 && !allow_empty)
		return err_set(err, ENODATA, "%s: the file is empty; write {} to return to the defaults",
		               name);
	if (docs.count > 1)
		return err_set(err, EINVAL, "%s:%d: a second YAML document; the config is a single one", name,
		               docs.docs[1].line);
	if (docs.count == 1 && read_document(&file, name, docs.docs, err) < 0)
		return -err->code;
	*out = file;
	file = (struct config_file){ 0 };
	return 0;
}

int config_file_read(const char *path, bool allow_empty, const struct config *base, struct config_file *out,
                     struct err *err)
{
	AUTO_BUF struct buf text = BUF(MAX_FILE_BYTES);

	if (file_read(AT_FDCWD, path, &text, err) < 0)
		return -err->code;
	return read_text(path, buf_str(&text), allow_empty, base, out, err);
}

void config_file_clear(struct config_file *file)
{
	for (int list = 0; list < NODE_CONFIG_LISTS; list++) {
		VEC_EACH (entry, &file->lists[list])
			json_decref(entry->settings);
		free(file->lists[list].at);
	}
	json_decref(file->ignored);
	arena_free(&file->arena);
	*file = (struct config_file){ 0 };
}

const char *config_file_for_node(const struct config_file *file, const struct labels *labels,
                                 struct config *out)
{
	struct config_reader reader = { .config = file->cluster };
	const char *name = NULL;

	for (int list = 0; list < NODE_CONFIG_LISTS; list++) {
		VEC_EACH (entry, &file->lists[list]) {
			if (!selector_matches(&entry->selector, labels))
				continue;
			/* Each entry was checked alone, and no colocation key depends on another key. */
			config_read(&reader, lists[list].keys, entry->settings, &(struct err){ 0 });
			name = entry->name;
			break;
		}
	}
	*out = reader.config;
	return name;
}

int config_parse(const char *name, const char *text, size_t len, struct config *config, struct err *err)
{
	AUTO_CONFIG_FILE struct config_file file = { 0 };
	int r = read_text(name, (struct str){ text, len }, true, config, &file, err);

	if (r == 0)
		*config = file.cluster;
	return r;
}

int config_load(const char *path, struct config *config, struct err *err)
{
	AUTO_CONFIG_FILE struct config_file file = { 0 };
	int r = config_file_read(path, true, config, &file, err);

	if (r == 0)
		*config = file.cluster;
	return r;
}
