/* The agent's latest decisions, for `status`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/log.h"

enum {
	JOURNAL_ENTRIES = 64
};

struct decision {
	int64_t unix_s;
	const char *topic; /* a literal: "offer", "limits", "suppress", "evict", "config", "api", "agent" */
	enum log_level level;
	char text[320];
};

struct journal {
	struct decision entries[JOURNAL_ENTRIES];
	size_t count; /* ever made */
};

/* Logs a decision, with its reason and numbers, and keeps it. */
void journal_add(struct journal *journal, enum log_level level, const char *topic, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
/* 0 is the newest. NULL past the oldest that is kept. */
const struct decision *journal_at(const struct journal *journal, size_t age);

/* Remembers a lasting trouble, so that it is logged once and not every second. All zeros is no trouble. */
struct complaint {
	uint64_t hash;
};

/* Whether `text` differs from the last one. NULL says that the trouble is over. */
bool complaint_is_new(struct complaint *complaint, const char *text);

/* Warns of a trouble unless it is the one that `complaint` has. NULL says that it is over. */
void journal_complain(struct journal *journal, struct complaint *complaint, const char *topic,
                      const char *text);
