/* Which ServingRuntime serves a model. */
#pragma once

#include "jobs/reading.h"

struct served_model {
	const char *runtime;  /* the one that it names, or NULL */
	const char *format;   /* "sklearn" */
	const char *version;  /* of the format, or NULL */
	const char *protocol; /* "v1" */
	bool multi_node;
};

/* The whole runtime, as KServe would choose it in the reading's cluster; a missing field if there is none. */
struct field kserve_find_runtime(struct reading *reading, const struct served_model *model);
