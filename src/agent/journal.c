#include "agent/journal.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/mem.h"

void journal_add(struct journal *journal, enum log_level level, const char *topic, const char *format, ...)
{
	struct decision *decision = &journal->entries[journal->count++ % JOURNAL_ENTRIES];
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	log_line(level, "%s: %s", topic, text);

	/* Cut between characters, or the text would not be valid in JSON. */
	size_t len = MIN(strlen(text), sizeof(decision->text) - 1);
	while (len && (text[len] & 0xc0) == 0x80)
		len--;
	*decision = (struct decision){ .unix_s = clock_wall_ns() / NS_PER_S, .topic = topic, .level = level };
	str_copy(decision->text, sizeof(decision->text), (struct str){ text, len });
	str_defuse(decision->text);
}

const struct decision *journal_at(const struct journal *journal, size_t age)
{
	if (age >= MIN(journal->count, JOURNAL_ENTRIES))
		return NULL;
	return &journal->entries[(journal->count - 1 - age) % JOURNAL_ENTRIES];
}

bool complaint_is_new(struct complaint *complaint, const char *text)
{
	uint64_t hash = text ? str_hash(str_of(text)) | 1 : 0;
	bool is_new = hash != complaint->hash;

	complaint->hash = hash;
	return is_new && text;
}

void journal_complain(struct journal *journal, struct complaint *complaint, const char *topic,
                      const char *text)
{
	if (complaint_is_new(complaint, text))
		journal_add(journal, LEVEL_WARN, topic, "%s", text);
}
