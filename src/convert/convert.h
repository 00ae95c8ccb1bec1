/* Turns an ordinary pod, or anything with a pod template, into batch work, and back. docs/convert.md lists
 * what changes. Both directions leave their input alone, and keep the order of keys. */
#pragma once

#include <jansson.h>

#include "base/err.h"
#include "base/mem.h"
#include "model/batch_units.h"

#define CONVERT_PRIORITY_CLASS "gleaner-batch"
#define CONVERT_OPT_IN_LABEL "gleaner.dev/batch"
/* The original values: those of a pod on the pod or its template, those of a Job on the Job. */
#define CONVERT_POD_ANNOTATION ORIGINAL_ANNOTATION
#define CONVERT_JOB_ANNOTATION "gleaner.dev/original-job"
/* In native_requests and native_limits: whatever the container had. */
#define CONVERT_OWN_AMOUNT "own"

/* All zeros gives the defaults. */
struct convert_options {
	const char *namespace;      /* for an object that names none, as a pod at admission may not */
	const char *priority_class; /* NULL for CONVERT_PRIORITY_CLASS */
	/* The value of that class, for a pod whose spec.priority the Priority plugin has filled in. Without
	 * it, spec.priority and preemptionPolicy are removed, and the plugin fills them in again when the API
	 * server reruns it after a webhook's change. A wrong value gets the pod refused. */
	const int32_t *priority;
	/* The cpu and memory that every container keeps beside its batch resources, as quantities; NULL for
	 * none. "0" satisfies a ResourceQuota and keeps a LimitRange's defaults out, and the pod is still
	 * BestEffort. Anything more makes it Burstable, and the kubelet enforces a limit above zero. */
	const char *native_requests[AMOUNTS], *native_limits[AMOUNTS];
	/* Give a Job or CronJob its podFailurePolicy, and leave its pods to be converted one by one. */
	bool job_policy_only;
	/* For convert_reverse. A pod's author can write the annotation, so spec.priority and preemptionPolicy
	 * are not taken from it. They are removed, for the Priority plugin to fill in. */
	bool at_admission;
};

enum convert_skip {
	CONVERT_SKIP_NONE,
	CONVERT_SKIP_NO_POD,    /* a ConfigMap, say */
	CONVERT_SKIP_OPTED_OUT, /* labelled gleaner.dev/batch: "false" */
	CONVERT_SKIP_SYSTEM_NAMESPACE,
	CONVERT_SKIP_CRITICAL, /* a static pod, or a system-critical PriorityClass */
	CONVERT_SKIP_DAEMON_SET,
	CONVERT_SKIP_KOORDINATOR, /* has Koordinator's classes or resources, and not from us */
	CONVERT_SKIP_WINDOWS,
	CONVERT_SKIP_HUGE_PAGES,
	CONVERT_SKIP_POD_RESOURCES, /* spec.resources, shared by several containers */
	CONVERT_SKIP_NOT_CONVERTED, /* convert_reverse found nothing to undo */
};

struct convert_result {
	json_t *object;         /* the outcome; NULL if nothing changed */
	enum convert_skip skip; /* why it was left alone; CONVERT_SKIP_NONE too if it was converted before */
	VEC(char *) warnings;   /* one line each, safe to print; a skipped object may have some too */
};

void convert_result_free(struct convert_result *result);
#define AUTO_CONVERT_RESULT __attribute__((cleanup(convert_result_free)))

/* `object` needs its kind, and `result` must start as { 0 }. Converting again changes nothing, unless
 * containers or native resources have been added since: those are then converted too. -EINVAL for an object
 * that is malformed where it matters, or whose annotation is damaged or from a later version. */
int convert_object(const json_t *object, const struct convert_options *options, struct convert_result *result,
                   struct err *err);
/* Also takes a pod that was made from a converted template. A batch amount that was edited since is
 * translated back as it now stands. */
int convert_reverse(const json_t *object, const struct convert_options *options,
                    struct convert_result *result, struct err *err);

/* Only the warnings of batch_units_check, for every pod template. Both directions give these too. */
void convert_check_units(const json_t *object, struct convert_result *result);

/* Whether a pod, or a pod template, bears CONVERT_POD_ANNOTATION. */
bool convert_is_converted(const json_t *pod);
bool convert_is_system_namespace(const char *name);

/* "daemon_set", for a metric's label. */
const char *convert_skip_name(enum convert_skip skip);
/* "it belongs to a DaemonSet", to follow "left alone: ". */
const char *convert_skip_reason(enum convert_skip skip);
