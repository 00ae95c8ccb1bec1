/*
 * One cluster-scoped custom object, named after this node: watched, and written when it should
 * differ. It copes with a CRD that is missing or comes later, conflicts, deletion and other writers.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/koordinator/json.h"

struct kube_client;

struct report_kind {
	const char *kind;
	const char *api_version;
	const char *plural;
	bool drop_status; /* keep only updateTime of `status`: the rest is large, and ours */
};

struct report_object *report_object_new(struct kube_client *client, const struct report_kind *kind,
                                        const char *name, bool dry_run);
/* Takes NULL. */
void report_object_free(struct report_object *object);

/* From REPORT_MISSING on, the kind is there for us to use. */
enum report_presence {
	REPORT_UNKNOWN, /* the API server has not said */
	REPORT_NO_CRD,
	REPORT_FORBIDDEN,
	REPORT_MISSING,
	REPORT_PRESENT,
};

enum report_presence report_object_presence(const struct report_object *object);

/* As last seen, or NULL. It stays through an outage. */
const json_t *report_object_current(const struct report_object *object);

/* `changed` is called when the object or its presence may have changed. */
void report_object_notify(struct report_object *object, void (*changed)(void *arg), void *arg);

/* What the object is made from has changed. */
void report_object_touch(struct report_object *object);

/* Whether a write could go out now. */
bool report_object_writable(const struct report_object *object, int64_t now_ns);

/* Whether, besides, the object or what it is made from has changed since the two last agreed. */
bool report_object_due(const struct report_object *object, int64_t now_ns);

/* A copy to edit, or a new object; either way owned by the Node of this UID. */
json_t *report_object_draft(const struct report_object *object, const char *node_uid);

/* Creates or replaces the object unless the draft is what it already holds. Takes the draft. */
void report_object_submit(struct report_object *object, json_t *draft);

/* Replaces the status of an object that is present. `status` is JSON text. */
void report_object_submit_status(struct report_object *object, const char *status);

struct report_state {
	const char *name; /* "present", "no CRD", "failing"... */
	const char *error;
	int64_t writes, failures;
};

struct report_state report_object_state(const struct report_object *object);
