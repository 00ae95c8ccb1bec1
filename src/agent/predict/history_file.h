/* The history in the state directory. Both calls block, and touch nothing but their arguments. */
#pragma once

#include "agent/predict/history.h"

#define HISTORY_FILE "gleaner-prediction"
#define HISTORY_SET_ASIDE HISTORY_FILE ".corrupt"

enum history_origin {
	HISTORY_NEW,          /* there was none */
	HISTORY_OWN,          /* from our file */
	HISTORY_KOORDLET,     /* from koordlet's checkpoints, which are only ever read */
	HISTORY_LOST,         /* our file is no good, and `err` says why */
	HISTORY_NO_DIRECTORY, /* `err` says why */
};

/* *out is always set: to an empty history, if there is no other. */
enum history_origin history_load(const char *directory, const struct prediction_settings *settings,
                                 int64_t unix_s, struct history **out, struct err *err);

/* A crash leaves the old file or the new one. With `set_aside`, the old one is kept under another name. */
int history_save(const char *directory, struct str text, bool set_aside, struct err *err);
