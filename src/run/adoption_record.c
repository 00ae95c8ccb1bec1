#include "run/adoption_record.h"

#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#define RECORD "record.json"
#define DRAFT "draft.json"
#define SETTINGS "[i,i,i]" /* policy, I/O priority, OOM score */
#define THREAD "[i,i,I," SETTINGS "]"

enum {
	VERSION = 1
};

/* The text fields, by their keys. */
#define TEXTS(adoption)                                                                                      \
	{                                                                                                    \
		TEXT("label", (adoption)->label), TEXT("cgroup", (adoption)->cgroup),                        \
			TEXT("home", (adoption)->home), TEXT("homeUsage", (adoption)->home_usage),           \
			TEXT("unit", (adoption)->unit.name), TEXT("unitCgroup", (adoption)->unit.path),      \
	}
#define TEXT(key, field)                                                                                     \
	{                                                                                                    \
		key, field, sizeof(field)                                                                    \
	}

static json_t *to_json(const struct adoption *adoption)
{
	const struct {
		const char *key, *text;
		size_t size;
	} texts[] = TEXTS(adoption);
	const struct thread_settings *usual = &adoption->usual;
	json_t *threads = json_array(), *properties = json_array();

	VEC_EACH (thread, &adoption->threads)
		json_array_append_new(threads,
		                      json_pack(THREAD, thread->id, thread->process,
		                                (json_int_t)thread->start_ticks, thread->before.policy,
		                                thread->before.io_priority, thread->before.oom_score));
	for (size_t i = 0; i < UNIT_PROPERTIES; i++)
		json_array_append_new(properties, json_pack("[s,b]", adoption->unit.before[i].value,
		                                            adoption->unit.before[i].had_drop_in));
	json_t *record = json_pack("{s:i, s:i, s:b, s:b, s:" SETTINGS ", s:o, s:o}", "version", VERSION,
	                           "way", adoption->way, "idleIO", adoption->idle_io, "limitsMemory",
	                           adoption->limits_memory, "usual", usual->policy, usual->io_priority,
	                           usual->oom_score, "threads", threads, "properties", properties);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		if (json_object_set_new(record, texts[i].key, json_string(texts[i].text)) < 0)
			json_decref(TAKE(record));
	return record;
}

int adoption_record_write(int directory, const struct adoption *adoption, struct err *err)
{
	json_auto_t *record = to_json(adoption);
	AUTO_FREE char *text = record ? json_dumps(record, JSON_COMPACT) : NULL;

	if (!text)
		return err_set(err, EILSEQ, "the name of its cgroup is not UTF-8");
	AUTO_FD int fd = openat(directory, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || dprintf(fd, "%s\n", text) < 0 || renameat(directory, DRAFT, directory, RECORD) < 0)
		return err_sys(err, "write %s/" RECORD, adoption->directory);
	return 0;
}

static bool from_json(json_t *record, struct adoption *out)
{
	const struct {
		const char *key;
		char *text;
		size_t size;
	} texts[] = TEXTS(out);
	int version, way, idle_io, limits_memory;
	json_t *threads, *properties;

	if (json_unpack(record, "{s:i, s:i, s:b, s:b, s:" SETTINGS ", s:o, s:o}", "version", &version, "way",
	                &way, "idleIO", &idle_io, "limitsMemory", &limits_memory, "usual", &out->usual.policy,
	                &out->usual.io_priority, &out->usual.oom_score, "threads", &threads, "properties",
	                &properties) < 0 ||
	    version != VERSION || way < 0 || way > ADOPTION_UNIT)
		return false;
	out->way = (enum adoption_way)way;
	out->begun = true;
	out->idle_io = idle_io;
	out->limits_memory = limits_memory;
	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		const char *text = json_string_value(json_object_get(record, texts[i].key));

		if (!text || !str_copy(texts[i].text, texts[i].size, str_of(text)))
			return false;
	}
	for (size_t i = 0; i < UNIT_PROPERTIES; i++) {
		const char *value;
		int had_drop_in;

		if (json_unpack(json_array_get(properties, i), "[s,b]", &value, &had_drop_in) < 0)
			return false;
		str_copy(out->unit.before[i].value, UNIT_VALUE_SIZE, str_of(value));
		out->unit.before[i].had_drop_in = had_drop_in;
	}
	for (size_t i = 0; i < json_array_size(threads); i++) {
		struct adopted_thread *thread = VEC_PUSH(&out->threads);
		json_int_t start_ticks;

		if (json_unpack(json_array_get(threads, i), THREAD, &thread->id, &thread->process,
		                &start_ticks, &thread->before.policy, &thread->before.io_priority,
		                &thread->before.oom_score) < 0)
			return false;
		thread->start_ticks = start_ticks;
	}
	return true;
}

int adoption_record_read(int directory, struct adoption *out, struct err *err)
{
	AUTO_BUF struct buf text = BUF(64 << 20);
	int r = file_read(directory, RECORD, &text, err);

	if (r < 0)
		return r;
	json_auto_t *record = json_loadb(buf_cstr(&text), text.len, 0, NULL);
	return record && from_json(record, out)
	               ? 0
	               : err_set(err, EINVAL, RECORD " is damaged, or from a later release");
}

void adoption_record_remove(int directory)
{
	unlinkat(directory, DRAFT, 0);
	unlinkat(directory, RECORD, 0);
}
