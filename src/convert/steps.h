/* Private to src/convert: the steps of a conversion, each with its reverse. They edit in place, note what
 * they change in `record`, and rely on pod_check. A `pod` is a Pod or a pod template. */
#pragma once

#include "convert/convert.h"
#include "convert/record.h"

enum side {
	SIDE_REQUESTS,
	SIDE_LIMITS,
	SIDES,
};

extern const char *const side_names[SIDES];

/* check.c */

void convert_warn(struct convert_result *result, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* A new array that shares the init containers and the others with the pod. */
json_t *pod_containers(const json_t *pod);
/* Whether a container, or a pod's spec, has a request or a limit whose name starts so. */
bool names_resource(const json_t *owner, const char *prefix);
/* False if the value is absent, negative or no quantity. */
bool amount_of(const json_t *value, struct quantity *out);
int metadata_check(const json_t *object, struct err *err);
/* Refuses a pod in which something that the steps edit has the wrong type. */
int pod_check(const json_t *pod, struct err *err);
void pod_warn_of_units(const json_t *pod, struct convert_result *result);

/* skip.c */

enum convert_skip object_skip(const json_t *object, const struct convert_options *options);
enum convert_skip pod_skip(const json_t *pod);

/* pod.c: all the steps for one pod. */

/* `received` is the pod before an earlier conversion was reversed. */
int pod_convert(json_t *pod, const json_t *received, const struct convert_options *options,
                struct convert_result *result, struct err *err);
/* 1 if there was something to undo. */
int pod_reverse(json_t *pod, struct convert_result *result, struct err *err);

/* resources.c */

void pod_level_convert(json_t *record, json_t *pod);
void pod_level_reverse(const json_t *record, json_t *pod);
void resources_convert(json_t *record, json_t *pod, const struct convert_options *options);
void resources_reverse(const json_t *record, json_t *pod, struct convert_result *result);

/* downward.c */

void downward_convert(json_t *record, json_t *pod);
void downward_reverse(const json_t *record, json_t *pod);

/* job.c: a `job` is a Job or a Job's template. */

int job_check(const json_t *job, struct err *err);
void job_convert(json_t *job, struct convert_result *result);
/* 1 if there was something to undo. */
int job_reverse(json_t *job, struct err *err);
