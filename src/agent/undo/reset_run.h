/* One run of `gleaner reset`: what it tells the user, and its first failure. */
#pragma once

#include "agent/setup.h"

struct reset_options {
	bool evict;
	void (*say)(const char *line); /* each thing that was done, or left */
};

struct reset {
	struct setup *setup;
	const struct context *context;
	const struct reset_options *options;
	struct err *err; /* the first failure; the rest is still undone */
	bool failed;
};

__attribute__((format(printf, 2, 3))) void reset_say(const struct reset *reset, const char *format, ...);
/* Goes before a word such as "evicted". */
const char *reset_would_be(const struct reset *reset);
void reset_fail(struct reset *reset, const struct err *cause);
