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

/* These keep a value that Kubernetes may have gained since, but refuse one that looks like a slip for one
 * that it has. */
int taint_parse(struct arena *arena, struct jv object, struct taint *ret, struct err *err);
/* Reads object.tolerations. */
int tolerations_parse(struct arena *arena, struct jv object, struct tolerations *ret, struct err *err);

bool taint_effect_known(const char *effect);
bool toleration_op_known(const char *op);
/* Gt or Lt. */
bool toleration_compares(const struct toleration *toleration);

/* An operator that is not known is taken to accept any value. */
bool taint_tolerated(const struct taint *taint, const struct tolerations *tolerations);
