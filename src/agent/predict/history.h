/* All that the predictor has learnt. It is plain data, so that another thread can read it from a file. */
#pragma once

#include "base/map.h"
#include "model/pod.h"
#include "policy/daily.h"
#include "policy/prediction.h"

/* The models of the node's parts. The first are its priority classes, by enum koord_class. */
enum {
	PART_SYSTEM = KOORD_CLASS_FREE + 1,
	PART_NODE,
	PART_NOT_BATCH, /* the services and the system together, as the batch offer counts them */
	NODE_PARTS,
	HISTORY_MAX_PODS = 4096,
};

/* Their names among the pods' UIDs: koordlet's, for those that it has too. */
extern const char *const node_part_names[NODE_PARTS];

struct pod_history {
	char uid[POD_UID_SIZE];
	struct usage_model model;
	struct recent_usage recent;
};

struct history {
	struct usage_model parts[NODE_PARTS];
	struct map pods; /* of struct pod_history */
	struct daily_curve curve;
	int64_t most_offer_bytes; /* bounds the batch offer while a lost history is learnt again; or NO_LIMIT
	                           */
};

struct history *history_new(void);
/* Takes NULL. */
void history_free(struct history *history);

/* Makes it if need be. NULL if `uid` cannot be a pod's, or there are too many. */
struct pod_history *history_pod(struct history *history, struct str uid);
void history_forget_pod(struct history *history, const char *uid);
/* Likewise the model of a pod or of a part of the node. */
struct usage_model *history_model(struct history *history, struct str name);

/*
 * Takes up a model that was stored at `saved_s`. Time that nobody watched ages no sample. But after more than
 * a day, or with a clock that is that far out, the model is cold again.
 */
void history_resume_model(struct usage_model *model, int64_t saved_s, int64_t unix_s);
