/* Watches the pods of applied workloads until they have been created and have nodes. */
#pragma once

#include "place/apply.h"

/* Looks once, and sets the `arrival` of every step that starts pods. Returns whether any is still to be
 * waited for. */
bool await_look(struct apply *apply);

/* Finds out the `cause` for those that are not done. */
void await_explain(struct apply *apply);
