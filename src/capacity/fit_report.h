/* Fit answers as JSON and as words, the same for `fit`, `place` and the fleet's HTTP service. */
#pragma once

#include <jansson.h>

#include "capacity/fit.h"

/* Null for NULL. Errors and cluster names can hold bytes that are not UTF-8. */
json_t *fit_text_json(const char *text);
json_t *fit_strings_json(const struct strings *strings);

/* {"name", "additionalReplicas", "accuracy", ...}: one element of "clusters". */
json_t *fit_cluster_json(const char *cluster_name, const struct fit *fit);

const char *fit_accuracy_name(enum fit_accuracy accuracy);
const char *fit_reason_name(enum fit_reason reason);
/* "3 nodes: insufficient cpu; 1 node: cordoned", or the error. It may hold users' text. */
const char *fit_explain(struct arena *arena, const struct fit *fit);
/* One of its limits, without the nodes: "insufficient cpu". */
const char *fit_limit_text(struct arena *arena, const struct fit_limit *limit);
