/* What the agent sees, decided and why: the document served at /status. */
#pragma once

#include <jansson.h>

struct parts;

/* A new reference. */
json_t *status_json(const struct parts *parts);
