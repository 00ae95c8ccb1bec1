/* Which cluster gets how many replicas of each workload. */
#pragma once

#include "capacity/divide.h"
#include "capacity/fit.h"
#include "cluster/source.h"
#include "place/replicas.h"

/* From best to worst. */
enum verdict {
	VERDICT_FITS,
	VERDICT_UNDETERMINED,
	VERDICT_NO_ROOM,
};

/* One workload in one cluster. */
struct plan_share {
	/* Found out before deciding: see existing_read. */
	json_t *live;       /* the cluster's copy of the workload, if it has one */
	char *lookup_error; /* why that is not known */

	struct fit fit; /* the room beyond what is held here, and beyond what earlier workloads take */
	int32_t existing;
	int64_t stuck;           /* of those held, how many have neither a node nor room */
	struct portion assigned; /* what is held included */
};

struct plan_item {
	struct manifest_workload *workload;
	struct plan_share *shares; /* one for each source */
	enum verdict verdict;
	bool divided; /* else there is no plan, and every cluster keeps what it holds */
	char *why;    /* for any verdict but VERDICT_FITS */
};

struct plan {
	const struct sources *sources;
	struct plan_item *items;
	size_t count;
	enum verdict verdict; /* the worst of its items' */
	bool divided;         /* all of them are */
};

void plan_init(struct plan *plan, struct manifest_workload *workloads, size_t count,
               const struct sources *sources);

const char *verdict_name(enum verdict verdict);

void plan_free(struct plan *plan);
#define AUTO_PLAN __attribute__((cleanup(plan_free)))
