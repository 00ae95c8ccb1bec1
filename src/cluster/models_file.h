/* Reads `--models FILE`: a list of grades, or Karmada Cluster objects. */
#pragma once

#include "base/mem.h"
#include "capacity/grades.h"

struct named_grades {
	char *cluster; /* NULL for a bare list */
	struct grades grades;
};

/* All zeros is empty. */
struct models {
	VEC(struct named_grades) all;
};

/* A NULL path gives Karmada's defaults, and "-" is stdin. Errors name the file and the line. */
int models_read(const char *path, struct models *models, struct err *err);

/* A single model serves every cluster; of several, each serves its own. NULL if the cluster has none. */
const struct grades *models_for(const struct models *models, const char *cluster);

void models_free(struct models *models);
#define AUTO_MODELS __attribute__((cleanup(models_free)))
