/* Jobs whose pods do not all run at once. */
#pragma once

#include "jobs/draft.h"

/* How many pods of each draft run at one time. */
struct moment {
	int64_t pods[JOB_MAX_ROLES];
};

/* Moments in their order, in a reading's scratch. All zeros is empty. */
struct timeline {
	struct moment *moments;
	size_t count;
};

/* The timeline grows to hold it. */
struct moment *timeline_at(struct reading *reading, struct timeline *timeline, size_t index);
/* Lays `times` copies of `from` over `into`, from its moment `start` on. */
void timeline_add(struct reading *reading, struct timeline *into, size_t start, const struct timeline *from,
                  int64_t times);

/* Makes the heaviest moment the job's roles, and a stage of each other one that no moment contains. */
void stages_finish(struct reading *reading, struct draft *drafts, size_t count,
                   const struct timeline *timeline);
