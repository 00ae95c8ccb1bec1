/* The agent's latest decisions, for `status`, and on request a longer tail of them for the audit log. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/log.h"

enum {
	JOURNAL_ENTRIES = 64,
	AUDIT_ENTRIES = 1024,
};

struct decision {
	int64_t unix_s;
	const char *topic; /* a literal: "offer", "limits", "suppress", "evict", "config", "api", "agent" */
	enum log_level level;
	char text[320];
};

struct audit_entry {
	int64_t unix_s;
	const char *topic;
	enum log_level level;
	char *text;
	char *namespace, *pod; /* NULL if it is about the node */
};

struct journal {
	struct decision entries[JOURNAL_ENTRIES];
	size_t count;              /* ever made */
	struct audit_entry *audit; /* AUDIT_ENTRIES of them, or NULL */
};

/* Logs a decision, with its reason and numbers, and keeps it. */
void journal_add(struct journal *journal, enum log_level level, const char *topic, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
/* 0 is the newest. NULL past the oldest that is kept. */
const struct decision *journal_at(const struct journal *journal, size_t age);

/* Says that the newest decision is about this pod. */
void journal_name_pod(struct journal *journal, const char *namespace, const char *name);

/* Starts the longer tail with what the journal still has, or frees it. */
void journal_keep_audit(struct journal *journal, bool keep);
/* By its number, which starts at 0. NULL if that one is not kept. */
const struct audit_entry *journal_audit_entry(const struct journal *journal, size_t number);

/* Remembers a lasting trouble, so that it is logged once and not every second. All zeros is no trouble. */
struct complaint {
	uint64_t hash;
};

/* Whether `text` differs from the last one. NULL says that the trouble is over. */
bool complaint_is_new(struct complaint *complaint, const char *text);

/* Warns of a trouble unless it is the one that `complaint` has. NULL says that it is over. */
void journal_complain(struct journal *journal, struct complaint *complaint, const char *topic,
                      const char *text);
