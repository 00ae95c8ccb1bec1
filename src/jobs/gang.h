/* Kubernetes' own workloads whose pods start together or not at all. */
#pragma once

#include "jobs/reading.h"

/* Text that is the same for the members of one gang, or NULL for an object that is in none. Free it. */
char *gang_key(json_t *object, const char *namespace, const json_t *beside);

/* Makes a job whole if `template` puts its pods in a gang, and reads what that gang asks for. The job has its
 * roles. */
void gang_read(struct field object, struct field template);

/* Reads several members into one job. `members` is an array of objects that are each right by themselves. */
void gang_read_members(struct reading *reading, json_t *members);
