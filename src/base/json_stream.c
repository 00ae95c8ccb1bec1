#include "base/json_stream.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/buf.h"
#include "base/mem.h"

enum {
	CHUNK_BYTES = 128 << 10, /* stays in the cache between being read, split, parsed and taken */
};

struct entry {
	enum json_piece_type type;
	size_t offset, len;
	uint64_t line;
	void *prepared;
};

/* The pieces that one chunk completed. */
struct batch {
	uint64_t number;
	struct buf text; /* as one array, so that one parser holds them all */
	VEC(struct entry) entries;
	struct jv_parser *parser;
	struct arena prepared;
	struct err fault; /* of the input, after these pieces; its code is 0 if there is none */
};

struct shared {
	const struct json_stream *stream;

	pthread_mutex_t input_lock;
	struct json_split *split;
	uint64_t batches;
	bool ended;

	pthread_mutex_t turn_lock;
	pthread_cond_t turn_passed;
	uint64_t turn;
	struct err failure;
};

static int split_chunk(struct shared *shared, struct batch *batch, struct err *err)
{
	const struct json_stream *stream = shared->stream;
	struct json_split *split = shared->split;
	struct json_piece piece;
	int rc;

	size_t len = fread(json_split_space(split, CHUNK_BYTES), 1, CHUNK_BYTES, stream->in);
	if (ferror(stream->in))
		return err_sys(err, "read %s", stream->name);
	json_split_commit(split, len);
	shared->ended = len < CHUNK_BYTES;
	while ((rc = json_split_next(split, &piece, err)) > 0) {
		buf_putc(&batch->text, batch->entries.len ? ',' : '[');
		*VEC_PUSH(&batch->entries) =
			(struct entry){ piece.type, batch->text.len, piece.len, json_split_line(split) };
		buf_add(&batch->text, piece.text, piece.len);
	}
	if (rc < 0 || (shared->ended && json_split_finish(split, err) < 0))
		return err_wrap(err, "%s:%" PRIu64, stream->name, json_split_line(split));
	return 0;
}

/* False once the input has ended. */
static bool read_batch(struct shared *shared, struct batch *batch)
{
	buf_clear(&batch->text);
	batch->entries.len = 0;
	pthread_mutex_lock(&shared->input_lock);
	bool more = !shared->ended;
	if (more) {
		batch->number = shared->batches++;
		if (split_chunk(shared, batch, &batch->fault) < 0)
			shared->ended = true;
	}
	pthread_mutex_unlock(&shared->input_lock);
	return more;
}

/* Missing if some piece is wrong. */
static struct jv parse_batch(struct batch *batch)
{
	static const char ending[1 + JV_PADDING] = "]";
	struct str text = { .len = batch->text.len + 1 };
	struct jv array = { 0 };

	buf_add(&batch->text, ending, sizeof(ending));
	text.at = batch->text.at;
	return jv_parse_padded(batch->parser, text, &array, NULL) < 0 ? (struct jv){ 0 } : array;
}

static struct jv prepare_batch(const struct json_stream *stream, struct batch *batch)
{
	struct jv array = parse_batch(batch), value;
	struct jv_cursor cursor = jv_items(array);

	arena_reset(&batch->prepared);
	VEC_EACH (entry, &batch->entries)
		if (jv_next_item(&cursor, &value))
			entry->prepared = stream->prepare(&batch->prepared, value);
	return array;
}

/* simdjson does not say where a fault is, so a slower parser looks for it. */
static uint64_t line_of_fault(const struct entry *entry, struct str text)
{
	json_error_t error;

	if (entry->type == JSON_PIECE_LIST) /* its items have been cut out */
		return entry->line;
	json_auto_t *parsed = json_loadb(text.at, text.len, JSON_ALLOW_NUL, &error);
	return entry->line + (!parsed && error.line > 1 ? (uint64_t)error.line - 1 : 0);
}

static int take_batch(const struct json_stream *stream, struct batch *batch, struct jv array, struct err *err)
{
	struct jv_cursor cursor = jv_items(array);

	VEC_EACH (entry, &batch->entries) {
		struct str text = { batch->text.at + entry->offset, entry->len };
		struct jv value;

		/* Where the batch would not parse as a whole, its pieces are parsed singly to find the wrong
		 * one. */
		if (!jv_next_item(&cursor, &value) && jv_parse_padded(batch->parser, text, &value, err) < 0)
			return err_wrap(err, "%s:%" PRIu64, stream->name, line_of_fault(entry, text));
		if (stream->take(stream->context, entry->type, value, entry->prepared, err) < 0)
			return err_wrap(err, "%s:%" PRIu64, stream->name, entry->line);
	}
	if (batch->fault.code)
		*err = batch->fault;
	return -batch->fault.code;
}

/* False once either thread has failed. */
static bool take_in_turn(struct shared *shared, struct batch *batch, struct jv array)
{
	pthread_mutex_lock(&shared->turn_lock);
	while (shared->turn != batch->number)
		pthread_cond_wait(&shared->turn_passed, &shared->turn_lock);
	struct err err;
	if (!shared->failure.code && take_batch(shared->stream, batch, array, &err) < 0)
		shared->failure = err;
	bool well = !shared->failure.code;
	shared->turn++;
	pthread_mutex_unlock(&shared->turn_lock);
	pthread_cond_signal(&shared->turn_passed);
	return well;
}

static void work(struct shared *shared, uint64_t batches)
{
	struct batch batch = { .text = BUF(PTRDIFF_MAX),
		               .parser = jv_parser_new() }; /* the splitter bounds it */

	while (batches-- && read_batch(shared, &batch) &&
	       take_in_turn(shared, &batch, prepare_batch(shared->stream, &batch)))
		continue;
	buf_free(&batch.text);
	free(batch.entries.at);
	arena_free(&batch.prepared);
	jv_parser_free(batch.parser);
}

static void *work_to_the_end(void *shared)
{
	work(shared, UINT64_MAX);
	return NULL;
}

int json_stream_read(const struct json_stream *stream, struct err *err)
{
	AUTO_JSON_SPLIT struct json_split *split = json_split_new(JSON_SPLIT_LISTS, stream->max_item_bytes);
	struct shared shared = {
		.stream = stream,
		.input_lock = PTHREAD_MUTEX_INITIALIZER,
		.split = split,
		.turn_lock = PTHREAD_MUTEX_INITIALIZER,
		.turn_passed = PTHREAD_COND_INITIALIZER,
	};
	pthread_t helper;

	json_split_feed(split, stream->start.at, stream->start.len);
	work(&shared, 1);
	if (!shared.ended && !shared.failure.code) {
		bool helped = pthread_create(&helper, NULL, work_to_the_end, &shared) == 0;

		work_to_the_end(&shared);
		if (helped)
			pthread_join(helper, NULL);
	}
	if (shared.failure.code)
		*err = shared.failure;
	return -shared.failure.code;
}
