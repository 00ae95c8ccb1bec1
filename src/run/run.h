/* The agent's engine for one command on a host with no cluster. */
#pragma once

#include "config/config.h"

struct run_options {
	const struct config *config;
	char **argv;
	bool verbose; /* say how the command is isolated, and each change of its budget */
	bool quiet;   /* do not say that the isolation is a weaker one */
};

/* Runs the command as batch work. Returns its exit status, or dies of the signal that killed it. */
int run_as_batch(const struct run_options *options, struct err *err);
