/* Taints and tolerations. Strings are never NULL: an absent one is "". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"
#include "base/err.h"
#include "base/jv.h"

struct taint {
	const char *key, *value, *effect;
};

struct toleration {
	const char *key, *op, *value, *effect;
};

struct tolerations {
	struct toleration *items;
	size_t count;
};

/* Reads object.tolerations. */
int tolerations_parse(struct arena *arena, struct jv object, struct tolerations *ret, struct err *err);
bool taint_tolerated(const struct taint *taint, const struct tolerations *tolerations);
