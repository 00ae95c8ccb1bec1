/* From the tree to what callers want: JSON text, jansson values and line numbers. */
#include "base/yaml.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/err.h"
#include "base/jv.h"
#include "base/unicode.h"
#include "base/yaml_tree.h"

/* So that a file of tiny documents meets the limit on size before memory runs out. */
#define DOCUMENT_OVERHEAD_BYTES 256

static void add_json(const struct yaml_tree *tree, uint32_t index, struct buf *out)
{
	const struct yaml_value *value = &tree->values.at[index];
	if (value->kind == YAML_KIND_SCALAR) {
		buf_add(out, tree->text.at + value->start, value->json_bytes);
		return;
	}
	bool is_map = value->kind == YAML_KIND_MAP;
	buf_add(out, is_map ? "{" : "[", 1);
	for (uint32_t i = 0; i < value->count; i++) {
		const struct yaml_member *member = &tree->members.at[value->start + i];
		if (i > 0)
			buf_add(out, ",", 1);
		if (is_map) {
			add_json(tree, member->key, out);
			buf_add(out, ":", 1);
		}
		add_json(tree, member->value, out);
	}
	buf_add(out, is_map ? "}" : "]", 1);
}

/* Replaces the contents of `out` with the value's JSON and its padding; returns the length. */
static size_t render(const struct yaml_tree *tree, uint32_t value, struct buf *out)
{
	static const char padding[JV_PADDING];
	buf_clear(out);
	add_json(tree, value, out);
	buf_add(out, padding, sizeof(padding));
	return out->len - sizeof(padding);
}

#define RENDER_BUF BUF(YAML_MAX_ITEM_BYTES + JV_PADDING)

struct loader {
	const char *name;
	VEC(struct yaml_doc) docs;
	size_t total_bytes;
};

static int load_document(void *ctx, struct yaml_tree *tree, int line, struct err *err)
{
	struct loader *loader = ctx;
	loader->total_bytes += tree->values.at[tree->root].json_bytes;
	if (loader->total_bytes + loader->docs.len * DOCUMENT_OVERHEAD_BYTES > YAML_MAX_ITEM_BYTES)
		return err_set(err, EFBIG, "%s:%d: the file is too large; the limit is %d MiB", loader->name,
		               line, YAML_MAX_ITEM_BYTES >> 20);
	AUTO_BUF struct buf json = RENDER_BUF;
	size_t len = render(tree, tree->root, &json);
	json_error_t error;
	json_t *value = json_loadb(json.at, len, JSON_DECODE_ANY, &error);
	if (!value)
		return err_set(err, EINVAL, "%s:%d: %s", loader->name, line, error.text);

	struct yaml_doc doc = { .value = value, .line = line, .tree = xcalloc(1, sizeof(*tree)) };
	*doc.tree = *tree;
	*tree = (struct yaml_tree){ 0 };
	*VEC_PUSH(&loader->docs) = doc;
	return 0;
}

static int load(struct yaml_build build, struct yaml_docs *out, struct err *err)
{
	struct loader loader = { .name = build.name };
	build.on_document = load_document;
	build.ctx = &loader;
	int rc = yaml_build(&build, err);
	struct yaml_docs docs = { loader.docs.at, loader.docs.len };
	if (rc < 0)
		yaml_docs_free(&docs);
	else
		*out = docs;
	return rc;
}

static int read_whole(FILE *in, const char *name, struct buf *text, struct err *err)
{
	char chunk[16384];

	for (size_t len; (len = fread(chunk, 1, sizeof(chunk), in));)
		if (!buf_add(text, chunk, len))
			return err_set(err, EFBIG, "%s: the file is too large; the limit is %d MiB of text",
			               name, YAML_MAX_TEXT_BYTES >> 20);
	if (ferror(in) && errno == EILSEQ)
		return err_set(err, EINVAL, "%s starts like UTF-16, but is not that", name);
	return ferror(in) ? err_sys(err, "read %s", name) : 0;
}

int yaml_decode(struct str *text, const char *name, struct buf *space, struct err *err)
{
	if (!is_utf16(*text))
		return 0;

	FILE *in = utf16_open(*text, NULL);
	if (!in)
		return err_sys(err, "%s: decode UTF-16", name);
	int rc = read_whole(in, name, space, err);
	fclose(in);
	*text = buf_str(space);
	return rc;
}

static int parse(struct str text, const char *name, bool strict, struct yaml_docs *out, struct err *err)
{
	AUTO_BUF struct buf decoded = BUF(YAML_MAX_TEXT_BYTES);

	if (yaml_decode(&text, name, &decoded, err) < 0)
		return -err->code;
	return load((struct yaml_build){ .text = text.at, .len = text.len, .name = name, .strict = strict },
	            out, err);
}

int yaml_parse(const char *text, size_t len, const char *name, struct yaml_docs *out, struct err *err)
{
	return parse((struct str){ text, len }, name, false, out, err);
}

int yaml_parse_strict(const char *text, size_t len, const char *name, struct yaml_docs *out, struct err *err)
{
	return parse((struct str){ text, len }, name, true, out, err);
}

int yaml_read(FILE *in, const char *name, struct yaml_docs *out, struct err *err)
{
	AUTO_BUF struct buf text = BUF(YAML_MAX_TEXT_BYTES);

	return read_whole(in, name, &text, err) ?: parse(buf_str(&text), name, false, out, err);
}

int yaml_load(const char *path, struct yaml_docs *out, struct err *err)
{
	FILE *in = fopen(path, "re");
	if (!in)
		return err_sys(err, "open %s", path);
	int rc = yaml_read(in, path, out, err);
	fclose(in);
	return rc;
}

void yaml_docs_free(struct yaml_docs *docs)
{
	for (size_t i = 0; i < docs->count; i++) {
		json_decref(docs->docs[i].value);
		yaml_tree_clear(docs->docs[i].tree);
		free(docs->docs[i].tree);
	}
	free(docs->docs);
	*docs = (struct yaml_docs){ 0 };
}

/* The member that the start of `*path` names, which is then skipped; the longest key wins. */
static const struct yaml_member *step(const struct yaml_tree *tree, uint32_t index, const char **path)
{
	const struct yaml_value *value = &tree->values.at[index];
	const char *rest = *path + (**path == '.');
	if (value->kind == YAML_KIND_LIST && *rest == '[') {
		char *end;
		unsigned long position = strtoul(rest + 1, &end, 10);
		if (*end != ']' || position >= value->count)
			return NULL;
		*path = end + 1;
		return &tree->members.at[value->start + position];
	}
	const struct yaml_member *found = NULL;
	for (uint32_t i = 0; value->kind == YAML_KIND_MAP && i < value->count; i++) {
		const struct yaml_member *member = &tree->members.at[value->start + i];
		const struct yaml_value *key = &tree->values.at[member->key];
		size_t len = key->json_bytes - 2;
		if (!strncmp(rest, tree->text.at + key->start + 1, len) && strchr(".[", rest[len]) &&
		    (!found || rest + len > *path)) {
			found = member;
			*path = rest + len;
		}
	}
	return found;
}

int yaml_line(const struct yaml_doc *doc, const char *path_fmt, ...)
{
	char text[1024];
	va_list args;
	va_start(args, path_fmt);
	vsnprintf(text, sizeof(text), path_fmt, args);
	va_end(args);

	const char *path = text;
	int line = doc->line;
	uint32_t value = doc->tree->root;
	for (const struct yaml_member *member; *path && (member = step(doc->tree, value, &path));) {
		line = member->line;
		value = member->value;
	}
	return line;
}

struct streamer {
	yaml_item_fn fn;
	void *ctx;
	struct buf json;
};

static int deliver(struct streamer *streamer, const struct yaml_tree *tree, uint32_t value,
                   struct yaml_item item, struct err *err)
{
	item.len = render(tree, value, &streamer->json);
	item.json = streamer->json.at;
	int rc = streamer->fn(streamer->ctx, &item, err);
	return rc < 0 ? rc : 0;
}

static int stream_item(void *ctx, const struct yaml_tree *tree, uint32_t value, int line,
                       const char *list_kind, struct err *err)
{
	struct yaml_item item = { .line = line, .in_list = true, .list_kind = list_kind };
	return deliver(ctx, tree, value, item, err);
}

static int stream_document(void *ctx, struct yaml_tree *tree, int line, struct err *err)
{
	return deliver(ctx, tree, tree->root, (struct yaml_item){ .line = line, .list_kind = "" }, err);
}

int yaml_stream(FILE *in, const char *name, yaml_item_fn fn, void *ctx, struct err *err)
{
	struct streamer streamer = { .fn = fn, .ctx = ctx, .json = RENDER_BUF };
	struct yaml_build build = { .in = in,
		                    .name = name,
		                    .allow_nul = true,
		                    .on_item = stream_item,
		                    .on_document = stream_document,
		                    .ctx = &streamer };
	int rc = yaml_build(&build, err);
	buf_free(&streamer.json);
	return rc;
}
