/* Learns what the node and its pods use, and predicts their peaks for the offer and for NodeMetric. */
#pragma once

#include "agent/node_control.h"
#include "policy/prediction.h"

struct predictor;

struct predictor *predictor_new(const struct context *context);
/* Saves the history first. */
void predictor_free(struct predictor *predictor);
/* After each sample. */
void predictor_tick(struct predictor *predictor);

/* The history is still being read from the disk. */
bool predictor_is_loading(const struct predictor *predictor);
/* It is on, and has watched the node for less than the cold start. */
bool predictor_is_cold(const struct predictor *predictor);

/* False, leaving *out alone, while it is off or knows too little. It takes NULL. */
bool predictor_forecast(const struct predictor *predictor, enum amount resource, struct prod_forecast *out);

/* What the batch offer of memory has to allow for. */
struct memory_outlook {
	bool pending;       /* not known yet, so the offer has to wait */
	int64_t rise_bytes; /* how much more all but batch work is expected to use soon */
	int64_t most_bytes; /* while a lost history is learnt again: the offer from before; else NO_LIMIT */
};

#define NO_OUTLOOK ((struct memory_outlook){ .most_bytes = NO_LIMIT })

struct memory_outlook predictor_memory(const struct predictor *predictor);

/* For status and the metrics; report.c has these. */
struct control_report predictor_report(const struct predictor *predictor);
json_t *predictor_details(const struct predictor *predictor);
void predictor_metrics(const struct predictor *predictor, struct buf *out);
void predictor_external_metrics(const struct predictor *predictor, struct buf *out);
