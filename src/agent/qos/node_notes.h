/*
 * What a node control has changed, and what was there before: a JSON object of texts, in the note
 * user.gleaner.NAME on the top pod cgroup. Like the changes, it lasts until the node reboots.
 */
#pragma once

#include "agent/node_control.h"

/* All zeros is the start. On a kernel without notes it is all that there is. */
struct node_notes {
	json_t *entries;
	uint64_t kubepods_generation;
};

/* The entries, which are read at first and whenever the node is claimed. Borrowed. */
json_t *node_notes_of(struct node_notes *notes, const struct context *context, const char *name);
/* Call it before the change that it records, and with a NULL `text` after the undo. */
void node_notes_set(struct node_notes *notes, const struct context *context, const char *name,
                    const char *key, const char *text);
/* For a state that begins with a struct node_notes. */
void node_notes_clear(void *notes);
