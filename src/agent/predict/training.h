/* Teaches the history from the node view. */
#pragma once

#include "agent/context.h"
#include "agent/predict/history.h"

/* The seconds since the last training. All zeros is the start. */
struct training {
	int64_t seconds;
	struct recent_usage node, not_batch;
};

/* After each sample. Every trainingIntervalSeconds it adds one sample to each model. */
void training_tick(struct training *training, struct history *history, const struct context *context);

/* What PART_NOT_BATCH is trained on; or UNSET. */
int64_t not_batch_used(const struct node_sample *sample, enum amount resource);
