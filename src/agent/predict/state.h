/* The predictor's fields, for the files of this directory. */
#pragma once

#include "agent/predict/keeper.h"
#include "agent/predict/training.h"

struct predictor {
	const struct context *context;
	const struct prediction_settings *settings;
	struct keeper keeper;
	struct training training;
	bool bounded; /* after a lost history, the offer's bound has been taken from the Node */
	int64_t saved_ns;
};
