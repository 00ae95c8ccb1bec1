#include "enforce/io_settings.h"

#include <stdio.h>

enum {
	FILE_MAX_BYTES = 16384,
	NOTE_MAX_BYTES = 16384,
};

/* The names are those in the note. */
static const struct {
	const char *name;
	enum knob v1, v2;
	const char *v1_unset, *v2_unset;
} fields[IO_FIELDS] = {
	[IO_READ_BPS] = { "rbps", KNOB_IO_READ_BPS, KNOB_IO_MAX, "0", "max" },
	[IO_WRITE_BPS] = { "wbps", KNOB_IO_WRITE_BPS, KNOB_IO_MAX, "0", "max" },
	[IO_READ_IOPS] = { "riops", KNOB_IO_READ_IOPS, KNOB_IO_MAX, "0", "max" },
	[IO_WRITE_IOPS] = { "wiops", KNOB_IO_WRITE_IOPS, KNOB_IO_MAX, "0", "max" },
	[IO_COST_WEIGHT] = { "weight", KNOB_IO_WEIGHT, KNOB_IO_WEIGHT, "default", "default" },
	[IO_BFQ_WEIGHT] = { "bfq", KNOB_IO_BFQ_WEIGHT, KNOB_IO_BFQ_WEIGHT, "default", "default" },
	[IO_COST_MODEL] = { "model", KNOB_IO_COST_MODEL, KNOB_IO_COST_MODEL, "ctrl=auto", "ctrl=auto" },
	[IO_COST_QOS] = { "qos", KNOB_IO_COST_QOS, KNOB_IO_COST_QOS, "enable=0 ctrl=auto",
	                  "enable=0 ctrl=auto" },
};

static bool is_limit(enum io_field field)
{
	return field < IO_COST_WEIGHT;
}

static bool is_lower(const char *value, const char *other)
{
	int64_t a, b;

	return str_to_int(str_of(value), &a) && str_to_int(str_of(other), &b) && a > 0 && a < b;
}

static struct io_setting *find(const io_settings *settings, const struct io_setting *like)
{
	VEC_EACH (setting, settings)
		if (setting->field == like->field && strcmp(setting->device, like->device) == 0)
			return setting;
	return NULL;
}

void io_settings_add(io_settings *settings, enum io_field field, const char *device, const char *format, ...)
{
	struct io_setting added = { field };
	va_list args;

	str_copy(added.device, sizeof(added.device), str_of(device));
	va_start(args, format);
	vsnprintf(added.value, sizeof(added.value), format, args);
	va_end(args);
	struct io_setting *present = find(settings, &added);
	if (present && is_lower(added.value, present->value))
		*present = added;
	else if (!present && settings->len < IO_SETTINGS_MAX)
		*VEC_PUSH(settings) = added;
}

void io_writes_clear(io_writes *writes)
{
	VEC_EACH (write, writes) {
		free(write->path);
		free(write->text);
	}
	free(writes->at);
	*writes = (io_writes){ 0 };
}

bool io_setting_find(struct str file, bool v2, enum io_field field, const char *device,
                     char value[IO_VALUE_SIZE])
{
	for (struct str line, word; str_next(&file, '\n', &line);) {
		if (!str_word(&line, &word) || !str_is(word, device))
			continue;
		if (!v2 || !is_limit(field))
			return str_copy(value, IO_VALUE_SIZE, str_trim(line));
		while (str_word(&line, &word))
			if (str_skip(&word, fields[field].name) && str_skip(&word, "="))
				return str_copy(value, IO_VALUE_SIZE, word);
	}
	return false;
}

void io_note_parse(struct str note, io_settings *out)
{
	for (struct str line, name, device; str_next(&note, '\n', &line);) {
		char number[DEVICE_NUMBER_SIZE];

		if (!str_word(&line, &name) || !str_word(&line, &device) ||
		    !str_copy(number, sizeof(number), device))
			continue;
		line = str_trim(line);
		for (enum io_field field = 0; field < IO_FIELDS; field++)
			if (line.len && str_is(name, fields[field].name))
				io_settings_add(out, field, number, "%.*s", STR_ARG(line));
	}
}

/* Whether each word of `value` is in `current`. The kernel reports more of iocost's settings than it is
 * given. */
static bool agrees(const char *current, const char *value)
{
	for (struct str words = str_of(value), word; str_word(&words, &word);) {
		bool found = false;

		for (struct str rest = str_of(current), each; !found && str_word(&rest, &each);)
			found = str_equal(each, word);
		if (!found)
			return false;
	}
	return true;
}

struct comparison {
	struct cgroup cg;
	bool v2;
	io_settings noted, kept;
	io_writes writes;
};

static enum knob knob_of(const struct comparison *comparison, const struct io_setting *setting)
{
	return comparison->v2 ? fields[setting->field].v2 : fields[setting->field].v1;
}

static const char *unset_value(const struct comparison *comparison, const struct io_setting *setting)
{
	if (strcmp(setting->device, IO_EVERY_DISK) == 0)
		return "100";
	return comparison->v2 ? fields[setting->field].v2_unset : fields[setting->field].v1_unset;
}

/* Returns whether the file has a line for it. */
static int read_current(const struct comparison *comparison, const struct io_setting *setting,
                        char current[IO_VALUE_SIZE], struct err *err)
{
	char space[FILE_MAX_BYTES];
	struct str file;
	int r = knob_peek(comparison->cg, knob_of(comparison, setting), space, sizeof(space), &file, err);

	if (r < 0)
		return r;
	if (io_setting_find(file, comparison->v2, setting->field, setting->device, current))
		return 1;
	str_copy(current, IO_VALUE_SIZE, str_of(unset_value(comparison, setting)));
	return 0;
}

static void add_write(struct comparison *comparison, const struct io_setting *setting, const char *value)
{
	bool keyed = comparison->v2 && is_limit(setting->field);

	*VEC_PUSH(&comparison->writes) = (struct io_write){
		xstrdup(comparison->cg.path),
		knob_of(comparison, setting),
		xasprintf("%s %s%s%s", setting->device, keyed ? fields[setting->field].name : "",
		          keyed ? "=" : "", value),
	};
}

static int compare_wanted(struct comparison *comparison, const struct io_setting *wanted, struct err *err)
{
	const struct io_setting *noted = find(&comparison->noted, wanted);
	struct io_setting before = *wanted;
	char current[IO_VALUE_SIZE];
	int r = read_current(comparison, wanted, current, err);

	if (noted)
		*VEC_PUSH(&comparison->kept) = before = *noted;
	if (r < 0)
		return r;
	if (!noted) {
		/* What is right already is koordlet's work, which we take over. */
		const char *value =
			agrees(current, wanted->value) ? unset_value(comparison, wanted) : current;
		/* To give iocost any of its numbers back would end its automatic choice of them. */
		const char *automatic = strstr(value, "ctrl=auto");

		str_copy(before.value, sizeof(before.value),
		         automatic ? (struct str){ value, (size_t)(automatic - value) + strlen("ctrl=auto") }
		                   : str_of(value));
		*VEC_PUSH(&comparison->kept) = before;
	}
	bool theirs_is_lower = wanted->field < IO_COST_MODEL && is_lower(before.value, wanted->value);
	const char *target = theirs_is_lower ? before.value : wanted->value;
	if (!agrees(current, target))
		add_write(comparison, wanted, target);
	return 0;
}

/* It stays in the note until the file shows that it is undone, or has no line for the disk. */
static void compare_unwanted(struct comparison *comparison, const struct io_setting *noted)
{
	char current[IO_VALUE_SIZE];

	if (read_current(comparison, noted, current, NULL) <= 0 || agrees(current, noted->value))
		return;
	add_write(comparison, noted, noted->value);
	*VEC_PUSH(&comparison->kept) = *noted;
}

static int update_note(struct cgroup keeper, const char *name, const char *old, const io_settings *kept,
                       struct err *err)
{
	AUTO_BUF struct buf note = BUF(NOTE_MAX_BYTES - 1);

	VEC_EACH (setting, kept)
		buf_printf(&note, "%s %s %s\n", fields[setting->field].name, setting->device, setting->value);
	if (note.overflowed)
		return err_set(err, E2BIG, "too many settings for %s", keeper.path);
	int r = strcmp(old, buf_cstr(&note)) == 0
	                ? 0
	                : cgroup_note_write(keeper, name, note.len ? note.at : NULL);
	if (r == -EOPNOTSUPP)
		return err_set(err, EOPNOTSUPP, "noting on a cgroup what there is to undo needs Linux 5.7");
	return r < 0 ? err_set(err, -r, "note on %s what there is to undo: %s", keeper.path, strerror(-r))
	             : 0;
}

int io_settings_compare(struct cgroup cg, struct cgroup keeper, const io_settings *wanted, io_writes *writes,
                        struct err *err)
{
	struct comparison comparison = { cg, cg.fs->mode == CGROUP_V2 };
	const char *name = cgroup_is_root(cg) ? "iocost" : "io";
	char note[NOTE_MAX_BYTES];
	int result = 0;

	if (cgroup_note_read(keeper, name, note, sizeof(note)) < 0)
		note[0] = '\0';
	io_note_parse(str_of(note), &comparison.noted);
	VEC_EACH (setting, wanted)
		result = compare_wanted(&comparison, setting, err) ?: result;
	VEC_EACH (setting, &comparison.noted)
		if (!find(wanted, setting))
			compare_unwanted(&comparison, setting);
	/* Nothing is written that could not be undone. */
	int noting = update_note(keeper, name, note, &comparison.kept, err);
	if (noting == 0) {
		VEC_EACH (write, &comparison.writes)
			*VEC_PUSH(writes) = *write;
		comparison.writes.len = 0;
	}
	io_writes_clear(&comparison.writes);
	free(comparison.noted.at);
	free(comparison.kept.at);
	return noting ?: result ?: comparison.kept.len > 0;
}
