#include "cluster/snapshot.h"

#include "base/json_stream.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/unicode.h"
#include "base/yaml.h"
#include "capacity/pod_reading.h"
#include "cluster/dumps.h"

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
	struct pod_reading *ahead; /* of the object in hand, if it is a pod that has been read */
	struct dumps dumps;
	bool warned[KIND_COUNT], warned_of_spelling;
};

/* An object that is skipped for a slip in its kind would leave a smaller cluster, without a word. */
static void warn_if_misspelt(struct reader *reader, const char *kind)
{
	bool misspelt = kind[strspn(kind, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789")];

	for (enum cluster_kind known = 0; known < KIND_COUNT; known++)
		misspelt |= strcasecmp(kind, cluster_kinds[known].kind) == 0 &&
		            strcmp(kind, cluster_kinds[known].kind) != 0;
	if (misspelt && !reader->warned_of_spelling)
		log_warn("%s: skipping objects of the kind \"%.64s\", which looks misspelt", reader->name,
		         kind);
	reader->warned_of_spelling |= misspelt;
}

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
	if (known == KIND_COUNT) {
		warn_if_misspelt(reader, kind);
		reader->skipped++;
		return 0;
	}
	*(known < KIND_FIRST_STORED ? &reader->kept : &reader->skipped) += 1;
	reader->nodes += known == KIND_NODE;
	dumps_note(&reader->dumps, known, object);
	if ((known == KIND_POD && reader->ahead
	             ? cluster_set_read(reader->cluster, object, reader->ahead, err)
	             : cluster_set(reader->cluster, known, object, err)) == 0)
		return 0;
	if (known < KIND_FIRST_STORED)
		return -err->code;
	/* Only the answers that need this kind suffer, and they say so. */
	if (!reader->warned[known])
		log_warn("%s: leaving out a %s", reader->name, err->text);
	reader->warned[known] = true;
	return 0;
}

static void end_list(struct reader *reader)
{
	reader->lists++;
	dumps_end_list(&reader->dumps);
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
	str_copy(item_kind, sizeof(item_kind), kind);
	JV_EACH (item, items)
		if (take(reader, item, item_kind, err) < 0)
			return -EINVAL;
	end_list(reader);
	return 0;
}

static void begin_list(struct reader *reader, struct str kind)
{
	str_copy(reader->item_kind, sizeof(reader->item_kind), str_chop(&kind, "List") ? kind : STR(""));
}

static void *prepare_json(struct arena *arena, struct jv object)
{
	return pod_read_ahead(arena, object);
}

static int take_json(void *context, enum json_piece_type type, struct jv object, void *prepared,
                     struct err *err)
{
	struct reader *reader = context;

	reader->ahead = prepared;
	if (type == JSON_PIECE_HEAD) {
		begin_list(reader, jv_str(jv_get(object, "kind")));
		return 0;
	}
	if (type == JSON_PIECE_LIST && !jv_present(jv_get(object, "kind"))) {
		end_list(reader); /* its closing bracket shows that it is whole */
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
		.prepare = prepare_json,
		.take = take_json,
		.context = reader,
	};

	return json_stream_read(&stream, err);
}

/* kubectl writes a list's `kind` after its items, so YAML that is cut short lacks it. */
static int check_list_ending(struct jv document, struct err *err)
{
	struct str kind = jv_str(jv_get(document, "kind"));

	if (jv_type(jv_get(document, "items")) == JV_MISSING || str_ends(kind, "List"))
		return 0;
	if (str_starts(STR("List"), kind.at))
		return err_set(err, EINVAL, "truncated: this list does not end with \"kind: List\"");
	return err_set(err, EINVAL, "this list has \"kind: %.64s\", where \"kind: List\" should be", kind.at);
}

static int take_yaml(void *context, const struct yaml_item *item, struct err *err)
{
	struct reader *reader = context;
	struct jv object;

	begin_list(reader, str_of(item->in_list ? item->list_kind : ""));
	if (jv_parse_padded(reader->parser, (struct str){ item->json, item->len }, &object, err) < 0)
		return err_wrap(err, "%s:%d", reader->name, item->line);
	if ((!item->in_list && check_list_ending(object, err) < 0) ||
	    take(reader, object, reader->item_kind, err) < 0)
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

static bool is_json(struct str start)
{
	start = str_trim(start);
	str_skip(&start, "---");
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

static void warn_of_two_dumps(const struct reader *reader)
{
	const char *node = dumps_overlap(&reader->dumps);

	if (!node)
		return;
	AUTO_FREE char *why = xasprintf(
		"node %.63s comes in two Lists%s, so the snapshot may be an old dump with a new one appended",
		node, reader->dumps.changed ? ", with two values of resourceVersion" : " that differ");
	log_warn("%s: %s; nodes and pods that were deleted in between still count", reader->name, why);
	if (reader->dumps.changed)
		cluster_doubt(reader->cluster, why);
}

static int read_utf16(const struct reader *reader, struct err *err)
{
	FILE *decoded = utf16_open(reader->unread, reader->in);

	if (!decoded)
		return err_sys(err, "%s: decode UTF-16", reader->name);
	int rc = snapshot_read_stream(decoded, reader->name, reader->cluster, reader->extra, err);
	fclose(decoded);
	return rc;
}

static void reader_free(struct reader *reader)
{
	jv_parser_free(reader->parser);
	dumps_free(&reader->dumps);
}

int snapshot_read_stream(FILE *in, const char *name, struct cluster *cluster,
                         const struct snapshot_extra *extra, struct err *err)
{
	__attribute__((cleanup(reader_free))) struct reader reader = { .in = in,
		                                                       .name = name,
		                                                       .cluster = cluster,
		                                                       .extra = extra,
		                                                       .parser = jv_parser_new(),
		                                                       .dumps = DUMPS };

	reader.unread = (struct str){ reader.sniffed, fread(reader.sniffed, 1, sizeof(reader.sniffed), in) };
	if (ferror(in))
		return err_sys(err, "read %s", name);
	if (!reader.unread.len)
		return err_set(err, EINVAL, "%s is empty", name);
	if (str_starts(reader.unread, "\x1f\x8b"))
		return err_set(err, EINVAL, "%s is compressed; pipe it in through zcat, as --snapshot NAME=-",
		               name);
	if (is_utf16(reader.unread))
		return read_utf16(&reader, err);
	str_skip(&reader.unread, BYTE_ORDER_MARK);
	if ((is_json(reader.unread) ? read_json(&reader, err) : read_yaml(&reader, err)) < 0 ||
	    check_whole(&reader, err) < 0)
		return -err->code;
	warn_of_two_dumps(&reader);
	return 0;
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
