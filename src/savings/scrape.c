#include "savings/scrape.h"

enum {
	TEXT_SIZE = 320 /* the longest label key of Kubernetes, and more */
};

struct sample {
	char name[64];
	struct str labels; /* between the braces */
	uint64_t hash;
	double value;
};

/* Takes lines off the page up to the next sample that has labels and a name that starts with `prefix`. */
static bool next_sample(struct str *page, const char *prefix, struct sample *out)
{
	for (struct str line; str_next(page, '\n', &line);) {
		if (!str_starts(line, prefix))
			continue;
		const char *open = memchr(line.at, '{', line.len), *close = memrchr(line.at, '}', line.len);
		if (!open || !close || close < open)
			continue;
		size_t series_len = (size_t)(close + 1 - line.at);
		struct str value = str_trim((struct str){ close + 1, line.len - series_len });

		if (str_copy(out->name, sizeof(out->name),
		             (struct str){ line.at, (size_t)(open - line.at) }) &&
		    str_to_double(value, &out->value)) {
			out->labels = (struct str){ open + 1, (size_t)(close - open - 1) };
			out->hash = str_hash((struct str){ line.at, series_len });
			return true;
		}
	}
	return false;
}

/* Takes a quoted value off the front of `rest`. What does not fit is dropped. */
static void take_value(struct str *rest, char text[TEXT_SIZE])
{
	size_t len = 0, at = 1;

	for (; at < rest->len && rest->at[at] != '"'; at++) {
		char c = rest->at[at];

		if (c == '\\' && at + 1 < rest->len) {
			c = rest->at[++at];
			c = (char)(c == 'n' ? '\n' : c);
		}
		if (len < TEXT_SIZE - 1)
			text[len++] = c;
	}
	text[len] = '\0';
	at = MIN(at + 1, rest->len);
	*rest = (struct str){ rest->at + at, rest->len - at };
}

/* Returns `text`, which is "" if the sample has no such label. */
static const char *label_of(const struct sample *sample, const char *wanted, char text[TEXT_SIZE])
{
	for (struct str rest = sample->labels, name; str_next(&rest, '=', &name) && str_starts(rest, "\"");) {
		take_value(&rest, text);
		if (str_is(name, wanted))
			return text;
		str_skip(&rest, ",");
	}
	text[0] = '\0';
	return text;
}

#define LABEL(sample, name) label_of(sample, name, (char[TEXT_SIZE]){ 0 })
#define ACCOUNTED "gleaner_accounted_"

static int by_hash(const void *left, const void *right)
{
	return COMPARE(((const struct scraped *)left)->hash, ((const struct scraped *)right)->hash);
}

void scrape_remember(struct str page, scraped_values *values)
{
	for (struct sample sample; next_sample(&page, ACCOUNTED, &sample);)
		*VEC_PUSH(values) = (struct scraped){ sample.hash, sample.value };
	sort_array(values->at, values->len, sizeof(*values->at), by_hash);
}

/* A series that is new started at zero. */
static double growth_of(const struct sample *sample, const scraped_values *before)
{
	const struct scraped key = { sample->hash };
	const struct scraped *was =
		before->len ? bsearch(&key, before->at, before->len, sizeof(key), by_hash) : NULL;

	return sample->value - (was ? was->value : 0);
}

bool scrape_add_rates(struct str page, const scraped_values *before, const char *pool_label,
                      struct sheet *sheet)
{
	char labelled_pool[TEXT_SIZE] = "";
	struct sample sample;
	double seconds = 0;

	for (struct str rest = page; next_sample(&rest, SERIES_SECONDS, &sample);)
		seconds += growth_of(&sample, before);
	if (!(seconds > 0))
		return false;
	for (struct str rest = page; pool_label && next_sample(&rest, SERIES_NODE_LABEL, &sample);)
		if (strcmp(LABEL(&sample, "key"), pool_label) == 0)
			label_of(&sample, "value", labelled_pool);
	for (struct str rest = page; next_sample(&rest, ACCOUNTED, &sample);)
		sheet_add(sheet, &(struct growth){
					 .series = sample.name,
					 .pool = pool_label ? labelled_pool : LABEL(&sample, "node_pool"),
					 .namespace = LABEL(&sample, "pod_namespace"),
					 .kind = LABEL(&sample, "kind"),
					 .dry_run = strcmp(LABEL(&sample, "dry_run"), "true") == 0,
					 .amount = growth_of(&sample, before) / seconds,
				 });
	return true;
}
