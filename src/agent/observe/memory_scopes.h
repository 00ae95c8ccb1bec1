/* Finds where memory can run out, and how full each such place is. */
#pragma once

#include "agent/observe/view.h"

/* All zeros is the start. Entry N goes with view->memory.at[N]. */
struct scope_reader {
	struct {
		char *path; /* NULL for the node */
		struct cgroup_meter meter;
		int64_t protected_bytes; /* page cache that memory.min keeps from reclaim */
	} at[MEMORY_SCOPES_MAX];
};

/* Reads the limits again, and then the usage. Call it after each sample. */
void memory_scopes_find(struct scope_reader *reader, struct node_view *view);

/* Only the usage: one read for each scope. */
void memory_scopes_read(struct scope_reader *reader, struct node_view *view);

void scope_reader_clear(struct scope_reader *reader);
