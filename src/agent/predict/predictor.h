#pragma once

#include "agent/node_control.h"

struct predictor;

struct predictor *predictor_new(const struct context *context);
void predictor_free(struct predictor *predictor);
void predictor_tick(struct predictor *predictor);
struct control_report predictor_report(const struct predictor *predictor);
json_t *predictor_details(const struct predictor *predictor);
void predictor_metrics(const struct predictor *predictor, struct buf *out);
