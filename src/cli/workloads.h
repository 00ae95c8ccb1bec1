/* The flags that say which workloads `fit` and `place` are about, and the workloads that they name. */
#pragma once

#include "cli/flags.h"
#include "cluster/manifest.h"
#include "cluster/source.h"

/* Starts as {0}. */
struct workloads {
	flag_list files;
	const char *namespace; /* for objects that name none; settled by workloads_settle */
	bool has_replicas;
	int64_t replicas;
	struct catalog catalog;

	struct manifest manifest;
	struct manifest_job *jobs; /* in file order; complete after workloads_settle */
	size_t job_count;
};

int workloads_parse_replicas(const char *value, void *target, struct err *err);
/* Adds the kinds of a file to the struct catalog that `target` is. */
int workloads_parse_kinds(const char *path, void *target, struct err *err);

/* Rows for a table of flags. */
/* clang-format off */
#define KINDS_FLAG(catalog) \
	{ "kinds", 0, "FILE", "Where the pods are in kinds of your own, or that they make none; repeatable", \
	  .parse = workloads_parse_kinds, .target = (catalog) }

#define WORKLOAD_FLAGS(workloads) \
	{ "filename", 'f', "FILE", "Workloads as YAML or JSON, a directory of them, or - for stdin; repeatable", \
	  .list = &(workloads)->files }, \
	{ "namespace", 'n', "NAME", "For objects that name none (default: the contexts' namespace)", \
	  .text = &(workloads)->namespace }, \
	{ "replicas", 0, "N", "Want this many, whatever the file says; for a file with one workload", \
	  .parse = workloads_parse_replicas, .target = (workloads) }, \
	KINDS_FLAG(&(workloads)->catalog)
/* clang-format on */

/* Reads and checks the files. Call it before the clusters are read, so that a wrong file fails at once. */
int workloads_read(struct workloads *workloads, struct err *err);

/* Gives the workloads that name no namespace that of the flag, else that of the contexts, else "default". */
int workloads_settle(struct workloads *workloads, const struct sources *sources, struct err *err);

void workloads_free(struct workloads *workloads);
#define AUTO_WORKLOADS __attribute__((cleanup(workloads_free)))
