#include "agent/journal.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/mem.h"

static void audit_entry_clear(struct audit_entry *entry)
{
	free(entry->text);
	free(entry->namespace);
	free(entry->pod);
}

static void audit_decision(struct journal *journal, size_t number)
{
	const struct decision *decision = &journal->entries[number % JOURNAL_ENTRIES];
	struct audit_entry *entry = &journal->audit[number % AUDIT_ENTRIES];

	audit_entry_clear(entry);
	*entry = (struct audit_entry){ decision->unix_s, decision->topic, decision->level,
		                       xstrdup(decision->text) };
}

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
	if (journal->audit)
		audit_decision(journal, journal->count - 1);
}

const struct decision *journal_at(const struct journal *journal, size_t age)
{
	if (age >= MIN(journal->count, JOURNAL_ENTRIES))
		return NULL;
	return &journal->entries[(journal->count - 1 - age) % JOURNAL_ENTRIES];
}

void journal_name_pod(struct journal *journal, const char *namespace, const char *name)
{
	struct audit_entry *entry =
		journal->audit ? &journal->audit[(journal->count - 1) % AUDIT_ENTRIES] : NULL;

	if (entry && !entry->pod && namespace) {
		entry->namespace = xstrdup(namespace);
		entry->pod = xstrdup(name);
	}
}

void journal_keep_audit(struct journal *journal, bool keep)
{
	if (keep && !journal->audit) {
		journal->audit = xcalloc(AUDIT_ENTRIES, sizeof(*journal->audit));
		for (size_t age = 0; journal_at(journal, age); age++)
			audit_decision(journal, journal->count - 1 - age);
	} else if (!keep && journal->audit) {
		for (size_t i = 0; i < AUDIT_ENTRIES; i++)
			audit_entry_clear(&journal->audit[i]);
		free(TAKE(journal->audit));
	}
}

const struct audit_entry *journal_audit_entry(const struct journal *journal, size_t number)
{
	if (!journal->audit || number >= journal->count || journal->count - number > AUDIT_ENTRIES)
		return NULL;
	const struct audit_entry *entry = &journal->audit[number % AUDIT_ENTRIES];
	return entry->text ? entry : NULL;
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
