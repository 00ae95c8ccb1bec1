/* One AdmissionReview: from the API server's question to our answer, which always allows. No I/O. */
#pragma once

#include "admit/census.h"
#include "base/buf.h"

/* Which of the webhooks was called. The API server has matched the namespace's label, and knows it sooner
 * than our watch does. */
enum review_scope {
	SCOPE_NAMESPACE, /* the namespace has opted in */
	SCOPE_WORKLOAD,  /* only the object's own label can */
	SCOPE_WARN,      /* nothing is changed */
};

/* What became of a pod. From RESULT_NO_ROOM on, it keeps its ordinary requests and says why. */
enum pod_result {
	RESULT_CONVERTED,
	RESULT_SKIPPED,
	RESULT_UNREADABLE,
	RESULT_NO_ROOM,
	RESULT_ROOM_UNKNOWN,
	RESULT_WAITED,
	RESULT_EVICTED,
	RESULT_OVER_CAP,
	RESULT_REFUSED,
	RESULT_JOB_UNPROTECTED,
	RESULT_UNSUPPORTED,
	RESULT_UNINSTALLING,
	POD_RESULTS,
};

/* "NoIdleRoom": an Event's reason, and a metric's label. */
extern const char *const pod_result_names[POD_RESULTS];

/* What lasts from one review to the next. */
struct reviewer {
	const struct cluster *cluster;
	struct census *census;
	const char *priority_class;
	struct jv_parser *parser;
	int64_t pods[POD_RESULTS]; /* counts of reviews, dry runs aside */
};

struct review {
	struct reviewer *reviewer;
	enum review_scope scope;
	const char *why_unknown; /* NULL while the cluster's state may be used */
	struct moment now;

	/* review_answer fills in the rest. */
	const char *uid, *namespace;
	bool dry_run;
	struct jv sent;
	json_t *object; /* its excerpt, as it will be stored: change or replace it */
	json_t *warnings;
	struct arena arena;
};

/* Fails only if `body` is not an AdmissionReview. */
int review_answer(struct review *review, struct str body, struct buf *out, struct err *err);

/* For the files that review one kind of object. */

/* Shown by kubectl, or logged by the controller that made the object. */
void review_warn(struct review *review, const char *text);
/* By the label of the object, or else of its namespace. */
bool review_opted_in(const struct review *review, const json_t *object);
/* pod_review.c */
enum pod_result review_pod(struct review *review);
/* workload_review.c. `template_path` leads to what a Job, CronJob, Deployment or StatefulSet makes. */
void review_workload(struct review *review, const char *template_path);
/* zeros.c: keeps a LimitRange's defaults out of a pod that asks for batch resources itself, and lets a
 * ResourceQuota admit it. False if there was nothing to change. */
bool zero_native_resources(json_t *pod);
