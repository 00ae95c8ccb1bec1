/* The agent's engine for one command on a host with no cluster. */
#pragma once

#include "config/config.h"
#include "run/user.h"

struct run_options {
	const struct config *config;
	/* Exactly one of these three is set. */
	char **argv;
	pid_t pid;
	const char *unit;
	const struct run_user *user; /* or NULL */
	int64_t memory_bytes;        /* or NO_LIMIT */
	bool idle_io;
	bool verbose; /* say how the command is isolated, and each change of its budget */
	bool quiet;   /* do not say that the isolation is a weaker one */
};

/* Runs the command as batch work. Returns its exit status, or dies of the signal that killed it. */
int run_as_batch(const struct run_options *options, struct err *err);
