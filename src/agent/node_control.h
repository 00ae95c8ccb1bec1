/* A control of the node as a whole, or of several pods together. agent/node_controls.c has the table. */
#pragma once

#include <jansson.h>

#include "agent/context.h"

enum control_standing {
	STANDING_OFF,
	STANDING_IN_FORCE,
	STANDING_UNSUPPORTED, /* it is asked for, and this kernel, this hardware or our rights do not allow it
	                       */
	STANDING_FAILING,
	STANDINGS,
};

/* A control's line in `status`. It keeps its value from one sync to the next. */
struct control_report {
	enum control_standing standing;
	char text[240]; /* what is in force, with its numbers; or why nothing is */
	int64_t writes; /* ever; the control adds to it */
};

__attribute__((format(printf, 3, 4))) void
control_report_set(struct control_report *report, enum control_standing standing, const char *format, ...);

struct node_control {
	const char *name; /* in status and metrics */
	size_t size;      /* of its state, which starts as zeros and stays at its address */
	/*
	 * Makes the node agree with `config`, once a second and soon after a pod changes. Under config_off()
	 * it undoes what any agent has done before it returns: that is `gleaner reset`. It writes only while
	 * context->writer->acting. It is not called until the kubelet's cgroups and the settings are known.
	 */
	void (*sync)(void *state, const struct context *context, const struct config *config,
	             struct control_report *report);
	/* These three may be NULL. `clear` frees what the state owns, and undoes nothing. */
	void (*clear)(void *state);
	void (*metrics)(const void *state, const struct context *context, struct buf *out);
	json_t *(*details)(const void *state); /* for `status -o json`; a new reference */
	bool external;                         /* its series are among koordlet's external ones */
};
