/*
 * The note on a batch pod's cgroup. It keeps the pod batch work for life, whatever becomes of its label,
 * and lets an agent that starts during an outage of the API server carry on holding it.
 *
 * Stored as user.gleaner.batch: "1 REQUEST LIMIT", in millicores, with -1 for no limit. The 1 is the
 * version; later ones may only add words.
 */
#pragma once

#include "host/cgroup.h"

struct batch_note {
	int64_t request_mcpu, limit_mcpu;
};

/* False if there is none. */
bool batch_note_read(struct cgroup cg, struct batch_note *out);
/* NULL removes it. */
int batch_note_write(struct cgroup cg, const struct batch_note *note);
