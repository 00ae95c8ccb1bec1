/* Loads and saves the history off the event loop, and says what became of it. */
#pragma once

#include "agent/context.h"
#include "agent/predict/history_file.h"

/* Start from {0} with the context, and keep it at its address. */
struct keeper {
	const struct context *context;
	/* A thread of its own: a slow disk must not hold up the agent's worker, which frees memory. */
	struct worker *worker;
	struct history *history; /* NULL until it has been loaded */
	enum history_origin origin;
	bool busy;      /* with a load or a save */
	bool set_aside; /* the file is no good, and still has its name */
	int64_t saves;
	struct err error; /* of the last save; code 0 if there was none */
	struct complaint complaint;
};

/* Starts to load it, unless that has been started. With no state directory it is there at once. */
void keeper_load(struct keeper *keeper);
/* Starts to save it. Does nothing in a dry run, while standing by, or while the last save goes on. */
void keeper_save(struct keeper *keeper);
/* Frees the history. It can then be loaded again. */
void keeper_drop(struct keeper *keeper);
/* Whether it has anywhere to save. */
bool keeper_has_directory(const struct keeper *keeper);

/* Waits for what is under way, saves, and frees the history. */
void keeper_close(struct keeper *keeper);
