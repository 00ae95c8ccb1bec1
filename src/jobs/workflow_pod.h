/* The pod of one step of an Argo Workflow, and the parameters that may shape it. */
#pragma once

#include "jobs/draft.h"

/* Replaces each {{name}} that `scope`, a mapping of names to text, has. NULL stays NULL. */
const char *workflow_substitute(struct reading *reading, const json_t *scope, const char *text);
/* Whether the text still has a {{name}}, whose value is known only when the workflow runs. */
bool workflow_is_open(const char *text);

/* `boundary` is the steps or DAG template that calls `template`, and may be missing. Only what bears on where
 * the pod can go is kept, so steps that differ in no such thing give equal templates. */
struct draft workflow_pod(struct field spec, struct field template, struct field boundary,
                          const json_t *scope);
