/* What a pod's controller means for its fallback. */
#pragma once

#include "base/jv.h"

enum {
	UID_SIZE = 37,
	OWNER_KEY_SIZE = 64 + UID_SIZE,
};

struct owner {
	char key[OWNER_KEY_SIZE]; /* "NAMESPACE.UID", fit for a key of a ConfigMap; "" if it has none */
	bool replaces;            /* it makes another pod, at no cost, when this one is deleted */
	bool unprotected_job;     /* a Job that an eviction might fail */
};

struct owner owner_of(struct jv pod, const char *namespace);
/* Whether the text has the length and the characters of a UID that the API server made. */
bool is_uid(struct str text);
