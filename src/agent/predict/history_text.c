#include "agent/predict/history_text.h"

#include <inttypes.h>
#include <stdio.h>

#define MAGIC "gleaner-prediction"
#define VERSION 1
#define SEAL_SIZE sizeof("fnv1a 0123456789abcdef\n")
/* A float no longer grows by a sample's weight of 1 well before this. */
#define MOST_WEIGHT 1e9

static const char *seal_of(struct str text, char seal[SEAL_SIZE])
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < text.len; i++)
		hash = (hash ^ (uint8_t)text.at[i]) * UINT64_C(0x100000001b3);
	snprintf(seal, SEAL_SIZE, "fnv1a %016" PRIx64 "\n", hash);
	return seal;
}

bool history_seal(struct buf *text)
{
	char seal[SEAL_SIZE];

	return buf_puts(text, seal_of(buf_str(text), seal));
}

static void format_model(struct buf *out, const char *name, const struct usage_model *model)
{
	buf_printf(out, "model %s %" PRId64 "\n", name, model->watched_s);
	for (int i = 0; i < AMOUNTS; i++) {
		buf_printf(out, "%s %d", native_resource_names[i], model->of[i].first);
		for (int bucket = 0; bucket < model->of[i].count; bucket++)
			buf_printf(out, " %.6g", model->of[i].weights[bucket]);
		buf_putc(out, '\n');
	}
}

bool history_format(struct buf *out, const struct history *history, int64_t unix_s)
{
	const struct pod_history *pod;

	buf_printf(out, MAGIC " %d\nsaved %" PRId64 "\nmost-offer %" PRId64 "\ncurve %" PRId64, VERSION,
	           unix_s, history->most_offer_bytes, history->curve.newest);
	for (int slot = 0; slot < DAILY_SLOTS; slot++)
		buf_printf(out, " %" PRIu32, history->curve.mib[slot]);
	buf_putc(out, '\n');
	for (int part = 0; part < NODE_PARTS; part++)
		format_model(out, node_part_names[part], &history->parts[part]);
	MAP_EACH (pod, &history->pods)
		format_model(out, pod->uid, &pod->model);
	return history_seal(out);
}

struct reader {
	struct str rest, line; /* what is left of the text, and of the line being read */
	int line_number;
};

/* Goes to the next line, if this one has been read to its end and that one begins with `key`. */
static bool take_line(struct reader *reader, const char *key)
{
	struct str word;

	if (str_word(&reader->line, &word))
		return false;
	reader->line_number++;
	return str_next(&reader->rest, '\n', &reader->line) && str_word(&reader->line, &word) &&
	       str_is(word, key);
}

static bool take_number(struct reader *reader, int64_t most, int64_t *out)
{
	struct str word;

	return str_word(&reader->line, &word) && str_to_int(word, out) && *out >= 0 && *out <= most;
}

static bool take_curve(struct reader *reader, struct daily_curve *curve)
{
	int64_t mib = 0;

	if (!take_line(reader, "curve") || !take_number(reader, INT64_MAX, &curve->newest))
		return false;
	for (int slot = 0; slot < DAILY_SLOTS; slot++) {
		if (!take_number(reader, UINT32_MAX, &mib))
			return false;
		curve->mib[slot] = (uint32_t)mib;
	}
	return true;
}

static bool take_histogram(struct reader *reader, enum amount resource, struct histogram *histogram)
{
	int buckets = histogram_buckets(resource);
	int64_t bucket = 0;
	double weight = 0;
	struct str word;

	if (histogram->count || !take_line(reader, native_resource_names[resource]) ||
	    !take_number(reader, buckets, &bucket))
		return false;
	for (; str_word(&reader->line, &word); bucket++) {
		if (bucket == buckets || !str_to_double(word, &weight) || weight < 0 || weight > MOST_WEIGHT)
			return false;
		histogram_add(histogram, (int)bucket, weight);
	}
	return true;
}

static bool take_history(struct reader *reader, int64_t unix_s, struct history *history)
{
	int64_t saved_s = 0;
	struct str name;

	if (!take_line(reader, "saved") || !take_number(reader, INT64_MAX, &saved_s) ||
	    !take_line(reader, "most-offer") || !take_number(reader, NO_LIMIT, &history->most_offer_bytes) ||
	    !take_curve(reader, &history->curve))
		return false;
	while (reader->rest.len || reader->line.len) {
		if (!take_line(reader, "model") || !str_word(&reader->line, &name))
			return false;
		struct usage_model *model = history_model(history, name);
		if (!model || !take_number(reader, INT64_MAX, &model->watched_s) ||
		    !take_histogram(reader, AMOUNT_CPU, &model->of[AMOUNT_CPU]) ||
		    !take_histogram(reader, AMOUNT_MEMORY, &model->of[AMOUNT_MEMORY]))
			return false;
		history_resume_model(model, saved_s, unix_s);
	}
	return true;
}

int history_parse(struct str text, int64_t unix_s, struct history **out, struct err *err)
{
	struct str body = { text.at, text.len - MIN(text.len, SEAL_SIZE - 1) };
	struct reader reader = { body };
	char seal[SEAL_SIZE];
	int64_t version = 0;

	if (!take_line(&reader, MAGIC) || !take_number(&reader, INT64_MAX, &version))
		return err_set(err, EINVAL, "it does not begin as a prediction file does");
	if (version != VERSION)
		return err_set(err, EINVAL, "it is of version %" PRId64 ", and this Gleaner reads %d",
		               version, VERSION);
	if (!str_ends(text, seal_of(body, seal)))
		return err_set(err, EINVAL, "its checksum is wrong");

	struct history *history = history_new();
	if (!take_history(&reader, unix_s, history)) {
		history_free(history);
		return err_set(err, EINVAL, "line %d is malformed", reader.line_number);
	}
	*out = history;
	return 0;
}
