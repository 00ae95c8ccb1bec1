#include "cluster/snapshot.h"

#include "base/json_stream.h"
#include "base/mem.h"
#include "base/yaml.h"

#define HOW_TO_TAKE "take one with: kubectl get nodes,pods,... -A -o json"

enum {
	SNIFF_BYTES = 4096,
};

struct reader {
	FILE *in;
	const char *name;
	struct cluster *cluster;
	const struct snapshot_extra *extra;
	struct jv_parser *parser;

	char sniffed[SNIFF_BYTES];
	struct str unread; /* of `sniffed` */

	char item_kind[64]; /* of the list being read: "Pod" for a PodList, whose items name none */
	size_t lists, nodes, kept, skipped;
};

static int take_object(struct reader *reader, struct jv object, const char *kind, struct err *err)
{
	if (!*kind)
		return err_set(err, EINVAL,
		               "an object without a kind: the file is cut short, or is no snapshot");
	if (strcmp(kind, "Status") == 0)
		return err_set(err, EINVAL, "an API server's error in place of objects: %.200s",
		               jv_cstr(jv_get(object, "message")));

	if (reader->extra)
		reader->extra->on_object(reader->extra->ctx, kind, object);

	enum cluster_kind known = cluster_kind_of(jv_cstr(jv_get(object, "apiVersion")), kind);
	if (known < KIND_COUNT) {
		reader->kept++;
		reader->nodes += known == KIND_NODE;
		return cluster_set(reader->cluster, known, object, err);
	}
	reader->skipped++;
	return 0;
}

/* A list inside a list, as `jq -s` makes of several, has arrived whole. */
static int take(struct reader *reader, struct jv object, const char *default_kind, struct err *err)
{
	struct str kind = jv_str(jv_get(object, "kind"));
	bool bare = jv_type(object) == JV_ARRAY;
	struct jv items = bare ? object : jv_get(object, "items"), item;
	char item_kind[sizeof(reader->item_kind)];

	if (!bare && (!str_chop(&kind, "List") || jv_type(items) == JV_MISSING))
		return take_object(reader, object, *kind.at ? kind.at : default_kind, err);
	if (jv_present(items) && jv_type(items) != JV_ARRAY)
		return err_set(err, EINVAL, "items: expected a list");
	if (jv_str(jv_path(object, "metadata.continue")).len)
		return err_set(err, EINVAL, "truncated: this is one page of a longer list");
	reader->lists++;
	str_copy(item_kind, sizeof(item_kind), kind);
	JV_EACH (item, items)
		if (take(reader, item, item_kind, err) < 0)
			return -EINVAL;
	return 0;
}

static void begin_list(struct reader *reader, struct str kind)
{
	str_copy(reader->item_kind, sizeof(reader->item_kind), str_chop(&kind, "List") ? kind : STR(""));
}

static int take_json(void *context, enum json_piece_type type, struct jv object, struct err *err)
{
	struct reader *reader = context;

	if (type == JSON_PIECE_HEAD) {
		begin_list(reader, jv_str(jv_get(object, "kind")));
		return 0;
	}
	if (type == JSON_PIECE_LIST && !jv_present(jv_get(object, "kind"))) {
		reader->lists++; /* its closing bracket shows that it is whole */
		return 0;
	}
	return take(reader, object, type == JSON_PIECE_ITEM ? reader->item_kind : "", err);
}

static int read_json(struct reader *reader, struct err *err)
{
	const struct json_stream stream = {
		.in = reader->in,
		.start = reader->unread,
		.name = reader->name,
		.max_item_bytes = SNAPSHOT_MAX_ITEM_BYTES,
		.take = take_json,
		.context = reader,
	};

	return json_stream_read(&stream, err);
}

/* kubectl writes a list's `kind` after its items, so YAML that is cut short lacks it. */
static int take_yaml(void *context, const struct yaml_item *item, struct err *err)
{
	struct reader *reader = context;
	struct jv object;

	begin_list(reader, str_of(item->in_list ? item->list_kind : ""));
	if (jv_parse_padded(reader->parser, (struct str){ item->json, item->len }, &object, err) < 0)
		return err_wrap(err, "%s:%d", reader->name, item->line);
	if (!item->in_list && jv_type(jv_get(object, "items")) != JV_MISSING &&
	    !str_ends(jv_str(jv_get(object, "kind")), "List"))
		return err_set(err, EINVAL, "%s:%d: truncated: this list does not end with \"kind: List\"",
		               reader->name, item->line);
	if (take(reader, object, reader->item_kind, err) < 0)
		return err_wrap(err, "%s:%d", reader->name, item->line);
	return 0;
}

static ssize_t replay(void *context, char *to, size_t size)
{
	struct reader *reader = context;
	size_t len = MIN(size, reader->unread.len);

	if (!len) {
		len = fread(to, 1, size, reader->in);
		return ferror(reader->in) ? -1 : (ssize_t)len;
	}
	memcpy(to, reader->unread.at, len);
	reader->unread = (struct str){ reader->unread.at + len, reader->unread.len - len };
	return (ssize_t)len;
}

/* A pipe cannot be rewound, so the parser gets a stream that starts with the bytes already looked at. */
static int read_yaml(struct reader *reader, struct err *err)
{
	FILE *whole = fopencookie(reader, "r", (cookie_io_functions_t){ .read = replay });

	if (!whole)
		return err_sys(err, "read %s", reader->name);
	int rc = yaml_stream(whole, reader->name, take_yaml, reader, err);
	fclose(whole);
	return rc;
}

/* JSON in UTF-16 goes to the YAML parser, which reads that encoding. */
static bool is_utf8_json(struct str start)
{
	start = str_trim(start);
	if (!str_skip(&start, "[") && !str_starts(start, "{"))
		return false;
	start = str_trim(start);
	str_skip(&start, "{");
	start = str_trim(start);
	return !start.len || *start.at == '"' || *start.at == ']' || *start.at == '}';
}

static int check_whole(const struct reader *reader, struct err *err)
{
	if (!reader->kept && (reader->skipped || !reader->lists))
		return err_set(err, EINVAL, "%s holds no nodes, so it is no snapshot; " HOW_TO_TAKE,
		               reader->name);
	if (!reader->nodes && cluster_bound_pods(reader->cluster))
		return err_set(err, EINVAL, "%s holds pods but not their nodes; " HOW_TO_TAKE, reader->name);
	return 0;
}

int snapshot_read_stream(FILE *in, const char *name, struct cluster *cluster,
                         const struct snapshot_extra *extra, struct err *err)
{
	AUTO_JV_PARSER struct jv_parser *parser = jv_parser_new();
	struct reader reader = {
		.in = in, .name = name, .cluster = cluster, .extra = extra, .parser = parser
	};

	reader.unread = (struct str){ reader.sniffed, fread(reader.sniffed, 1, sizeof(reader.sniffed), in) };
	if (ferror(in))
		return err_sys(err, "read %s", name);
	if (!reader.unread.len)
		return err_set(err, EINVAL, "%s is empty", name);
	if (str_starts(reader.unread, "\x1f\x8b"))
		return err_set(err, EINVAL, "%s is compressed; pipe it in through zcat, as --snapshot NAME=-",
		               name);
	str_skip(&reader.unread, "\xef\xbb\xbf");
	if ((is_utf8_json(reader.unread) ? read_json(&reader, err) : read_yaml(&reader, err)) < 0)
		return -err->code;
	return check_whole(&reader, err);
}

int snapshot_read(const char *path, struct cluster *cluster, const struct snapshot_extra *extra,
                  struct err *err)
{
	if (strcmp(path, "-") == 0)
		return snapshot_read_stream(stdin, "stdin", cluster, extra, err);

	FILE *in = fopen(path, "re");
	if (!in)
		return err_sys(err, "open %s", path);
	int rc = snapshot_read_stream(in, path, cluster, extra, err);
	fclose(in);
	return rc;
}
