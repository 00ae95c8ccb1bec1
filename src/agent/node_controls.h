/* The table of node controls, and running each row. */
#pragma once

#include "agent/node_control.h"

struct node_controls;

struct node_controls *node_controls_new(const struct context *context);
/* Nothing is undone. */
void node_controls_free(struct node_controls *controls);

void node_controls_sync(struct node_controls *controls);
/* Syncs from the event loop in a moment, however often it is asked. */
void node_controls_wake(struct node_controls *controls);

/* Undoes them all, and fails with the first that cannot be. `done` gets the name of each that had to write.
 */
int node_controls_undo(const struct context *context, void (*done)(void *ctx, const char *name), void *ctx,
                       struct err *err);

struct control_line {
	const char *name;
	struct control_report report;
	json_t *details; /* the caller's reference, or NULL */
};

/* False past the last row. */
bool node_controls_line(const struct node_controls *controls, size_t row, bool with_details,
                        struct control_line *out);
/* The series that rows have of their own: the external ones, or the internal. */
void node_controls_metrics(const struct node_controls *controls, struct buf *out, bool external);
