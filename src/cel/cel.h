/* The part of the Common Expression Language in which DRA's device selectors are written. */
#pragma once

#include "base/arena.h"
#include "base/err.h"
#include "base/str.h"

enum {
	CEL_SOURCE_MAX = 10 << 10, /* bytes, as in Kubernetes */
	CEL_ENTRIES_MAX = 64,      /* of one device; Kubernetes allows 32 */
	CEL_STEPS_MAX = 100000,    /* for one expression on one device */
};

enum cel_entry_kind {
	CEL_ENTRY_OTHER, /* such as a list; reading it leaves the verdict unknown */
	CEL_ENTRY_INT,
	CEL_ENTRY_BOOL,
	CEL_ENTRY_STRING,
	CEL_ENTRY_VERSION,
	CEL_ENTRY_CAPACITY,
};

/* An attribute or a capacity. */
struct cel_entry {
	const char *domain, *id, *text;
	enum cel_entry_kind kind;
};

struct cel_device {
	const char *driver;
	struct cel_entry *entries;
	size_t entry_count;
	bool shareable; /* allowMultipleAllocations */
};

enum cel_verdict {
	CEL_NO,
	CEL_YES,
	CEL_FAILS,   /* Kubernetes reports an error */
	CEL_UNKNOWN, /* beyond what is supported, or past a limit */
};

struct cel_outcome {
	enum cel_verdict verdict;
	char why[128]; /* for the last two */
	uint64_t read; /* a bit for each entry whose value was looked at; no other value matters */
	int64_t steps;
};

struct cel_node;

/* Fails on what is not CEL, and also on CEL that is not supported. Types are checked only as it runs. */
int cel_parse(struct arena *arena, struct str source, const struct cel_node **ret, struct err *err);
struct cel_outcome cel_judge(const struct cel_node *expression, const struct cel_device *device);
